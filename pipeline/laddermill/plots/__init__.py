"""Tables drawn as slides. The checks here, and `thinning`, work without matplotlib."""

import importlib.util
from pathlib import Path

from laddermill.base.disk import user_path
from laddermill.base.errors import UsageError
from laddermill.base.text import listed

_ENDINGS = (".png", ".svg", ".pdf")


def need_matplotlib() -> None:
    if importlib.util.find_spec("matplotlib") is None:
        raise UsageError('A plot needs matplotlib. Install Laddermill with its extra: pip install ".[plot]"')


def check_file(path: Path) -> None:
    if user_path(path).suffix.lower() not in _ENDINGS:
        raise UsageError(f"Cannot tell the format of {path}. End its name in one of {listed(_ENDINGS)}.")
    need_matplotlib()
