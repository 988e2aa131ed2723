"""Train, dev and test: 70, 15 and 15 in a hundred, with no query on two sides and no training on the future."""

import unicodedata
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from hashlib import blake2b

from hybridsearch.model.errors import InputError, hint

SPLITS = ("train", "dev", "test")
HELD_OUT_SHARE = 0.15  # for dev, and again for test


def normal_query(text: str) -> str:
    """The text without its case and spacing. It doesn't use the analyser, so a new analyser moves no query."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def stable_fraction(text: str) -> float:
    """A number in [0, 1) that looks random and is the same in every process."""
    digest = blake2b(text.encode(errors="surrogatepass"), digest_size=6).digest()
    return int.from_bytes(digest) / 2**48


def assign_splits(
    keys: Sequence[str], times: Sequence[float | None], *, query_share: float = HELD_OUT_SHARE
) -> list[str | None]:
    """Each observation's split, given its normalised query and its time.

    Without times, a query's split follows from its hash, so it stays put as judgments are added. With times, they are
    cut into three periods. A query seen in several periods keeps one, chosen by its hash, and its observations in the
    others get None: keeping them would put the query on two sides, or the future in training.

    `query_share` is the part of the hashes that goes to dev, and again to test. The periods stay as they are.
    """
    home = {key: bisect_left(_ends(query_share), stable_fraction(key)) for key in set(keys)}
    known = sorted(time for time in times if time is not None)
    if not known or known[(len(known) - 1) // 2] == known[-1]:  # most share the last time, and would all be test
        return [SPLITS[home[key]] for key in keys]
    before_last = known[bisect_left(known, known[-1]) - 1]  # however the times tie, the test period is not empty
    cuts = [min(known[max(round(end * len(known)) - 1, 0)], before_last) for end in _ends(HELD_OUT_SHARE)]
    periods = [None if time is None else bisect_left(cuts, time) for time in times]
    seen: dict[str, set[int]] = defaultdict(set)
    for key, period in zip(keys, periods, strict=True):
        if period is not None:
            seen[key].add(period)
    home |= {key: min(found) for key, found in seen.items() if home[key] not in found}
    return [
        SPLITS[home[key]] if period in (None, home[key]) else None for key, period in zip(keys, periods, strict=True)
    ]


def _ends(share: float) -> tuple[float, float]:
    return 1 - 2 * share, 1 - share


def in_split(split: str, keys: Sequence[str], times: Sequence[float | None], own: Sequence[str | None]) -> list[bool]:
    """Which queries are in the split. `own` holds the splits that the source gives, if it gives any."""
    if split not in SPLITS:
        raise InputError(f"unknown split {split!r}; {hint(split, (*SPLITS, 'all'))}")
    named = {key: name for key, name in zip(keys, own, strict=True) if name}
    if not named:
        return [name == split for name in assign_splits(keys, times)]
    hashed = assign_splits(keys, [None] * len(keys))  # for queries added to such a file without a split
    found = [name or named.get(key, other) for key, name, other in zip(keys, own, hashed, strict=True)]
    if split != "dev" and split not in found:
        there = ", ".join(name for name in SPLITS if name in found)
        raise InputError(f"the judgments have no {split} split, only {there}; use one of those, or the split 'all'")
    return [name == split for name in found]
