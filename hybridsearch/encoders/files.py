"""A model's files on disk, in the layout that transformers and sentence-transformers save."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from hybridsearch.encoders.cache import key_of, recall, remember
from hybridsearch.model.errors import EncoderError

ARCHITECTURES = ("bert", "camembert", "distilbert", "mpnet", "roberta", "xlm-roberta")
SAFETENSORS = "model.safetensors"
ONNX_FILES = ("onnx/model.onnx", "model.onnx")
FITTED_QUERIES = "fitted_queries.json"  # hashes of the queries that a model was fine-tuned on
# Everything but the transformer's own weights. Numbered folders hold sentence-transformers' modules.
SMALL_FILES = (
    "added_tokens.json",
    "config.json",
    "config_sentence_transformers.json",
    FITTED_QUERIES,
    "modules.json",
    "sentence_bert_config.json",
    "special_tokens_map.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "vocab.txt",
    "[1-9]_*/config.json",
    f"[1-9]_*/{SAFETENSORS}",
)


@dataclass(frozen=True)
class ModelFiles:
    folder: Path
    source: str
    """The hub name, or the folder that the user named."""
    revision: str | None = None
    """The hub's commit. None for a folder."""

    def read_json(self, name: str) -> Any:
        """The file's content, or an empty dict where the model has no such file."""
        try:
            return json.loads((self.folder / name).read_bytes())
        except FileNotFoundError:
            return {}
        except (OSError, ValueError) as error:
            raise self.refusal(f"has an unreadable {name} ({error}); save or download the model again") from error

    def refusal(self, reason: str) -> EncoderError:
        return EncoderError(" ".join(f"the model {self.source} {reason}".split()))

    @cached_property
    def config(self) -> dict[str, Any]:
        if not (config := self.read_json("config.json")) or not isinstance(config, dict):
            raise self.refusal("has no config.json; name a folder that sentence-transformers or transformers saved")
        return dict(config)

    @property
    def is_buildable(self) -> bool:
        """Whether we know the architecture well enough to build its graph from bare weights."""
        return (
            self.config.get("model_type") in ARCHITECTURES
            and self.config.get("position_embedding_type", "absolute") == "absolute"
            and self.config.get("hidden_act", self.config.get("activation", "gelu")) == "gelu"
            and not self.config.get("is_decoder")
            and "auto_map" not in self.config  # such a model brings its own code, which may differ
        )

    @property
    def first_position(self) -> int:
        """RoBERTa and its descendants number positions from after the padding token's id."""
        is_offset = self.config.get("model_type") in ("camembert", "mpnet", "roberta", "xlm-roberta")
        return int(self.config.get("pad_token_id", 1)) + 1 if is_offset else 0

    @cached_property
    def weights(self) -> Path:
        for name in (SAFETENSORS, *ONNX_FILES) if self.is_buildable else ONNX_FILES:
            if (self.folder / name).is_file():
                return self.folder / name
        raise self.refusal(
            f"(type {self.config.get('model_type')}) has no weights that can be run: expected {SAFETENSORS} for a "
            f"standard {', '.join(ARCHITECTURES)} model, or else {ONNX_FILES[0]}; save it as one of these"
        )

    @cached_property
    def weight_paths(self) -> list[Path]:
        """The weights, and any external data of an ONNX graph."""
        return sorted(self.weights.parent.glob(f"{self.weights.name}*"))

    @cached_property
    def paths(self) -> list[Path]:
        """Every file that the model needs, in a fixed order."""
        return [path for pattern in SMALL_FILES for path in sorted(self.folder.glob(pattern))] + self.weight_paths

    @cached_property
    def weights_digest(self) -> str:
        return key_of(*(_digest(path) for path in self.paths if path.suffix not in (".json", ".txt")))

    @cached_property
    def digest(self) -> str:
        return key_of(*((path.relative_to(self.folder).as_posix(), _digest(path)) for path in self.paths))


def _digest(path: Path) -> str:
    """A file's SHA-256, read again only when the file has changed: hashing weights would slow every start."""
    stat = path.stat()
    key = key_of(str(path.resolve()), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
    is_large = stat.st_size > 1 << 20
    if is_large and (known := recall(key)):
        return known
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    if is_large:
        remember(key, digest)
    return digest
