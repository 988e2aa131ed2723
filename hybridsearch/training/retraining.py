"""Unattended retraining: a new encoder, generation and ranker, which go live together and only if they win.

Nothing that a searcher reads changes before the last step. The two slow steps leave their work where the next run
finds it: the encoder in the cache folder, and its vectors in the location's unfinished generation.
"""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from filelock import FileLock, Timeout

from hybridsearch.encoders import open_encoder
from hybridsearch.encoders.cache import cache_folder, key_of
from hybridsearch.evaluation.significance import Difference, paired_bootstrap
from hybridsearch.indexing.changes import Changes
from hybridsearch.indexing.encoding import Encoders
from hybridsearch.indexing.report import Progress
from hybridsearch.indexing.run import Run
from hybridsearch.indexing.writer import Opened
from hybridsearch.judgments import Judgments
from hybridsearch.model.config import Config
from hybridsearch.model.errors import ConflictError
from hybridsearch.ranking.boosted import BoostedRanker
from hybridsearch.search.searcher import HybridSearcher
from hybridsearch.search.snapshot import Snapshot
from hybridsearch.store import rankers
from hybridsearch.store.generations import Generations
from hybridsearch.store.lease import Lease
from hybridsearch.training.encoders.commands import DEFAULT_TIME_BUDGET_S, finetune
from hybridsearch.training.fitted import known_queries, without
from hybridsearch.training.fitting import MIN_QUERIES, Report, TooFewJudgmentsError, fit_ranker
from hybridsearch.training.ranker import divide, ndcg_by_query, summarise, wins


@dataclass(frozen=True, slots=True)
class RetrainReport:
    """
    ranker       The new ranker's name, if it was promoted.
    new_encoder  Whether a new generation, with a new encoder, went live with it.
    ndcg         nDCG@10 on the held-out queries, of "live" and "candidate".
    """

    reason: str
    ranker: str | None = None
    new_encoder: bool = False
    ndcg: dict[str, float] = field(default_factory=dict)
    difference: Difference | None = None


def retrain(
    searcher: HybridSearcher,
    judgments: Judgments,
    *,
    time_budget_s: float = DEFAULT_TIME_BUDGET_S,
    progress: Report = lambda _: None,
) -> RetrainReport:
    """Fine-tune the live encoder for `time_budget_s`, encode the live documents with it, and train a ranker on those.

    If fine-tuning does not help, only the ranker is trained. Other writers must wait only while documents are encoded.
    """
    live = searcher.snapshot()
    if experiment := live.settings.experiment:
        return RetrainReport(f"the experiment {experiment.name!r} is running; nothing was changed")
    learn, tune, held_out = divide(judgments)
    if len(learn) < 2 * MIN_QUERIES:
        return RetrainReport(f"{len(learn)} training queries are too few, under {2 * MIN_QUERIES}; nothing was changed")
    with _work_folder(live) as folder:
        if folder.exists():
            progress("going on with the encoder of an interrupted run")
        elif not finetune(searcher, judgments, folder, time_budget_s=time_budget_s, progress=progress).changed:
            progress("fine-tuning did not help, so the live encoder stays")
            shutil.rmtree(folder)
        candidate = live
        if folder.exists():
            progress("encoding the documents")
            with _rebuilt(live, folder):
                head = live.store.head()
            as_if = head.model_copy(update={"live": head.building, "promoted": ()})
            candidate = Snapshot(live.store, as_if, replace(live.overrides, encoder=None, ranker=None))
        try:
            name = rankers.new_name(live.head, None)
            ranker = fit_ranker(candidate, learn, tune, name=name, progress=progress)
        except TooFewJudgmentsError as error:
            report = RetrainReport(f"{error}; nothing was changed")
        else:
            report = _decide(live, candidate, ranker, held_out, folder)
        if candidate is not live:
            _drop_unless_live(live, candidate)
    return report


def _decide(
    live: Snapshot, candidate: Snapshot, ranker: BoostedRanker, held_out: Judgments, folder: Path
) -> RetrainReport:
    held_out = without(held_out, known_queries(candidate) | known_queries(live))
    (old,) = ndcg_by_query(live, [live.active_ranker()], held_out).values()
    (new,) = ndcg_by_query(candidate, [ranker], held_out).values()
    lead = paired_bootstrap(old, new)
    means, summary = summarise({"live": old, "candidate": new}, held_out)
    if not wins(lead):
        return RetrainReport(f"{summary}; no gain beyond noise, so nothing was changed", ndcg=means, difference=lead)

    def promote_ranker() -> None:
        rankers.add_ranker(live.store, ranker.name, ranker.to_bytes(), summary=summary)
        rankers.promote(live.store, ranker.name)

    if candidate is live:
        promote_ranker()
        return RetrainReport(f"{summary}; promoted {ranker.name}", ranker.name, False, means, lead)
    with _rebuilt(live, folder) as (run, built):  # again, to take in what was written meanwhile
        promote_ranker()  # it fits only the new encoder, so it begins to serve at the moment of the swap
        run.swap(built)
    return RetrainReport(f"{summary}; promoted {ranker.name} with a new encoder", ranker.name, True, means, lead)


@contextmanager
def _rebuilt(live: Snapshot, encoder: Path) -> Iterator[tuple[Run, Opened]]:
    """The live documents under another encoder, in a generation that is checked and not live. It holds the lease."""
    store = live.store
    with Lease(store.backend) as lease, Changes(None) as changes:
        head, generations = store.head(), Generations(store, lease)
        if (generation := store.live(head)).name != live.generation.name or head.slices:
            raise ConflictError(f"another writer is rebuilding {store.backend.name}, or just has; run this again later")
        encoders = Encoders(
            encoder,
            Config(),
            live.manifest.encoders,
            lambda spec: open_encoder(spec, given=None, read_blob=store.backend.read_blob),
        )
        source = Opened(generation, live.manifest, store.backend.open_index(generation.name, live.manifest.layout))
        changes.found("live", source.index.digests())
        run = Run(generations, source, changes, encoders, slice=None, progress=Progress())
        built = run.build(live.manifest.model_copy(update={"encoders": encoders.specs, "tower": None}))
        generations.amend(built.generation.name, enrichers=generation.enrichers)
        run.check(built)
        yield run, built


def _drop_unless_live(live: Snapshot, candidate: Snapshot) -> None:
    name = candidate.generation.name
    with Lease(live.store.backend) as lease:
        generations = Generations(live.store, lease)
        generations.change(lambda head: {"building": None} if head.building and head.building.name == name else {})
        generations.sweep()


@contextmanager
def _work_folder(live: Snapshot) -> Iterator[Path]:
    """Where the encoder for this generation's successor is kept, until a run ends without an error."""
    parent = cache_folder() / "retraining" / key_of(live.store.backend.name)
    parent.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(parent / "lock", blocking=False).acquire()
    except Timeout:
        raise ConflictError(f"{live.store.backend.name} is already being retrained; let that run finish") from None
    with lock:
        folder = parent / live.generation.name
        for stale in [path for path in parent.iterdir() if path.is_dir() and path != folder]:
            shutil.rmtree(stale)
        yield folder
        shutil.rmtree(folder, ignore_errors=True)
