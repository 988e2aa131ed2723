"""Encoders side by side, on one's own catalogue and judgments. This needs no torch."""

import os
import time
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from hybridsearch.encoders import Encoder, load_encoder, unit_vectors
from hybridsearch.encoders.hub import Source
from hybridsearch.evaluation.metrics import score_run
from hybridsearch.judgments import Judgments
from hybridsearch.model.arrays import Floats
from hybridsearch.model.errors import ConfigError, InputError
from hybridsearch.search.searcher import HybridSearcher
from hybridsearch.training.encoders.corpus import MAX_DOCUMENTS, Corpus, nearest, read_corpus
from hybridsearch.training.fitted import fitted_queries, without
from hybridsearch.training.fitting import Report

_TIMED = 200  # texts


@dataclass(frozen=True, slots=True, kw_only=True)
class Measured:
    """By exact cosine alone. `vectors_mb` is one int8 copy of the whole catalogue's vectors."""

    name: str
    recall: float
    ndcg: float
    query_ms: float  # the median
    documents_per_s: float
    dimensions: int
    vectors_mb: float


@dataclass(frozen=True, slots=True, kw_only=True)
class Choice:
    """The index's own encoder comes first. `left_out` queries were fitted by one of the encoders."""

    encoders: list[Measured]
    k: int
    queries: int
    left_out: int
    documents: int
    gains: str


def compare_encoders(
    searcher: HybridSearcher,
    judgments: Judgments,
    models: Sequence[Source],
    *,
    k: int = 100,
    documents: int = MAX_DOCUMENTS,
    progress: Report = lambda _: None,
) -> Choice:
    """Recall@k and nDCG@10 among the judged documents and up to about `documents` others. The index is not changed."""
    if k < 1 or documents < 0:
        raise ConfigError(f"k counts from 1 and documents from 0; found {k} and {documents}")
    encoders = {os.fspath(model): load_encoder(model) for model in models}
    snapshot = searcher.snapshot()
    asked = judgments.select(key for key, text in judgments.queries.items() if text.strip())
    corpus = read_corpus(snapshot, {id for grades in asked.grades.values() for id in grades}, size=documents)
    fair = without(asked, fitted_queries([corpus.encoder, *encoders.values()]))
    if not any(gain > 0 and id in corpus.positions for grades in fair.grades.values() for id, gain in grades.items()):
        raise InputError(
            f"of {len(asked):,} queries, {len(fair):,} are new to these encoders, and none of those has a relevant "
            "document in the index; give this catalogue's judgments, and a split that was not trained on"
        )
    total = snapshot.index.count()
    measured = [_measure("(index)", corpus.encoder, corpus.vectors, corpus, fair, k, total)]
    for name, encoder in encoders.items():
        progress(f"encoding {len(corpus):,} documents with {name}")
        vectors = unit_vectors(encoder.encode_documents(corpus.texts), len(corpus))
        measured.append(_measure(name, encoder, vectors, corpus, fair, k, total))
    return Choice(
        encoders=measured,
        k=k,
        queries=len(fair),
        left_out=len(asked) - len(fair),
        documents=len(corpus),
        gains=fair.gains,
    )


def _measure(
    name: str, encoder: Encoder, vectors: Floats, corpus: Corpus, judgments: Judgments, k: int, total: int
) -> Measured:
    queries = [corpus.as_searched(text) for text in judgments.queries.values()]
    found = nearest(unit_vectors(encoder.encode_queries(queries), len(queries)), vectors, max(k, 10))
    run = {key: [corpus.ids[at] for at in top] for key, top in zip(judgments.queries, found, strict=True)}
    recall, ndcg = score_run(run, judgments, metrics=(f"recall@{k}", "ndcg@10")).means.values()
    latencies = []
    for query in queries[:_TIMED]:
        started = time.perf_counter()
        encoder.encode_queries([query])
        latencies.append(time.perf_counter() - started)
    sample, started = corpus.texts[:: max(len(corpus) // _TIMED, 1)], time.perf_counter()
    encoder.encode_documents(sample)
    return Measured(
        name=name,
        recall=recall,
        ndcg=ndcg,
        documents_per_s=len(sample) / (time.perf_counter() - started),
        query_ms=1000 * median(latencies),
        dimensions=vectors.shape[1],
        vectors_mb=total * vectors.shape[1] / 1e6,
    )
