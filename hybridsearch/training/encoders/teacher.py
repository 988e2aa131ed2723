"""Hybrid scores of the whole catalogue, for an encoder to learn from where there are no judgments."""

from collections.abc import Sequence

import numpy as np
from sklearn.feature_extraction.text import HashingVectorizer

from hybridsearch.model.arrays import Floats
from hybridsearch.text.analysis import analyser
from hybridsearch.training.encoders.corpus import Corpus

_COSINE_WEIGHT = 20.0  # beside BM25's 1, which makes the sum fit for a softmax
_K1, _B = 1.2, 0.75


class HybridTeacher:
    """Cosine plus Lucene's BM25, both over the text that the encoder reads.

    Asking the index would give scores for only each query's top candidates, at the price of a request for each.
    """

    def __init__(self, corpus: Corpus) -> None:
        tokens = analyser(corpus.lexicon.schema.language).tokens
        self._corpus = corpus
        self._count = HashingVectorizer(analyzer=tokens, norm=None, alternate_sign=False, dtype=np.float32).transform
        counts = self._count(corpus.texts)
        lengths = np.asarray(counts.sum(axis=1)).ravel()
        norms = _K1 * (1 - _B + _B * lengths / max(lengths.mean(), 1))
        holders = np.bincount(counts.indices)[counts.indices]
        idf = np.log1p((len(corpus) - holders + 0.5) / (holders + 0.5))
        counts.data *= idf / (counts.data + np.repeat(norms, np.diff(counts.indptr)))
        self._postings = counts.T.tocsr()

    def bm25(self, queries: Sequence[str]) -> Floats:
        scores: Floats = (self._count(queries).sign() @ self._postings).toarray()
        return scores

    def scores(self, queries: Sequence[str]) -> Floats:
        """A row for each query, and a column for each document."""
        weighted: Floats = _COSINE_WEIGHT * self._corpus.query_vectors(queries) @ self._corpus.vectors.T
        return self.bm25(queries) + weighted
