"""A real Dask cluster of worker processes on loopback."""

import os
import signal
import socket
from pathlib import Path

import pytest

import laddermill
from laddermill.runtime.cluster import open_runtime
from support import (
    SAMPLE,
    assert_same,
    assert_same_ladder,
    file_contents,
    long_frame,
    random_matches,
    working_with,
)

distributed = pytest.importorskip("distributed")
psutil = pytest.importorskip("psutil")


class KillOnce(distributed.WorkerPlugin):
    """Kills the worker that starts the first task of this name, and leaves a mark."""

    name = "kill-once"

    def __init__(self, task, mark):
        self.task, self.mark = task, mark

    def transition(self, key, start, finish, **details):
        if finish == "executing" and self.task in str(key) and not self.mark.exists():
            self.mark.touch()
            os.kill(os.getpid(), signal.SIGKILL)


@pytest.fixture(scope="module")
def client():
    addresses = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, silence_logs=50, **addresses) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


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


@pytest.mark.parametrize("victim", ["read_log", "replay_group"])
def test_tables_equal_one_machines_though_a_worker_is_killed(client, logs, tmp_path, victim):
    config, expected = logs
    client.wait_for_workers(2)
    client.register_plugin(KillOnce(victim, tmp_path / "killed"))
    with working_with():
        assert laddermill.run("logs", "out", config=config, scheduler=client.scheduler.address) == expected
    client.unregister_worker_plugin(KillOnce.name)
    assert (tmp_path / "killed").exists()
    assert_same_ladder("out", "expected")
    assert Path("out/rejected.csv").read_bytes() == Path("expected/rejected.csv").read_bytes()


def test_errors_and_tuning_cross_the_cluster(client, cli, write):
    address = client.scheduler.address
    assert "played_at" in cli.error(
        "run", write("bad.csv", "winner,loser\nA,B\n"), "--out", "out", "--scheduler", address
    )
    for name, options in (("here.toml", []), ("there.toml", ["--scheduler", address])):
        cli("tune", SAMPLE, "--system", "elo", "--trials", 30, "--to", name, *options)
    assert Path("here.toml").read_text() == Path("there.toml").read_text()


def test_a_local_cluster_listens_on_loopback_only(cli, logs, monkeypatch):
    from laddermill.jobs import build

    listening, derive = [], build.derive

    def look_then_derive(*arguments):
        for process in [psutil.Process(), *psutil.Process().children(recursive=True)]:
            listening.extend(c.laddr.ip for c in process.net_connections() if c.status == psutil.CONN_LISTEN)
        return derive(*arguments)

    monkeypatch.setattr(build, "derive", look_then_derive)
    laddermill.update("logs", "out", config=logs[0], workers=2)
    assert set(listening) == {"127.0.0.1"}
    assert_same_ladder("out", "expected")


def test_an_unreachable_scheduler_leaves_the_ladder_untouched(cli, logs, monkeypatch):
    monkeypatch.setattr("laddermill.runtime.cluster._PATIENCE_SECONDS", 1)
    before = file_contents("expected")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        assert address in cli.error("run", "logs", "--out", "expected", "--scheduler", address, status=2)
    assert file_contents("expected") == before


def test_a_cluster_that_loses_its_last_worker_times_out(monkeypatch):
    monkeypatch.setattr("laddermill.runtime.cluster._PATIENCE_SECONDS", 1)
    options = {
        "n_workers": 1,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    }
    with (
        distributed.LocalCluster(**options) as cluster,
        pytest.raises(laddermill.LaddermillError, match="no worker for 3 seconds"),
        open_runtime(scheduler=cluster.scheduler_address) as runtime,
    ):
        cluster.scale(0)
        cluster.sync(cluster._correct_state)
        list(runtime.workers.map(abs, [1]))


def test_a_worker_of_another_version_is_refused(cli, client, logs, monkeypatch):
    monkeypatch.setattr("laddermill.runtime.cluster.__version__", "99")
    message = cli.error("run", SAMPLE, "--out", "out", "--scheduler", client.scheduler.address, status=2)
    assert f"has {laddermill.__version__}" in message


def test_pools_with_their_own_rules_cross_the_cluster(client, cli):
    log = long_frame(random_matches(7, 90, pools="xyz"))
    own = {"x": {"system": "elo"}, "y": {"system": "glicko2", "rating": {"period": "month"}}, "z": {}}
    with working_with():
        laddermill.run(log, "out", config={"pools": own}, scheduler=client.scheduler.address)
    ladder = laddermill.load("out")
    for pool, config in own.items():
        alone = laddermill.rate(log[log.pool == pool], config=config)
        assert_same(ladder.leaderboard(pool=pool), alone.leaderboard(ladder.as_of))
