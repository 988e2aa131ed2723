"""How a model's token states become one vector, as sentence-transformers' files declare it."""

import re
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any, Literal

import numpy as np

from hybridsearch.encoders.files import SAFETENSORS, ModelFiles
from hybridsearch.encoders.weights import read_weights
from hybridsearch.model.arrays import Floats

Pooling = Literal["mean", "cls"]

_POOLINGS: dict[str, Pooling] = {"mean": "mean", "mean_tokens": "mean", "cls": "cls", "cls_token": "cls"}
_UNSUPPORTED_SETTINGS = ("query_length", "document_length", "query_expansion", "processing_kwargs")
_E5 = re.compile(r"(multilingual-)?e5-(small|base|large)(-v2|-unsupervised)?")


@dataclass(frozen=True)
class Dense:
    weights: Floats
    bias: Floats | float
    has_tanh: bool

    def __call__(self, vector: Floats) -> Floats:
        result: Floats = np.einsum("oi,i->o", self.weights, vector) + self.bias  # `@` would wake BLAS's threads
        return np.tanh(result) if self.has_tanh else result


@dataclass(frozen=True)
class Recipe:
    pooling: Pooling
    head: tuple[Dense, ...]
    query_prefix: str
    document_prefix: str
    dimensions: int | None = None
    """How many are kept, for a model that was saved with `truncate_dim`."""
    token_limit: int | None = None
    """Only for a model whose own files are known to give a wrong one."""


def read_recipe(files: ModelFiles) -> Recipe:
    try:
        return _read(files, PurePath(files.source).name.lower())
    except (AttributeError, KeyError, TypeError) as error:
        raise files.refusal(f"has malformed settings ({error!r}); save it again") from error


def _read(files: ModelFiles, name: str) -> Recipe:
    settings = files.read_json("config_sentence_transformers.json")
    prefixes = _prefixes(settings, name)
    if unsupported := [*filter(files.read_json("sentence_bert_config.json").get, _UNSUPPORTED_SETTINGS)]:
        raise files.refusal(f"sets {unsupported[0]}, which is not supported; take it out of sentence_bert_config.json")
    if modules := files.read_json("modules.json"):
        pooling, head = _from_modules(files, modules, has_prefix=any(prefixes))
        return Recipe(pooling, head, *prefixes, dimensions=settings.get("truncate_dim"))
    if name == "all-minilm-l6-v2":  # ONNX copies of the default model leave sentence-transformers' files out
        return Recipe("mean", (), *prefixes, token_limit=256)
    raise files.refusal("has no modules.json, so its pooling is unknown; name a model that sentence-transformers saved")


def _prefixes(settings: dict[str, Any], name: str) -> tuple[str, str]:
    """The query's and the document's. The default prompt is only for a model that does not tell the two apart."""
    prompts = settings.get("prompts") or {}
    query, document = prompts.get("query"), prompts.get("document") or prompts.get("passage") or prompts.get("corpus")
    if query or document:
        return query or "", document or ""
    if default := prompts.get(settings.get("default_prompt_name")):
        return default, default
    return ("query: ", "passage: ") if _E5.fullmatch(name) else ("", "")  # its card requires them, and no file says so


def _from_modules(
    files: ModelFiles, modules: list[dict[str, Any]], *, has_prefix: bool
) -> tuple[Pooling, tuple[Dense, ...]]:
    kinds = " ".join(module["type"].rpartition(".")[2] for module in modules)
    paths = [module["path"] for module in modules]
    is_standard = all(module["type"].startswith("sentence_transformers.") for module in modules)
    if not (is_standard and re.fullmatch("Transformer Pooling( Dense)*( Normalize)?", kinds)):
        raise files.refusal(
            f"has the modules {kinds}; choose a model made of sentence-transformers' own Transformer and Pooling, "
            "then any Dense, then Normalize"
        )
    if paths[0] or not all(re.fullmatch(r"[1-9]_\w+", path) for path in paths[1:]):
        raise files.refusal(f"keeps its modules in {paths}; save it again with a current sentence-transformers")
    settings = files.read_json(f"{paths[1]}/config.json")
    modes = settings.get("pooling_mode") or [
        key.removeprefix("pooling_mode_") for key, on in settings.items() if key.startswith("pooling_mode_") and on
    ]
    mode = modes if isinstance(modes, str) else "+".join(modes)
    if mode not in _POOLINGS:
        raise files.refusal(f"has the pooling {mode or 'unset'}; choose a model with mean or CLS pooling")
    if has_prefix and not settings.get("include_prompt", True):
        raise files.refusal("leaves its prompt out of the pooling; choose a model that includes it")
    return _POOLINGS[mode], tuple(_dense(files, path) for path in paths[2 : 2 + kinds.count("Dense")])


def _dense(files: ModelFiles, path: str) -> Dense:
    settings = files.read_json(f"{path}/config.json")
    activation = settings.get("activation_function", "Tanh").rpartition(".")[2]
    if activation not in ("Tanh", "Identity") or settings.get("use_residual"):
        raise files.refusal(f"has a Dense module with {activation} or a residual; expected plain Tanh or Identity")
    if {settings.get("module_input_name"), settings.get("module_output_name")} - {None, "sentence_embedding"}:
        raise files.refusal("has a Dense module that is not on the pooled vector; choose a plain embedding model")
    try:
        weights = read_weights(files.folder / path / SAFETENSORS)
    except Exception as error:  # safetensors' errors have no narrower base
        raise files.refusal(f"has no readable {path}/{SAFETENSORS}; save it again as safetensors") from error
    return Dense(weights["linear.weight"], weights.get("linear.bias", 0.0), has_tanh=activation == "Tanh")
