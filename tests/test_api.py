"""The public names."""

import laddermill


def test_the_public_names():
    assert all(getattr(laddermill, name) for name in laddermill.__all__)
    methods = {name for name in vars(laddermill.Ladder) if not name.startswith("_")}
    assert methods == {
        "as_of",
        "leaderboard",
        "snapshots",
        "hindsight",
        "history",
        "diff",
        "predict",
        "predict_fixtures",
        "report",
    }
