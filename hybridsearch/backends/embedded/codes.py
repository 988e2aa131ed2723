"""Short codes of a segment's vectors, for faiss to scan: four bits for every few dimensions (André et al. 2015).

Their order is rough, so they only make a shortlist.
"""

import math
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, cached_property
from importlib import import_module
from typing import Any

import numpy as np

from hybridsearch.backends.embedded.arrayfile import ArrayFile, ArrayWriter
from hybridsearch.model.arrays import Floats, Mask, Positions

_FEWEST_PARTS, _LONGEST_PART = 96, 4
_MOST_PARTS = 256  # faiss adds up a byte for each in 16 bits. The weakest axes of a longer vector are left out
_SAMPLE = 2000  # vectors, from which the axes and each part's 16 centres are learnt


class Codes:
    def __init__(self, file: ArrayFile) -> None:
        self._data, self._axes = file["codes"], file["axes"]

    def nearest(self, query: Floats, count: int, among: Mask | None) -> Positions:
        faiss, parameters = _faiss(), None
        if among is not None:
            parameters = faiss.SearchParameters(sel=faiss.IDSelectorBitmap(np.packbits(among, bitorder="little")))
        threads = faiss.omp_get_max_threads()
        faiss.omp_set_num_threads(1)  # more only slow one query down, and waiting for them after a fork never ends
        try:
            _, found = self._index.search(np.vecdot(self._axes, query)[None], count, params=parameters)
        finally:
            faiss.omp_set_num_threads(threads)
        return np.asarray(found[found >= 0], np.intp)

    @cached_property
    def _index(self) -> Any:
        """faiss copies the codes to align them, so they are the one part of a segment that processes do not share."""
        faiss = _faiss()
        return faiss.read_index(faiss.ZeroCopyIOReader(faiss.swig_ptr(self._data), len(self._data)))


def write_codes(out: ArrayWriter, batches: Callable[[], Iterable[Floats]], count: int) -> None:
    """`batches` gives the `count` vectors, of unit length."""
    chance = np.random.default_rng(0)  # with a fixed stride, rows that alternate in kind would show only one
    sample = np.concatenate([batch[chance.random(len(batch)) < _SAMPLE / count] for batch in batches()])
    part = min(math.ceil(sample.shape[1] / _FEWEST_PARTS), _LONGEST_PART)
    for_documents, for_queries = _axes(sample, part)
    faiss, width = _faiss(), len(for_queries)
    index = faiss.IndexPQFastScan(width, width // part, 4, faiss.METRIC_INNER_PRODUCT)
    index.pq.cp.niter, index.pq.cp.min_points_per_centroid = 6, 1
    # OpenMP keeps its workers with the calling thread, and after a fork would wait for ever for the parent's.
    with ThreadPoolExecutor(1) as fresh_thread:
        fresh_thread.submit(index.train, chance.permutation(sample)[: _SAMPLE // 2] @ for_documents.T).result()
        for batch in batches():
            fresh_thread.submit(index.add, batch @ for_documents.T).result()
    out.add("axes", for_queries)
    with out.streaming("codes", "u1"):
        faiss.write_index(index, faiss.PyCallbackIOWriter(out.write))


def _axes(sample: Floats, part: int) -> tuple[Floats, Floats]:
    """Rows to turn documents by, and queries, which leave their products along the kept axes as they are.

    They are the principal axes, dealt so that each part has one strong axis and some weak ones (Ge et al. 2013).
    Queries, too, lie mostly along the strong ones, where an error thus costs more, so documents are stretched there.
    Without this, an encoder whose vectors all point much the same way loses a sixth of its neighbours.
    """
    energies, columns = np.linalg.eigh(sample.T @ sample)
    stretch = (energies + 0.01 * energies.mean()) ** 0.25
    parts = min(math.ceil(len(energies) / part), _MOST_PARTS)
    order = np.arange(parts * part).reshape(part, parts)  # counted from the strongest
    order[1:] = order[1:, ::-1]

    def dealt(axes: Floats) -> Floats:
        return np.pad(axes.T[::-1], ((0, part), (0, 0)))[order.T.ravel()]

    return dealt(columns * stretch), dealt(columns / stretch)


@cache
def _faiss() -> Any:
    """Slow to import, and needless for a small shop. Its type stubs lack much of what is used here."""
    return import_module("faiss")
