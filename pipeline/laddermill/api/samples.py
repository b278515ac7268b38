"""The made-up logs that come with the package, so that the guides need no checkout."""

from importlib import resources
from pathlib import Path

from laddermill.base.errors import UsageError

KINDS = ("club", "game", "sport", "contests")


def sample(kind: str) -> Path:
    """Write a made-up log (club, game, sport or contests) to KIND.csv in the working folder."""
    if kind not in KINDS:
        raise UsageError(f"There is no sample {kind!r}. Give one of: {', '.join(KINDS)}.")
    path = Path(f"{kind}.csv")
    content = resources.files("laddermill").joinpath("samples", path.name).read_bytes()
    if not path.exists():
        path.write_bytes(content)
    elif path.read_bytes() != content:
        raise UsageError(
            f"{path} already exists and differs from the sample. Move it, or work in another folder."
        )
    return path
