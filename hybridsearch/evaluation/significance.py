"""Whether a difference between two systems is more than the luck of the queries."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

_SAMPLES = 10_000
_DRAWS_AT_ONCE = 1_000_000  # bounds the memory, however many queries there are


@dataclass(frozen=True, slots=True)
class Difference:
    """The mean of candidate minus baseline, its 95% interval, and the two-sided p-value of no difference."""

    mean: float
    low: float
    high: float
    p_value: float
    queries: int


def paired_bootstrap(baseline: Mapping[str, float], candidate: Mapping[str, float]) -> Difference:
    """Compares per-query scores, on the queries that both have.

    The interval is the percentile bootstrap's, widened by sqrt(n / (n - 1)) for the variance that resampling loses.
    The p-value is the randomisation test's, which flips the differences' signs: unlike the bootstrap's own, it holds
    for a handful of queries, where three wins out of three are no proof. Fewer than two queries bound nothing.
    """
    differences = np.array([candidate[id] - baseline[id] for id in sorted(baseline.keys() & candidate.keys())])
    n = len(differences)
    mean = float(differences.mean()) if n else 0.0
    if n < 2:
        return Difference(mean, -math.inf, math.inf, 1.0, n)
    random = np.random.default_rng(0)
    resampled, flipped = np.empty(_SAMPLES), np.empty(_SAMPLES)
    step = max(_DRAWS_AT_ONCE // n, 1)
    for start in range(0, _SAMPLES, step):
        shape = (min(step, _SAMPLES - start), n)
        resampled[start : start + step] = differences[random.integers(n, size=shape)].mean(axis=1)
        flipped[start : start + step] = np.where(random.integers(2, size=shape), differences, -differences).mean(axis=1)
    low, high = mean + (np.quantile(resampled, [0.025, 0.975]) - mean) * math.sqrt(n / (n - 1))
    as_extreme = int(np.count_nonzero(np.abs(flipped) >= abs(mean) * (1 - 1e-9)))
    return Difference(mean, float(low), float(high), (as_extreme + 1) / (_SAMPLES + 1), n)
