import datetime as dt
import io
import sys
import warnings
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import laddermill
from laddermill.plots import thinning
from support import SAMPLE

matplotlib = pytest.importorskip("matplotlib")
NO_POINTS = dict.fromkeys(["from_play", "from_decay", "from_carry", "from_penalties", "from_set"], 0.0)
DAYS = [dt.date(2024, month, 1) for month in (1, 2, 3)]


def health(means, **more):
    figures = dict.fromkeys(["mean_rating", "p10", "p50", "p90", "p99"], means)
    counts = {"matches": 900, "active": 400, "spread": [mean and 100.0 for mean in means]}
    return pd.DataFrame({"pool": "default", "as_of": DAYS, **counts, **figures, **NO_POINTS, **more})


def diff(**more):
    ratings = {"rating_from": [1500, 1500, None], "rating_to": [1530, 1420, 1900]}
    players = {"pool": "default", "player": ["Ann", "Bob", "Cy"], "status": ["changed", "changed", "new"]}
    return pd.DataFrame({**players, **ratings, "rating_change": [30, -80, None], **more})


def history(players=("Ann", "Bob", "Ann"), **more):
    ratings = {"rating_before": [1500, 1500, 1700], "rating_after": [1700, 1650, 1600]}
    rows = {"pool": "default", "player": players, "played_at": pd.to_datetime(DAYS, utc=True)}
    return pd.DataFrame({**rows, "event": "rated", **ratings, **more})


def hindsight(**more):
    rows = {"as_of": DAYS[0], "pool": "default", "player": ["Ann", "Bob", "Cy"], "deviation": 50}
    return pd.DataFrame({**rows, "rating": [1600, 1700, 1650], **more})


CAUSES = NO_POINTS | {"from_play": [30, 20, 400], "from_decay": [0, -100, 0]}
BANDS = {"system": ["a", "a", "b"], "matches": [90, 10, 100], "predicted": 0.6, "observed": [0.6, 0.8, 0.65]}
PAIRS = {"pool": "x", "player": ["Ann", "Bob"], "opponent": "Cy", "games": [9, 4], "points": [250, 300]}
SUMMARY = {"pool": ["x"], "players": 9, "same": 5, "changed": 3, "new": 1, "gone": 0}
TITLES = {
    "Ratings inflate": health([1500, 1600, 1700]),
    "Ratings deflate": health([1500, None, 1300]),
    "No clear inflation or deflation": health([1500, 1501, 1499]),
    "Too few periods to tell whether ratings inflate": health([None, 1500, None]),
    "Nobody played": health([None] * 3),
    "Bob fell most, by 80, chiefly through decay": diff(**CAUSES),
    "Rob differs most, and is 80 lower in the second": diff(name=[None, "Rob", None]),
    "No player's rating differs": diff(status="same"),
    "Bob ends highest, at 1,650": history(),
    "Ann went from 1,500 to 1,600": history("Ann"),
    "In hindsight, Bob is rated highest, at 1,700": hindsight(),
    "In hindsight, Cy is rated highest, at 1,650": hindsight(as_of=DAYS),
    "In hindsight, Ann is rated highest in group 1, at 1,600": hindsight(group=[1, 2, 2]),
    "a is best calibrated: off by 0.020 on average": pd.DataFrame(BANDS),
    "x: The largest gain is Bob from Cy: 300 in 4 games": pd.DataFrame(PAIRS),
    "x: 3 of 9 players changed": pd.DataFrame(SUMMARY),
}


def saved(table, form="svg"):
    laddermill.plot(table).savefig(file := io.BytesIO(), format=form)
    return file.getvalue()


def texts(svg):
    return [each.text for each in ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("title", TITLES)
def test_the_title_states_the_finding(title):
    table = TITLES[title]
    figure = laddermill.plot(table)
    assert figure.get_suptitle() == title
    assert all(axes.get_xlabel() and axes.get_ylabel() for axes in figure.axes)
    assert laddermill.plot(table[:1]).axes
    assert laddermill.plot(table[:0]).get_suptitle() == "There is nothing to show"


def test_causes_are_stacked_on_each_side_of_zero():
    _, moves = laddermill.plot(diff(**CAUSES | {"from_carry": [0, -5, 0]})).axes
    bobs = {bars.get_label(): (bars[0].get_x(), bars[0].get_width()) for bars in moves.containers}
    assert bobs == {"play": (0, 20), "decay": (0, -100), "season carry": (-100, -5)}


def test_points_are_added_up_by_cause():
    _, causes = laddermill.plot(health([1500] * 3, from_decay=[-1, -2, -4])).axes
    lines = {line.get_label(): list(line.get_ydata()) for line in causes.lines}
    assert lines["decay"] == [-1, -3, -7]


def test_of_many_pools_the_largest_are_drawn_each_on_its_scale():
    pools = [hindsight(pool=f"p{n}", rating=10.0**n)[: 1 if n == 2 else 3] for n in range(5)]
    figure = laddermill.plot(pd.concat(pools))
    assert figure.get_supxlabel() == "The 4 largest of 5 pools"
    assert [round(np.mean(axes.get_xlim())) for axes in figure.axes] == [1, 10, 1000, 10000]


@pytest.mark.filterwarnings("error")
def test_names_stay_text_whatever_the_users_settings():
    with matplotlib.rc_context({"text.usetex": True, "svg.fonttype": "path"}):
        before = dict(matplotlib.rcParams)
        assert {"_$x_1$", "東京 مصر", r"a\x1b<"} <= set(
            texts(saved(history(["_$x_1$", "東京 مصر", "a\x1b<"])))
        )
        assert {r"$\no$ (Ann)", r"$\no$ (Bob)"} <= set(texts(saved(diff(name=r"$\no$"))))
        assert dict(matplotlib.rcParams) == before


def test_letters_that_no_font_has_give_one_warning():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        saved(history("\U00013000\U00013001"), "png")
    assert [each.category for each in caught] == [laddermill.LaddermillWarning]


@pytest.mark.parametrize("form", ["svg", "pdf"])
def test_the_same_table_gives_the_same_bytes(form):
    first = saved(hindsight(), form)
    assert first == saved(pa.table(hindsight()), form)
    assert b"Date" not in first and b"dc:date" not in first


def test_a_thinned_history_gives_the_same_plot(sample, monkeypatch):
    monkeypatch.setattr(thinning, "_ROWS_AT_ONCE", 500)
    whole = pa.table(laddermill.load(sample).history(pool="chess"))
    rows = thinning.Thinned(pa.table(batch) for batch in whole.to_batches(300)).rows()
    assert len(rows) < len(whole) / 2
    assert saved(rows) == saved(whole)


@pytest.mark.parametrize("table", [None, "diff.csv", diff().drop(columns="status"), hindsight(rating="high")])
def test_other_things_are_refused(table):
    with pytest.raises(laddermill.UsageError, match="plot"):
        laddermill.plot(table)


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("health", "Points added so far"),
        ("diff 2024 2025", "Change of rating"),
        ("history Shrike", "penalty"),
        ("hindsight", "Estimated rating"),
    ],
)
def test_a_command_plots_beside_its_table(cli, sample, command, words):
    name, *rest = command.split()
    asked = (name, sample, *rest, "--pool", "chess")
    assert cli.json(*asked, "--plot", "new/plot.SVG") == cli.json(*asked)
    assert words in texts(Path("new/plot.SVG").read_bytes())
    assert "a ladder's own" in cli.error(*asked, "--plot", sample / "snapshots" / "plot.png", status=2)


def test_everyones_history_is_plotted_and_not_printed(cli, sample):
    assert not cli("history", sample, "--pool", "ron", "--plot", "all.png").stdout
    assert Path("all.png").read_bytes().startswith(b"\x89PNG")


def test_evaluate_plots_its_calibration_but_not_over_its_log(cli, write):
    log = write("log.csv", SAMPLE.read_bytes())
    asked = ("evaluate", log, "--system", "elo", "--plot")
    assert "--calibration" in cli.error(*asked, "bands.pdf", status=2)
    Path("link.pdf").symlink_to(log)
    assert "not replaced" in cli.error(*asked, "link.pdf", "--calibration", status=2)
    cli(*asked, "bands.pdf", "--calibration")
    assert Path("bands.pdf").read_bytes().startswith(b"%PDF")


def test_the_ending_and_the_extra_are_checked_first(cli, monkeypatch):
    assert '".svg"' in cli.error("health", "absent", "--plot", "plot.jpg", status=2)
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert ".[plot]" in cli.error("health", "absent", "--plot", "plot.png", status=2)
    with pytest.raises(laddermill.UsageError, match=r"\.\[plot\]"):
        laddermill.plot(diff())


@pytest.fixture
def figures(monkeypatch):
    """The figures that commands draw."""
    drawn = []
    monkeypatch.setattr(
        "laddermill.api.tables._save_plot", lambda rows, _: drawn.append(laddermill.plot(rows))
    )
    return drawn


@pytest.mark.parametrize(("system", "points"), [("portal-glicko", 10_000 / 3000), ("glicko", 1), ("elo", 0)])
def test_a_history_has_a_band_of_one_deviation_in_points(figures, system, points):
    log = pd.DataFrame({"played_at": DAYS, "player_a": "Ann", "player_b": "Bob", "result": 1})
    rows = laddermill.rate(log, system=system).history("Ann", plot="plot.png")
    for figure in (*figures, laddermill.plot(rows)):
        bands = figure.axes[0].collections
        assert len(bands) == bool(points)
        for band in bands:
            lowest = rows.rating_before[0] - points * rows.deviation_before[0]
            assert band.get_paths()[0].vertices[:, 1].min() == pytest.approx(lowest)


def test_hindsight_draws_as_many_as_top_asks_for(cli, sample, figures):
    asked = "hindsight", sample, "--pool", "chess", "--top", "8", "--plot", "plot.png"
    cli(*asked)
    cli(*asked, "--every", "month")
    assert len(figures[0].axes[0].get_yticklabels()) == len(figures[1].axes[0].lines) == 8
