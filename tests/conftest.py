import contextlib
import gc
import json
import os
import shutil
import socket
import sqlite3
import subprocess
import tempfile
import types
from pathlib import Path
from unittest import mock

import hypothesis
import pytest
from click.testing import CliRunner
from hypothesis.internal.conjecture import providers

import laddermill
from laddermill.cli import main
from s3_server import environment, serving
from support import (
    IS_LONG,
    PASSWORD,
    SAMPLE,
    SAMPLE_SETTINGS,
    counts,
)

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40 if IS_LONG else 25,
    suppress_health_check=list(hypothesis.HealthCheck),
)
# For `make fuzz`, which gives the seed. Shrinking takes minutes, so the search leaves it to the replay.
hypothesis.settings.register_profile("replay", hypothesis.settings.get_profile("seeded"), derandomize=False)
hypothesis.settings.register_profile(
    "search", hypothesis.settings.get_profile("replay"), phases=[hypothesis.Phase.generate]
)
hypothesis.settings.load_profile("seeded")
# Hypothesis also draws constants from whichever of our modules are loaded, so a seed would not repeat.
providers._get_local_constants = lambda: providers._local_constants


@pytest.fixture(scope="session", autouse=True)
def without_waste(without_clouds):
    """Spare the time that proves nothing."""
    # Each of the many commands that tests start would compile the package's source again.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    # As the commands do: numba's compiler makes objects by the million, and hardly any garbage.
    gc.freeze()
    gc.set_threshold(200_000)
    # No test cuts the power. Those of durability watch the calls, and commands in other processes do sync.
    with mock.patch("os.fsync", lambda descriptor: None):
        yield


@pytest.fixture(scope="session", autouse=True)
def without_clouds():
    """No test may reach a cloud, or use the keys of whoever runs it. This endpoint refuses every call."""
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with mock.patch.dict(os.environ, environment(deaf.getsockname()[1]), clear=True):
            yield


@pytest.fixture(scope="session")
def s3_server():
    with serving() as server:
        yield server


@pytest.fixture
def bucket(s3_server, monkeypatch):
    """The bucket `lake`, empty, on a server of our own on loopback."""
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{s3_server.port}")
    s3_server.reset()
    return s3_server


@pytest.fixture(scope="session")
def shared():
    path = Path(__file__).resolve().parents[2] / "shared"
    if not (path / "cases").is_dir():
        pytest.skip("../shared, with the expected results and the public logs, is absent")
    return path


class Cli:
    def __call__(self, *arguments, status=0):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    def json(self, *arguments):
        return json.loads(self(*arguments, "--format", "json").stdout)

    def error(self, *arguments, status=1):
        return self(*arguments, status=status).stderr


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs commands in this process, in a fresh working folder."""
    monkeypatch.chdir(tmp_path)
    return Cli()


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture(scope="module")
def every_step(tmp_path_factory):
    ratings = tmp_path_factory.mktemp("settings") / "ratings.csv"
    ratings.write_text(
        "player,pool,rating,at\nAnn,x,1800,2024-03-01\nBob,y,,2024-05-01\nAnn,x,900,2024-09-01\n"
    )
    return {
        "ratings": ratings,
        "decay": {"enabled": True},
        "bombs": {"enabled": True},
        "seasons": {"yearly": "06-01", "carry": 0.7},
    }


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sample")
    laddermill.run(SAMPLE, folder, config=SAMPLE_SETTINGS)
    return folder


@pytest.fixture
def update(cli, write):
    def update(content, *options, name="next.csv", status=0):
        result = cli(
            "update", write(name, content), "--out", "out", "--format", "json", *options, status=status
        )
        return result.stderr if status else counts(json.loads(result.stdout))

    return update


@pytest.fixture(scope="session")
def postgresql():
    """The URL of a server of our own on loopback. Its password has to stay out of every message and file."""
    pytest.importorskip("adbc_driver_postgresql")
    found = [
        *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")),
        *filter(None, [shutil.which("initdb")]),
    ]
    if not found:
        pytest.skip("PostgreSQL's server is not installed; .ci/run installs it")
    programs, home = Path(found[-1]).resolve().parent, Path(tempfile.mkdtemp())
    (home / "password").write_text(PASSWORD)
    user = "nobody" if os.geteuid() == 0 else None  # The server refuses to run as root.
    if user:
        shutil.chown(home, user)
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]

    def call(program, *arguments):
        subprocess.run(
            [programs / program, "-D", "db", *arguments], cwd=home, user=user, check=True, capture_output=True
        )

    call("initdb", "-U", "game", "--pwfile=password", "--auth=scram-sha-256", "-E", "UTF8", "--no-sync")
    call("pg_ctl", "-w", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k '' -F", "start")
    yield f"postgresql://game:{PASSWORD}@127.0.0.1:{port}/postgres"
    call("pg_ctl", "-m", "immediate", "stop")
    shutil.rmtree(home)


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request, cli):
    """An empty database: its `url`, and `run` for a statement of SQL, which returns any rows."""
    if request.param == "sqlite":
        url, connection = "sqlite:///game.db", sqlite3.connect("game.db", isolation_level=None)
    else:
        url = request.getfixturevalue("postgresql")
        connection = pytest.importorskip("adbc_driver_postgresql.dbapi").connect(url, autocommit=True)

    def run(statement):
        with contextlib.closing(connection.cursor()) as cursor:
            cursor.execute(statement)
            return cursor.fetchall() if statement.startswith("select") else None

    if request.param == "postgresql":
        run("drop schema public cascade"), run("create schema public")
    yield types.SimpleNamespace(url=url, run=run, kind=request.param)
    connection.close()
