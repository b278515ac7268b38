"""What has to hold on each of the three clouds, against its emulator."""

import base64
import contextlib
import gzip
import hmac
import os
import re
import signal
import uuid
from pathlib import Path
from unittest import mock
from urllib.parse import urlencode

import pytest
from pyarrow import fs

import emulators
import laddermill
from s3_server import ACCOUNT, ACCOUNT_KEY, KEY, SECRET
from support import counts, file_contents, tallies

HEAD = "date,winner,loser\n"
DATASET = ("--set", "log.mode=dataset")
on_azure = pytest.mark.parametrize("cloud", ["az"], indirect=True)
on_google = pytest.mark.parametrize("cloud", ["gs"], indirect=True)


def day(number, winner="Ann", loser="Bob"):
    return f"{HEAD}2024-01-{number:02},{winner},{loser}\n"


@pytest.fixture(scope="session")
def az_port():
    with emulators.azurite() as port:
        yield port


@pytest.fixture(scope="session")
def gs_port():
    with emulators.google() as port:
        yield port


@pytest.fixture(scope="session")
def s3_port(s3_server):
    return s3_server.port


class Cloud:
    """A new bucket. The product reaches it through `relay`, and the test directly."""

    def __init__(self, scheme, port, relay):
        self.scheme, self.relay, self.bucket = scheme, relay, f"b{uuid.uuid4().hex[:12]}"
        self.url, host = f"{scheme}://{self.bucket}", f"127.0.0.1:{port}"
        if scheme == "s3":
            self.client = fs.S3FileSystem(
                access_key=KEY,
                secret_key=SECRET,
                region="us-east-1",
                endpoint_override=f"http://{host}",
                allow_bucket_creation=True,
            )
        elif scheme == "gs":
            self.client = fs.GcsFileSystem(
                anonymous=True, scheme="http", endpoint_override=host, project_id="club"
            )
        else:
            self.client = fs.AzureFileSystem(
                ACCOUNT,
                account_key=ACCOUNT_KEY,
                blob_storage_authority=host,
                blob_storage_scheme="http",
                dfs_storage_authority=host,
                dfs_storage_scheme="http",
            )
        self.client.create_dir(self.bucket, recursive=False)

    def put(self, key, content, headers=None):
        with self.client.open_output_stream(f"{self.bucket}/{key}", None, metadata=headers) as sink:
            sink.write(content if isinstance(content, bytes) else content.encode())

    def get(self, key):
        with self.client.open_input_stream(f"{self.bucket}/{key}", None) as source:
            return source.read()

    def header(self, key, name):
        with self.client.open_input_stream(f"{self.bucket}/{key}", None) as source:
            return source.metadata().get(name, b"").decode()

    def empty(self, folder):
        self.client.delete_dir_contents(f"{self.bucket}/{folder}")

    def names(self):
        found = self.client.get_file_info(fs.FileSelector(self.bucket, recursive=True))
        return sorted(each.path.partition("/")[2] for each in found if each.is_file)

    def downloaded(self):
        """The logs whose bytes were asked for."""
        paths = [path for method, path in self.relay.requests if method == "GET"]
        if self.scheme == "gs":
            paths = [path for path in paths if "alt=media" in path]
        return {Path(name).name for path in paths if ".csv" in (name := path.partition("?")[0])}


@pytest.fixture(params=["s3", "gs", "az"])
def cloud(request, monkeypatch):
    port = request.getfixturevalue(f"{request.param}_port")
    with emulators.Relay(port) as relay:
        name, value = {
            "s3": ("AWS_ENDPOINT_URL", relay.url),
            "gs": ("STORAGE_EMULATOR_HOST", relay.url),
            "az": ("AZURE_STORAGE_SERVICE_ENDPOINT", f"{relay.url}/{ACCOUNT}"),
        }[request.param]
        monkeypatch.setenv(name, value)
        yield Cloud(request.param, port, relay)


@pytest.fixture
def ladder(cli, write):
    cli("run", write("a.csv", day(1)), "--out", "out")
    return "out"


def sas_token(container, permissions="racwdl"):
    """A container's token as the portal gives it, unsorted and with no question mark, and its signature."""
    fields = {"sp": permissions, "se": "2099-01-01T00:00:00Z", "sv": "2019-12-12", "sr": "c"}
    # Azure signs fifteen fields, even the blank ones.
    signed = [permissions, "", fields["se"], f"/blob/{ACCOUNT}/{container}", "", "", "", fields["sv"], "c"]
    signed += [""] * 6
    digest = hmac.digest(base64.b64decode(ACCOUNT_KEY), "\n".join(signed).encode(), "sha256")
    signature = base64.b64encode(digest).decode()
    return urlencode(fields | {"sig": signature}, safe=":"), signature


def test_a_prefix_night_by_night(cli, cloud):
    def night():
        cloud.relay.requests.clear()
        return counts(cli.json("update", f"{cloud.url}/logs", "--out", "out", *DATASET))

    cloud.put("logs/2023/a b+é.csv", day(1))
    cloud.put("logs/2024/b.csv.gz", gzip.compress(day(2).encode()))
    cloud.put("logs/_SUCCESS", "")
    cloud.put("logs-2/other.csv", day(9, "Not", "Read"))
    assert night() == {"matches": 2, "added": 2}
    cloud.put("logs/2024/c.csv", day(3, "Bob", "Ann"))
    assert night() == {"matches": 3, "added": 1, "duplicates": 2}
    assert cloud.downloaded() == {"c.csv"}
    cloud.put("logs/2024/c.csv", day(3))
    night()
    assert tallies("out") == {"Ann": (3, 0, 0), "Bob": (0, 0, 3)}
    cloud.empty("logs/2023")
    assert night()["removed"] == 1
    assert tallies("out") == {"Ann": (2, 0, 0), "Bob": (0, 0, 2)}
    assert not any(b"QQQ" in content for content in file_contents("out").values())


def test_an_object_a_glob_and_what_is_not_there(cli, cloud):
    cloud.put("logs/a.csv", day(1))
    cloud.put("logs/b.csv", day(2, loser="Bobby"))
    cloud.put("aliases.csv", "alias,player\nBobby,Bob\n")
    cloud.put("my.toml", f'aliases = "{cloud.url}/aliases.csv"\n')
    for log, games in (("logs/b.csv", 1), ("logs/*.csv", 2)):
        rows = laddermill.rate(f"{cloud.url}/{log}", config=f"{cloud.url}/my.toml").leaderboard()
        assert rows[["player", "games"]].values.tolist() == [["Ann", games], ["Bob", games]]
    for url in (f"{cloud.url}/typo", f"{cloud.url}-typo/logs"):
        assert f"No log found at {url}" in cli.error("check", url, status=2)
    cloud.put("logs/_delta_log/0.json", "{}")
    cloud.put("logs/3f/a.parquet", "PAR1")
    assert f"{cloud.url}/logs is a Delta table" in cli.error("check", f"{cloud.url}/logs/3f/a.parquet")


def test_an_object_that_is_rewritten_while_it_is_read_is_an_error(cli, cloud):
    def rewrite(method, path):
        if cloud.downloaded() and not rewritten:
            rewritten.append(path)
            cloud.put("a.csv", day(1, "Bob", "Ann"))

    cloud.put("a.csv", day(1))
    rewritten, cloud.relay.before = [], rewrite
    assert "was rewritten while it was read" in cli.error("run", f"{cloud.url}/a.csv", "--out", "out")


def test_a_table_is_written_and_replaced(cli, cloud, write):
    for number in (1, 2):
        cli(
            "update", write(f"{number}.csv", day(number)), "--out", "out", "--to", f"{cloud.url}/to/board.csv"
        )
        cli("leaderboard", "out", "--to", "board.csv")
        assert cloud.get("to/board.csv") == Path("board.csv").read_bytes()
    assert cloud.names() == ["to/board.csv"]
    assert cloud.header("to/board.csv", "Content-Type") == "text/csv"
    cloud.put("log.csv", day(1))
    assert "is not replaced" in cli.error("leaderboard", "out", "--to", f"{cloud.url}/log.csv", status=2)


def test_a_site_keeps_its_previous_parts_for_one_build(cli, cloud, write):
    def build():
        cli("report", "out", "--site", f"{cloud.url}/site")
        cli("report", "out", "--site", "site")
        return {path.as_posix(): content for path, content in file_contents("site").items()}

    cloud.put("site/logo.png", "ours")
    built = {}
    for number in (1, 2, 3):
        cli("update", write(f"{number}.csv", day(number)), "--out", "out")
        previous, built = built, build()
        expected = previous | built | {"site/logo.png": b"ours"}
        assert {key: cloud.get(key) for key in cloud.names()} == expected
    assert cloud.header("site/index.html", "Cache-Control") == "no-cache"
    assert cloud.header("site/index.html", "Content-Type") == "text/html"
    part = next(key for key in built if key.endswith("ladder.js"))
    assert cloud.header(part, "Content-Type").endswith("/javascript")
    build()
    assert cloud.names() == sorted([*built, "site/logo.png"])


def is_write(method, path):
    return method in ("PUT", "POST") and "comp=batch" not in path  # That is how Azure deletes.


def test_an_interrupted_or_refused_upload_leaves_the_old_object_or_the_new(cli, cloud, ladder):
    """At each request that writes. A reader looks at the object before each request, too."""
    old, to = b"pool,rank\n", f"{cloud.url}/board.csv"
    cli("leaderboard", ladder, "--to", "new.csv")
    new = Path("new.csv").read_bytes()
    cli("leaderboard", ladder, "--to", to)
    steps = sum(is_write(*request) for request in cloud.relay.requests)
    assert steps >= 2
    seen, writes = set(), []

    def before(method, path):
        seen.add(cloud.get("board.csv"))
        if not is_write(method, path):
            return None
        writes.append(path)
        return fault() if len(writes) == step + 1 else None

    cloud.relay.before = before
    with contextlib.ExitStack() as stack:
        # A shell's background job starts with Ctrl-C ignored.
        stack.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.default_int_handler))
        for fault, status in ((lambda: os.kill(os.getpid(), signal.SIGINT), 130), (lambda: 403, 1)):  # noqa: B007
            for step in range(steps):  # noqa: B007
                cloud.put("board.csv", old)
                writes.clear()
                cli("leaderboard", ladder, "--to", to, status=status)
                assert cloud.get("board.csv") == (new if status == 130 else old)
                assert cloud.names() == ["board.csv"]
    assert seen <= {old, new}


@pytest.mark.parametrize("cloud", ["s3", "gs", "az", "az"], indirect=True, ids=["s3", "gs", "az", "az-sas"])
def test_no_message_holds_a_query_or_a_key(cli, cloud, ladder, request, monkeypatch, capfd):
    """Whichever request is the first to be refused. The clients also print messages themselves."""
    token, signature = sas_token(cloud.bucket)
    if "sas" in request.node.name:
        monkeypatch.setenv("AZURE_STORAGE_SAS_TOKEN", token)
        monkeypatch.delenv("AZURE_STORAGE_KEY")
    cloud.put("a.csv", day(1))
    messages = []
    for words in (["check", f"{cloud.url}/a.csv"], ["leaderboard", ladder, "--to", f"{cloud.url}/b.csv"]):
        for allowed in range(100):
            cloud.relay.requests.clear()
            cloud.relay.before = lambda *_, most=allowed: len(cloud.relay.requests) > most and 403
            result = cli(*words, status=mock.ANY)
            messages.append(result.output + capfd.readouterr().err)
            if result.exit_code == 0:
                break
            assert result.exit_code == 1 and f"{cloud.url}/" in result.stderr
            assert len(messages[-1].splitlines()) <= 20
        assert 2 <= allowed < 99
    for message in messages:
        assert not re.search(r"[?&][\w-]+=|QQQ", message)
        assert signature[:8] not in message and token[-12:] not in message


@on_azure
@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("SAS_TOKEN", "{token}"),
        ("SAS_TOKEN", "?{token}"),
        ("CONNECTION_STRING", "BlobEndpoint={endpoint};SharedAccessSignature={token}"),
        ("CONNECTION_STRING", "AccountName={account};AccountKey={key};BlobEndpoint={endpoint}/;"),
    ],
)
def test_each_form_of_azures_keys(cli, cloud, monkeypatch, name, value):
    endpoint = f"{cloud.relay.url}/{ACCOUNT}"
    value = value.format(
        token=sas_token(cloud.bucket)[0], endpoint=endpoint, account=ACCOUNT, key=ACCOUNT_KEY
    )
    monkeypatch.setenv(f"AZURE_STORAGE_{name}", value)
    monkeypatch.delenv("AZURE_STORAGE_KEY")
    cloud.put("logs/a.csv", day(1))
    cli("run", f"{cloud.url}/logs", "--out", "out", "--to", f"{cloud.url}/to/board.csv")
    assert b"Ann" in cloud.get("to/board.csv") and cloud.names() == ["logs/a.csv", "to/board.csv"]


@on_azure
def test_a_token_that_azure_refuses_is_not_shown(cli, cloud, ladder, monkeypatch, capfd):
    token, signature = sas_token(cloud.bucket, "rl")
    monkeypatch.setenv("AZURE_STORAGE_SAS_TOKEN", token)
    monkeypatch.delenv("AZURE_STORAGE_KEY")
    message = cli.error("leaderboard", ladder, "--to", f"{cloud.url}/b.csv") + capfd.readouterr().err
    assert "AuthorizationPermissionMismatch" in message
    assert "sig=" not in message and signature[:8] not in message


@on_google
@pytest.mark.parametrize("name", ["STORAGE_EMULATOR_HOST", "CLOUD_STORAGE_EMULATOR_ENDPOINT"])
def test_each_variable_for_googles_emulator(cli, cloud, monkeypatch, name):
    monkeypatch.setenv("STORAGE_EMULATOR_HOST", os.environ["GCE_METADATA_ROOT"])  # It refuses every call.
    monkeypatch.setenv(name, cloud.relay.url.removeprefix("http://") if "HOST" in name else cloud.relay.url)
    cloud.put("a.csv", day(1))
    assert cli.json("run", f"{cloud.url}/a.csv", "--out", "out")["matches"] == 1


@on_google
def test_an_object_that_google_unpacks_is_read_whole(cli, cloud):
    def put(key, text):
        cloud.put(key, gzip.compress(text.encode()), {"Content-Encoding": "gzip"})

    def night():
        cloud.relay.requests.clear()
        return cli.json("update", f"{cloud.url}/logs", "--out", "out", "--config", f"{cloud.url}/my.toml")

    cloud.relay.unpacks = True
    put("my.toml", "#" * 2000 + '\n[log]\nmode = "dataset"\n')
    put("logs/a.csv", HEAD + "".join(f"2024-01-01 10:{minute:02},Ann,Bob\n" for minute in range(60)))
    put("logs/late/b.csv.gz", day(2, "Bob", "Ann"))
    night()
    assert tallies("out") == {"Ann": (60, 0, 1), "Bob": (1, 0, 60)}
    assert counts(night()) == {"matches": 61, "duplicates": 61} and not cloud.downloaded()
    cloud.empty("logs/late")
    assert night()["removed"] == 1
