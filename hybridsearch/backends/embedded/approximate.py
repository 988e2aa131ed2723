"""Two ways to find near vectors with faiss: a scan of short codes, and a walk through an HNSW graph."""

import math
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, cached_property
from importlib import import_module
from typing import Any

import numpy as np

from hybridsearch.backends.embedded.keys import Array
from hybridsearch.model.arrays import Floats, Mask, Positions, quantise

Units = Callable[[], Iterable[Floats]]  # gives all the vectors, of unit length, in batches
Write = Callable[[bytes], int]

_MOST_PARTS = 256  # faiss adds up a byte for each in 16 bits
_SAMPLE = 1000  # vectors, from which each part's 16 centres are learnt
_LINKS = 32
_BUILD_BREADTH = 40


class _Mapped:
    def __init__(self, data: Array) -> None:
        self._data = data

    @cached_property
    def _index(self) -> Any:
        faiss = _faiss()
        return faiss.read_index(faiss.ZeroCopyIOReader(faiss.swig_ptr(self._data), len(self._data)))

    def _search(self, query: Floats, count: int, parameters: object) -> Positions:
        """On one thread. OpenMP's only slow one query down, and waiting for them after a fork never ends."""
        faiss = _faiss()
        threads = faiss.omp_get_max_threads()
        faiss.omp_set_num_threads(1)
        try:
            _, found = self._index.search(query[None], count, params=parameters)
        finally:
            faiss.omp_set_num_threads(threads)
        return np.asarray(found[found >= 0], np.intp)


class Codes(_Mapped):
    """Four bits for every few dimensions (André et al. 2015). Their order is rough, but any filter costs the same."""

    def nearest(self, query: Floats, count: int, among: Mask | None) -> Positions:
        faiss, parameters = _faiss(), None
        if among is not None:
            parameters = faiss.SearchParameters(sel=faiss.IDSelectorBitmap(np.packbits(among, bitorder="little")))
        return self._search(_widened(query, self._index.d), count, parameters)

    @staticmethod
    def write(write: Write, units: Units, count: int, dimensions: int) -> None:
        faiss = _faiss()
        part = max(min(dimensions // 128, 3), math.ceil(dimensions / _MOST_PARTS))
        parts = math.ceil(dimensions / part)
        codes = faiss.IndexPQFastScan(parts * part, parts, 4, faiss.METRIC_INNER_PRODUCT)
        codes.pq.cp.niter, codes.pq.cp.min_points_per_centroid = 6, 1
        sample = np.concatenate([batch[:: max(count // _SAMPLE, 1)].copy() for batch in units()])
        _fill(codes, _widened(sample, codes.d), (_widened(batch, codes.d) for batch in units()), write)


class Graph(_Mapped):
    """It multiplies bytes. At one common length, the order of inner products is that of cosines."""

    def nearest(self, query: Floats, count: int) -> Positions:
        return self._search(quantise(query).astype(np.float32), count, _faiss().SearchParametersHNSW(efSearch=count))

    @staticmethod
    def write(write: Write, units: Units, count: int, dimensions: int) -> None:
        faiss = _faiss()
        graph = faiss.IndexHNSWSQ(
            dimensions, faiss.ScalarQuantizer.QT_8bit_direct_signed, _LINKS, faiss.METRIC_INNER_PRODUCT
        )
        graph.hnsw.efConstruction = _BUILD_BREADTH
        # Reserved at once: an array that grows by doubling needs its old and its new memory together.
        links = 2 * _LINKS + 2  # the upper layers add about one for each vector
        for array, each in ((faiss.downcast_index(graph.storage).codes, dimensions), (graph.hnsw.neighbors, links)):
            array.resize(count * each)
            array.resize(0)
        scale = 127 / max(float(np.abs(batch).max()) for batch in units())
        _fill(graph, None, (np.rint(batch * scale) for batch in units()), write)


def _fill(index: Any, sample: Floats | None, batches: Iterable[Floats], write: Write) -> None:
    # OpenMP keeps its workers with the calling thread, and after a fork would wait for ever for the parent's.
    with ThreadPoolExecutor(1) as fresh_thread:
        if sample is not None:
            fresh_thread.submit(index.train, sample).result()
        for batch in batches:
            fresh_thread.submit(index.add, batch).result()
    _faiss().write_index(index, _faiss().PyCallbackIOWriter(write))


def _widened(vectors: Floats, dimensions: int) -> Floats:
    """With zeros added, since the parts of a code are equally long."""
    if lacking := dimensions - vectors.shape[-1]:
        return np.concatenate([vectors, np.zeros((*vectors.shape[:-1], lacking), np.float32)], axis=-1)
    return vectors


@cache
def _faiss() -> Any:
    """Slow to import, and needless for a small shop. Its type stubs lack much of what is used here."""
    return import_module("faiss")
