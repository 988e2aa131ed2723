"""One segment's vectors, and the quickest way to those near a query."""

import math
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from hybridsearch.backends.embedded.approximate import Codes, Graph
from hybridsearch.backends.embedded.arrayfile import ArrayFile, ArrayWriter
from hybridsearch.model.arrays import Bytes, Floats, Mask, Positions

CODES_FROM = 4000  # documents; the cosines of fewer take no longer than their codes
GRAPH_FROM = 200_000  # and the codes of fewer no longer than a walk
_CODES_PER_COSINE = 60  # that take the same time
_SHORTLIST = 5  # times the number of neighbours wanted
_BREADTH = 1.5  # likewise
_MIN_SHORTLIST, _MIN_BREADTH = 250, 150
_ROWS = 256  # as floats, they stay in the processor's cache


class Vectors:
    def __init__(self, file: ArrayFile) -> None:
        self._vectors, self._inverse_lengths = file["vectors"], file["inverse_lengths"]
        self._codes = Codes(file["codes"]) if "codes" in file else None
        self._graph = Graph(file["graph"]) if "graph" in file else None

    def __len__(self) -> int:
        return len(self._vectors)

    def around(self, query: Floats, size: int, among: Mask) -> Positions:
        """Some of `among`, which hold all or nearly all of the `size` with the highest cosine.

        A walk ignores the filter. It is trusted only if most of what it finds passes, since a filter may shut out the
        query's whole neighbourhood.
        """
        count, shortlist = np.count_nonzero(among), max(size * _SHORTLIST, _MIN_SHORTLIST)
        if self._codes is None or count <= shortlist + len(self) / _CODES_PER_COSINE:
            return among.nonzero()[0]
        if self._graph and 2 * count > len(self):
            needed = max(size * _BREADTH, _MIN_BREADTH)
            found = self._graph.nearest(query, math.ceil(needed * len(self) / count))
            if len(found := found[among.take(found)]) >= 0.8 * needed:
                return found[:size]
        return self._codes.nearest(query, shortlist, among if count < len(self) else None)

    def cosines(self, query: Floats, documents: Positions) -> Floats:
        products = np.empty(len(documents), np.float32)
        for start in range(0, len(documents), _ROWS):
            rows = self._vectors.take(documents[start : start + _ROWS], axis=0)
            np.vecdot(rows.astype(np.float32), query, out=products[start : start + _ROWS])
        products *= self._inverse_lengths.take(documents)
        return products


def write_vectors(out: ArrayWriter, batches: Callable[[], Iterable[Bytes]], dimensions: int) -> None:
    inverse_lengths = []
    with out.streaming("vectors", "i1", (dimensions,)):
        for batch in batches():
            out.write(batch.tobytes())
            inverse_lengths.append(1 / np.sqrt(np.einsum("ij,ij->i", batch, batch, dtype=np.float32)))
    out.add("inverse_lengths", np.concatenate(inverse_lengths))

    def units() -> Iterator[Floats]:
        return (batch * inverse[:, None] for batch, inverse in zip(batches(), inverse_lengths, strict=True))

    count = sum(map(len, inverse_lengths))
    for name, kind, fewest in (("codes", Codes, CODES_FROM), ("graph", Graph, GRAPH_FROM)):
        if count >= fewest:
            with out.streaming(name, "u1"):
                kind.write(out.write, units, count, dimensions)
