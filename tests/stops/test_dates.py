"""Stops of the kind `dates`: each changes nothing, and its answers give the right tables."""

import datetime as dt
from unittest import mock

import pytest

import laddermill
from stopping import GAMES, RECORD, RUN, TODAY, UPDATE, advised
from support import HEADER, tallies


@pytest.mark.parametrize("day", ["2052-03-06", "3022-03-06", "2014-03-06", str(TODAY + dt.timedelta(3))])
def test_a_mistyped_year_stops(cli, write, stop, ladder, day):
    write("a.csv", GAMES + f"{day},Ann,Cy,1\n")
    for command in (RUN, UPDATE, ("check", "a.csv"), ("evaluate", "a.csv"), ("annotate", "a.csv")):
        assert "a.csv, line 6" in stop("dates", *command)
    with pytest.raises(laddermill.DataError, match="--accept dates"):
        laddermill.rate("a.csv")


def test_an_accepted_date_is_not_asked_again_but_the_next_is(cli, write, stop, ladder):
    write("a.csv", GAMES + "2014-03-06,Ann,Cy,1\n")
    cli(*UPDATE, "--accept", "dates")
    write("a.csv", GAMES + "2014-03-06,Ann,Cy,1\n2024-03-07,Ann,Cy,1\n")
    cli(*UPDATE), cli(*RUN)
    write("b.csv", HEADER + "2004-03-06,Ann,Cy,1\n")
    stop("dates", "update", "b.csv", "--out", "L")


def test_an_evening_with_one_mistyped_date_stops(cli, write, stop):
    rows = [f"{day},Ann,Bob,1\n" for day in ["2002-03-01"] * 12 + ["2022-03-01", "2022-04-01"] * 9]
    write("a.csv", HEADER + "".join(rows))
    assert "9 more" in stop("dates", *RUN)


def test_dates_that_are_no_slips_pass(cli, write, ladder):
    write("a.csv", GAMES + f"{TODAY + dt.timedelta(1)},Ann,Cy,1\n2052-01-01,Ann,TBD,\n")
    assert cli.json(*UPDATE)["added"] == 1
    cli(*UPDATE, "--as-of", "today")
    finals = [f"{year}-07-01,Ann,Bob,1\n" for year in (1990, 1994, 1994, 1998, 2002)]
    cli("run", write("finals.csv", HEADER + "".join(finals)), "--out", "finals", "--every", "none")


def test_future_matches_wait_for_their_day_when_bad_rows_are_skipped(cli, write, stop, ladder):
    day = TODAY + dt.timedelta(5)
    write("a.csv", GAMES + "".join(f"{day},Ann,{name},0.5\n" for name in ("Bob", "Cy", "Dee")))
    summary = cli.json(*UPDATE, *advised(stop("dates", *UPDATE), "log.on_bad_rows"))
    assert (summary["rejected"], summary["as_of"], tallies("L")) == (3, "2024-03-05", RECORD)
    later = int(dt.datetime.combine(day + dt.timedelta(1), dt.time(), dt.UTC).timestamp() * 1e6)
    with mock.patch("laddermill.jobs.job.Job.latest", later):
        assert cli.json(*UPDATE)["added"] == 3


def summer(count):
    return "".join(f"2024-07-{day + 1:02},Ann,Bob,1\n" for day in range(count))


@pytest.mark.parametrize("early", [1, 3])
def test_last_years_year_stops_in_a_young_ladder(cli, write, stop, early):
    slips = "2023-07-30,Bob,Ann,1\n" * early
    write("a.csv", HEADER + summer(20))
    cli(*RUN)
    write("a.csv", HEADER + summer(20) + slips)
    for command in (RUN, UPDATE):
        assert "a.csv, line 22: this match of 2023-07-30" in stop("dates", *command)
    write("a.csv", HEADER + summer(20) + slips.replace("2023", "2024"))
    cli(*UPDATE)
    assert tallies("L")["Bob"] == (early, 0, 20)


def test_an_early_match_is_asked_about_once_when_twenty_follow_it(cli, write, stop):
    first = HEADER + "2023-07-30,Bob,Ann,1\n"
    write("a.csv", first + summer(19))
    cli(*RUN)
    write("a.csv", first + summer(20))
    assert "a.csv, line 2:" in stop("dates", *UPDATE)
    cli(*UPDATE, "--accept", "dates")
    write("a.csv", first + summer(21))
    assert cli.json(*UPDATE)["added"] == 1


@pytest.mark.parametrize(
    "days",
    [
        ["2023-07-30"] * 4,
        ["2023-09-05"],
        ["2019-03-01", "2020-03-01", "2021-03-01", "2022-03-01", "2023-03-01"],
    ],
    ids=["four", "300 days", "yearly"],
)
def test_early_matches_that_are_no_slips_pass(cli, write, days):
    write("a.csv", HEADER + "".join(f"{day},Bob,Ann,1\n" for day in days) + summer(25))
    assert cli.json(*RUN)["added"] == 25 + len(days)
