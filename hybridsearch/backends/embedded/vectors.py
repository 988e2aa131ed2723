"""One segment's vectors, and the quickest way to those near a query."""

import math
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from hybridsearch.backends.embedded.arrayfile import ArrayFile, ArrayWriter
from hybridsearch.backends.embedded.codes import Codes, write_codes
from hybridsearch.model.arrays import Bytes, Floats, Mask, Positions

CODES_FROM = 4000  # documents; the cosines of fewer take no longer than their codes
_CODES_PER_COSINE = 40  # that take the same time
_ROWS = 256  # as floats, they stay in the processor's cache


class Vectors:
    def __init__(self, file: ArrayFile) -> None:
        self._vectors, self._inverse_lengths = file["vectors"], file["inverse_lengths"]
        self._codes = Codes(file) if "codes" in file else None

    def __len__(self) -> int:
        return len(self._vectors)

    def around(self, query: Floats, size: int, among: Mask) -> Positions:
        """Some of `among`, which hold all or nearly all of the `size` with the highest cosine."""
        count = np.count_nonzero(among)
        shortlist = 4 * size + int(2 * math.sqrt(count))  # the more there are, the more the codes confuse
        if self._codes is None or count <= shortlist + len(self) / _CODES_PER_COSINE:
            return among.nonzero()[0]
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

    if (count := sum(map(len, inverse_lengths))) >= CODES_FROM:
        write_codes(out, units, count)
