"""A night from a bucket, against the same from a disk. Run as a script, this is the bucket's server."""

import functools
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from harness import Bench, Measure, Row, at_most, laddermill

OLD_OBJECTS = 1_000


def bucket(bench: Bench) -> Iterator[Row]:
    folder = bench.folder / "lake"
    shutil.rmtree(folder, ignore_errors=True)
    command = [sys.executable, __file__, bench.log(1_000_000, 20_000), folder / "logs"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        # Without an endpoint, a region and keys, a client would call its cloud or the metadata address.
        environment = {name: "" for name in os.environ if name.startswith("AWS_")} | {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{int(server.stdout.readline())}",
            "AWS_REGION": "us-east-1",
            "AWS_ACCESS_KEY_ID": "bench",
            "AWS_SECRET_ACCESS_KEY": "bench",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        logs = {"from-bucket": "s3://lake/logs", "from-disk": folder / "logs"}
        for name, log in logs.items():
            laddermill("run", log, "--out", folder / name, "--set", "log.mode=dataset", **environment)
        print(file=server.stdin, flush=True)
        server.stdout.readline()

        def night(name: str) -> Measure:
            measure = laddermill("update", logs[name], "--out", folder / name, **environment)
            laddermill("rollback", folder / name)
            return measure

        ours, disk = bench.in_turns(*(functools.partial(night, name) for name in logs), rounds=5)
    what = f"A night from a bucket of {OLD_OBJECTS:,} old objects and one new / from a disk"
    yield at_most(what, ours.seconds, disk.seconds, 2)


def _serve(log: Path, folder: Path) -> None:
    """Cut a log into files and objects. The last comes when a line is typed, and it ends with its input."""
    import logging
    import threading

    import pyarrow.parquet as pq
    from moto.core import DEFAULT_ACCOUNT_ID
    from moto.moto_server.werkzeug_app import create_backend_app
    from moto.s3.models import s3_backends
    from werkzeug.serving import make_server

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    listener = make_server("127.0.0.1", 0, create_backend_app("s3"), threaded=True)
    threading.Thread(target=listener.serve_forever, daemon=True).start()
    store, table = s3_backends[DEFAULT_ACCOUNT_ID]["aws"], pq.read_table(log)
    store.create_bucket("lake", "us-east-1")
    folder.mkdir(parents=True)
    rows = len(table) // (OLD_OBJECTS + 1)
    for number in range(OLD_OBJECTS + 1):
        if number == OLD_OBJECTS:
            print(listener.port, flush=True)
            input()
        pq.write_table(table.slice(number * rows, rows), path := folder / f"{number:04}.parquet")
        store.put_object("lake", f"logs/{path.name}", path.read_bytes())
    print(flush=True)
    sys.stdin.read()


if __name__ == "__main__":
    _serve(*map(Path, sys.argv[1:]))
