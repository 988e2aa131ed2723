"""A last linear layer that evens out the directions in which a catalogue's vectors vary.

A shop's products crowd into a few directions, which then outweigh the details that tell neighbours apart. With C the
vectors' second moment, the layer is (C + mean eigenvalue * I) ^ -1/4. Full whitening (Su et al. 2021) costs recall, and
taking out the mean costs precision too. It is a plain Dense module, so sentence-transformers gives the same vectors.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from sentence_transformers.sentence_transformer.modules import Dense, Normalize

from hybridsearch.encoders.vectors import unit_rows
from hybridsearch.model.arrays import Floats
from hybridsearch.training.encoders.batches import mean_characters
from hybridsearch.training.encoders.models import embed, mixed_precision, shortened

_POWER = -0.25
_MIN_TEXTS = 2  # for each dimension
_CHARACTERS = 500_000  # of the sample, if that is more


def whiten(model: Any, texts: Sequence[str]) -> None:
    """Add the layer, unless there are too few texts to show how they vary. It replaces that of an earlier run."""
    if not _suits(model, len(texts)):
        return
    if _has_layer(model):
        model.pop(_end(model) - 1)
    count = max(int(_CHARACTERS / mean_characters(texts)), _MIN_TEXTS * model.get_embedding_dimension())
    sample = np.random.default_rng(0).permutation(len(texts))[:count]
    with shortened(model), mixed_precision(model):
        vectors = embed(model, [texts[at] for at in sample], "document")
    whiten_for(model, vectors)


def whiten_for(model: Any, vectors: Floats) -> Floats:
    """The same from the model's own vectors, but an earlier layer stays. Returns them as the model now gives them."""
    if _has_layer(model) or not _suits(model, len(vectors)):
        return vectors
    spreads, axes = np.linalg.eigh((vectors.T @ vectors).astype(np.float64))
    weights = ((axes * (1 + spreads / spreads.mean()) ** _POWER) @ axes.T).astype(np.float32)
    layer = Dense(len(weights), len(weights), bias=False, activation_function=None, init_weight=torch.tensor(weights))
    model.insert(_end(model), layer.to(model.device).requires_grad_(False))
    return unit_rows(vectors @ weights)


def freeze(model: Any) -> None:
    """Keep training from changing an earlier run's layer, so that it can be replaced and nothing learned is lost."""
    if _has_layer(model):
        model[_end(model) - 1].requires_grad_(False)


def _suits(model: Any, documents: int) -> bool:
    """Where a model's vectors are truncated, the layer would come before the cut."""
    return bool(documents >= _MIN_TEXTS * model.get_embedding_dimension() and not model.truncate_dim)


def _has_layer(model: Any) -> bool:
    """No layer that was learned is symmetric."""
    layer = model[_end(model) - 1]
    if not isinstance(layer, Dense) or layer.bias or layer.in_features != layer.out_features:
        return False
    return torch.allclose(layer.linear.weight, layer.linear.weight.T, atol=1e-6)


def _end(model: Any) -> int:
    return len(model) - isinstance(model[-1], Normalize)
