"""What an index records of its encoder, so that its vectors are never searched with another's."""

import base64
from collections.abc import Callable
from os import PathLike
from typing import Any

import numpy as np

from hybridsearch.encoders.cache import key_of
from hybridsearch.encoders.files import ModelFiles
from hybridsearch.encoders.hub import Source, from_hub
from hybridsearch.encoders.loading import PluginEncoder, load_encoder, load_plugin_encoder, require_encoder
from hybridsearch.encoders.onnx_encoder import OnnxEncoder
from hybridsearch.encoders.packing import blob_key, pack_files, unpack
from hybridsearch.encoders.protocol import Encoder
from hybridsearch.encoders.samples import DOCUMENTS, QUERIES
from hybridsearch.encoders.vectors import unit_vectors
from hybridsearch.model.arrays import Floats
from hybridsearch.model.errors import EncoderError
from hybridsearch.model.settings import Settings

_PROBES_PER_SIDE = 2
# With equal weights, probes only have to catch a broken runtime. Otherwise they are all the evidence.
_MIN_COSINE_WITH_EQUAL_WEIGHTS = 0.95
_MIN_COSINE = 0.995


class EncoderSpec(Settings):
    """The settings from `weights` to `token_limit` are None where the encoder is a plugin or the caller's own."""

    source: str | None = None
    """A hub name, a folder or a plugin's name. None for the caller's own object."""
    revision: str | None = None
    blob: str | None = None
    """The SHA-256 of `pack(encoder)`, for an encoder from a folder."""
    weights: str | None = None
    """A hash of the weights, which tells a lightly fine-tuned model from its parent when probes can't."""
    tokens: str | None = None
    """A hash of the probes' token ids."""
    pooling: str | None = None
    query_prefix: str | None = None
    document_prefix: str | None = None
    token_limit: int | None = None
    dimensions: int
    probes: str
    """The vectors of fixed queries and then fixed documents, as little-endian float16 in base64."""
    unrelated_cosine: float
    """The mean cosine between unrelated queries and documents: this encoder's "no match"."""


def describe(encoder: Encoder) -> EncoderSpec:
    queries, documents = _encode_samples(encoder, len(QUERIES))
    spec = _spec(encoder, queries, documents)
    files = _local_files(encoder)
    return spec.model_copy(update={"blob": blob_key(files)}) if files else spec


def pack(model: object) -> bytes | None:
    """The files of an encoder or cross-encoder that came from a folder. None for any other."""
    files = _local_files(model)
    return pack_files(files) if files else None


def same_encoder(a: EncoderSpec, b: EncoderSpec) -> bool:
    """Whether one's queries can be compared with the other's documents, wherever each was loaded from."""
    return _difference(a, b) is None


def open_encoder(spec: EncoderSpec, *, given: Encoder | Source | None, read_blob: Callable[[str], bytes]) -> Encoder:
    """The encoder that `spec` describes: `given` if there is one, or else loaded from where the spec says."""
    if given is None:
        encoder = _load(spec, read_blob)
    elif isinstance(given, str | PathLike):
        encoder = load_encoder(given, revision=spec.revision if given == spec.source else None)
    else:
        encoder = given
    if difference := _difference(spec, _spec(encoder, *_encode_samples(encoder, _PROBES_PER_SIDE))):
        advice = "leave the encoder out" if given is not None and spec.source else "use the original encoder"
        raise EncoderError(
            f"this encoder is not the one that made the index ({spec.source or 'a custom object'}): {difference}; "
            f"{advice}, or rebuild the index with this one"
        )
    return encoder


def _load(spec: EncoderSpec, read_blob: Callable[[str], bytes]) -> Encoder:
    if spec.source is None:
        raise EncoderError("the index was made with a custom encoder object; pass the same one as encoder=")
    if spec.blob:
        return OnnxEncoder(ModelFiles(unpack(spec.blob, read_blob), spec.source))
    if spec.revision:
        return OnnxEncoder(from_hub(spec.source, spec.revision))
    return load_plugin_encoder(spec.source)


def _local_files(model: object) -> ModelFiles | None:
    files = getattr(model, "files", None)
    return files if isinstance(files, ModelFiles) and files.revision is None else None


def _encode_samples(encoder: Encoder, count: int) -> tuple[Floats, Floats]:
    queries = unit_vectors(require_encoder(encoder).encode_queries(list(QUERIES[:count])), count)
    documents = unit_vectors(encoder.encode_documents(list(DOCUMENTS[:count])), count)
    if queries.shape != documents.shape:
        raise EncoderError(
            f"the encoder gives queries {queries.shape[1]} dimensions and documents {documents.shape[1]}; "
            "make them equal"
        )
    return queries, documents


def _spec(encoder: Encoder, queries: Floats, documents: Floats) -> EncoderSpec:
    known: dict[str, Any] = {}
    if isinstance(encoder, PluginEncoder):
        known = {"source": encoder.name}
    elif isinstance(encoder, OnnxEncoder):
        known = {
            "source": encoder.files.source,
            "revision": encoder.files.revision,
            "weights": encoder.files.weights_digest,
            "tokens": key_of(*map(encoder.token_ids, QUERIES[:_PROBES_PER_SIDE] + DOCUMENTS[:_PROBES_PER_SIDE])),
            "pooling": encoder.recipe.pooling,
            "query_prefix": encoder.recipe.query_prefix,
            "document_prefix": encoder.recipe.document_prefix,
            "token_limit": encoder.token_limit,
        }
    probes = np.concatenate([queries[:_PROBES_PER_SIDE], documents[:_PROBES_PER_SIDE]])
    return EncoderSpec(
        dimensions=probes.shape[1],
        probes=base64.b64encode(probes.astype("<f2").tobytes()).decode(),
        unrelated_cosine=round(float(queries.mean(axis=0) @ documents.mean(axis=0)), 4),
        **known,
    )


def _difference(recorded: EncoderSpec, found: EncoderSpec) -> str | None:
    for name in ("dimensions", "pooling", "query_prefix", "document_prefix", "token_limit", "weights", "tokens"):
        expected, actual = getattr(recorded, name), getattr(found, name)
        if expected is not None and actual is not None and expected != actual:
            if name in ("weights", "tokens"):
                return f"its {name} differ"
            return f"it has {name.replace('_', ' ')} {actual!r}, not {expected!r}"
    cosine = float((_probes(recorded) * _probes(found)).sum(axis=1).min())
    if cosine < (_MIN_COSINE_WITH_EQUAL_WEIGHTS if recorded.weights and found.weights else _MIN_COSINE):
        return f"its vector for a test text has cosine {cosine:.3f} to the recorded one"
    return None


def _probes(spec: EncoderSpec) -> Floats:
    rows = 2 * _PROBES_PER_SIDE
    try:
        return unit_vectors(np.frombuffer(base64.b64decode(spec.probes), "<f2").reshape(rows, spec.dimensions), rows)
    except ValueError:
        raise EncoderError("the index's record of its encoder is damaged; rebuild the index") from None
