"""Zones and offsets under `log.date_format`. The ladder is in Berlin, at UTC+2 in July."""

import datetime as dt

import pyarrow as pa
import pytest

import laddermill


def times_of(cells, form):
    log = pa.table({"date": cells, "winner": ["A"] * len(cells), "loser": ["B"] * len(cells)})
    config = {"timezone": "Europe/Berlin", "log": {"date_format": form}}
    return list(laddermill.rate(log, config=config).history("A").played_at)


def july(day, hour):
    return dt.datetime(2024, 7, day, hour, tzinfo=dt.UTC)


@pytest.mark.parametrize("form", ["ISO8601", "mixed", "%Y-%m-%dT%H:%M:%S", "%Y-%m-%dT%H:%M:%SZ"])
def test_each_iso_time_keeps_its_own_offset(form):
    cells = ["2024-07-01T12:00:00+05:00", "2024-07-02T12:00:00Z", "2024-07-03T12:00:00"]
    assert times_of(cells, form) == [july(1, 7), july(2, 12), july(3, 10)]


@pytest.mark.parametrize(
    ("cell", "form", "hour"),
    [
        ("20240715T1200Z", "%Y%m%dT%H%MZ", 12),
        ("15/07/2024 12:00z", "%d/%m/%Y %H:%Mz", 12),
        ("15/07/2024 12:00:00.000Z", "%d/%m/%Y %H:%M:%S.000Z", 12),
        ("12:00 15/07/2024 (UTC)", "%H:%M %d/%m/%Y (UTC)", 12),
        ("Mon, 15 Jul 2024 12:00:00 GMT", "%a, %d %b %Y %H:%M:%S GMT", 12),
        ("Mon Jul 15 12:00:00 +0000 2024", "%a %b %d %H:%M:%S +0000 %Y", 12),
        ("15/07/2024 12:00-05:00", "%d/%m/%Y %H:%M-05:00", 17),
        ("15/07/2024 12:00 GMT+3", "%d/%m/%Y %H:%M GMT+3", 9),
        ("15/07/2024 12:00 GMT+0300", "%d/%m/%Y %H:%M GMT%z", 9),
        ("15/07/2024 12:00 UTC", "%d/%m/%Y %H:%M %Z", 12),
        # These name no zone.
        ("15.07.2024 Zeit 12:00", "%d.%m.%Y Zeit %H:%M", 10),
        ("2024-07-15_12-00-00", "%Y-%m-%d_%H-%M-00", 10),
    ],
)
def test_a_zone_that_a_format_spells_out_counts(cell, form, hour):
    assert times_of([cell], form) == [july(15, hour)]


def test_an_impossible_offset_in_a_format_is_refused():
    with pytest.raises(laddermill.UsageError, match="write %z"):
        times_of(["15/07/2024 12:00+99:00"], "%d/%m/%Y %H:%M+99:00")
