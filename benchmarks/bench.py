"""Measure every figure in docs/performance.md, each as a ratio of two things timed in turns."""

import argparse
import functools
import importlib.util
import itertools
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from bucket import bucket
from harness import HERE, Bench, Measure, Row, at_most, contender, faster, laddermill, self_timed

SIZES = {"quick": (1_000_000, 20_000, 1), "full": (10_000_000, 200_000, 3)}


@dataclass
class Suite:
    bench: Bench
    matches: int
    players: int

    def __post_init__(self) -> None:
        self.out = self.bench.folder / "out.parquet"

    def log(self, form: str = "plain", ending: str = ".parquet") -> Path:
        return self.bench.log(self.matches, self.players, form, ending)

    def rebuilding(self, log: Path | str, *options: str) -> functools.partial[Measure]:
        return functools.partial(self.bench.rebuild, log, *options)

    def copying(self, log: Path) -> functools.partial[Measure]:
        # Not to `out`, since no command replaces a file that is a match log.
        return functools.partial(contender, "floor", log, self.bench.folder / "copy.parquet")

    def faster_riix_mode(self, log: Path, system: str, matches: int) -> str:
        """Tried on the first week."""
        return min(
            ("iterative", "batched"),
            key=lambda mode: self_timed("riix", log, system, mode, matches // 260, self.out).seconds,
        )

    def million(self) -> Iterator[Row]:
        size = 1_000_000, 20_000
        log = self.bench.log(*size)
        mode = self.faster_riix_mode(log, "glicko", size[0])
        ours, peer = self.bench.in_turns(
            self.rebuilding(log), lambda: self_timed("riix", log, "glicko", mode, size[0], self.out), rounds=5
        )
        yield faster(f"A million duels: riix's Glicko ({mode}) / ours", ours.seconds, peer.seconds, 5.5)
        floor, ours = self.bench.in_turns(self.copying(log), self.rebuilding(log), rounds=9)
        yield at_most("A million duels / the floor", ours.seconds, floor.seconds, 1.6)
        worded, clean = self.bench.in_turns(
            *(self.rebuilding(self.bench.log(*size, form, ".csv")) for form in ("worded", "dated"))
        )
        yield at_most(
            "A million rows of CSV: `31.01.2024` and worded results / clean",
            worded.seconds,
            clean.seconds,
            1.5,
        )

    def sources(self) -> Iterator[Row]:
        count, share = 1_000_000, 10
        csv, lines, database, games = (
            self.bench.log(count, 20_000, ending=e) for e in (".csv", ".jsonl", ".db", ".pgn")
        )
        base, *others, ours, peer, init = self.bench.in_turns(
            self.rebuilding(csv),
            self.rebuilding(lines),
            self.rebuilding(f"sqlite:///{database}", "--query", "select * from matches"),
            self.rebuilding(games),
            lambda: self_timed("read_headers", games, count // share, times=share),
            lambda: laddermill("init", csv, "--to", self.bench.folder / "init.toml", "--force"),
        )
        for name, other in zip(("JSON Lines", "SQLite"), others, strict=True):
            yield at_most(f"A million rows of {name} / of CSV", other.seconds, base.seconds, 3)
        what = (
            f"A million games of PGN: python-chess's `read_headers` (from the first 1/{share}) / our rebuild"
        )
        yield faster(what, ours.seconds, peer.seconds, 20)
        yield at_most(
            "`init` on a million rows, with its check of them all / their rebuild",
            init.seconds,
            base.seconds,
            None,
        )

    def rebuild(self) -> Iterator[Row]:
        log = self.log()
        runs = (
            self.copying(log),
            self.rebuilding(log),
            self.rebuilding(self.log(ending=".csv")),
        )
        floor, parquet, csv = self.bench.in_turns(*runs, rounds=5)
        yield at_most("Rebuild from Parquet / the floor", parquet.seconds, floor.seconds, 1.25)
        yield at_most("Rebuild from CSV / the floor", csv.seconds, floor.seconds, 2.5)
        yield at_most(
            "Peak memory of a rebuild / 600 MB", max(parquet.megabytes, csv.megabytes), 600, 1, "MB"
        )

    def changes(self) -> Iterator[Row]:
        dated = ", ".join(
            f'{{from = {year}-01-01, decay.factor = 0.{year % 10}, unfinished = "forfeit"}}'
            for year in range(2021, 2025)
        )
        plain, changed = self.bench.in_turns(
            self.rebuilding(self.log()), self.rebuilding(self.log(), "--set", f"changes=[{dated}]"), rounds=5
        )
        yield at_most("Rebuild with four dated changes / with none", changed.seconds, plain.seconds, 1.05)

    def portal(self) -> Iterator[Row]:
        log = self.log("pools")
        systems = [
            f'--set=pools."*{digit}".system={system}'
            for system, digits in (("ron-elo", "123"), ("glicko", "456"))
            for digit in digits
        ]
        one, three = self.bench.in_turns(self.rebuilding(log), self.rebuilding(log, *systems), rounds=5)
        yield at_most("1,000 pools under three systems / under one", three.seconds, one.seconds, 1.15)

    def linked(self) -> Iterator[Row]:
        kalman = self.log("modes"), "--system=kalman"
        apart, linked = self.bench.in_turns(
            self.rebuilding(*kalman), self.rebuilding(*kalman, "--set=pools.overall.includes=*"), rounds=3
        )
        yield at_most("Eight linked pools / the same unlinked", linked.seconds, apart.seconds, 1.3)
        yield at_most("Their peak memory / that unlinked", linked.megabytes, apart.megabytes, 1.6, "MB")

    def columns(self) -> Iterator[Row]:
        bench = self.bench
        columns = "previous_rank", "rating_change", "provisional", "uncertainty", "decays_at", "decays_to"
        settings = (
            f"--set=leaderboard.columns={list(columns)}",
            "--set=leaderboard.tiers={Bronze = 0, Silver = 5200, Gold = 5800}",
        )
        night, wider = min(self.log("night", "").iterdir()), bench.folder / "wider"
        shutil.rmtree(wider, ignore_errors=True)
        bench.rebuild(self.log(), *settings)
        bench.ladder.rename(wider)
        bench.rebuild(self.log())

        def update(ladder: Path) -> Measure:
            measure = laddermill("update", night, "--out", ladder)
            laddermill("rollback", ladder)
            return measure

        plain, ours = bench.in_turns(
            *(functools.partial(update, own) for own in (bench.ladder, wider)), rounds=15
        )
        shutil.rmtree(wider)
        yield at_most(
            "One more day with all of `leaderboard.columns` and tiers / with none",
            ours.seconds,
            plain.seconds,
            1.1,
        )

    def gate(self) -> Iterator[Row]:
        log, night = self.log(), min(self.log("night", "").iterdir())
        shutil.rmtree(self.bench.ladder, ignore_errors=True)
        for what in ("a new ladder", "a ladder that lacks the last day"):
            gate, whole = self.bench.self_timed_together("gate", self.bench.ladder, log, night)
            yield at_most(f"The gate / the whole run, into {what}", gate, whole, 0.03)
            self.bench.rebuild(log)

    def peers(self) -> Iterator[Row]:
        log, share = self.log(), 40
        for system, options in (("glicko", ()), ("glicko2", ("--system", "glicko2"))):
            mode = self.faster_riix_mode(log, system, self.matches)
            riix = functools.partial(
                self_timed, "riix", log, system, mode, self.matches // share, self.out, times=share
            )
            ours, peer = self.bench.in_turns(
                self.rebuilding(log, *options), riix, rounds=None if options else 5
            )
            yield faster(
                f"riix's {system} ({mode}, from the first 1/{share}) / our rebuild",
                ours.seconds,
                peer.seconds,
                20 if options else 30,
            )

    def in_memory(self) -> Iterator[Row]:
        log = self.log()
        runs = (
            functools.partial(self_timed, *words)
            for words in (("in_memory", log, "elo"), ("evalica", log), ("dict_loop", log))
        )
        ours, evalica, loop = self.bench.in_turns(*runs)
        yield faster("Elo in memory: evalica / `rate`", ours.seconds, evalica.seconds, 4)
        yield faster("Elo in memory: a plain-dict loop / `rate`", ours.seconds, loop.seconds, 4)

    def teams(self) -> Iterator[Row]:
        count = self.matches // 10
        log = self.bench.log(count, self.players, "teams")
        for system, share, target in (("openskill", 50, 50), ("trueskill", 200, 200)):
            ours, peer = self.bench.in_turns(
                functools.partial(self_timed, "in_memory", log, system),
                functools.partial(self_timed, "team_package", log, system, count // share, times=share),
            )
            what = f"{count:,} games of 5 against 5 in memory: `{system}` (from the first 1/{share}) / `rate`"
            yield faster(what, ours.seconds, peer.seconds, target)

    def fields(self) -> Iterator[Row]:
        bench, log = self.bench, HERE.parents[1] / "shared/real/codeforces/contests.parquet"
        name, log = (
            ("Codeforces", log) if log.exists() else ("Contests", bench.log(1000, 300_000, "contests"))
        )
        kalman = "--system=kalman", "--every=year"
        history = functools.partial(laddermill, "history", bench.ladder, "--to", self.out)
        commands = {
            "history": history,
            "health": lambda: laddermill("health", bench.ladder),
            "evaluate": lambda: laddermill("evaluate", log, "--system=kalman"),
            "annotate": lambda: laddermill("annotate", log, "--system=kalman", "--to", self.out),
        }
        ours, peer, *others = bench.in_turns(
            self.rebuilding(log, *kalman), lambda: self_timed("elo_mmr", log), *commands.values()
        )
        what = f"{name}: the rating step of `elo-mmr-py` (`mmr-fast`) / our whole `run`"
        yield faster(what, ours.seconds, peer.seconds, 10)
        yield at_most("Its peak memory / 1 GB", ours.megabytes, 1000, 1, "MB")
        for command, own in zip(commands, others, strict=True):
            what = f"`{command}` on that log ({own.megabytes:,.0f} MB) / its rebuild"
            yield at_most(what, own.seconds, ours.seconds, 5)
        runs = (self.rebuilding(bench.log(30, size, "field"), *kalman) for size in (10_000, 100_000))
        times = [own.seconds for own in bench.in_turns(*(each for run in runs for each in (run, history)))]
        for command, small, large in zip(("run", "history"), times[:2], times[2:], strict=True):
            yield at_most(f"`{command}` on 30 fields of 100,000 / of 10,000", large, small, 15)

    def legacy(self) -> Iterator[Row]:
        """Another program's rating after each match, which follows a slightly other rule."""
        bench, log = self.bench, self.bench.log(self.matches // 2, self.players)
        table = bench.folder / f"legacy-{self.matches}-{self.players}.parquet"
        if not table.exists():
            bench.rebuild(log, "--system", "elo", "--set", "rating.k=31")
            contender("legacy", bench.ladder, table)
        base, diff = bench.in_turns(
            self.rebuilding(log, "--system", "elo"), lambda: laddermill("diff", table, bench.ladder)
        )
        what = f"`diff` with {self.matches:,} rows of another program ({diff.megabytes:,.0f} MB) / a rebuild"
        yield at_most(what, diff.seconds, base.seconds, 3)

    def formula(self) -> Iterator[Row]:
        own = self.rebuilding(self.log(), "--plugin", str(HERE.parent / "data/house.py"), "--system", "house")
        laddermill("compile", "--plugin", HERE.parent / "data/house.py", "--system", "house")
        elo, ours = self.bench.in_turns(self.rebuilding(self.log(), "--system", "elo"), own)
        yield at_most("Rebuild with a user's formula / with `elo`", ours.seconds, elo.seconds, 1.3)

    def health(self) -> Iterator[Row]:
        health = functools.partial(laddermill, "health", self.bench.ladder)
        rebuild, *ours = self.bench.in_turns(self.rebuilding(self.log()), health, lambda: health("--pairs"))
        for what, own, limit in zip(("health", "health --pairs"), ours, (1, 2), strict=True):
            yield at_most(
                f"`{what}` ({own.megabytes:,.0f} MB) / a rebuild", own.seconds, rebuild.seconds, limit
            )

    def annotate(self) -> Iterator[Row]:
        rebuild, ours = self.bench.in_turns(
            self.rebuilding(self.log()), lambda: laddermill("annotate", self.log(), "--to", self.out)
        )
        yield at_most(
            f"`annotate` ({ours.megabytes:,.0f} MB) / a rebuild", ours.seconds, rebuild.seconds, 1.5
        )

    def forecast(self) -> Iterator[Row]:
        bench, fixtures = self.bench, self.bench.folder / "fixtures.csv"
        pairs = itertools.permutations((f"player{number:06}" for number in range(20)), 2)
        fixtures.write_text("player_a,player_b\n" + "".join(f"{a},{b}\n" for a, b in pairs))
        bench.rebuild(bench.log(4000, 20))
        commands = (
            functools.partial(laddermill, name, bench.ladder, "--fixtures", fixtures)
            for name in ("predict", "forecast")
        )
        predict, forecast = bench.in_turns(*commands, rounds=7)
        yield at_most("10,000 runs of a league of 20 / `predict`", forecast.seconds, predict.seconds, 2)

    def balance(self) -> Iterator[Row]:
        log = self.log("modes")
        annotate, by = self.bench.in_turns(
            lambda: laddermill("annotate", log, "--to", self.out),
            lambda: laddermill("evaluate", log, "--by", "pool"),
        )
        yield at_most(
            f"`evaluate --by` ({by.megabytes:,.0f} MB) / `annotate`", by.seconds, annotate.seconds, 1
        )

    def hindsight(self) -> Iterator[Row]:
        bench, tennis, share = self.bench, HERE.parents[1] / "shared/real/atp/matches.parquet", 8

        def ours(*options: str) -> Measure:
            return laddermill("hindsight", bench.ladder, "--to", self.out, *options)

        if tennis.exists():
            bench.rebuild(tennis)
            (whole,) = bench.in_turns(ours)
            building, iteration, needed = map(float, contender("kickscore", tennis, share).output.split())
            what = (
                f"Hindsight on tennis: `kickscore` ({needed:.0f} iterations, from the first 1/{share}) / ours"
            )
            yield faster(what, whole.seconds, share * (building + iteration * needed), 50)
            yield at_most("Its peak memory / 500 MB", whole.megabytes, 500, 1, "MB")
        rebuild, whole = bench.in_turns(self.rebuilding(self.log()), ours, rounds=1)
        yield at_most("Hindsight on the usual ladder / its rebuild", whole.seconds, rebuild.seconds, 5)
        yield at_most("Its peak memory / 2 GB", whole.megabytes, 2000, 1, "MB")
        votes = bench.log(self.matches // 5, 200)
        bench.rebuild(votes, "--every", "none")
        static, peer = bench.in_turns(lambda: ours("--static"), lambda: self_timed("bradley_terry", votes))
        what = f"{self.matches // 5:,} votes among 200: evalica's fit / all of `hindsight --static`"
        yield faster(what, static.seconds, peer.seconds, 1)

    def site(self) -> Iterator[Row]:
        bench, site = self.bench, self.bench.folder / "site"
        (usual,) = bench.in_turns(self.rebuilding(self.log()))
        for players in (20_000, 200_000):
            bench.rebuild(bench.log(1_000_000, players))
            (built,) = bench.in_turns(lambda: laddermill("report", bench.ladder, "--site", site), rounds=1)
            size = sum(path.stat().st_size for path in site.rglob("*.js")) / 1e6
            what = f"`report --site` for a million duels among {players:,} ({built.megabytes:,.0f} MB"
            yield at_most(
                f"{what}; {size:,.0f} MB on disk) / the usual rebuild", built.seconds, usual.seconds, 5
            )
            names = ("index.html", "*/ladder.js", "*/players-*.js")
            page = sum(max(path.stat().st_size for path in site.glob(name)) for name in names)
            yield at_most("Its heaviest player's page / 1 MB", page / 1e3, 1000, 1, "kB")

    def loop(self) -> Iterator[Row]:
        library = self.bench.folder.absolute() / "yardstick.so"
        flags = "-O3", "-march=native", "-fno-math-errno", "-shared", "-fPIC"
        subprocess.run(["cc", *flags, "-o", library, HERE / "yardstick.c", "-lm"], check=True)
        # With few players all states fit in the processor's cache, and fetching them early gains nothing.
        for players, limit in ((self.players, 1.2), (2_000, None)):
            self.bench.rebuild(self.bench.log(self.matches, players), "--every", "none")
            ours, plain_c = self.bench.self_timed_together("replay_alone", self.bench.ladder, library)
            what = f"The replay alone, {players:,} players / a plain C loop"
            yield at_most(what, ours, plain_c, limit)

    def nightly(self) -> Iterator[Row]:
        bench, ladder = self.bench, self.bench.ladder
        nights = sorted(self.log("nights", "").iterdir())
        written = {}

        def update(night: Path) -> Measure:
            before = bench.files()
            measure = laddermill("update", night, "--out", ladder)
            written[night] = (
                sum(size for file, size in bench.files().items() if file not in before),
                sum(before.values()),
            )
            laddermill("rollback", ladder)
            return measure

        # A past day costs more the further it is from a checkpoint, so several are tried.
        days = [f"2023-{month:02}-17" for month in range(1, 13, 2)]
        rebuild, first_night, history, *looks = bench.in_turns(
            self.rebuilding(self.log()),
            lambda: update(nights[0]),
            lambda: laddermill("history", ladder, "player000123"),
            *(functools.partial(laddermill, "leaderboard", ladder, "--as-of", day) for day in days),
            rounds=5,
        )
        slowest = max(look.seconds for look in looks)
        yield at_most("One more day / a rebuild", first_night.seconds, rebuild.seconds, 0.25)
        yield at_most(
            "One more day: bytes written / the ladder's",
            *(size / 1e6 for size in written[nights[0]]),
            0.05,
            "MB",
        )
        yield at_most(
            "`leaderboard --as-of`, the slowest of six days / a rebuild", slowest, rebuild.seconds, 0.2
        )
        yield at_most("One player's history / a rebuild", history.seconds, rebuild.seconds, 0.25)

        files = len(bench.files("_store"))
        fresh = bench.folder / "fresh"
        ladder.rename(fresh)
        subprocess.run(["cp", "-r", fresh, ladder], check=True)
        contender("nights", ladder, *nights[:-1])

        def first_again() -> Measure:
            measure = laddermill("update", nights[0], "--out", fresh)
            laddermill("rollback", fresh)
            return measure

        last, first = bench.in_turns(lambda: update(nights[-1]), first_again)
        subprocess.run(["rm", "-r", fresh], check=True)
        yield at_most("The 365th night / the first", last.seconds, first.seconds, None)
        yield at_most(
            "Store files after a year of nights, with 1.2 times the matches / before",
            len(bench.files("_store")),
            files,
            None,
            "files",
        )

    def exports(self) -> Iterator[Row]:
        bench = self.bench

        def update(log: Path) -> Measure:
            measure = laddermill("update", log, "--out", bench.ladder)
            laddermill("rollback", bench.ladder)
            return measure

        def record_bytes() -> int:
            return max(size for (path, _), size in bench.files().items() if path.name.startswith("version-"))

        for form, label in (("exports", "with ids"), ("exports-without-ids", "without ids")):
            folder = self.log(form, "")
            files = sorted(folder.iterdir())
            bench.rebuild(*files[:500])
            half = record_bytes()
            laddermill("update", *files[:-1], "--out", bench.ladder)
            whole, alone = bench.in_turns(
                *(functools.partial(update, log) for log in (folder, files[-1])), rounds=5
            )
            yield at_most(
                f"1,000 old files and a new one, {label} / the new one alone",
                whole.seconds,
                alone.seconds,
                1.3,
            )
        yield at_most("The record of 1,001 files / that of 500", record_bytes() / 1e3, half / 1e3, 2.2, "kB")

    def mirror(self) -> Iterator[Row]:
        bench, mirrored = self.bench, ("--set", "log.mode=mirror")

        def night(log: Path, before: Path, after: Path, file: Path) -> Measure:
            """`file` changes from one copy to another, and then all is put back."""
            shutil.copy(after, file)
            measure = laddermill("update", log, "--out", bench.ladder)
            shutil.copy(before, file)
            laddermill("rollback", bench.ladder)
            return measure

        count, sheet = self.matches * 3 // 10, bench.folder / "sheet.csv"
        whole = bench.log(count, self.players, ending=".csv")
        lines = bench.folder / "changed.csv"
        for what, change, share, limit in (
            ("edited", "edit", 0.5, 0.8),
            ("edited", "edit", 0.9, 0.8),
            ("deleted", "delete", 0.5, None),
        ):
            contender("change_a_row", whole, lines, change, share)
            shutil.copy(whole, sheet)
            rebuild, ours = bench.in_turns(
                self.rebuilding(sheet, *mirrored),
                functools.partial(night, sheet, whole, lines, sheet),
                rounds=5,
            )
            label = (
                f"A row {what} {share:.0%} of the way down a mirror of {count:,} ({ours.megabytes:,.0f} MB) "
                "/ a rebuild"
            )
            yield at_most(label, ours.seconds, rebuild.seconds, limit)

        folder = bench.log(self.matches // 10, self.players // 10, "sheets", "")
        file, before = sorted(folder.iterdir())[-1], bench.folder / "before.csv"
        shutil.copy(file, before)
        contender("change_a_row", before, lines, "add")
        bench.rebuild(folder, *mirrored)
        quiet, ours = bench.in_turns(
            lambda: laddermill("update", folder, "--out", bench.ladder),
            functools.partial(night, folder, before, lines, file),
            rounds=5,
        )
        yield at_most("One row added among 3,000 mirrored files / no change", ours.seconds, quiet.seconds, 2)

    def shapes(self) -> Iterator[Row]:
        forms = {"uuid": "UUIDs as ids", "shuffled": "shuffled rows", "pools": "1,000 pools"}
        plain, *others = self.bench.in_turns(
            *(self.rebuilding(self.log(form)) for form in ("plain", *forms)), rounds=5
        )
        for label, other in zip(forms.values(), others, strict=True):
            yield at_most(
                f"Rebuild with {label} ({other.megabytes:,.0f} MB) / the usual",
                other.seconds,
                plain.seconds,
                None if "pools" in label else 1.4,
            )

    def game(self) -> Iterator[Row]:
        for form, label in (("teams", "five-a-sides"), ("game", "five-a-sides as a server writes them")):
            log = self.bench.log(self.matches // 5, self.players, form)
            floor, ours = self.bench.in_turns(self.copying(log), self.rebuilding(log))
            what = f"{self.matches // 5:,} {label} ({ours.megabytes:,.0f} MB) / their floor"
            yield at_most(what, ours.seconds, floor.seconds, 1.3)

    def cold(self) -> Iterator[Row]:
        home, data = self.bench.folder.absolute() / "install", HERE.parent / "data"
        (package,) = importlib.util.find_spec("laddermill").submodule_search_locations
        there = {"PYTHONPATH": home, "XDG_CACHE_HOME": home}
        run = functools.partial(
            self.bench.rebuild, data / "sample.csv", "--config", data / "sample.toml", **there
        )

        def install() -> None:
            shutil.rmtree(home, ignore_errors=True)
            shutil.copytree(package, home / "laddermill", ignore=shutil.ignore_patterns("*.nbc"))

        first, later = self.bench.in_turns(lambda: install() or run(), run, rounds=5)
        yield at_most(
            "The sample's first `run` after an install / a later one", first.seconds, later.seconds, 6
        )

        def start(log: Path) -> Measure:
            settings = home / "init.toml"
            init = laddermill("init", log, "--to", settings, "--force", **there)
            return Measure(init.seconds + self.bench.rebuild(log, "--config", settings, **there).seconds)

        logs = {"400 duels": self.bench.log(400, 24, ending=".csv"), "the sample": data / "sample.csv"}
        for name, log in logs.items():
            both = functools.partial(start, log)
            first, later = self.bench.in_turns(lambda both=both: install() or both(), both)
            what = f"The first `init` and `run` of {name} after an install / the same two again"
            yield at_most(what, first.seconds, later.seconds, 6)

        install()
        laddermill("compile", "--system", "portal-glicko", "--system", "ron-elo", **there)
        image = shutil.copytree(home, home.with_name("image"), dirs_exist_ok=True)

        def from_image() -> Measure:
            shutil.rmtree(home)
            shutil.copytree(image, home)
            return run()

        first, later = self.bench.in_turns(from_image, run, rounds=5)
        shutil.rmtree(image)
        yield at_most("The same after `laddermill compile`", first.seconds, later.seconds, 1.1)

    def cluster(self) -> Iterator[Row]:
        count = self.matches * 24 // 10
        log = self.bench.log(count, self.players, "parts", "")
        rebuild = functools.partial(self.bench.rebuild, log, LADDERMILL_THREADS=1)
        command = [sys.executable, HERE / "contenders.py", "cluster"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as cluster:
            address = cluster.stdout.readline().strip()
            one, started, running = self.bench.in_turns(
                rebuild, lambda: rebuild("--workers", 2), lambda: rebuild("--scheduler", address), rounds=5
            )
            cluster.communicate()
        what = f"{count:,} duels in 24 files and 8 pools: one thread / two workers"
        yield faster(f"{what} that it starts", started.seconds, one.seconds, 1.4)
        yield faster(f"{what} that are running", running.seconds, one.seconds, 1.4)
        yield at_most(
            "The serial share: processor time of the calling process / of the one thread",
            running.processor_seconds,
            one.processor_seconds,
            None,
        )

    def tune(self) -> Iterator[Row]:
        log, to = self.bench.log(self.matches // 10, self.players // 10), self.bench.folder / "tuned.toml"
        tune = functools.partial(laddermill, "tune", log, "--to", to, "--trials", 100, LADDERMILL_THREADS=1)
        one, two = self.bench.in_turns(tune, lambda: tune("--workers", 2), rounds=5)
        what = f"`tune` on {self.matches // 10:,} duels, 100 trials: one thread / two workers that it starts"
        yield faster(what, two.seconds, one.seconds, 1.5)

    def bucket(self) -> Iterator[Row]:
        return bucket(self.bench)

    def tenfold(self) -> Iterator[Row]:
        large = self.bench.log(10 * self.matches, self.players)
        usual, tenfold = self.bench.in_turns(self.rebuilding(self.log()), self.rebuilding(large), rounds=1)
        yield at_most("Ten times the matches: time", tenfold.seconds, usual.seconds, 11)
        yield at_most("Ten times the matches: peak memory", tenfold.megabytes, usual.megabytes, 1.5, "MB")
        night = min(self.bench.log(10 * self.matches, self.players, "night", "").iterdir())

        def update() -> Measure:
            measure = laddermill("update", night, "--out", self.bench.ladder)
            laddermill("rollback", self.bench.ladder)
            return measure

        (day,) = self.bench.in_turns(update, rounds=5)
        yield at_most("One more day at that size / its rebuild", day.seconds, tenfold.seconds, 0.03)


PARTS = (
    "million",
    "sources",
    "rebuild",
    "changes",
    "portal",
    "linked",
    "columns",
    "gate",
    "peers",
    "in_memory",
    "teams",
    "fields",
    "annotate",
    "legacy",
    "formula",
    "health",
    "forecast",
    "balance",
    "hindsight",
    "site",
    "loop",
    "nightly",
    "exports",
    "mirror",
    "shapes",
    "game",
    "cold",
    "cluster",
    "tune",
    "bucket",
    "tenfold",
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", choices=SIZES, default="full", help="the targets are for the full size")
    parser.add_argument("--only", choices=PARTS, nargs="+", default=PARTS)
    parser.add_argument(
        "--folder", type=Path, default=Path("scratch/bench"), help="for logs, which are reused, and results"
    )
    given = parser.parse_args()
    matches, players, rounds = SIZES[given.size]
    given.folder.mkdir(parents=True, exist_ok=True)
    suite = Suite(Bench(given.folder, rounds), matches, players)
    laddermill("compile")  # It happens once for each install, and only the part `cold` times it.

    print(
        f"{matches:,} duels among {players:,} players\n\n"
        "| What | Measured | Ratio | Target |\n"
        "|---|---|---|---|"
    )
    for part in given.only:
        for row in getattr(suite, part)():
            print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
