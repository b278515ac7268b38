"""Each command and its function take the same options, give the same table, and refuse the same things."""

import inspect
from pathlib import Path

import pandas as pd
import pytest

import laddermill
from laddermill import Ladder
from laddermill.cli import main
from support import FIRST, file_contents

# These say how the terminal is used. `--plugin` is `load_plugin`, and `--exit-code` is `attrs["differs"]`.
OF_THE_TERMINAL = {"form", "yes", "no_config", "plugins", "exit_code"}
# The commands with two forms. Each function does without the options of the other form.
TWO_FORMS = {
    "diff": {laddermill.diff: {"sides"}, Ladder.diff: {"sides", "as_of"}},
    "predict": {Ladder.predict: {"fixtures", "accept"}, Ladder.predict_fixtures: {"a", "b"}},
}
# DIR may be left out, so these commands take it in one list with the arguments that follow it.
WORDS = {"history": {"path", "player"}, "predict": {"path", "a", "b"}, "forget": {"path", "players"}}
DAYS = "2024-01-31", "2024-03-05"


@pytest.mark.parametrize("name", main.commands)
def test_every_option_is_a_keyword(name):
    options = {option.name: option for option in main.commands[name].params}
    functions = TWO_FORMS.get(name) or {getattr(Ladder, name, None) or getattr(laddermill, name): set()}
    for function, of_other_form in functions.items():
        keywords = inspect.signature(function).parameters
        # A method's ladder is the command's folder.
        taken = {"path" if keyword == "self" else keyword for keyword in keywords}
        given = options.keys() - {"words"} | WORDS.get(name, set())
        assert given - OF_THE_TERMINAL - of_other_form <= taken
        for keyword in keywords.keys() & options.keys():
            default = options[keyword].to_info_dict()["default"]
            if default and keywords[keyword].default:
                assert str(default) == str(keywords[keyword].default)


@pytest.fixture
def ladder(cli, write):
    write("log.csv", FIRST), write("next.csv", "player_a,player_b\nAnn,Bob\n")
    write("theirs.csv", "player,rating\nAnn,1400\nBob,1490\nCy,1900\n")
    laddermill.run("log.csv", "out", system="elo")
    return laddermill.load("out")


def questions(ladder):
    """A command's words, its function, and the function's arguments."""
    return [
        ("leaderboard out --top 2 --hidden Bob", ladder.leaderboard, [], {"top": 2, "hidden": ["Bob"]}),
        ("history out Ann --from 2024-02-01", ladder.history, ["Ann"], {"since": "2024-02-01"}),
        (f"diff out {' '.join(DAYS)} --top 1", ladder.diff, DAYS, {"top": 1}),
        ("diff out theirs.csv --top 2", laddermill.diff, ["out", "theirs.csv"], {"top": 2}),
        ("health out", ladder.health, [], {}),
        ("health out --pairs --top 1", ladder.health, [], {"pairs": True, "top": 1}),
        ("predict out Ann Bob", ladder.predict, ["Ann", "Bob"], {}),
        ("predict out --fixtures next.csv", ladder.predict_fixtures, ["next.csv"], {}),
        ("hindsight out --static --top 2", ladder.hindsight, [], {"static": True, "top": 2}),
        ("export out", laddermill.export, ["out"], {}),
        ("annotate log.csv --system elo", laddermill.annotate, ["log.csv"], {"system": "elo"}),
        ("evaluate log.csv --system elo", laddermill.evaluate, ["log.csv"], {"systems": "elo"}),
        ("systems", laddermill.systems, [], {}),
    ]


def test_both_give_the_same_table(cli, ladder):
    for words, function, arguments, keywords in questions(ladder):
        cli(*words.split(), "--to", "command.parquet")
        assert function(*arguments, **keywords, to="function.parquet") is None
        expected = pd.read_parquet("command.parquet")
        assert len(expected), words
        pd.testing.assert_frame_equal(pd.read_parquet("function.parquet"), expected)
        pd.testing.assert_frame_equal(function(*arguments, **keywords), expected)
        Path("command.parquet").unlink(), Path("function.parquet").unlink()


def test_no_function_replaces_a_log(ladder):
    before = file_contents(".")
    for _, function, arguments, keywords in [*questions(ladder), ("info", laddermill.info, ["out"], {})]:
        with pytest.raises(laddermill.UsageError, match="not replaced"):
            function(*arguments, **keywords, to="log.csv")
    with pytest.raises(laddermill.UsageError, match="not replaced"):
        laddermill.diff(ladder, "theirs.csv", to="theirs.csv")
    with pytest.raises(laddermill.UsageError, match="not replaced"):
        ladder.predict_fixtures("next.csv", to="next.csv")
    assert file_contents(".") == before


def test_both_refuse_the_same(cli, ladder):
    for words, call in (
        ("health out --top 3", lambda: ladder.health(top=3)),
        ("health out --pairs --every week", lambda: ladder.health(pairs=True, every="week")),
        ("health out --plot health.txt", lambda: ladder.health(plot="health.txt")),
        ("hindsight out --every none", lambda: ladder.hindsight(every="none")),
        ("diff out out --summary --top 0", lambda: laddermill.diff("out", "out", summary=True, top=0)),
        ("report out", ladder.report),
        ("evaluate log.csv --plot a.png", lambda: laddermill.evaluate("log.csv", plot="a.png")),
        ("tune log.csv --to a.toml --trials 0", lambda: laddermill.tune("log.csv", "a.toml", trials=0)),
        ("tune log.csv --to a.toml --seed -1", lambda: laddermill.tune("log.csv", "a.toml", seed=-1)),
    ):
        cli(*words.split(), status=2)
        with pytest.raises(laddermill.UsageError):
            call()


def test_a_diff_says_whether_there_are_differences(cli, ladder):
    for other, differs in (("out", False), ("theirs.csv", True)):
        cli("diff", "out", other, "--exit-code", status=int(differs))
        assert laddermill.diff("out", other).attrs["differs"] is differs


def test_a_function_draws_its_table_and_returns_it(ladder):
    assert set(ladder.history(plot="history.svg").player) == {"Ann", "Bob", "Cy"}
    assert "<svg" in Path("history.svg").read_text("utf-8")


def test_the_keywords_that_stand_for_settings(cli, write):
    write("log.csv", "day,hour,up,down,referee\n2024-01-05,10:00,Ann,Bob,Cy\n")
    columns = {"played_at": ("day", "hour"), "winner": "up", "loser": "down"}
    laddermill.run("log.csv", "out", columns=columns, every="week")
    settings = laddermill.info("out")["settings"]
    assert settings["snapshots"] == {"every": "week"}
    assert settings["log"]["columns"] == {"played_at": ["day", "hour"], "winner": "up", "loser": "down"}
    (read,) = laddermill.check("log.csv", columns=columns).logs
    assert (read["layout"], read["ignored"], read["matches"]) == ("winner-loser", ["referee"], 1)
