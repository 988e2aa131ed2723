"""Fine-tuning and adaptation, from an index to a model's folder."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import orjson

from hybridsearch.encoders import DEFAULT_CROSS_ENCODER, CrossEncoder, OnnxEncoder
from hybridsearch.encoders.files import FITTED_QUERIES
from hybridsearch.encoders.hub import Source
from hybridsearch.judgments import Judgments, read_judgments
from hybridsearch.judgments.splits import normal_query, stable_fraction
from hybridsearch.model.errors import ConfigError, EncoderError, InputError, hint
from hybridsearch.search.searcher import HybridSearcher
from hybridsearch.search.snapshot import Snapshot
from hybridsearch.store.manifest import MAIN_ENCODER
from hybridsearch.training.encoders.corpus import encoded_again, read_corpus
from hybridsearch.training.encoders.extra import require_extra
from hybridsearch.training.encoders.pairs import Pairs
from hybridsearch.training.fitted import fitted_queries, query_digest, without
from hybridsearch.training.fitting import MIN_QUERIES, Report
from hybridsearch.training.ranker import divide

DEFAULT_TIME_BUDGET_S = 1500.0
DEFAULT_HOLDOUT = 0.2
LOSSES = ("contrastive", "cosine")
RECIPES = ("distil", "gpl", "ict", "simcse", "ct", "tsdae", "mlm")
_MIN_AGREEMENT = 0.95
_SAMPLES = 32
_ADAPTED_DOCUMENTS = 50_000  # each step of `distil` scores them all
_CHECK_CHARACTERS_PER_S = 150  # so that checks take about a twentieth of a CPU's budget


@dataclass(frozen=True, slots=True, kw_only=True)
class Trained:
    """
    losses     Each step's.
    before     The starting model's figure on the tuning queries, and `after` the saved one's. None without any.
    changed    False if no training was better than none, so that the folder holds the starting model.
    agreement  Between the int8 model and the original: their vectors' mean cosine, or their scores' correlation.
    fitted     The queries that it learned from. `held_out` were left for the ranker.
    """

    folder: Path
    device: str
    losses: Sequence[float]
    before: float | None
    after: float | None
    changed: bool
    agreement: float
    fitted: int = 0
    held_out: int = 0


def finetune(
    searcher: HybridSearcher,
    judgments: Judgments | Source,
    out: Source,
    *,
    model: Source | None = None,
    cross_encoder: bool = False,
    loss: str = LOSSES[0],
    min_gain: float = 0.0,
    holdout: float = DEFAULT_HOLDOUT,
    time_budget_s: float = DEFAULT_TIME_BUDGET_S,
    progress: Report = lambda _: None,
) -> Trained:
    """Train on the judgments' train split and stop by their dev split. The test split is not used.

    model     Where to start: by default the index's encoder, or the default cross-encoder.
    min_gain  The lowest gain that counts as positive. By default any above 0 does, in proportion to its gain.
    holdout   The share of the training queries that is left for the ranker, which must not learn from fitted ones.
    """
    until = _begin(out, time_budget_s)
    if loss not in LOSSES:
        raise ConfigError(f"unknown loss {loss!r}; {hint(loss, LOSSES)}")
    if cross_encoder and loss != LOSSES[0]:
        raise ConfigError("a cross-encoder always learns by cross entropy on the grades; leave the loss out")
    if not 0 <= holdout < 1:
        raise ConfigError(f"the holdout is a share from 0 to below 1, not {holdout}")
    snapshot = searcher.snapshot()
    start = CrossEncoder.load(model or DEFAULT_CROSS_ENCODER) if cross_encoder else _encoder(snapshot, model)
    judgments = judgments if isinstance(judgments, Judgments) else read_judgments(Path(judgments))
    learn, tune, _ = divide(judgments)
    train, tune = _without_share(learn, holdout), without(tune, fitted_queries([start]))
    progress("reading the index")
    corpus = read_corpus(snapshot, {id for part in (train, tune) for grades in part.grades.values() for id in grades})
    pairs = Pairs(corpus, train, min_gain=min_gain, random=np.random.default_rng(0))

    from hybridsearch.training.encoders import checks, loop, models, recipes, whitening

    network = (models.load_cross_encoder_model if cross_encoder else models.load_encoder_model)(start.files)
    if not cross_encoder:
        whitening.freeze(network)
    characters = _CHECK_CHARACTERS_PER_S * time_budget_s * (1 if network.device.type == "cpu" else 20)
    check = (checks.order_check if cross_encoder else checks.recall_check)(network, corpus, tune, characters)
    task = recipes.judged_task(network, pairs, "grades" if cross_encoder else loss)
    progress(f"training on {len(pairs.queries):,} pairs, on {network.device.type}")
    outcome = loop.fit(network, task, until=until, check=check, progress=progress)
    if outcome.changed and not cross_encoder:
        whitening.whiten(network, corpus.texts)
    fitted = set(map(query_digest, pairs.typed)) if outcome.changed else set()
    step = max(len(pairs.queries) // _SAMPLES, 1)
    samples = pairs.queries[::step], pairs.documents[::step]
    digests = fitted | fitted_queries([start])
    return _export(network, outcome, out, samples, digests, fitted=len(fitted), held_out=len(learn) - len(train))


def adapt(
    searcher: HybridSearcher,
    out: Source,
    *,
    model: Source | None = None,
    recipe: str = RECIPES[0],
    generator: Source | None = None,
    teacher: Source | None = None,
    time_budget_s: float = DEFAULT_TIME_BUDGET_S,
    progress: Report = lambda _: None,
) -> Trained:
    """Train on the index's documents alone.

    generator  A seq2seq model that writes queries for `distil` and `gpl`. By default they are drawn from the fields.
    teacher    The cross-encoder whose margins `gpl` learns.
    """
    until = _begin(out, time_budget_s)
    if recipe not in RECIPES:
        raise ConfigError(f"unknown recipe {recipe!r}; {hint(recipe, RECIPES)}")
    if generator and recipe not in ("distil", "gpl"):
        raise ConfigError(f"{recipe} uses no generated queries; leave the generator out, or choose distil or gpl")
    if teacher and recipe != "gpl":
        raise ConfigError(f"{recipe} uses no cross-encoder; leave the teacher out, or choose gpl")
    snapshot = searcher.snapshot()
    start = _encoder(snapshot, model)
    progress("reading the index")
    corpus = read_corpus(snapshot, size=_ADAPTED_DOCUMENTS)
    if recipe == "distil" and start is not corpus.encoder:  # it compares the model's own vectors with the corpus's
        progress(f"encoding the documents with {model}")
        corpus = encoded_again(corpus, start, time_budget_s=time_budget_s / 4)

    from hybridsearch.training.encoders import loop, models, recipes, whitening

    network = models.load_encoder_model(start.files)
    whitening.freeze(network)
    task = recipes.Unlabelled(network, corpus, generator=generator, teacher=teacher).task(recipe)
    progress(f"training on {len(corpus):,} documents, on {network.device.type}")
    outcome = loop.fit(network, task, until=until, check=None, progress=progress)
    if not task.whitened:
        whitening.whiten(network, corpus.texts)
    step = max(len(corpus) // _SAMPLES, 1)
    return _export(network, outcome, out, (corpus.titles[::step], corpus.texts[::step]), fitted_queries([start]))


def _begin(out: Source, time_budget_s: float) -> float:
    """Refuse now what would otherwise fail after the training. Returns when that must end."""
    require_extra()
    if not 0 < time_budget_s < np.inf:
        raise ConfigError(f"the time budget is a number of seconds above 0, not {time_budget_s}")
    folder = Path(out)
    if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
        raise InputError(f"{folder} exists, and would be overwritten; name a new or empty folder")
    with _draft(folder):
        return time.monotonic() + time_budget_s


def _encoder(snapshot: Snapshot, model: Source | None) -> OnnxEncoder:
    encoder = snapshot.encoders[MAIN_ENCODER] if model is None else OnnxEncoder.load(model)
    if not isinstance(encoder, OnnxEncoder):
        raise EncoderError("the index's encoder is a plugin or your own object; name a model to start from as --model")
    return encoder


def _without_share(judgments: Judgments, share: float) -> Judgments:
    """By a hash, so that every run, for either kind of model, leaves out the same queries."""
    if share:
        share = max(share, min(2 * MIN_QUERIES / max(len(judgments), 1), 0.5))  # or no ranker could be trained
    queries = judgments.queries.items()
    return judgments.select(id for id, text in queries if stable_fraction(f"fit {normal_query(text)}") >= share)


def _export(
    network: Any, outcome: Any, out: Source, samples: tuple[list[str], list[str]], digests: set[str], **counts: int
) -> Trained:
    from hybridsearch.training.encoders.models import save

    with _draft(Path(out)) as draft:
        agreement = save(network, draft, *samples)
        (draft / FITTED_QUERIES).write_bytes(orjson.dumps(sorted(digests)))
        draft.replace(Path(out).resolve())
    if not agreement >= _MIN_AGREEMENT:
        raise EncoderError(
            f"the model is saved in {out}, but in int8 it agrees with the original to only {agreement:.3f}, "
            f"under {_MIN_AGREEMENT}; measure it with hybridsearch encoders before you use it"
        )
    before, after = (outcome.checks[0], outcome.checks[outcome.kept]) if outcome.checks else (None, None)
    return Trained(
        folder=Path(out),
        device=network.device.type,
        losses=outcome.losses,
        before=before,
        after=after,
        changed=outcome.changed,
        agreement=agreement,
        **counts,
    )


@contextmanager
def _draft(folder: Path) -> Iterator[Path]:
    """Beside `folder`, so that the model appears there whole or not at all."""
    parent = folder.resolve().parent
    parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=parent, prefix=".draft") as scratch:
        yield Path(scratch, "model")
