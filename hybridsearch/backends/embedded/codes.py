"""Short codes of a segment's vectors, for faiss to scan: four bits for every few dimensions (André et al. 2015).

Their order is rough, so they only make a shortlist. Unlike a walk through a graph, a scan misses no part of a catalogue
full of near copies, and costs the same under any filter.
"""

import math
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, cached_property
from importlib import import_module
from typing import Any

import numpy as np

from hybridsearch.backends.embedded.arrayfile import ArrayWriter
from hybridsearch.backends.embedded.keys import Array
from hybridsearch.model.arrays import Floats, Mask, Positions

_FEWEST_PARTS, _MOST_PARTS = 96, 256  # faiss adds up a byte for each part in 16 bits
_PART_DIMENSIONS = 4
_SAMPLE = 1000  # vectors, from which each part's 16 centres are learnt


class Codes:
    def __init__(self, data: Array) -> None:
        self._data = data

    def nearest(self, query: Floats, count: int, among: Mask | None) -> Positions:
        faiss, index, parameters = _faiss(), self._index, None
        if among is not None:
            parameters = faiss.SearchParameters(sel=faiss.IDSelectorBitmap(np.packbits(among, bitorder="little")))
        threads = faiss.omp_get_max_threads()
        faiss.omp_set_num_threads(1)  # more only slow one query down, and waiting for them after a fork never ends
        try:
            _, found = index.search(_widened(query[None], index.d), count, params=parameters)
        finally:
            faiss.omp_set_num_threads(threads)
        return np.asarray(found[found >= 0], np.intp)

    @cached_property
    def _index(self) -> Any:
        faiss = _faiss()
        return faiss.read_index(faiss.ZeroCopyIOReader(faiss.swig_ptr(self._data), len(self._data)))


def write_codes(out: ArrayWriter, batches: Callable[[], Iterable[Floats]], count: int, dimensions: int) -> None:
    """`batches` gives the `count` vectors, of unit length."""
    faiss = _faiss()
    part = max(min(dimensions // _FEWEST_PARTS, _PART_DIMENSIONS), math.ceil(dimensions / _MOST_PARTS))
    parts = math.ceil(dimensions / part)
    index = faiss.IndexPQFastScan(parts * part, parts, 4, faiss.METRIC_INNER_PRODUCT)
    index.pq.cp.niter, index.pq.cp.min_points_per_centroid = 6, 1
    sample = np.concatenate([batch[:: max(count // _SAMPLE, 1)].copy() for batch in batches()])
    # OpenMP keeps its workers with the calling thread, and after a fork would wait for ever for the parent's.
    with ThreadPoolExecutor(1) as fresh_thread:
        fresh_thread.submit(index.train, _widened(sample, index.d)).result()
        for batch in batches():
            fresh_thread.submit(index.add, _widened(batch, index.d)).result()
    with out.streaming("codes", "u1"):
        faiss.write_index(index, faiss.PyCallbackIOWriter(out.write))


def _widened(vectors: Floats, dimensions: int) -> Floats:
    """With zeros added, since the parts of a code are equally long."""
    lacking = dimensions - vectors.shape[1]
    return np.pad(vectors, ((0, 0), (0, lacking))) if lacking else vectors


@cache
def _faiss() -> Any:
    """Slow to import, and needless for a small shop. Its type stubs lack much of what is used here."""
    return import_module("faiss")
