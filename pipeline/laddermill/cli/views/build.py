"""What the commands print that build a ladder, try its logs, or look after it."""

from __future__ import annotations

import json
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from laddermill.base.text import counted, listed, plain, quoted
from laddermill.cli.output import Row, print_json, print_table, say, show_rows, text
from laddermill.cli.views.diff import show_changes, show_summary
from laddermill.cli.views.ladder import show_ranked

if TYPE_CHECKING:
    from laddermill.api.building import Built
    from laddermill.api.keeping import Erased, Info
    from laddermill.api.logs import Check, CheckResult, Configured

_INPUTS_SHOWN = 20
_TOP = 10
_VALUE_LENGTH = 80
_COUNTS = ("added", "corrected", "removed", "duplicates", "unplayed", "rejected")


def _counts_in_words(counts: Mapping[str, Any]) -> str:
    names = [*_COUNTS, *(name for name in ("skipped", "unrated") if counts.get(name))]
    return ", ".join(f"{counts[name]:,} {name}" for name in names)


def _size_in_words(counts: Mapping[str, Any]) -> str:
    return f"{counted(counts['matches'], 'match')} and {counted(counts['players'], 'player')}"


def _overrides_in_words(overrides: Mapping[str, Any]) -> str:
    """As `--set` takes them, with long values cut short."""

    def text(value: Any) -> str:
        whole = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
        whole = "" if value is None else " ".join(whole.split())
        return whole if len(whole) <= _VALUE_LENGTH else f"{whole[:_VALUE_LENGTH]}…"

    return ", ".join(f"{key}={text(value)}" for key, value in overrides.items())


def show_build(built: Built, form: str) -> None:
    summary, dry_run = built.details.summary, built.dry_run
    if form == "json":
        print_json({**summary, **({"movers": summary.movers, "pools": summary.pools} if dry_run else {})})
    elif form == "csv":
        print_table([pa.Table.from_pylist([dict(summary)])], form)
    elif dry_run:
        if summary.movers:
            movers = pa.Table.from_pylist(summary.movers)
            show_changes("Would move most", movers, pools_of_fields=built.details.pools_of_fields)
        if summary.pools:
            show_summary(summary.pools)
            say()
    elif built.command == "run":
        standings = built.standings(_TOP)
        show_ranked(standings, standings.table, all_pools=False)
        say()
    _show_outcome(built, for_people=form == "table")
    for output in built.outputs:
        say(f"A dry run does not write {output}." if dry_run else f"Wrote {output}.", aside=True)


def _show_outcome(built: Built, for_people: bool) -> None:
    """Beside CSV or JSON, only what an operator should notice, as an aside."""
    command, result, summary, dry_run = built.command, built.details, built.details.summary, built.dry_run
    if for_people:
        holds = "would hold" if dry_run else "holds"
        say(f"{built.out} {holds} {_size_in_words(summary)}, as of {summary.as_of}.")
        say(f"{_counts_in_words(summary)}; {summary.replayed:,} replayed.")
    if summary.new_players and (for_people or command == "update"):
        say(f"New players: {', '.join(map(plain, summary.new_players))}", aside=not for_people)
    if summary.overrides and for_people:
        say(plain(f"Set by commands: {_overrides_in_words(summary.overrides)}"))
    notes = []
    if result.changed_settings:
        notes.append(f"Settings changed: {', '.join(result.changed_settings)}.")
    if command == "update" and summary.changed_from:
        notes.append(f"Standings {'would change' if dry_run else 'changed'} from {summary.changed_from} on.")
    if (for_people or command == "update") and (result.snapshots_written or result.snapshots_removed):
        removed = f", {result.snapshots_removed:,} removed" if result.snapshots_removed else ""
        notes.append(f"{counted(result.snapshots_written, 'snapshot')} written{removed}.")
    if summary.rejected and not dry_run:
        notes.append(f"The rejected rows are in {built.rejected_file}.")
    if for_people and (dry_run or result.is_unchanged):
        notes.append("This was a dry run: nothing was changed." if dry_run else "Nothing changed.")
    if notes:
        say(" ".join(notes), aside=not for_people)


_LAYOUTS = {
    "wide": "a row for each match",
    "winner-loser": "a row for each match, winner first",
    "long": "a row for each player in a match",
    "many": "a row for each match of many players",
    "places": "a row for each match, in order of finish",
    "empty": "empty",
    "voids": "ids of cancelled matches",
}


def show_check(checked: Check) -> None:
    for log in checked.found.logs:
        _show_how_read(log)
    if len(checked.table):
        say(checked.bad_rows_in_words())
    _show_what_a_run_would_hold(checked.found)


def _show_how_read(log: Row) -> None:
    say(f"{plain(log['log'])}: {_LAYOUTS[log['layout']]}")
    rows = [{"name": name, "headers": listed(headers)} for name, headers in log["columns"].items()]
    show_rows(rows, {"Column": text("name"), "Header": text("headers")})
    if log["ignored"]:
        say(f"Ignored: {listed(log['ignored'], 12)}")
    if log["first_day"]:
        days = f"from {log['first_day']} to {log['last_day']} ({log['timezone']})"
        say(f"Dates: {', '.join(log['dates'])}; {days}")
    say(
        f"{counted(log['matches'], 'match')}, {log['void']:,} cancelled, {log['unplayed']:,} unplayed, "
        f"{log['rejected']:,} with bad rows\n"
    )


def _show_what_a_run_would_hold(found: CheckResult) -> None:
    if found.counts:
        say(f"A run would hold {_size_in_words(found.counts)}: {_counts_in_words(found.counts)}.")


def show_init(configured: Configured, to: Path) -> None:
    _show_what_a_run_would_hold(configured.found)
    say(f"Wrote {to}. Next:\n  {configured.next_command}")


def show_info(info: Info) -> None:
    about = info.about
    holds = ", ".join(
        counted(about[key], noun)
        for key, noun in (("matches", "match"), ("players", "player"), ("pools", "pool"))
    )
    say(f"{info.path}: {holds}, rated by {' and '.join(about['systems'])} as of {about['as_of']}.")
    say(
        f"Matches from {about['first_day']} to {about['last_day']}; "
        f"{counted(about['snapshots'], 'snapshot')}; format {about['format']}."
    )
    say("\nSettings", bold=True)
    say("\n".join(map(plain, info.settings_lines())) or "The defaults.")
    if about["overrides"]:
        say("\nGiven with --set, on top of any settings file", bold=True)
        say("\n".join(map(plain, info.override_lines())))
    say("\nVersions, newest first; rollback returns to the second")
    names = "created", "command", "laddermill", ">matches", ">added", ">corrected", ">removed"
    show_rows(about["versions"], {name.title(): text(name.lstrip(">")) for name in (">version", *names)})
    say(f"\nLogs, the last {min(len(about['inputs']), _INPUTS_SHOWN)} of {len(about['inputs']):,}")
    show_rows(
        about["inputs"][-_INPUTS_SHOWN:],
        {">Version": text("version"), "File": text("path"), "SHA-256": text("sha256")},
    )


def show_erased(erased: Erased) -> None:
    for player, pseudonym in erased.pseudonyms.items():
        say(f"{quoted(player)} is now {pseudonym}.")
    names, closed = erased.still_shown()
    if names:
        since = f" after the closed days, which end on {closed}" if closed else ""
        hiding = " ".join(f"--set leaderboard.hidden+={name}" for name in names)
        say(f"Whoever had a rank and a page keeps them under the new name. To hide them{since}:")
        say(f"  laddermill update --out {shlex.quote(str(erased.path))} {hiding}")
    say("Your own logs, side files, reports and backups are as they were.")
