"""Logs, side files and outputs in a bucket."""

import datetime as dt
import gzip
import io
import os
import pickle
from pathlib import Path
from unittest import mock
from urllib.parse import parse_qs

import pandas as pd
import pytest

import laddermill
from laddermill.io.listing import fetched, find_files
from s3_server import KEY, SECRET
from support import SAMPLE, counts, file_contents, tallies

HEAD = "date,winner,loser\n"
LOGS, DATASET = "s3://lake/logs", ("--set", "log.mode=dataset")


def day(number, winner="Ann", loser="Bob"):
    return f"{HEAD}2024-01-{number:02},{winner},{loser}\n"


def night(cli, *options, log=LOGS):
    return counts(cli.json("update", log, "--out", "out", *options))


def packed(write):
    write(buffer := io.BytesIO())
    return buffer.getvalue()


ODD = ["a b+c.csv", "100%25 é&=#.csv.gz", "part-0", "x[1]/book.xlsx"]
LITTER = ["_SUCCESS", ".a.csv.crc", "_temporary/0/a.csv", "a.csv.crc", "notes.md", "LICENSE", "x_$folder$"]


@pytest.fixture
def lake(bucket):
    frames = [pd.read_csv(io.StringIO(day(number))) for number in (3, 4)]
    contents = [day(1), gzip.compress(day(2).encode())]
    contents += [packed(frames[0].to_parquet), packed(lambda to: frames[1].to_excel(to, index=False))]
    for name, content in zip(ODD, contents, strict=True):
        bucket.put_old(f"logs/pool=a%2Fb/{name}", content)
    for name in LITTER:
        is_prose = name in ("LICENSE", "x_$folder$")
        bucket.put_old(f"logs/pool=a%2Fb/{name}", "Some words." if is_prose else day(9, "Not", "Read"))
    for marker in ("logs/", "logs/empty/", "logs/pool=a%2Fb"):
        bucket.put_old(marker, "")
    bucket.put_old("logs-2/other.csv", day(9, "Not", "Read"))
    return bucket


@pytest.mark.parametrize(
    ("url", "games"),
    [
        (LOGS, 4),
        (f"{LOGS}/", 4),
        (Path(LOGS), 4),
        (f"{LOGS}/pool=*/", 4),
        (f"{LOGS}/**/*.csv", 1),
        (f"{LOGS}/*/part-?", 1),
        (f"{LOGS}/pool=a%2Fb/x[1]", 1),
        (f"{LOGS}/pool=a%2Fb/a b+c.csv", 1),
    ],
)
def test_an_object_a_prefix_or_a_glob(lake, url, games):
    rows = laddermill.rate(url).leaderboard()
    assert rows[["pool", "player", "games"]].values.tolist() == [["a/b", "Ann", games], ["a/b", "Bob", games]]


def test_only_what_has_changed_is_fetched(cli, lake):
    lake.put_old("aliases.csv", "alias,player\nBobby,Bob\n")
    lake.put_old("logs/readme.txt", "The logs of the club.")
    night(cli, "--set", "aliases=s3://lake/aliases.csv")
    lake.put("logs/pool=a%2Fb/new.csv", day(5, loser="Bobby"))
    lake.requests.clear()
    assert night(cli) == {"matches": 5, "added": 1, "duplicates": 4}
    assert lake.asked("GET") == ["logs/pool=a%2Fb/new.csv"]
    assert lake.asked("HEAD") == ["aliases.csv", "logs", "logs/pool=a%2Fb/new.csv"]
    assert tallies("out") == {"Ann": (5, 0, 0), "Bob": (0, 0, 5)}

    lake.put("aliases.csv", "alias,player\nBobby,Cyd\n")
    night(cli)
    lake.delete("aliases.csv")
    assert "is gone" in cli("update", "--out", "out").stderr
    assert tallies("out") == {"Ann": (5, 0, 0), "Bob": (0, 0, 4), "Cyd": (0, 0, 1)}
    assert night(cli, "--set", "log.skip.loser=Bobby", *DATASET)["removed"] == 1
    assert not any(word.encode() in data for data in file_contents("out").values() for word in (KEY, SECRET))


def test_a_rewrite_in_the_same_second_with_the_same_size_is_seen(cli, bucket):
    now = dt.datetime.now(dt.UTC).replace(tzinfo=None)
    bucket.put("logs/a.csv", day(1), now)
    night(cli, *DATASET)
    bucket.requests.clear()
    night(cli)
    assert bucket.asked("GET") == []
    bucket.put("logs/a.csv", day(1, "Bob", "Ann"), now)
    night(cli)
    assert tallies("out") == {"Ann": (0, 0, 1), "Bob": (1, 0, 0)}


def test_a_listing_or_a_read_that_fails_midway_changes_nothing(cli, bucket):
    for number in range(1, 5):
        bucket.put_old(f"logs/{'az'[number > 3]}{number}.csv", day(number))
    for number in range(1000):
        bucket.put_old(f"logs/m{number}.csv.crc", "")
    assert night(cli, *DATASET)["matches"] == 4
    before = file_contents("out")
    for status in ("403 Forbidden", "404 Not Found"):
        bucket.before = lambda method, key, query, status=status: "continuation-token" in query and status
        assert f"Cannot list {LOGS}" in cli.error("update", LOGS, "--out", "out", "--force")
    for number in range(1000):
        bucket.delete(f"logs/m{number}.csv.crc")

    def refuse(method, key, query):
        return (method, key) == ("GET", "logs/z6.csv")

    def compact(method, key, query):
        if key == "logs/z6.csv":
            bucket.delete(key)

    def rewrite(method, key, query):
        if refuse(method, key, query):
            bucket.put(key, day(6, "Bob", "Ann"))

    bucket.delete("logs/a1.csv")
    for bucket.before, words in ((refuse, "Cannot read"), (compact, "not there"), (rewrite, "rewritten")):
        bucket.put("logs/z5.csv", day(5))
        bucket.put("logs/z6.csv", day(6))
        assert words in cli.error("update", LOGS, "--out", "out")
        assert file_contents("out") == before
    bucket.before = lambda *request: False
    assert tallies("out")["Ann"] == (4, 0, 0) and night(cli)["removed"] == 1
    assert tallies("out")["Ann"] == (4, 0, 1)


def test_an_empty_listing_is_no_deletion(cli, bucket):
    bucket.put("logs/a.csv", day(1))
    night(cli, *DATASET)
    bucket.delete("logs/a.csv")
    for url in (LOGS, "s3://lake/typo/*.csv", "s3://typo/logs"):
        assert f"No log found at {url}" in cli.error("update", url, "--out", "out", "--force", status=2)


def test_keys_that_are_limited_to_prefixes(cli, bucket):
    def is_denied(method, key, query):
        return not (key or parse_qs(query).get("prefix", [""])[0]).startswith(
            ("club/logs/", "site/", "snapshots/")
        )

    bucket.put("club/logs/pool=x/a.parquet", pd.read_csv(io.StringIO(day(1))).to_parquet())
    bucket.put("club/other.csv", day(2))
    bucket.before = is_denied
    for log in ("logs", "logs/", "logs/*/*.parquet", "logs/pool=x", "logs/pool=x/a.parquet"):
        assert cli.json("run", f"s3://lake/club/{log}", "--out", "out")["matches"] == 1
    cli("report", "out", "--site", "s3://lake/site")
    cli("leaderboard", "out", "--to", "s3://lake/snapshots/today.csv")
    assert {"site/index.html", "snapshots/today.csv"} <= set(bucket.names())
    for log in ("club", "club/other.csv"):
        assert "ACCESS_DENIED" in cli.error("check", f"s3://lake/{log}")
    bucket.before = lambda method, key, query: key == "club/other.csv"
    for words in (["check"], ["leaderboard", "out", "--to"]):
        assert "Cannot read s3://lake/club/other.csv" in cli.error(*words, "s3://lake/club/other.csv")


def test_a_folder_marker_or_a_readme_is_no_log(cli, bucket):
    for name, content in {"logs": "", "logs/README": "Our matches.", "logs/a.csv": day(1)}.items():
        bucket.put_old(name, content)
    assert night(cli, *DATASET)["matches"] == 1
    bucket.delete("logs/a.csv")
    assert "No log found" in cli.error("update", LOGS, "--out", "out", status=2)


def test_a_mirror_asks_about_a_renamed_object(cli, bucket):
    bucket.put("logs/a.csv", day(1) + day(2).partition("\n")[2])
    night(cli, "--set", "log.mode=mirror")
    bucket.put("logs/b.csv", day(2))
    bucket.delete("logs/a.csv")
    assert "--accept rename" in cli.error("update", LOGS, "--out", "out")


def test_an_unchanged_object_is_fetched_for_its_half_of_a_match(cli, bucket):
    head = "match_id,date,player,rank\n"
    bucket.put_old("logs/1.csv", f"{head}1,2024-01-01,Ann,1\n1,2024-01-01,Bob,2\n")
    night(cli, *DATASET)
    bucket.put("logs/2.csv", f"{head}1,2024-01-01,Cy,3\n2,2024-01-02,Ann,1\n2,2024-01-02,Bob,2\n")
    night(cli)
    assert tallies("out") == {"Ann": (2, 0, 0), "Bob": (0, 0, 2), "Cy": (0, 0, 1)}


@pytest.mark.parametrize("url", ["s3://lake/t", "s3://lake/t/day=1", "s3://lake/t/*/*.csv"])
def test_a_delta_table_is_refused(cli, bucket, url):
    bucket.put("t/day=1/a.csv", day(1))
    bucket.put("t/_delta_log/0.json", "{}")
    assert "Delta table" in cli.error("check", url)


def test_every_command_reads_and_writes_there(cli, bucket):
    log = "s3://lake/logs/a.csv"
    bucket.put("logs/a.csv", b"".join(SAMPLE.read_bytes().splitlines(keepends=True)[:200]))
    assert (
        f"run {LOGS} --config s3://lake/my.toml"
        in cli("init", LOGS, "--system", "elo", "--to", "s3://lake/my.toml").stdout
    )
    config = "--config", "s3://lake/my.toml"
    assert "there already" in cli.error("init", LOGS, "--to", config[1], status=2)
    cli("run", log, "--out", "out", *config, "--to", "s3://lake/to/board.csv")
    cli("leaderboard", "out", "--to", "board.csv")
    assert bucket.get("to/board.csv").value == Path("board.csv").read_bytes()
    cli("diff", "out", "s3://lake/to/board.csv", "--exit-code")
    for words in (["check", log, *config], ["evaluate", log, *config, "--system", "elo"], ["export", "out"]):
        assert "Wrote s3://lake/to/t.json" in cli(*words, "--to", "s3://lake/to/t.json").stderr
    bucket.put("names.csv", "player,name\n")
    cli("tune", log, *config, "--set", "names=s3://lake/names.csv", "--trials", 1, "--to", config[1])
    assert b'names = "s3://lake/names.csv"' in bucket.get("my.toml").value
    cli("annotate", log, *config, "--to", "s3://lake/to/a.parquet")
    assert len(pd.read_parquet(io.BytesIO(bucket.get("to/a.parquet").value))) == 199

    bucket.put("logs/b.csv", day(1))
    bucket.put("kept/_store/manifest.json", "{}")
    for to in (log, "s3://lake/logs/b.csv", "s3://lake/kept/leaderboard.parquet"):
        assert "is not replaced" in cli.error("export", "out", "--to", to, status=2)
    assert "--accept loss" in cli.error(
        "update", log, "--out", "typo", *config, "--to", "s3://lake/to/board.csv"
    )


def test_a_site_goes_up_with_its_page_last(cli, bucket, write):
    cli("run", write("a.csv", day(1)), "--out", "out")
    bucket.put("site/logo.png", "ours")
    cli("report", "out", "--site", "s3://lake/site", "--to", "s3://lake/page.html")
    cli("update", write("b.csv", day(2)), "--out", "out")
    bucket.requests.clear()
    cli("report", "out", "--site", "s3://lake/site/")
    assert [key for method, key, _ in bucket.requests if method == "PUT" and "." in key][
        -1
    ] == "site/index.html"
    cli("report", "out", "--site", "s3://lake/site")  # This removes the first build's parts.
    cli("report", "out", "--site", "site")
    expected = {path.as_posix(): data for path, data in file_contents("site").items()} | {
        "site/logo.png": b"ours"
    }
    assert {
        key: bucket.get(key).value for key in bucket.names() if key.startswith("site/") and key != "site/"
    } == expected
    assert bucket.get("page.html").metadata["Content-Type"] == "text/html"
    bucket.put("blog/index.html", "<p>Hello")
    assert "not Laddermill's" in cli.error("report", "out", "--site", "s3://lake/blog", status=2)


@pytest.mark.parametrize(
    "url",
    [
        "s3://me:QQQ@lake/a.csv",
        "s3://me:Q/QQQ@lake/a.csv",
        "s3://lake/a.csv?X-Amz-Signature=QQQ",
        "s4://me:QQQ@lake/a.csv",
    ],
)
def test_a_url_with_a_key_or_of_no_known_kind_is_refused_unseen(cli, bucket, write, url):
    cli("run", write("a.csv", day(1)), "--out", "out")
    before = file_contents(".")
    for words in (
        ["update", url, "--out", "out"],
        ["update", "a.csv", "--out", url],
        ["update", "--out", "out", "--set", f"names={url}"],
        ["update", "--out", "out", "--config", url],
        ["init", "a.csv", "--set", f"aliases={url}"],
        ["init", "a.csv", "--to", url],
        ["export", "out", "--to", url],
        ["diff", "out", url],
        ["report", "out", "--site", url],
    ):
        assert "QQQ" not in cli(*words, status=2).output
    assert file_contents(".") == before and sorted(os.listdir()) == ["a.csv", "out"] and not bucket.requests  # noqa: PTH208


def test_what_a_worker_gets_has_no_keys(bucket, tmp_path):
    bucket.put("logs/a.csv", day(1))
    sent = pickle.dumps(fetched(find_files(LOGS)[0], None, tmp_path))
    assert KEY.encode() not in sent and SECRET.encode() not in sent


def test_with_an_endpoint_the_client_is_told_to_ask_no_other_host(monkeypatch):
    seen = []

    def client(**options):
        seen.append((options, os.environ["AWS_EC2_METADATA_DISABLED"]))
        raise OSError(f"{SECRET} is wrong")

    monkeypatch.delenv("AWS_EC2_METADATA_DISABLED")
    with (
        mock.patch("pyarrow.fs.S3FileSystem", client),
        mock.patch("pyarrow.fs.resolve_s3_region", side_effect=AssertionError),
        pytest.raises(laddermill.LaddermillError, match=r"\*\*\* is wrong"),
    ):
        laddermill.rate(LOGS)
    assert seen == [({"endpoint_override": os.environ["AWS_ENDPOINT_URL"], "region": "us-east-1"}, "true")]
    assert "AWS_EC2_METADATA_DISABLED" not in os.environ
