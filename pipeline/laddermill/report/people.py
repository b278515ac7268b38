"""Players as the page knows them, and their figures as it gets them."""

import base64
import hashlib
from typing import Any

import numpy as np

from laddermill.replay.view import LadderView
from laddermill.text import decimals_for, plain

# Standings have so many more decimals than are shown, so that their differences round as those of `diff` do.
FINE = 5


class People:
    def __init__(self, view: LadderView) -> None:
        self.pool = view.index.pool
        self.is_hidden = view.index.named(view.era_on(view.as_of).settings.leaderboard.hidden)
        self.names = np.array(list(map(plain, view.labels.shown.to_pylist())), object)
        # An address has to outlast a change of name, and should not give away an account's id.
        digests = (hashlib.sha256(player.encode()).digest() for player in view.index.names.to_pylist())
        self.ids = np.array([base64.urlsafe_b64encode(digest)[:10].decode() for digest in digests], object)
        self.decimals = decimals_for(view.rules.traits.centre)
        self._points_per_deviation = view.rules.traits.points_per_deviation

    def shards(self, count: int) -> np.ndarray:
        """Which of so many parts has each player's page. `data.js` works it out in the same way."""
        codes = self.ids.astype("S4").view(np.uint8).reshape(-1, 4)
        return np.asarray(codes @ 131 ** np.arange(3, -1, -1) % count)

    def directory(self, players: np.ndarray, has_page: np.ndarray) -> dict[int, tuple[str, str]]:
        """Ids, for those with a page, and names. Keys are their numbers plus one, as 0 is for the hidden."""
        entries = zip(np.where(has_page[players], self.ids[players], ""), self.names[players], strict=True)
        return dict(zip((players + 1).tolist(), entries, strict=True))

    def points(self, values: Any) -> np.ndarray:
        """Rounded half up, as the commands show them. NaN is 0."""
        scaled = np.nan_to_num(values) * 10**self.decimals
        return np.asarray(np.trunc(scaled + np.copysign(0.5, scaled)), np.int64)

    def deviations(self, values: np.ndarray) -> np.ndarray:
        return self.points(values * self._points_per_deviation)

    def fine(self, values: np.ndarray) -> np.ndarray:
        return np.asarray(values * 10 ** (self.decimals + FINE), np.int64)


def as_lists(columns: dict[str, np.ndarray]) -> dict[str, list[Any]]:
    """A column of nothing but zeros is left out."""
    return {
        name: values.tolist() for name, values in columns.items() if values.dtype == object or values.any()
    }
