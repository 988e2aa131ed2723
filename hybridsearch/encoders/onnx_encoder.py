"""The built-in encoder: a sentence-transformers model on ONNX Runtime."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from hybridsearch.encoders.cores import run_on_cores
from hybridsearch.encoders.files import ModelFiles
from hybridsearch.encoders.hub import Source, locate
from hybridsearch.encoders.network import load_network
from hybridsearch.encoders.recipe import read_recipe
from hybridsearch.encoders.session import Output, Precision
from hybridsearch.encoders.vectors import unit_vectors
from hybridsearch.model.arrays import Floats
from hybridsearch.model.errors import EncoderError

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"


class OnnxEncoder:
    """Gives unit vectors. One text runs on the calling thread, and several are spread over the cores."""

    def __init__(self, files: ModelFiles, *, precision: Precision = "int8") -> None:
        self.files = files
        self.recipe = read_recipe(files)
        output: Output = "first_state" if self.recipe.pooling == "cls" else "token_states"
        self._network = load_network(files, output, precision, self.recipe.token_limit)
        self.token_limit = self._network.token_limit
        self.dimensions = len(self._embed("a"))

    @classmethod
    def load(
        cls, source: Source = DEFAULT_ENCODER, *, revision: str | None = None, precision: Precision = "int8"
    ) -> Self:
        """Load from a folder or the hub. fp32 is for checking what int8 costs."""
        return cls(locate(source, revision), precision=precision)

    def encode_queries(self, texts: Sequence[str]) -> Floats:
        return self._encode(self.recipe.query_prefix, texts)

    def encode_documents(self, texts: Sequence[str]) -> Floats:
        return self._encode(self.recipe.document_prefix, texts)

    def token_ids(self, text: str) -> list[int]:
        return self._network.tokenizer.encode(text)[0]

    def _encode(self, prefix: str, texts: Sequence[str]) -> Floats:
        if isinstance(texts, str):
            raise EncoderError("got one string where a list of texts was expected; put it in a list")
        vectors = np.empty((len(texts), self.dimensions), dtype=np.float32)

        def fill(row: int) -> None:
            vectors[row] = self._embed(prefix + texts[row])

        run_on_cores(fill, len(texts))
        return unit_vectors(vectors, len(texts))

    def _embed(self, text: str) -> Floats:
        states = self._network.run(*self._network.tokenizer.encode(text))
        vector: Floats = states[0] if self.recipe.pooling == "cls" else states.sum(axis=0) / len(states)
        for layer in self.recipe.head:
            vector = layer(vector)
        return vector[: self.recipe.dimensions]
