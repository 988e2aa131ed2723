"""From judgments to a ranker. Nothing is stored here."""

import hashlib
import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from os import PathLike

import numpy as np

from hybridsearch.encoders import CrossEncoder, pack
from hybridsearch.judgments import Judgments
from hybridsearch.judgments.splits import stable_fraction
from hybridsearch.model.columns import Values
from hybridsearch.model.errors import ConfigError, RankerError, hint
from hybridsearch.ranking.boosted import BoostedRanker, Recipe, add_learned
from hybridsearch.ranking.cross_encoding import SecondStage
from hybridsearch.ranking.features import consensus, history
from hybridsearch.ranking.features.history import Episode, History
from hybridsearch.ranking.features.metadata import metadata_features
from hybridsearch.ranking.features.scores import cosine_name
from hybridsearch.ranking.features.vocabularies import Vocabularies
from hybridsearch.search.snapshot import Snapshot
from hybridsearch.store.manifest import MAIN_ENCODER
from hybridsearch.training.boosting import Rows, boost
from hybridsearch.training.examples import episodes, judged_records, judged_windows
from hybridsearch.training.fitted import fitted_queries, known_queries, without

GROUPS = ("metadata", "encoders", "history")
MIN_QUERIES = 30
DEFAULT_TIME_BUDGET_S = 240.0
_MIN_DEV_QUERIES = 5
_FOLDS = 10
_RETRIEVAL_SHARE, _SECOND_STAGE_SHARE = 0.6, 0.25  # of the time budget
_SECOND_STAGE_WEIGHTS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.4, 0.8, 1.6)
# Under clicks, fusion's order is also where a product was shown. Left free, trees learn the noise of each position.
_MONOTONE = dict.fromkeys((*history.MONOTONE, "fusion", "fusion.gap", "rrf"), 1) | {"fusion.rank": -1}

Report = Callable[[str], None]


class TooFewJudgmentsError(RankerError):
    """There is not enough to learn from."""


def fit_ranker(
    snapshot: Snapshot,
    train: Judgments,
    dev: Judgments,
    *,
    name: str,
    leave_out: Collection[str] = (),
    cross_encoder: str | PathLike[str] | None = None,
    time_budget_s: float = DEFAULT_TIME_BUDGET_S,
    progress: Report = lambda _: None,
) -> BoostedRanker:
    """Learn from `train`, and use `dev` to stop and to choose settings. `leave_out` names some of `GROUPS`."""
    started = time.monotonic()
    for group in set(leave_out) - set(GROUPS):
        raise ConfigError(f"unknown group of features {group!r}; {hint(group, GROUPS)}")
    if len(train) < MIN_QUERIES:
        raise TooFewJudgmentsError(
            f"too few judgments: {len(train)} training queries, and a ranker needs {MIN_QUERIES}"
        )
    model = CrossEncoder.load(cross_encoder) if cross_encoder else None
    seen = known_queries(snapshot)
    dev = without(dev, fitted_queries([model]))

    progress(f"reading the judged documents of {len(train):,} queries")
    tokens, vocabularies = _read_documents(snapshot, train, metadata="metadata" not in leave_out)
    learned = list(vocabularies.features())
    remembered = {} if "history" in leave_out else episodes(snapshot, train, tokens)
    supplied = _supplied_features(snapshot, leave_out)
    names = [*supplied, *consensus.NAMES, *(each.name for each in learned), *(history.NAMES if remembered else ())]

    def add(rows: Rows, judgments: Judgments, known: Sequence[Episode]) -> History | None:
        memory = History.fit(known) if remembered else None
        # The history still remembers what an encoder or a tower has fitted. Only as rows would they be over-trusted.
        for judged in judged_windows(snapshot, without(judgments, seen)):
            add_learned(judged.table, memory, learned)
            rows.add(judged)
        return memory

    progress("retrieving candidates")
    train_rows, dev_rows = Rows(names), Rows(names)
    folds = {id: int(_FOLDS * stable_fraction(f"fold {key}")) for id, key in train.split_keys.items()}
    for fold in range(_FOLDS):
        others = [episode for id, episode in remembered.items() if folds[id] != fold]
        add(train_rows, train.select(id for id in folds if folds[id] == fold), others)
        late = time.monotonic() > started + _RETRIEVAL_SHARE * time_budget_s
        if late and len(train_rows) >= MIN_QUERIES and fold < _FOLDS - 1:
            progress(f"the time budget leaves room for {len(train_rows):,} queries")
            break
    memory = add(dev_rows, dev, list(remembered.values()))
    if len(train_rows) < MIN_QUERIES or len(dev_rows) < _MIN_DEV_QUERIES:
        raise TooFewJudgmentsError(
            f"too few judgments: search finds a relevant document for {len(train_rows)} training and "
            f"{len(dev_rows)} tuning queries, and a ranker needs {MIN_QUERIES} and {_MIN_DEV_QUERIES}"
        )

    progress(f"boosting on {len(train_rows):,} queries")
    until = started + time_budget_s * (1 - _SECOND_STAGE_SHARE if model else 1)
    free = {*snapshot.base_features, *snapshot.own_features, *consensus.NAMES, *history.NAMES}
    forest, inputs = boost(train_rows, dev_rows, free=free, monotone=_MONOTONE, until=until)
    manifest = snapshot.manifest
    recipe = Recipe(
        name=name,
        inputs=inputs,
        versions={each: snapshot.features[each].version for each in supplied if each in inputs},
        catalogue=snapshot.schema,
        analyser_probe=manifest.analyser_probe,
        encoders={
            key: spec for key, spec in manifest.encoders.items() if key == MAIN_ENCODER or cosine_name(key) in inputs
        },
        vocabularies=vocabularies,
    )
    ranker = BoostedRanker(recipe, forest, memory)
    if model:
        progress("weighing the cross-encoder")
        until = time.monotonic() + _SECOND_STAGE_SHARE * time_budget_s
        ranker = _with_second_stage(snapshot, ranker, model, dev, until=until)
    return ranker


def _read_documents(snapshot: Snapshot, train: Judgments, *, metadata: bool) -> tuple[dict[str, str], Vocabularies]:
    """Each judged document's primary tokens, and the vocabularies of their fields and of the queries' contexts."""
    tokens: dict[str, str] = {}
    values: dict[str, Values] = {}
    for records in judged_records(snapshot, train):
        tokens.update(zip(records.ids, map("".join, zip(*records.tokens.values(), strict=True)), strict=True))
        if metadata:
            values.update(zip(records.ids, records.values, strict=True))
    graded = ((values[id], gain) for grades in train.grades.values() for id, gain in grades.items() if id in values)
    return tokens, Vocabularies.fit(snapshot.schema, graded, train.contexts.values())


def _supplied_features(snapshot: Snapshot, leave_out: Collection[str]) -> list[str]:
    unwanted = {feature.name for feature in metadata_features(snapshot.schema)} if "metadata" in leave_out else set()
    for encoder in snapshot.encoders.keys() - {MAIN_ENCODER} if "encoders" in leave_out else ():
        unwanted |= {f"{form}{cosine_name(encoder)}" for form in ("", "z.", "share.")}
    return [name for name in snapshot.features if name not in unwanted]


def _with_second_stage(
    snapshot: Snapshot, ranker: BoostedRanker, model: CrossEncoder, dev: Judgments, *, until: float
) -> BoostedRanker:
    packed = pack(model)
    stage = SecondStage(
        source=model.source, revision=model.revision, blob=hashlib.sha256(packed).hexdigest() if packed else None
    )
    totals = np.zeros(len(_SECOND_STAGE_WEIGHTS))
    for judged in judged_windows(snapshot, dev):
        scores = ranker.first_stage(judged.table)
        column = np.nan_to_num(stage.column(model, judged.table, scores))
        totals += [judged.labels.ndcg(scores + weight * column) for weight in _SECOND_STAGE_WEIGHTS]
        if time.monotonic() > until:
            break
    stage = stage.model_copy(update={"weight": _SECOND_STAGE_WEIGHTS[totals.argmax()]})
    return replace(ranker, recipe=ranker.recipe.model_copy(update={"second_stage": stage}), cross_encoder=model)
