"""Run the tests marked `fuzz` with fresh seeds until the time is up: `fuzz.py MINUTES [PYTEST OPTIONS]`."""

import random
import subprocess
import sys
import time

import pytest


def command(profile, seed):
    options = f"-q -m fuzz --hypothesis-profile={profile} --hypothesis-seed={seed}"
    return [sys.executable, "-m", "pytest", *options.split()]


def main(minutes, *options):
    end, rounds, failed = time.monotonic() + 60 * float(minutes), 0, []
    while time.monotonic() < end:
        rounds, seed = rounds + 1, random.getrandbits(32)
        print(f"Round {rounds}, seed {seed}", flush=True)
        status = subprocess.run([*command("search", seed), *options]).returncode
        if status in (pytest.ExitCode.INTERRUPTED, pytest.ExitCode.USAGE_ERROR):
            return status
        if status:
            failed.append(seed)
    print(f"{len(failed)} of {rounds} rounds failed.")
    for seed in failed:
        print(f"To play seed {seed} again, and shrink its failure:\n ", *command("replay", seed))
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
