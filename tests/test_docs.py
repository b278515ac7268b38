"""The manual: its examples run and print what it shows, and its references are complete."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from laddermill.cli import main
from laddermill.model.settings import Settings
from laddermill.rating.systems import SYSTEMS
from support import ROOT, python

README = ROOT / "README.md"
GUIDES = sorted((ROOT / "docs" / "guides").glob("*.md"))
MANUAL = [README, *sorted((ROOT / "docs").rglob("*.md"))]
PAGES = [*MANUAL, ROOT / "data" / "README.md"]
MOST_WORDS_IN_A_GUIDE = 1_200
MOST_WORDS_IN_THE_MANUAL = 26_000
# These set up an environment or a cluster, and are no examples of the product's output.
SET_UP = ("make ", "pip ", "dask ")


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```$", page.read_text("utf-8"), re.M | re.S)


def words(page):
    return len(page.read_text("utf-8").split())


def shell(command, folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        command,
        shell=True,
        cwd=folder,
        env={**os.environ, "PATH": path},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8-sig",
    )
    assert done.returncode == 0, f"{command}\n{done.stdout}"
    return done.stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_the_examples_run_as_written(page, tmp_path, request):
    if page.name == "lake.md":
        request.getfixturevalue("bucket").put("logs/2024.csv", (ROOT / "data" / "sample.csv").read_bytes())
    # The README and the guides are for someone who has only installed the package.
    if page not in (README, *GUIDES):
        shutil.copytree(ROOT / "data", tmp_path / "data")
    for language, text in blocks(page):
        if language == "sh":
            for line in text.splitlines():
                if not line.startswith(SET_UP):
                    shell(line, tmp_path)
        elif language == "console":
            for example in re.split(r"^\$ ", text, flags=re.M)[1:]:
                command, _, shown = example.partition("\n")
                pattern = ".*".join(map(re.escape, shown.split("...\n")))
                printed = shell(command, tmp_path)
                assert re.fullmatch(pattern, printed, re.S), f"{command}\n{printed}"
    if code := "".join(text for language, text in blocks(page) if language == "python"):
        python(code, cwd=tmp_path)


@pytest.mark.parametrize(
    "script", ["make_sample.py", "make_arena.py", "make_club.py", "make_guide_samples.py"]
)
def test_a_script_still_writes_its_sample(script, tmp_path):
    shutil.copytree(ROOT / "data", tmp_path / "data", ignore=shutil.ignore_patterns("*.csv"))
    (tmp_path / "pipeline" / "laddermill" / "samples").mkdir(parents=True)
    subprocess.run([sys.executable, tmp_path / "data" / script], check=True)
    written = list(tmp_path.rglob("*.csv"))
    assert written
    for path in written:
        assert path.read_bytes() == (ROOT / path.relative_to(tmp_path)).read_bytes()


@pytest.mark.parametrize("guide", GUIDES, ids=lambda guide: guide.name)
def test_a_guide_is_short_and_has_a_picture(guide):
    assert words(guide) <= MOST_WORDS_IN_A_GUIDE
    assert re.search(r"!\[[^]]+\]\([^)]+\)", guide.read_text("utf-8"))


def test_the_manual_is_short():
    assert sum(map(words, MANUAL)) <= MOST_WORDS_IN_THE_MANUAL


def test_the_readme_lists_every_page():
    text = README.read_text("utf-8")
    assert [page for page in MANUAL[1:] if f"({page.relative_to(ROOT).as_posix()})" not in text] == []


def test_links_lead_somewhere():
    for page in PAGES:
        for link in re.findall(r"\]\(([^)]+)\)", page.read_text("utf-8")):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            assert target.exists(), f"{page}: {link}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
                assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings], link


def test_every_command_and_setting_is_in_the_reference():
    commands, settings = (
        (ROOT / "docs" / name).read_text("utf-8") for name in ("commands.md", "settings.md")
    )
    assert [name for name in main.commands if f"| `{name}" not in commands] == []
    sections = [*(system.formulas() for system in SYSTEMS.values()), *Settings(), Settings()]
    keys = {key for section in sections for key in getattr(section, "_fields", ())}
    assert [key for key in keys if f"`{key}`" not in settings and f"`[{key}]`" not in settings] == []
