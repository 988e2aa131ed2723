"""Vectors of length 1, and the check that every encoder's output passes."""

import numpy as np
from numpy.typing import ArrayLike

from hybridsearch.model.arrays import Bytes, Floats
from hybridsearch.model.errors import EncoderError


def unit_rows(vectors: Bytes | Floats) -> Floats:
    """A copy with rows of length 1, for vectors that are known to be sound. A row of zeros stays as it is."""
    rows = vectors.astype(np.float32)
    rows *= (1 / np.maximum(np.sqrt(np.vecdot(rows, rows)), 1e-12))[..., None]
    return rows


def unit_vectors(matrix: ArrayLike, expected_rows: int) -> Floats:
    """An encoder's output as a new float32 matrix with rows of length 1."""
    try:
        vectors = np.asarray(matrix, dtype=np.float64)  # squares of float32 values can overflow or vanish
    except TypeError, ValueError:
        raise EncoderError(
            f"the encoder returned a {type(matrix).__name__} that is no matrix of numbers; return one row for each text"
        ) from None
    if vectors.ndim != 2 or len(vectors) != expected_rows:
        raise EncoderError(
            f"the encoder returned the shape {vectors.shape} for {expected_rows} texts; return one row for each text"
        )
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    is_usable = np.isfinite(lengths) & (lengths > 0)
    if not is_usable.all():
        raise EncoderError(
            f"the encoder returned a vector that is zero or not finite for text {is_usable.argmin() + 1} of "
            f"{expected_rows}; cosine needs finite, non-zero vectors, so fix the encoder"
        )
    return np.ascontiguousarray(vectors / lengths[:, None], dtype=np.float32)
