"""Puts each judged query to a searcher."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from hybridsearch.evaluation.evaluation import DEPTH, TOP, Evaluation, latency_of
from hybridsearch.evaluation.runs import Run
from hybridsearch.judgments.judgments import Judgments
from hybridsearch.model.config import Experiment, Mode
from hybridsearch.model.errors import ConflictError, HybridSearchError, InputError, QueryError
from hybridsearch.model.result import SearchResult
from hybridsearch.model.schema import field_values
from hybridsearch.ranking.baselines import BASELINES
from hybridsearch.ranking.fusion import Ranker
from hybridsearch.search.paging import MAX_RERANK_IDS
from hybridsearch.search.searcher import HybridSearcher
from hybridsearch.search.snapshot import Snapshot

TIMEOUT_S = 600.0  # so that a busy machine leaves out no stage
_IDS_AT_ONCE = 500


def evaluate(
    searcher: HybridSearcher,
    judgments: Judgments,
    *,
    ranker: Ranker | str | None = None,
    mode: Mode | None = None,
    name: str | None = None,
    on_query: Callable[[], object] | None = None,
) -> Evaluation:
    """Searches for each query, and reranks its judged documents. Nothing reaches the searcher's `on_search`.

    ranker    A `Ranker`, or a stored or baseline one's name. By default the searcher's own, outside any experiment.
    mode      In place of the planner's choice, for the whole collection.
    name      In place of the ranker's.
    on_query  Is called after each query, to show progress.
    """
    snapshot = searcher.snapshot()
    chosen = choose_ranker(snapshot, ranker)
    _check(snapshot, judgments)
    quiet = searcher.unlogged()  # these searches are no shopper's, and a log of them would be trained on

    run: Run = {}
    judged_run: Run = {}
    intents, sponsored, titles, totals_ms, ranking_ms = {}, {}, {}, [], []
    missing: set[str] = set()
    for query_id, text in judgments.queries.items():
        context, shown = judgments.context(query_id), []
        with _naming(query_id, text):
            if text.strip():
                started = time.perf_counter()
                result = quiet.search(text, size=DEPTH, ranker=chosen, mode=mode, context=context, timeout_s=TIMEOUT_S)
                totals_ms.append((time.perf_counter() - started) * 1000)
                ranking_ms.append(_complete(result).timings_ms.get("rank", 0.0))
                shown = result.hits + result.related
                run[query_id], intents[query_id] = [hit.id for hit in shown], result.plan.intent
                sponsored[query_id] = {hit.id for hit in shown if hit.sponsored}
            ids = list(judgments.grades.get(query_id, ()))
            judged = _complete(quiet.rerank(text, ids, ranker=chosen, context=context, timeout_s=TIMEOUT_S))
        judged_run[query_id] = [hit.id for hit in judged.hits]
        intents.setdefault(query_id, judged.plan.intent)
        missing.update(hit.id for hit in judged.hits if not hit.source)
        for hit in (*shown[:TOP], *judged.hits):
            titles[hit.id] = ", ".join(map(str, field_values(hit.source, snapshot.schema.primary[0])))
        if on_query:
            on_query()

    if searcher.snapshot().generation.name != snapshot.generation.name:
        raise ConflictError("the index was rebuilt during the evaluation, so its figures would be mixed; run it again")
    return Evaluation(
        name or chosen.name,
        judgments,
        run,
        judged_run,
        intents=intents,
        sponsored=sponsored,
        titles=titles,
        missing=missing,
        latency=latency_of(totals_ms, ranking_ms),
        importance=chosen.importance() if hasattr(chosen, "importance") else {},
    )


def choose_ranker(snapshot: Snapshot, ranker: Ranker | str | None) -> Ranker:
    """One ranker for every query, whatever is promoted meanwhile."""
    choice = snapshot.default_ranker if ranker is None else ranker
    if isinstance(choice, Experiment):
        return snapshot.active_ranker()
    if not isinstance(choice, str):
        return choice
    if choice in BASELINES and all(stored.name != choice for stored in snapshot.head.rankers):
        return BASELINES[choice]
    return snapshot.ranker(choice)


def _check(snapshot: Snapshot, judgments: Judgments) -> None:
    if not judgments.pairs:
        raise InputError("there are no judged queries to evaluate; choose another split, or the split 'all'")
    for query_id, grades in judgments.grades.items():
        if len(grades) > MAX_RERANK_IDS:
            raise InputError(
                f"query {query_id[:80]!r} has {len(grades):,} judged documents and the limit is {MAX_RERANK_IDS:,}; "
                "leave out some that are not relevant"
            )
    ids = list(dict.fromkeys(id for grades in judgments.grades.values() for id in grades))
    if not any(snapshot.index.get(ids[at : at + _IDS_AT_ONCE]) for at in range(0, len(ids), _IDS_AT_ONCE)):
        held = next((f", whose ids look like {id!r}" for id, _ in snapshot.index.digests()), "")
        raise InputError(
            f"none of the {len(ids):,} judged ids, such as {ids[0][:80]!r}, is in {snapshot.store.backend.name}{held}; "
            "use this catalogue's judgments, or index it with --id naming the column that they use"
        )


def _complete(result: SearchResult) -> SearchResult:
    for stage, reason in result.degraded.items():
        raise HybridSearchError(
            f"the search for {result.query[:80]!r} was degraded ({stage}: {reason}), so it would not measure "
            "the system that was asked for; put that right and evaluate again"
        )
    return result


@contextmanager
def _naming(query_id: str, text: str) -> Iterator[None]:
    try:
        yield
    except QueryError as error:
        raise QueryError(f"query {query_id[:80]!r} ({text[:40]!r}): {error}") from None
