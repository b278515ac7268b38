import re

import pytest

from stopping import GAMES, RUN
from support import file_contents


@pytest.fixture
def stop(cli):
    def stop(kinds, *arguments):
        """The message of a command that stops with these kinds, and leaves the ladder L alone."""
        before = file_contents("L")
        message = cli.error(*arguments, status=4 if kinds == "checks" else 1)
        assert re.findall(r"--accept (\w+)\.", message) == kinds.split(), message
        assert "--force" not in message and file_contents("L") == before
        assert len(message.splitlines()) <= 20, message
        return message

    return stop


@pytest.fixture
def ladder(cli, write):
    write("a.csv", GAMES)
    cli(*RUN)
