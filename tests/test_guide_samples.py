"""The logs of the guides to a game, a sport and contests."""

import shutil
import subprocess
import sys

from support import ROOT


def test_the_script_still_writes_the_packaged_logs(tmp_path):
    shutil.copytree(ROOT / "data", tmp_path / "data")
    subprocess.run([sys.executable, tmp_path / "data" / "make_guide_samples.py"], check=True)
    for kind in ("game", "sport", "contests"):
        path = f"pipeline/laddermill/samples/{kind}.csv"
        assert (tmp_path / path).read_bytes() == (ROOT / path).read_bytes()
