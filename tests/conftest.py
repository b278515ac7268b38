import json
from pathlib import Path

import hypothesis
import pytest
from click.testing import CliRunner

import laddermill
from laddermill.cli import main
from support import (
    SAMPLE,
    SAMPLE_SETTINGS,
    counts,
)

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.load_profile("seeded")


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
