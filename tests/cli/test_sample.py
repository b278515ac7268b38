"""`sample` copies a packaged log into the working folder."""

from pathlib import Path

import pytest

import laddermill
from support import ROOT

SAMPLES = ROOT / "pipeline" / "laddermill" / "samples"


@pytest.mark.parametrize("packaged", sorted(SAMPLES.glob("*.csv")), ids=lambda path: path.stem)
def test_a_sample_is_written_and_may_be_asked_for_again(cli, packaged):
    assert f"Next: laddermill init {packaged.name}" in cli("sample", packaged.stem).output
    assert laddermill.sample(packaged.stem) == Path(packaged.name)
    assert Path(packaged.name).read_bytes() == packaged.read_bytes()


def test_a_file_that_differs_is_kept(cli):
    Path("club.csv").write_text("our own results")
    with pytest.raises(laddermill.UsageError, match="already exists"):
        laddermill.sample("club")
    assert Path("club.csv").read_text() == "our own results"


def test_an_unknown_kind_lists_the_kinds(cli):
    with pytest.raises(laddermill.UsageError, match="club, game, sport, contests"):
        laddermill.sample("chess")
