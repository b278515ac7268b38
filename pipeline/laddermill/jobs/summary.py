"""What a run or an update did."""

import datetime as dt
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields
from typing import Any


@dataclass(frozen=True)
class Summary(Mapping[str, Any]):
    """The fields up to `unrated` can also be read as a mapping, which is what `--format json` prints."""

    matches: int
    players: int
    as_of: dt.date
    added: int
    corrected: int
    removed: int
    duplicates: int
    unplayed: int
    rejected: int
    replayed: int
    skipped: int = 0
    unrated: int = 0
    # The first day whose standings may have changed, or None if no day's have.
    changed_from: dt.date | None = field(default=None, kw_only=True)
    # In a dry run, the rows of a diff for the players who would move most.
    movers: list[dict[str, Any]] = field(default_factory=list, kw_only=True)
    # In a dry run, the summary of that diff: a row for each pool.
    pools: list[dict[str, Any]] = field(default_factory=list, kw_only=True)
    # The players whom the ladder did not have, as tables show them. Empty if there are more than ten.
    new_players: list[str] = field(default_factory=list, kw_only=True)
    # The ladder's second layer of settings, by their dotted keys.
    overrides: dict[str, Any] = field(default_factory=dict, kw_only=True)

    def __iter__(self) -> Iterator[str]:
        return (item.name for item in fields(self) if not item.kw_only)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __getitem__(self, key: str) -> Any:
        if key not in list(self):
            raise KeyError(key)
        return getattr(self, key)
