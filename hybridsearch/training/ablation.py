"""What each part of ranking is worth: the baselines, fusion, and then LambdaMART with more and more to read."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from hybridsearch.encoders.cross_encoder import DEFAULT_CROSS_ENCODER
from hybridsearch.evaluation import Comparison, compare, evaluate
from hybridsearch.judgments.judgments import Judgments
from hybridsearch.model.config import Mode
from hybridsearch.model.errors import InputError
from hybridsearch.ranking.baselines import BASELINES
from hybridsearch.ranking.features.metadata import metadata_features
from hybridsearch.ranking.fusion import FUSION, Ranker
from hybridsearch.search.searcher import HybridSearcher
from hybridsearch.search.snapshot import Snapshot
from hybridsearch.training.fitting import DEFAULT_TIME_BUDGET_S, GROUPS, TooFewJudgmentsError, fit_ranker
from hybridsearch.training.ranker import divide

_MEASURES = (
    "Every row orders the same candidates, and search puts matches before related hits whatever the ranker. So a row "
    "measures an ordering, not an engine: bm25 gains from both legs and from spelling, and random from the cut-off."
)


def ablate(
    searcher: HybridSearcher,
    judgments: Judgments,
    test: Judgments,
    *,
    mode: Mode | None = None,
    cross_encoder: str | None = None,
    time_budget_s: float = DEFAULT_TIME_BUDGET_S,
    on_query: Callable[[], object] | None = None,
) -> Comparison:
    """Scores each rung on `test`, against fusion. It trains a ranker for each learned rung, and stores nothing.

    Each learns from `judgments` as `train` would, but never from a query of `test`, and has its own `time_budget_s`.
    """
    notes = [_MEASURES]

    def rankers() -> Iterator[Ranker]:
        yield from (*BASELINES.values(), FUSION)
        snapshot = searcher.snapshot()
        try:
            learn, tune = _unseen(judgments, test)
            for name, leave_out, model in _rungs(snapshot, cross_encoder, notes):
                yield fit_ranker(
                    snapshot,
                    learn,
                    tune,
                    name=name,
                    leave_out=leave_out,
                    cross_encoder=model,
                    time_budget_s=time_budget_s,
                )
        except TooFewJudgmentsError as error:
            notes.append(f"Left out the remaining learned rows: {error}.")

    rungs = [evaluate(searcher, test, ranker=ranker, mode=mode, on_query=on_query) for ranker in rankers()]
    comparison = compare(rungs, test, baseline=FUSION.name)
    return replace(comparison, notes=[*comparison.notes, *notes])


def _rungs(
    snapshot: Snapshot, cross_encoder: str | None, notes: list[str]
) -> list[tuple[str, tuple[str, ...], str | None]]:
    """Each one's name, the feature groups that it leaves out, and its cross-encoder."""
    lacking = {}
    categories = any(field.categorical for field in snapshot.schema.fields.values())
    if not (categories or any(metadata_features(snapshot.schema))):
        lacking["metadata"] = "the catalogue has no numbers, dates or categories"
    if len(snapshot.encoders) == 1:
        lacking["encoders"] = "the index has no extra_encoders"
    if not cross_encoder:
        lacking["cross-encoder"] = f"no model was named, such as {DEFAULT_CROSS_ENCODER}"
    notes += [f"Left out + {group}: {reason}." for group, reason in lacking.items()]
    rungs: list[tuple[str, tuple[str, ...], str | None]] = [("LambdaMART", GROUPS, None)]
    rungs += [(f"+ {group}", GROUPS[at + 1 :], None) for at, group in enumerate(GROUPS) if group not in lacking]
    return [*rungs, ("+ cross-encoder", (), cross_encoder)] if cross_encoder else rungs


def _unseen(judgments: Judgments, scored: Judgments) -> tuple[Judgments, Judgments]:
    """Queries to learn from and to tune on."""
    taken = set(scored.split_keys.values())
    try:
        learn, tune, _ = divide(judgments)
        if taken & {*learn.split_keys.values(), *tune.split_keys.values()}:
            learn, tune, _ = divide(
                judgments.select(id for id, key in judgments.split_keys.items() if key not in taken)
            )
    except InputError as error:
        raise TooFewJudgmentsError("there are no training queries apart from those being scored") from error
    return learn, tune
