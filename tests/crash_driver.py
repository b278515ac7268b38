"""Run a command many times, failing it at its 1st, 2nd, 3rd ... change to the disk, and keep each wreck.

Usage: crash_driver.py HOW LADDER WRECKS COMMAND..., where the command writes to WRECKS/work.
"""

import errno
import itertools
import os
import shutil
import sys
from pathlib import Path

from laddermill.cli import main
from support import working_with

how, ladder, wrecks, *arguments = sys.argv[1:]
work = Path(wrecks, "work")
COMPLETED = 77


def fail_at(step):
    steps = itertools.count(1)
    failed = []

    def point():
        number = next(steps)
        # A full disk stays full, while Ctrl-C comes once.
        if number == step or (failed and how == "full"):
            failed.append(number)
            if how == "kill":
                os._exit(9)
            raise (
                KeyboardInterrupt if how == "interrupt" else OSError(errno.ENOSPC, "No space left on device")
            )

    def audit(event, details):
        opens_to_write = (
            event == "open"
            and details[2] & (os.O_WRONLY | os.O_RDWR)
            and str(details[0]).startswith(str(work))
        )
        frees_space = event in ("os.remove", "os.rmdir") and not (failed and how == "full")
        if opens_to_write or frees_space or event in ("os.rename", "os.mkdir"):
            point()

    def fsync(descriptor):
        point()

    sys.addaudithook(audit)
    os.fsync = fsync
    return failed


def attempt():
    with working_with(threads=1):
        return main(arguments, standalone_mode=False) or 0


def reset():
    shutil.rmtree(work, ignore_errors=True)
    if Path(ladder).exists():
        shutil.copytree(ladder, work)


reset()
attempt()  # Loads everything once, so that each fork starts at the work.
for step in itertools.count(1):
    reset()
    if not os.fork():
        failed = fail_at(step)
        status = attempt()
        os._exit(status if failed else COMPLETED)
    status = os.waitstatus_to_exitcode(os.wait()[1])
    if status == COMPLETED:
        break
    if work.exists():
        work.rename(Path(wrecks, f"{step}-{status}"))
