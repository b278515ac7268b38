"""A view of a ladder."""

import laddermill
from support import SAMPLE


def test_a_view_of_another_version_shares_the_matches_and_the_players():
    view = laddermill.rate(SAMPLE)._view
    other = view.with_version(view.reader.version)
    assert other is not view and other.index is view.index and other.reader.blobs is view.reader.blobs
