"""From impressions to judgments.

A pair's *exposure* is the number of times that shoppers probably looked at it: the sum of examination(position) over
its views. Its grade is the value of what they did, per exposure. That is inverse-propensity weighting, with the sums
taken before the division, so that one click at a rarely seen position cannot outweigh many views at the top.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress

import numpy as np

from hybridsearch.judgments.bias import EVENT_VALUES, PositionBias, Tally, estimate_bias, tally
from hybridsearch.judgments.impressions import Impression
from hybridsearch.judgments.judgments import Judgments
from hybridsearch.judgments.splits import HELD_OUT_SHARE, assign_splits, normal_query
from hybridsearch.model.errors import ConfigError

DEFAULT_CONFIDENCE = 0.9
_MIN_EXAMINATION = 0.02  # clips the inverse propensities at 50
_MIN_VIEWS = 5
_MIN_EXPECTED_CLICKS = 0.3  # that an average document would have had in the pair's place
_STRAY_SHARE = 0.5  # of the average rate: below it are the stray clicks that anything gets for being shown
# What was never shown is unknown, not irrelevant. But at 0, nothing would stop a ranker from filling the page with it.
_UNSEEN_WEIGHT = 0.05
_MIN_HELD_OUT = 10  # queries for dev, and again for test. With fewer, no difference could be shown
_ENOUGH_HELD_OUT = 500  # queries for dev, and again for test. Each is one whose clicks the ranker cannot remember
# Added to each exposure, in clicks of an average document. It is slight, and towards 0 and not the mean: the pairs with
# little exposure are those that the old ranker put low, so any more shrinkage teaches the new ranker the old order.
_SHRINKAGE_CLICKS = 0.03


@dataclass(frozen=True, slots=True)
class ClickJudgments:
    """
    bias         The curve that was used.
    impressions  How many went into the grades. The rest were sorted, had no query, or lay outside their query's period.
    pairs_seen   How many pairs those showed, before the test.
    by_time      Whether dev and test are later than train, and not only other queries.
    """

    judgments: Judgments
    bias: PositionBias
    impressions: int
    pairs_seen: int
    by_time: bool


def click_judgments(
    impressions: Sequence[Impression],
    *,
    debias: bool = True,
    confidence: float = DEFAULT_CONFIDENCE,
    holdout: bool = True,
) -> ClickJudgments:
    """Grades the pairs that have enough evidence, for the queries that have a relevant one.

    debias      False takes every position as equally seen: the raw-click baseline.
    confidence  A pair that looks relevant is kept when a one-sided Poisson test is this sure that its clicks are not
                stray ones.
    holdout     Splits by time, so that all of training's evidence is older than dev's, and dev's older than test's.
                A log too small for that is split by query alone. False puts all the evidence in the train split.

    In a log with no queries at all, such as one of recommendations, each list is judged by itself, with its context.
    """
    if not 0.5 <= confidence < 1:
        raise ConfigError(f"the confidence is {confidence}; use a number from 0.5 up to, but not including, 1")
    pages = [page for page in impressions if not page.sorted_by]  # who sorts by price clicks for the price
    by_list = not any(normal_query(page.query or "") for page in pages)
    keys = [page.query_id if by_list else normal_query(page.query or "") for page in pages]
    pages, keys = list(compress(pages, keys)), list(filter(None, keys))
    grade = partial(_grade, list(zip(keys, pages, strict=True)), by_list=by_list, debias=debias, confidence=confidence)
    if not holdout:
        return grade(["train"] * len(keys), by_time=False)
    graded = grade(_splits(keys, [page.time for page in pages]), by_time=any(page.time for page in pages))
    if by_list or _held_out(graded) >= _MIN_HELD_OUT:
        return graded
    # The last two periods may be too short to grade their queries. The whole log has nearly seven times the evidence.
    return max(graded, grade(_splits(keys, [None] * len(keys)), by_time=False), key=_held_out)


def _held_out(graded: ClickJudgments) -> int:
    sizes = Counter(graded.judgments.splits.values())
    return min(sizes["dev"], sizes["test"])


def _grade(
    keyed: Sequence[tuple[str, Impression]],
    splits: Sequence[str | None],
    *,
    by_time: bool,
    by_list: bool,
    debias: bool,
    confidence: float,
) -> ClickJudgments:
    used = [(key, page, split) for (key, page), split in zip(keyed, splits, strict=True) if split]

    # Training's grades depend on the curve and the average, so those may not see the future either.
    end = max((page.time or 0.0 for _, page, split in used if split == "train"), default=0.0) if by_time else math.inf
    past = tally(page for _, page in keyed if (page.time or 0.0) <= end)
    bias = estimate_bias(past)
    examination = np.maximum(bias.examination, _MIN_EXAMINATION) if debias else np.ones_like(bias.examination)
    bias = replace(bias, examination=examination)

    worth = ", ".join(f"{kind}={value:g}" for kind, value in EVENT_VALUES.items())
    judgments = Judgments({}, {}, gains=f"{'debiased' if debias else 'raw'} clicks ({worth})")
    if by_list:
        pairs_seen = _grade_lists(judgments, [page for _, page, _ in used], bias)
    else:
        counts = tally(page for _, page, _ in used) if by_time else past
        pairs_seen = len(counts.pairs)
        _grade_pairs(judgments, counts, bias, _average(past if past.clicks.any() else counts, bias), confidence)

    asked = Counter(key for key, _ in keyed)
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    for key, page, split in used:
        if key in judgments.grades:
            spellings[key][(page.query or "").strip()] += 1
            judgments.splits[key], judgments.counts[key] = split, asked[key]
            if page.time is not None:
                judgments.times[key] = max(page.time, judgments.times.get(key, page.time))
    judgments.queries.update({key: found.most_common(1)[0][0] for key, found in spellings.items()})
    return ClickJudgments(judgments, bias, len(used), pairs_seen, by_time)


def _splits(keys: Sequence[str], times: Sequence[float | None]) -> list[str | None]:
    gradable = sum(count * HELD_OUT_SHARE >= _MIN_VIEWS for count in Counter(keys).values())
    share = min(HELD_OUT_SHARE, _ENOUGH_HELD_OUT / max(gradable, 1))
    return assign_splits(keys, times, query_share=share)


def _average(counts: Tally, bias: PositionBias) -> float:
    """Clicks per exposure, over the whole log."""
    return float(counts.clicks.sum() / (counts.views @ bias.at(counts.position))) if counts.clicks.any() else 0.0


def _grade_pairs(judgments: Judgments, counts: Tally, bias: PositionBias, average: float, confidence: float) -> None:
    from scipy.special import pdtr

    if not average:
        return
    clicks, exposure = counts.by_pair(counts.clicks), counts.by_pair(counts.views * bias.at(counts.position))
    expected = average * exposure
    # Nothing is clicked more often than it is looked at, which caps a lucky pair's grade.
    grades = counts.by_pair(counts.value) / np.maximum(exposure + _SHRINKAGE_CLICKS / average, clicks)
    grades[grades < _STRAY_SHARE * average] = 0.0
    # Neither the least exposure nor the weight may depend on the clicks. If they did, the pairs left from low places
    # would be the clicked ones, and a ranker would learn that low places are good.
    seen = (counts.by_pair(counts.views) >= _MIN_VIEWS) & (expected >= _MIN_EXPECTED_CLICKS)
    weights = expected / (expected + 1)
    keep = seen & ((grades == 0) | (pdtr(clicks - 1, _STRAY_SHARE * expected) > confidence))
    useful = {counts.pairs[at][0] for at in np.flatnonzero(keep & (grades > 0))}
    for at in sorted(np.flatnonzero(keep), key=lambda at: -grades[at]):
        query, id = counts.pairs[at]
        if query in useful:
            judgments.grades.setdefault(query, {})[id] = _rounded(grades[at])
            judgments.weights.setdefault(query, {})[id] = _rounded(weights[at])
            judgments.unjudged[query] = _UNSEEN_WEIGHT


def _grade_lists(judgments: Judgments, pages: Sequence[Impression], bias: PositionBias) -> int:
    """One view proves nothing, so there is no test: each event is weighted by its position's inverse propensity."""
    pairs_seen = 0
    for page in pages:
        grades = {
            id: _rounded(EVENT_VALUES[page.events[id]] / examination) if id in page.events else 0.0
            for id, examination in zip(page.ids, bias.at(np.array(page.positions, dtype=np.intp)), strict=True)
            if id not in page.placed
        }
        pairs_seen += len(grades)
        if any(grades.values()):
            judgments.grades.setdefault(page.query_id, {}).update(grades)
            judgments.contexts[page.query_id] = page.context
    return pairs_seen


def _rounded(value: float) -> float:
    return float(f"{value:.4g}")
