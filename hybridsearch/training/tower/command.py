"""From an index and judgments to a two-tower model's file."""

import math
import time
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from hybridsearch.encoders.towers import TowerRecipe, Towers
from hybridsearch.judgments import Judgments, read_judgments
from hybridsearch.judgments.splits import normal_query, stable_fraction
from hybridsearch.model.errors import ConfigError, InputError
from hybridsearch.search.searcher import HybridSearcher
from hybridsearch.store.manifest import MAIN_ENCODER
from hybridsearch.training.encoders.extra import require_extra
from hybridsearch.training.fitted import query_digest
from hybridsearch.training.fitting import MIN_QUERIES, Report, TooFewJudgmentsError
from hybridsearch.training.ranker import divide
from hybridsearch.training.tower.pairs import choose_fields, gather

DEFAULT_TIME_BUDGET_S = 600.0
DEFAULT_HOLDOUT = 0.3


@dataclass(frozen=True, slots=True, kw_only=True)
class TrainedTower:
    """
    file    None if no training was better than none, so that nothing was written.
    fields  Those that the product tower reads.
    before  The cross entropy on the tuning queries of always predicting the mean, and `after` the model's.
    fitted  The queries that it learned from. `held_out` were left for the ranker.
    """

    file: Path | None
    fields: tuple[str, ...]
    steps: int
    before: float
    after: float
    fitted: int
    held_out: int


def train_tower(
    searcher: HybridSearcher,
    judgments: Judgments | str | PathLike[str],
    out: str | PathLike[str],
    *,
    holdout: float = DEFAULT_HOLDOUT,
    time_budget_s: float = DEFAULT_TIME_BUDGET_S,
    progress: Report = lambda _: None,
) -> TrainedTower:
    """Train on the judgments' train split and stop by their dev split. The test split is not used.

    holdout  The share of the training queries that is left for the ranker, which must not learn from fitted ones.
    """
    started, file = time.monotonic(), Path(out)
    _check(file, holdout, time_budget_s)
    snapshot = searcher.snapshot()
    if not any(each.numeric or each.categorical for each in snapshot.schema.fields.values()):
        raise InputError(
            f"{snapshot.store.backend.name} has no number, date or keyword field for the product tower to read; "
            "to learn from text alone, run hybridsearch finetune"
        )
    judgments = judgments if isinstance(judgments, Judgments) else read_judgments(Path(judgments))
    learn, tune, _ = divide(judgments)
    keys = {id: normal_query(text) or id for id, text in learn.queries.items()}
    # By the same hash as an encoder's, so that the queries which one leaves for the ranker, the other does too.
    places = {id: stable_fraction(f"fit {key}") for id, key in keys.items()}
    share = sorted((id for id in places if places[id] >= holdout), key=places.__getitem__, reverse=True)
    progress(f"retrieving candidates for {len(share) + len(tune):,} queries")
    tuning = gather(snapshot, tune, until=started + 0.15 * time_budget_s)
    train = gather(snapshot, learn.select(share), until=started + 0.6 * time_budget_s)
    useful = {query for (query, _), (_, gain, weight) in zip(train.places, train.labels, strict=True) if gain * weight}
    if len(useful) < MIN_QUERIES or not any(weight for *_, weight in tuning.labels):
        raise TooFewJudgmentsError(
            f"too few judgments: search finds a relevant document for {len(useful)} training queries and a judged one "
            f"for {len(tuning.query_ids)} tuning queries, and the towers need {MIN_QUERIES} and 1; give more "
            f"judgments or time, and check that they use the ids of the column {snapshot.manifest.id_column!r}"
        )
    fields = choose_fields(snapshot.schema, train.values)

    from hybridsearch.training.tower.network import fit

    progress(f"training on {len(train.labels):,} pairs")
    fitted = fit(train, tuning, fields, until=started + time_budget_s, progress=progress)
    if fitted.steps:
        digests = sorted({query_digest(keys[id]) for id in train.query_ids})
        recipe = TowerRecipe(encoder=snapshot.manifest.encoders[MAIN_ENCODER], fields=fields, fitted=tuple(digests))
        file.write_bytes(Towers(recipe, fitted.weights).to_bytes())
    return TrainedTower(
        file=file if fitted.steps else None,
        fields=(*fields.numbers, *fields.keywords),
        steps=fitted.steps,
        before=fitted.before,
        after=fitted.after,
        fitted=len(train.query_ids),
        held_out=len(learn) - len(train.query_ids),
    )


def _check(file: Path, holdout: float, time_budget_s: float) -> None:
    """Refuse now what would otherwise fail after the training."""
    require_extra()
    if not 0 < time_budget_s < math.inf:
        raise ConfigError(f"the time budget is a number of seconds above 0, not {time_budget_s}")
    if not 0 <= holdout < 1:
        raise ConfigError(f"the holdout is a share from 0 to below 1, not {holdout}")
    if file.exists():
        raise InputError(f"{file} exists, and would be overwritten; name a new file")
    file.parent.mkdir(parents=True, exist_ok=True)
    file.touch()
    file.unlink()
