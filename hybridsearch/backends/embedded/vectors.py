"""One segment's vectors, and for a large segment an HNSW graph over them."""

import math
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, cached_property
from importlib import import_module
from typing import Any

import numpy as np

from hybridsearch.backends.embedded.arrayfile import ArrayFile, ArrayWriter
from hybridsearch.backends.embedded.keys import Array
from hybridsearch.model.arrays import Bytes, Floats, Mask, Positions, quantise

GRAPH_FROM = 4000  # documents; a scan of fewer is as quick as a walk
_LINKS = 32
_BUILD_BREADTH = 40
_BREADTH = 1.5  # times the number of neighbours wanted
_MIN_BREADTH = 150
_SCANS_PER_STEP = 25  # a walk of breadth 1 costs about as much as scanning this many vectors
_SCAN_ROWS = 256  # as floats, they stay in the processor's cache


class Vectors:
    def __init__(self, file: ArrayFile) -> None:
        self._file = file
        self._vectors, self._inverse_lengths = file["vectors"], file["inverse_lengths"]

    def __len__(self) -> int:
        return len(self._vectors)

    def nearest(self, query: Floats, size: int, among: Mask) -> Positions:
        """The `size` of `among` with the highest cosine, and after a scan any that tie with the last.

        The walk ignores the filter and is widened until enough of what it finds passes. That keeps its recall even
        where the filter shuts out the query's whole neighbourhood. Once a scan is cheaper, it scans.
        """
        if "graph" in self._file and (count := np.count_nonzero(among)):
            needed = max(size * _BREADTH, _MIN_BREADTH)
            breadth = math.ceil(needed * len(among) / count)
            while breadth * _SCANS_PER_STEP < count:
                found = self._walk(query, breadth)
                found = found[among.take(found)]
                if len(found) >= max(size, 0.8 * needed):
                    return found[:size]
                breadth = math.ceil(breadth * 1.1 * needed / (len(found) + 1))
        documents = among.nonzero()[0]
        if len(documents) <= size:
            return documents
        cosines = self.cosines(query, documents)
        return documents.compress(cosines >= np.partition(cosines, -size)[-size])

    def cosines(self, query: Floats, documents: Positions) -> Floats:
        products = np.empty(len(documents), np.float32)
        for start in range(0, len(documents), _SCAN_ROWS):
            rows = self._vectors.take(documents[start : start + _SCAN_ROWS], axis=0)
            np.vecdot(rows.astype(np.float32), query, out=products[start : start + _SCAN_ROWS])
        products *= self._inverse_lengths.take(documents)
        return products

    def _walk(self, query: Floats, breadth: int) -> Positions:
        faiss = _faiss()
        whole = quantise(query).astype(np.float32)  # the graph multiplies bytes
        with _one_thread():
            _, found = self._graph.search(whole[None], breadth, params=faiss.SearchParametersHNSW(efSearch=breadth))
        return np.asarray(found[found >= 0], np.intp)

    @cached_property
    def _graph(self) -> Any:
        faiss = _faiss()
        mapped = self._file["graph"]
        return faiss.read_index(faiss.ZeroCopyIOReader(faiss.swig_ptr(mapped), len(mapped)))


def write_vectors(out: ArrayWriter, batches: Callable[[], Iterable[Bytes]], dimensions: int) -> None:
    inverse_lengths, peak = [], 0.0
    with out.streaming("vectors", "i1", (dimensions,)):
        for batch in batches():
            out.write(batch.tobytes())
            floats = batch.astype(np.float32)
            inverse_lengths.append(1 / np.sqrt(np.vecdot(floats, floats)))
            peak = max(peak, float((np.abs(floats).max(axis=1) * inverse_lengths[-1]).max()))
    out.add("inverse_lengths", np.concatenate(inverse_lengths))
    if (count := sum(map(len, inverse_lengths))) >= GRAPH_FROM:
        # At one common length, the order of inner products is that of cosines.
        scales = (inverse[:, None] * (127 / peak) for inverse in inverse_lengths)
        scaled = (np.rint(each * scale) for each, scale in zip(batches(), scales, strict=True))
        _write_graph(out, scaled, count, dimensions)


def _write_graph(out: ArrayWriter, batches: Iterable[Array], count: int, dimensions: int) -> None:
    faiss = _faiss()
    graph = faiss.IndexHNSWSQ(
        dimensions, faiss.ScalarQuantizer.QT_8bit_direct_signed, _LINKS, faiss.METRIC_INNER_PRODUCT
    )
    graph.hnsw.efConstruction = _BUILD_BREADTH
    # Reserved at once: an array that grows by doubling needs its old and its new memory together.
    links = count * (2 * _LINKS + 2)  # the upper layers add about one for each vector
    for array, size in ((faiss.downcast_index(graph.storage).codes, count * dimensions), (graph.hnsw.neighbors, links)):
        array.resize(size)
        array.resize(0)
    # OpenMP keeps its workers with the calling thread, and after a fork would wait for ever for the parent's.
    with ThreadPoolExecutor(1) as fresh_thread:
        for batch in batches:
            fresh_thread.submit(graph.add, batch).result()
    with out.streaming("graph", "u1"):
        faiss.write_index(graph, faiss.PyCallbackIOWriter(out.write))


@contextmanager
def _one_thread() -> Iterator[None]:
    """OpenMP's threads only slow one query down, and waiting for them after a fork never ends."""
    faiss = _faiss()
    threads = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(1)
    try:
        yield
    finally:
        faiss.omp_set_num_threads(threads)


@cache
def _faiss() -> Any:
    """Slow to import, and needless for a small shop. Its type stubs lack much of what is used here."""
    return import_module("faiss")
