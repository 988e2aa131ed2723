"""LambdaMART with early stopping, over as many settings as there is time for."""

import math
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from hybridsearch.encoders.cores import run_on_cores
from hybridsearch.model.arrays import Floats, Mask
from hybridsearch.model.errors import RankerError
from hybridsearch.ranking.boosted import FUSION_WEIGHT
from hybridsearch.ranking.forest import Forest
from hybridsearch.training.examples import Judged, Labels
from hybridsearch.training.lambdas import Lambdas

if TYPE_CHECKING:
    import xgboost

# Every leaf and every feature slows every search, so each must earn its place.
_COST_OF_A_LEAF = 1e-6  # in nDCG
_MIN_SHARE = 0.005  # of what the trial trees gain
_TRIAL_TREES = 20
_MAX_TREES = 80
_STEP = 0.2
_CHECK_EVERY = 10
_PATIENCE = 3  # checks
_BINS = 64
_FIXED: dict[str, Any] = {
    "base_score": 0,
    "grow_policy": "lossguide",
    "max_depth": 8,
    "max_bin": _BINS,
    "colsample_bytree": 0.6,
    "seed": 0,
    # Each core grows its own model. OpenMP's threads wait for one another, and crawl on a machine that is busy.
    "nthread": 1,
}


@dataclass(frozen=True, slots=True)
class _Setting:
    max_leaves: int
    min_child_weight: float
    reg_lambda: float
    power: int  # to which gains are raised for learning
    sigma: float  # the slope of LambdaMART's sigmoid. The lower, the less fusion's score counts beside the trees'


# The likeliest first, since time may run out. The last is for few judgments.
_SETTINGS = (_Setting(16, 1.5, 10, 2, 0.375), _Setting(8, 1, 5, 2, 0.375), _Setting(4, 0.25, 1, 1, 1))
_TRIAL = _Setting(16, 1.5, 1, 2, 1)


@dataclass(slots=True)
class Rows:
    """Queries' feature matrices, without the candidates that they came from. A matrix has a column for each name."""

    names: Sequence[str]
    matrices: list[Floats] = field(default_factory=list)
    labels: list[Labels] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.labels)

    def add(self, judged: Judged) -> None:
        if judged.labels.differ:
            matrix = judged.table.matrix(self.names)
            for at in np.isinf(matrix).nonzero()[1]:  # XGBoost refuses it, without a name
                raise RankerError(f"the feature {self.names[int(at)]!r} is infinite; make it finite, or NaN")
            self.matrices.append(matrix)
            self.labels.append(judged.labels)

    def only(self, names: Sequence[str]) -> Self:
        columns = list(map(self.names.index, names))
        return type(self)(names, [matrix[:, columns] for matrix in self.matrices], self.labels)

    def for_xgboost(self) -> dict[str, Any]:
        data = np.concatenate(self.matrices)
        return {"data": data, "base_margin": FUSION_WEIGHT * data[:, self.names.index("fusion")], "nthread": 1}

    def ndcg(self, scores: Floats) -> float:
        each = np.split(scores, np.cumsum(list(map(len, self.matrices)))[:-1])
        return fmean(map(Labels.ndcg, self.labels, each, strict=True))


def boost(
    train: Rows, dev: Rows, *, free: Collection[str], monotone: Mapping[str, int], until: float
) -> tuple[Forest, tuple[str, ...]]:
    """The trees that do best on `dev`, and the features that they take.

    free      Features that a search works out anyway, so that nothing is saved by dropping them. Fusion's is one.
    monotone  1 for a feature of which more never lowers a score, and -1 for one of which more never raises it.
    until     By `time.monotonic`.
    """
    import xgboost  # slow to import, and `--help` imports this module

    inputs = _worth_reading(train, free, monotone)
    train, dev = train.only(inputs), dev.only(inputs)
    tried: list[tuple[float, bytes]] = [(-math.inf, b"")] * len(_SETTINGS)

    def grow(number: int) -> None:
        if number and time.monotonic() > until:
            return
        setting, check, stale = _SETTINGS[number], xgboost.DMatrix(**dev.for_xgboost()), 0
        for trees, booster in _growing(train, setting, monotone):
            score = dev.ndcg(booster.predict(check, output_margin=True)) - _COST_OF_A_LEAF * trees * setting.max_leaves
            stale = 0 if score > tried[number][0] else stale + 1
            if not stale:
                tried[number] = score, bytes(booster.save_raw("json"))
            if stale == _PATIENCE or time.monotonic() > until:
                return

    run_on_cores(grow, len(_SETTINGS))
    return Forest.from_xgboost(max(tried)[1]), inputs


def _worth_reading(train: Rows, free: Collection[str], monotone: Mapping[str, int]) -> tuple[str, ...]:
    trial = next(booster for trees, booster in _growing(train, _TRIAL, monotone) if trees >= _TRIAL_TREES)
    gains = Forest.from_xgboost(bytes(trial.save_raw("json"))).gains(len(train.names))
    earning = gains >= _MIN_SHARE * gains.sum()  # all of them, if there was too little for those trees to split on
    useful = zip(train.names, earning, _varying(train.matrices), strict=True)
    return tuple(name for name, earns, varies in useful if name == "fusion" or (varies and (earns or name in free)))


def _growing(rows: Rows, setting: _Setting, monotone: Mapping[str, int]) -> Iterator[tuple[int, xgboost.Booster]]:
    """The number of trees and the model, each time that it is due for a check."""
    import xgboost

    matrix = xgboost.QuantileDMatrix(**rows.for_xgboost(), max_bin=_BINS)
    lambdas, sigma = Lambdas(rows.labels, power=setting.power), np.float32(setting.sigma)
    own = {
        "eta": _STEP / setting.sigma,
        "reg_lambda": setting.reg_lambda,
        "max_leaves": setting.max_leaves,
        "min_child_weight": setting.min_child_weight,
        "monotone_constraints": tuple(monotone.get(name, 0) for name in rows.names),
    }
    booster = xgboost.Booster(_FIXED | own, [matrix])
    for trees in range(1, _MAX_TREES + 1):
        booster.update(matrix, trees - 1, lambda scores, _: lambdas(sigma * scores))
        if trees % _CHECK_EVERY == 0:
            yield trees, booster


def _varying(matrices: Sequence[Floats]) -> Mask:
    """The columns that tell some rows from others, if only by being missing."""
    rows = np.concatenate(matrices)
    missing = np.isnan(rows)
    varies: Mask = (np.fmax.reduce(rows) > np.fmin.reduce(rows)) | (missing.any(axis=0) & ~missing.all(axis=0))
    return varies
