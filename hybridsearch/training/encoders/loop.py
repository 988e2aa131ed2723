"""The one training loop: sentence-transformers' trainer, run by the clock rather than by a number of steps.

What it keeps is the mean of the weights over the run (Izmailov et al. 2018). That cancels the steps' noise, as a
falling learning rate would, but at any moment. It also stays nearer the start, so less is forgotten or memorised.
"""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field
from tempfile import TemporaryDirectory
from typing import Any

import sentence_transformers as st
import torch
from torch import Tensor, nn
from transformers import PrinterCallback, TrainerCallback

from hybridsearch.training.encoders.batches import Batch
from hybridsearch.training.encoders.models import has_bfloat16, mixed_precision, shortened

_WARM_UP = 0.06  # of the run
_CHECKS = 5
_PATIENCE = 2  # checks in a row that are worse than the best
_NOISE = 0.01  # a later check this close to the best counts as no worse, since that model has learned more
_REFERENCE_WIDTH = 384  # learning rates are for this width, and wider models need lower ones


@dataclass(frozen=True, kw_only=True)
class Task:
    loss: nn.Module
    batches: Iterator[Batch]  # endless
    max_steps: int  # more would only overfit
    learning_rate: float
    embedding_boost: float = 10.0  # a word's vector learns only in the few steps that have the word
    beta2: float = 0.999  # Adam's. A rare word moves by up to its rate / sqrt(1 - beta2), so a high boost needs less
    dropout: bool = False  # it slows a CPU down by more than it helps, unless the loss depends on it
    whole_texts: bool = False  # as far as the model reads, and not only their beginnings
    whitened: bool = False  # the model has its whitening layer already, and learns with it in place


@dataclass
class Outcome:
    losses: list[float] = field(default_factory=list)  # of each step
    checks: list[float] = field(default_factory=list)  # the first is the starting model's
    kept: int = 0  # the check whose weights the model has

    @property
    def changed(self) -> bool:
        return bool(self.kept) or not self.checks


def fit(
    model: Any, task: Task, *, until: float, check: Callable[[], float] | None, progress: Callable[[str], None]
) -> Outcome:
    """Train until the monotonic clock reaches `until`, and leave the model with the weights that `check` rates best."""
    _speed_up(task)
    with nullcontext() if task.whole_texts else shortened(model):
        timer = _Timer(model, task.max_steps, until, check, progress)
        _train(model, task, timer)
    model.load_state_dict(timer.best or timer.mean)
    return timer.outcome


def _train(model: Any, task: Task, timer: _Timer) -> None:
    task.loss.register_forward_hook(lambda _, __, loss: timer.outcome.losses.append(loss.item()))
    optimizer = _optimizer(model, task)
    is_cross = isinstance(model, st.CrossEncoder)
    base: Any = st.CrossEncoderTrainer if is_cross else st.SentenceTransformerTrainer

    class Trainer(base):  # type: ignore[misc]
        def get_train_dataloader(self) -> Iterator[dict[str, Any]]:
            return (_inputs(model, batch) for batch in task.batches)

        def add_model_card_callback(self, _: object) -> None:
            """A model card would quote the shop's queries, and looks data sets up on the hub."""

    with TemporaryDirectory() as scratch:
        arguments = (st.CrossEncoderTrainingArguments if is_cross else st.SentenceTransformerTrainingArguments)(
            output_dir=scratch,
            max_steps=task.max_steps,
            use_cpu=model.device.type == "cpu",
            bf16=has_bfloat16(),
            save_strategy="no",  # checkpoints are pickles
            logging_strategy="no",
            report_to="none",
            disable_tqdm=True,
        )
        schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, timer.rate)
        trainer = Trainer(model, arguments, loss=task.loss, optimizers=(optimizer, schedule), callbacks=[timer])
        trainer.remove_callback(PrinterCallback)
        trainer.train()
        trainer.accelerator.unwrap_model(model, keep_fp32_wrapper=False)


def _weights(model: Any) -> dict[str, Tensor]:
    return {key: value.clone() for key, value in model.state_dict().items()}


def _speed_up(task: Task) -> None:
    def densify(weight: Any) -> None:
        weight.grad = weight.grad.to_dense()

    for module in task.loss.modules():
        if isinstance(module, nn.Dropout) and not task.dropout:
            module.p = 0.0
        if isinstance(module, nn.Embedding):  # or each chunk of a batch would fill a gradient for every word
            module.sparse = True
            module.weight.register_post_accumulate_grad_hook(densify)  # type: ignore[no-untyped-call]


def _optimizer(model: Any, task: Task) -> torch.optim.Optimizer:
    task.loss.to(model.device)
    words = model.transformers_model.get_input_embeddings().weight
    rate = task.learning_rate * _REFERENCE_WIDTH / model.transformers_model.config.hidden_size
    groups = [
        {"params": [words], "lr": rate * task.embedding_boost},
        {"params": [each for each in task.loss.parameters() if each is not words], "lr": rate},
    ]
    return torch.optim.AdamW(groups, betas=(0.9, task.beta2), weight_decay=0.0, fused=True)


def _inputs(model: Any, batch: Batch) -> dict[str, Any]:
    inputs: dict[str, Any] = {} if batch.labels is None else {"label": torch.tensor(batch.labels, dtype=torch.float32)}
    for side, texts in (("query", batch.queries), ("document", batch.documents)):
        if isinstance(model, st.CrossEncoder):
            inputs[side] = list(texts)
        elif texts:
            features = model.preprocess(list(texts), prompt=model.prompts[side] or None)
            inputs |= {f"{side}_{key}": value for key, value in features.items()}
    return inputs


class _Timer(TrainerCallback):
    """Warms the learning rate up, keeps the mean of the weights, checks that, and ends the run."""

    def __init__(
        self, model: Any, max_steps: int, until: float, check: Callable[[], float] | None, report: Callable[[str], None]
    ) -> None:
        self._model, self._max_steps, self._check, self._report = model, max_steps, check, report
        self.outcome = Outcome()
        self.mean = _weights(model)
        self.best: dict[str, Tensor] = {}
        self._stage = 0
        began = time.monotonic()
        self._rate_model("before training")
        self._started = time.monotonic()
        self._seconds = max(until - self._started - (self._started - began), 1e-3)  # the last check takes as long

    def rate(self, step: int) -> float:
        return min(self._spent(step + 0.5) / _WARM_UP, 1.0)

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        for key, value in self._model.state_dict().items():
            if value.is_floating_point():
                self.mean[key].lerp_(value, 1 / state.global_step)
        spent, losses, checks = self._spent(state.global_step), self.outcome.losses, self.outcome.checks
        if (stage := int(spent * _CHECKS)) > self._stage:
            self._stage, latest = stage, losses[-math.ceil(len(losses) / stage) :]
            self._rate_model(f"{spent:.0%}, step {state.global_step:,}, loss {sum(latest) / len(latest):.3f}")
        if spent == 1 or (len(checks) > _PATIENCE and max(checks[-_PATIENCE:]) < max(checks) - _NOISE):
            control.should_training_stop = True

    def _spent(self, steps: float) -> float:
        return min(max((time.monotonic() - self._started) / self._seconds, steps / self._max_steps), 1.0)

    def _rate_model(self, when: str) -> None:
        if self._check is None:
            self._report(when)
            return
        latest = _weights(self._model)
        self._model.load_state_dict(self.mean)
        with mixed_precision(self._model):
            score = self._check()
        self._model.train()
        self._report(f"{when}: {score:.3f} on the tuning queries")
        checks = self.outcome.checks
        checks.append(score)
        if score >= max(max(checks) - _NOISE, checks[0]):
            self.outcome.kept = len(checks) - 1
            self.best = _weights(self._model)
        self._model.load_state_dict(latest)
