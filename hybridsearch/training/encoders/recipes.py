"""Each way to train, as a loss and a stream of batches."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from sentence_transformers.sentence_transformer import losses
from sentence_transformers.util import pairwise_cos_sim

from hybridsearch.encoders import DEFAULT_CROSS_ENCODER
from hybridsearch.encoders.hub import Source, locate
from hybridsearch.model.arrays import Positions
from hybridsearch.training.encoders import models
from hybridsearch.training.encoders.batches import Batch, batch_size, draws, mean_characters
from hybridsearch.training.encoders.corpus import Corpus, nearest
from hybridsearch.training.encoders.generation import QueryGenerator
from hybridsearch.training.encoders.loop import Task
from hybridsearch.training.encoders.losses import DistillationLoss, GradeLoss, InBatchLoss, MaskedWordLoss
from hybridsearch.training.encoders.pairs import Pairs
from hybridsearch.training.encoders.queries import draw_query, passage, sentences, words_of
from hybridsearch.training.encoders.teacher import HybridTeacher
from hybridsearch.training.encoders.whitening import whiten_for

_MAX_EPOCHS = 4
_MIN_STEPS = 40
_SCALE = 20.0  # from cosines to logits
_STUDENT_SCALE = 30.0  # higher, since the teacher adds BM25's spread to the cosine's
_QUERIES, _HELD_CHARACTERS = 128, 1500  # in a step of `distil`: its queries, and the size of its documents
_GPL_DEPTH = 50
_DELETED_SHARE = 0.6


def judged_task(model: Any, pairs: Pairs, loss: str) -> Task:
    steps = max(_MAX_EPOCHS * len(pairs.queries) // pairs.size, _MIN_STEPS)
    if loss == "grades":
        return Task(loss=GradeLoss(model), batches=pairs.graded(), max_steps=steps, learning_rate=5e-5)
    if loss == "cosine":
        unpadded: Any = models.Unpadded(model)
        cosine = losses.CosineSimilarityLoss(unpadded)
        return Task(loss=cosine, batches=pairs.graded(), max_steps=steps, learning_rate=5e-5)
    return Task(loss=InBatchLoss(model), batches=pairs.contrastive(), max_steps=steps, learning_rate=1e-4)


class Unlabelled:
    """Queries, negatives and teachers' scores are made batch by batch, so none is made that the budget cannot use."""

    def __init__(self, model: Any, corpus: Corpus, *, generator: Source | None, teacher: Source | None) -> None:
        self._model, self._corpus, self._teacher = model, corpus, teacher or DEFAULT_CROSS_ENCODER
        self._unpadded: Any = models.Unpadded(model)
        self._generator = QueryGenerator(generator) if generator else None
        self._random = np.random.default_rng(0)
        self._size = batch_size(corpus.texts, 64)

    def task(self, recipe: str) -> Task:
        task: Task = getattr(self, recipe)()
        return task

    def distil(self) -> Task:
        """Learn to order the whole catalogue, for made-up queries, as cosine plus BM25 does.

        Other documents that fit a query are then not taught as negatives, and the cosine keeps what the model knew.
        Queries are short, so most of a step goes to them: only a few documents are encoded, beside the stored vectors.
        """
        corpus, teacher = self._corpus, HybridTeacher(self._corpus)
        held = int(_HELD_CHARACTERS / mean_characters(corpus.texts))

        def batch(drawn: Positions) -> Batch:
            queries, own = self._queries(self._random.integers(len(corpus), size=_QUERIES)), drawn[:held]
            labels = np.vstack([teacher.scores(queries), own[:, None] == np.arange(len(corpus))])
            return Batch(queries, [corpus.texts[at] for at in own], labels)

        loss = DistillationLoss(self._model, whiten_for(self._model, corpus.vectors), _STUDENT_SCALE)
        return replace(self._task(loss, batch, 3e-5), embedding_boost=50.0, beta2=0.98, whole_texts=True, whitened=True)

    def gpl(self) -> Task:
        """Generative pseudo labelling (Wang et al. 2022): learn a cross-encoder's margin over a mined negative."""
        corpus, teacher = self._corpus, models.load_cross_encoder_model(locate(self._teacher))

        def batch(drawn: Positions) -> Batch:
            own = drawn[: max(len(drawn) // 2, 1)]
            queries = self._queries(own)
            near = nearest(corpus.query_vectors(queries), corpus.vectors, _GPL_DEPTH)
            negatives = [self._random.choice(top[top != at]) for at, top in zip(own, near, strict=True)]
            texts = self._passages(np.concatenate([own, negatives]))
            with models.mixed_precision(teacher):
                positive, negative = models.logits(teacher, queries * 2, texts).reshape(2, -1)
            return Batch(queries, texts, (positive - negative) / _SCALE)

        return self._task(_MarginLoss(self._unpadded, pairwise_cos_sim), batch, 3e-5)

    def ict(self) -> Task:
        """The inverse cloze task (Lee et al. 2019): a sentence finds the rest of its text. A title gives some words."""

        def cut(text: str) -> tuple[str, str]:
            parts, count = sentences(text), 1
            if len(parts) < 3:
                parts = words_of(text) or [text]
                count = max(len(parts) // 3, 1)
            at = self._random.integers(len(parts) - count + 1)
            rest = parts if self._random.random() < 0.1 else parts[:at] + parts[at + count :]  # so words still match
            return " ".join(parts[at : at + count]), " ".join(rest)

        def batch(drawn: Positions) -> Batch:
            queries, texts = zip(*map(cut, self._passages(drawn)), strict=True)
            return Batch(queries, texts)

        return self._task(losses.MultipleNegativesRankingLoss(self._unpadded), batch, 3e-5)

    def simcse(self) -> Task:
        """SimCSE (Gao et al. 2021): a text finds itself under other dropout."""
        loss = losses.MultipleNegativesRankingLoss(self._unpadded)
        return self._task(loss, lambda drawn: Batch(texts := self._passages(drawn), texts), 1e-5, dropout=True)

    def ct(self) -> Task:
        """Contrastive tension (Carlsson et al. 2021), with in-batch negatives: two copies must agree on a text."""
        loss = losses.ContrastiveTensionLossInBatchNegatives(self._unpadded)
        return self._task(loss, self._documents, 1e-5, dropout=True)

    def tsdae(self) -> Task:
        """TSDAE (Wang et al. 2021): a decoder restores a text from the vector of some of its words."""

        def damaged(text: str) -> str:
            return " ".join(word for word in words_of(text) if self._random.random() > _DELETED_SHARE) or text

        def batch(drawn: Positions) -> Batch:
            texts = self._passages(drawn[: max(len(drawn) // 4, 2)])
            return Batch([damaged(text) for text in texts], texts)

        return self._task(losses.DenoisingAutoEncoderLoss(self._model), batch, 1e-5)

    def mlm(self) -> Task:
        """Masked language modelling (Devlin et al. 2019)."""
        return self._task(MaskedWordLoss(self._model), self._documents, 1e-5)

    def _task(self, loss: Any, batch: Callable[[Positions], Batch], rate: float, *, dropout: bool = False) -> Task:
        batches: Iterator[Batch] = map(batch, draws(np.ones(len(self._corpus)), self._size, self._random))
        steps = max(_MAX_EPOCHS * len(self._corpus) // self._size, _MIN_STEPS)
        return Task(loss=loss, batches=batches, max_steps=steps, learning_rate=rate, dropout=dropout)

    def _documents(self, drawn: Positions) -> Batch:
        return Batch((), self._passages(drawn))

    def _passages(self, positions: Positions) -> list[str]:
        return [passage(self._corpus.texts[at]) for at in positions]

    def _queries(self, positions: Positions) -> list[str]:
        if self._generator:
            return [query for (query,) in self._generator.generate(self._passages(positions), 1)]
        return [draw_query(self._corpus, at, self._random) for at in positions]


class _MarginLoss(losses.MarginMSELoss):
    """The documents are the queries' positives, and then their negatives."""

    def forward(self, sentence_features: Any, labels: Any) -> Any:
        queries, documents = (self.model(side)["sentence_embedding"] for side in sentence_features)
        return self.compute_loss_from_embeddings([queries, *documents.chunk(2)], labels)
