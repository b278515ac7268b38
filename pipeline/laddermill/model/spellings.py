"""Names that differ only in case, or in something that is hard to see."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.model.roster import Codes, without_case
from laddermill.runtime.arrays import run_starts

# Cyrillic and Greek letters that pass for Latin ones, after case folding; then apostrophes and dashes.
_TWINS = str.maketrans("авекмнорстухіјѕαβεζηικμνορτυχ‘’ʼ‐‑–—−", "abekmhopctyxijsabezhikmnoptyx'''-----")


def simplified(names: pa.Array) -> pa.Array:
    """Without case, wide letters, odd spaces, twins from other scripts, a last full stop or a float's .0."""
    names = without_case(names)
    is_odd = pc.invert(pc.string_is_ascii(names))
    for test, text in ((pc.ends_with, "."), (pc.ends_with, ".0"), (pc.match_substring, "  ")):
        is_odd = pc.or_(is_odd, test(names, text))
    odd = pc.replace_substring_regex(pc.utf8_normalize(names.filter(is_odd), "NFKD"), r"\p{Cf}|\.0?$", "")
    tidy = [" ".join(name.translate(_TWINS).split()) for name in odd.to_pylist()]
    return pc.replace_with_mask(names, is_odd, pa.array(tidy, pa.string()))


def lookalikes(names: pa.Array, tags: np.ndarray) -> list[np.ndarray]:
    """Each set of these distinct names that look alike and have the same tag, as indexes."""
    simple = simplified(names)
    if names.equals(simple):
        return []
    groups = Codes().encode(simple, tags)
    rows = np.flatnonzero(np.bincount(groups)[groups] > 1)
    rows = rows[np.argsort(groups[rows], kind="stable")]
    return np.split(rows, np.flatnonzero(run_starts(groups[rows]))[1:]) if len(rows) else []


def near_misses(named: pa.Array, known: pa.Array) -> list[tuple[str, str]]:
    """Each of the `named` that is not among the `known` but looks like one of them, with that one."""
    strangers = pc.unique(named.filter(pc.invert(pc.is_in(named, known))))
    if not len(strangers):
        return []
    likes = known.take(pc.index_in(simplified(strangers), simplified(known)))
    found = likes.is_valid()
    return list(zip(strangers.filter(found).to_pylist(), likes.filter(found).to_pylist(), strict=True))
