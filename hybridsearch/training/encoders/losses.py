"""The losses that sentence-transformers lacks, or has in a form that needs a change."""

from typing import Any

import torch
from sentence_transformers.cross_encoder.losses import BinaryCrossEntropyLoss
from sentence_transformers.sentence_transformer.losses import MultipleNegativesRankingLoss
from sentence_transformers.util import batch_to_device, cos_sim, normalize_embeddings, pairwise_cos_sim
from torch import Tensor, nn
from transformers import DataCollatorForLanguageModeling

from hybridsearch.model.arrays import Floats
from hybridsearch.training.encoders.models import Features, Unpadded, by_length

_SOFTENING = 4.0
_FEEDBACK, _ANCHOR = 3.0, 10.0  # weights, beside the divergence's 1


class InBatchLoss(nn.Module):
    """The multiple negatives ranking loss, without the pairs labelled 1: a batch may hold a query's other positives."""

    def __init__(self, model: Any, scale: float = 20.0) -> None:
        super().__init__()
        self.encoder, self._scale = Unpadded(model), scale

    def forward(self, sides: list[Features], labels: Tensor) -> Tensor:
        encoder: Any = self.encoder
        loss = MultipleNegativesRankingLoss(encoder, self._scale, lambda a, b: cos_sim(a, b) - 2 * labels)
        return loss.compute_loss_from_embeddings([encoder(side)["sentence_embedding"] for side in sides], labels)


class DistillationLoss(nn.Module):
    """Teaches queries to find the catalogue's `vectors`. Labels have a row for each query, then for each document.

    A query's row is a teacher's scores, whose softmax its cosines' must match. It is also drawn to the mean of the
    documents that they favour, as in relevance feedback, and so learns of their neighbours that lack its words.
    A document's row marks its own vector, to which it is held, or documents would drift from what queries learn.
    """

    def __init__(self, model: Any, vectors: Floats, scale: float) -> None:
        super().__init__()
        self.encoder, self._scale = Unpadded(model), scale
        self._vectors = torch.from_numpy(vectors).to(model.device)

    def forward(self, sides: list[Features], labels: Tensor) -> Tensor:
        queries, documents = (normalize_embeddings(self.encoder(side)["sentence_embedding"]) for side in sides)
        teacher, own = labels[: len(queries)].softmax(1), labels[len(queries) :].argmax(1)
        student = (self._scale * queries @ self._vectors.T).log_softmax(1)
        return (
            nn.functional.kl_div(student, teacher, reduction="batchmean")
            + _FEEDBACK * (1 - pairwise_cos_sim(queries, teacher @ self._vectors).mean())
            + _ANCHOR * (1 - pairwise_cos_sim(documents, self._vectors[own]).mean())
        )


class GradeLoss(BinaryCrossEntropyLoss):
    """A cross-encoder's binary cross entropy with labels between 0 and 1, run without padding.

    Published models learned from yes or no, and their logits reach about 10 either way. Softened, they begin near the
    grades, so that training need not first flatten what the model knows.
    """

    def forward(self, inputs: list[list[str]], labels: Tensor, *_: Any, **__: Any) -> Tensor:
        features = batch_to_device(self.model.preprocess(list(zip(*inputs, strict=True))), self.model.device)
        loss: Tensor = self.bce_with_logits_loss(
            by_length(self.model, features, "scores").view(-1) / _SOFTENING, labels
        )
        return loss


class MaskedWordLoss(nn.Module):
    """BERT's masked language modelling. Encoders are published without that head, so a new one reads the embeddings."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.transformer = model.transformers_model
        self._masker = DataCollatorForLanguageModeling(model.tokenizer)
        words, width = self.transformer.get_input_embeddings().weight.shape
        self.head = nn.Sequential(nn.Linear(self.transformer.config.hidden_size, width), nn.GELU(), nn.LayerNorm(width))
        self.bias = nn.Parameter(torch.zeros(words))

    def forward(self, sides: list[Features], labels: None) -> Tensor:
        attended = sides[0]["attention_mask"]
        masked, answers = (
            ids.to(attended.device) for ids in self._masker.torch_mask_tokens(sides[0]["input_ids"].cpu())
        )
        asked = answers >= 0
        states = self.transformer(input_ids=masked, attention_mask=attended).last_hidden_state[asked]
        scores = nn.functional.linear(self.head(states), self.transformer.get_input_embeddings().weight, self.bias)
        return nn.functional.cross_entropy(scores, answers[asked], reduction="sum") / max(len(scores), 1)
