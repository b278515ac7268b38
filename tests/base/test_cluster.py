"""A real Dask cluster of worker processes on loopback."""

import contextlib
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

import laddermill
from laddermill.base.cluster import open_runtime
from support import (
    SAMPLE,
    assert_same,
    assert_same_ladder,
    file_contents,
    long_frame,
    python,
    random_matches,
    working_with,
)

distributed = pytest.importorskip("distributed")
psutil = pytest.importorskip("psutil")

pytestmark = pytest.mark.slow
LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}


class KillOnce(distributed.WorkerPlugin):
    """Kills the worker that starts the first task of this name, and leaves a mark."""

    name = "kill-once"

    def __init__(self, task, mark):
        self.task, self.mark = task, mark

    def transition(self, key, start, finish, **details):
        if finish == "executing" and self.task in str(key) and not self.mark.exists():
            self.mark.touch()
            os.kill(os.getpid(), signal.SIGKILL)


class Hide(distributed.WorkerPlugin):
    """Takes a path away while a worker runs a task, as if that worker had not mounted it."""

    name = "hide"

    def __init__(self, path):
        self.path, self.hidden = path, path.with_name("hidden")

    def transition(self, key, start, finish, **details):
        if finish == "executing":
            self.path.rename(self.hidden)
        elif start == "executing":
            self.hidden.rename(self.path)


@pytest.fixture(scope="module")
def client():
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, silence_logs=50, **LOOPBACK) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def start():
    """Starts one of Dask's own commands, until the test ends."""
    with contextlib.ExitStack() as stack:

        def started(name, *arguments, **variables):
            words = [sys.executable, "-m", f"distributed.cli.{name}", *arguments]
            process = subprocess.Popen(words, stderr=subprocess.PIPE, text=True, env=os.environ | variables)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        yield started


@pytest.fixture
def logs(cli):
    """Overlapping files of three pools with a bad row, and their ladder from one machine in `expected`."""
    matches = random_matches(7, 90, pools="xyz")
    Path("logs").mkdir()
    for number in range(4):
        long_frame(matches[number * 20 : number * 20 + 30]).to_parquet(f"logs/{number}.parquet")
    Path("logs/bad.csv").write_text("date,winner,loser\nsoon,A,B\n2024-02-01,A,B\n")
    config = {"log": {"on_bad_rows": "skip"}, "banned": ["NA"]}
    return config, laddermill.run("logs", "expected", config=config)


@pytest.mark.parametrize("victim", ["read_log", "store_span", "replay_pools", "write_day"])
def test_tables_equal_one_machines_though_a_worker_is_killed(client, logs, tmp_path, victim):
    config, expected = logs
    client.wait_for_workers(2)
    client.register_plugin(KillOnce(victim, tmp_path / "killed"))
    with working_with():
        assert laddermill.run("logs", "out", config=config, scheduler=client.scheduler.address) == expected
    client.unregister_worker_plugin(KillOnce.name)
    assert (tmp_path / "killed").exists()
    assert_same_ladder("out", "expected")
    for path in [Path("out/rejected.csv"), *Path("out").rglob("*.parquet")]:
        assert path.read_bytes() == ("expected" / path.relative_to("out")).read_bytes()


@pytest.mark.parametrize("pools", ["x", "xyz"])
def test_the_caller_encodes_nothing(client, cli, monkeypatch, pools):
    log = long_frame(random_matches(7, 90, pools=pools))
    laddermill.run(log, "expected")
    monkeypatch.delattr("laddermill.jobs.publish.encode")
    with working_with():
        laddermill.run(log, "out", scheduler=client.scheduler.address)
    assert_same_ladder("out", "expected")


def test_errors_and_tuning_cross_the_cluster(client, cli, write):
    address = client.scheduler.address
    assert "played_at" in cli.error(
        "run", write("bad.csv", "winner,loser\nA,B\n"), "--out", "out", "--scheduler", address
    )
    for name, options in (("here.toml", []), ("there.toml", ["--scheduler", address])):
        cli("tune", SAMPLE, "--system", "elo", "--trials", 30, "--to", name, *options)
    assert Path("here.toml").read_text() == Path("there.toml").read_text()


@pytest.mark.parametrize("unseen", ["log.csv", "expected/_store/scratch"])
def test_a_worker_that_cannot_see_a_path_is_named_as_the_cause(client, cli, logs, write, tmp_path, unseen):
    write("log.csv", "date,winner,loser\n2024-02-02,A,B\n")
    before, address = file_contents("expected"), client.scheduler.address
    client.register_plugin(Hide(tmp_path / unseen))
    try:
        said = cli.error("update", "log.csv", "--out", "expected", "--scheduler", address, status=2)
    finally:
        client.unregister_worker_plugin(Hide.name)
    assert re.search(
        rf"The worker tcp://127.0.0.1:\d+ cannot see {tmp_path / unseen}\.", " ".join(said.split())
    )
    assert file_contents("expected") == before


def test_a_dry_run_writes_only_in_the_ladders_folder(client, cli, logs, write, tmp_path):
    write("log.csv", "date,winner,loser\n2024-02-02,A,B\n")
    before = file_contents("expected"), sorted(Path("expected").iterdir()), tmp_path.stat().st_mtime_ns
    options = "--out", "expected", "--dry-run", "--scheduler", client.scheduler.address
    assert "1 added" in cli("update", "log.csv", *options).output
    assert (
        file_contents("expected"),
        sorted(Path("expected").iterdir()),
        tmp_path.stat().st_mtime_ns,
    ) == before


def test_a_local_cluster_listens_on_loopback_only(cli, logs, monkeypatch):
    from laddermill.jobs import publish

    listening, derive = [], publish.derive

    def look_then_derive(*arguments):
        for process in [psutil.Process(), *psutil.Process().children(recursive=True)]:
            listening.extend(c.laddr.ip for c in process.net_connections() if c.status == psutil.CONN_LISTEN)
        return derive(*arguments)

    monkeypatch.setattr(publish, "derive", look_then_derive)
    laddermill.update("logs", "out", config=logs[0], workers=2)
    assert set(listening) == {"127.0.0.1"}
    assert_same_ladder("out", "expected")


def test_an_unreachable_scheduler_leaves_the_ladder_untouched(cli, logs, monkeypatch):
    monkeypatch.setattr("laddermill.base.cluster._PATIENCE_SECONDS", 1)
    before = file_contents("expected")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        assert address in cli.error("run", "logs", "--out", "expected", "--scheduler", address, status=2)
    assert file_contents("expected") == before


def test_a_cluster_that_loses_its_last_worker_times_out(monkeypatch):
    monkeypatch.setattr("laddermill.base.cluster._PATIENCE_SECONDS", 1)
    with (
        distributed.LocalCluster(n_workers=1, processes=False, protocol="tcp", **LOOPBACK) as cluster,
        pytest.raises(laddermill.LaddermillError, match="no worker for 3 seconds"),
        open_runtime(scheduler=cluster.scheduler_address) as runtime,
    ):
        cluster.scale(0)
        cluster.sync(cluster._correct_state)
        list(runtime.workers.map(abs, [1]))


def test_a_worker_with_other_source_is_refused_though_it_joins_late(tmp_path, start):
    changed = shutil.copytree(
        Path(laddermill.__file__).parent,
        tmp_path / "laddermill",
        ignore=shutil.ignore_patterns("__pycache__"),
    )
    with (changed / "rating/pace.py").open("a") as file:
        file.write("# The same version, and not the same code.\n")
    with (
        distributed.LocalCluster(n_workers=1, processes=False, **LOOPBACK, protocol="tcp") as cluster,
        open_runtime(scheduler=cluster.scheduler_address) as runtime,
    ):
        assert list(runtime.workers.map(abs, [-1])) == [1]
        cluster.scale(0)
        cluster.sync(cluster._correct_state)
        options = "--no-nanny", "--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0"
        start("dask_worker", cluster.scheduler_address, *options, PYTHONPATH=str(tmp_path))
        with pytest.raises(laddermill.UsageError, match=r"but the worker tcp://127.0.0.1:\d+ has Laddermill"):
            list(runtime.workers.map(abs, [-1]))


@pytest.mark.parametrize("loss", [signal.SIGKILL, signal.SIGSTOP])
def test_a_lost_scheduler_gives_one_message(logs, start, loss):
    options = "--host", "127.0.0.1", "--port", "0", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"
    scheduler = start("dask_scheduler", *options)
    address = next(filter(None, (re.search(r"Scheduler at: +(\S+)", line) for line in scheduler.stderr)))[1]
    before = file_contents("expected")
    code = f"""
import os
from laddermill.cli import main
from laddermill.jobs import update
from laddermill.base import cluster
cluster._PATIENCE_SECONDS = 1
scan = update.scan
update.scan = lambda *arguments: os.kill({scheduler.pid}, {int(loss)}) or scan(*arguments)
main(["run", "logs", "--out", "expected", "--set", "log.on_bad_rows=skip", "--scheduler", "{address}"])
"""
    options = "--no-nanny", "--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0"
    next(line for line in start("dask_worker", address, *options).stderr if "Registered to" in line)
    ended = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=60)
    assert ended.returncode == 1
    assert " ".join(ended.stderr.split()) == (
        f"Error: Lost the Dask scheduler at {address}, and nothing was changed. Run the command again when "
        "the scheduler is back, or without it."
    )
    assert file_contents("expected") == before


def test_pools_with_their_own_rules_cross_the_cluster(client, cli):
    log = long_frame(random_matches(7, 90, pools="xyz"))
    own = {"x": {"system": "elo"}, "y": {"system": "glicko2", "rating": {"period": "month"}}, "z": {}}
    with working_with():
        laddermill.run(log, "out", config={"pools": own}, scheduler=client.scheduler.address)
    ladder = laddermill.load("out")
    for pool, config in own.items():
        alone = laddermill.rate(log[log.pool == pool], config=config)
        assert_same(ladder.leaderboard(pool=pool), alone.leaderboard(ladder.as_of))


def test_ctrl_c_waits_until_a_local_cluster_has_started(monkeypatch, request):
    # A job in a shell's background starts with Ctrl-C ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    started, real = [], distributed.LocalCluster

    def interrupted(**options):
        signal.raise_signal(signal.SIGINT)
        started.append(real(**options))
        return started[0]

    monkeypatch.setattr(distributed, "LocalCluster", interrupted)
    with pytest.raises(KeyboardInterrupt), open_runtime(workers=1):
        pytest.fail("Ctrl-C was lost.")
    assert [cluster.status.name for cluster in started] == ["closed"]


@pytest.mark.skipif(sys.platform != "linux", reason="Workers are forked on Linux only.")
def test_ctrl_c_does_not_end_the_fork_server_while_it_starts():
    code = """
import multiprocessing.forkserver, os, signal, time
from laddermill.base.cluster import start_fork_server

start_fork_server(["laddermill.api.worker_start"])
server = multiprocessing.forkserver._forkserver._forkserver_pid
os.kill(server, signal.SIGINT)
time.sleep(0.5)
print(os.waitpid(server, os.WNOHANG), signal.SIGINT in signal.pthread_sigmask(signal.SIG_BLOCK, ()))
"""
    assert python(code, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) == "(0, 0) False\n"
