"""Model outputs for frequent queries, worked out ahead of time. Each is exactly what the model would give."""

import io
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import orjson

from hybridsearch.model.arrays import Floats

ARTEFACT = "precomputed"


@dataclass(frozen=True, slots=True)
class Precomputed:
    vectors: dict[str, dict[str, Floats]] = field(default_factory=dict)  # by the encoder's probes, then by text
    pair_scores: dict[str, float] = field(default_factory=dict)  # by `SecondStage.keys`

    def to_bytes(self) -> bytes:
        meta = orjson.dumps([{key: list(each) for key, each in self.vectors.items()}, self.pair_scores])
        out = io.BytesIO()
        np.save(out, np.frombuffer(meta, np.uint8), allow_pickle=False)
        for each in self.vectors.values():
            np.save(out, np.array(list(each.values())), allow_pickle=False)
        return out.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        source = io.BytesIO(data)
        texts, pair_scores = orjson.loads(np.load(source, allow_pickle=False).tobytes())
        vectors = {
            key: dict(zip(each, np.load(source, allow_pickle=False), strict=True)) for key, each in texts.items()
        }
        return cls(vectors, pair_scores)
