import json
from pathlib import Path

import hypothesis
import pytest
from click.testing import CliRunner

from laddermill.cli import main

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
