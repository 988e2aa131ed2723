"""Train a ranker, store it, and promote it if it wins on queries that it has never seen."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path

import numpy as np

from hybridsearch.encoders import pack
from hybridsearch.evaluation.significance import Difference, paired_bootstrap
from hybridsearch.judgments import Judgments, read_judgments
from hybridsearch.judgments.splits import stable_fraction
from hybridsearch.model.errors import ConfigError
from hybridsearch.ranking.fusion import FUSION, Ranker
from hybridsearch.search.scoring import feature_table
from hybridsearch.search.searcher import HybridSearcher
from hybridsearch.search.snapshot import Snapshot
from hybridsearch.store import rankers
from hybridsearch.training.examples import judged_windows
from hybridsearch.training.fitted import fitted_queries, known_queries, without
from hybridsearch.training.fitting import DEFAULT_TIME_BUDGET_S, Report, TooFewJudgmentsError, fit_ranker

_MAX_P_VALUE = 0.2  # two-sided, so a ranker that is no better is promoted at most one time in ten
_HELD_OUT_SHARE = 0.3  # of the training queries, where there are too few dev queries
_ENOUGH_DEV_QUERIES = 200


@dataclass(frozen=True, slots=True)
class TrainReport:
    """
    name         The stored ranker's; None if there was too little to learn from.
    active       The ranker that serves now.
    ndcg         nDCG@10 on the held-out queries, by ranker.
    differences  The new ranker's lead over each of the others.
    """

    name: str | None
    promoted: bool
    active: str
    reason: str
    gains: str
    ndcg: dict[str, float] = field(default_factory=dict)
    differences: dict[str, Difference] = field(default_factory=dict)
    importance: dict[str, float] = field(default_factory=dict)


def train(
    searcher: HybridSearcher,
    judgments: Judgments | str | PathLike[str],
    *,
    name: str | None = None,
    cross_encoder: str | PathLike[str] | None = None,
    leave_out: Collection[str] = (),
    time_budget_s: float = DEFAULT_TIME_BUDGET_S,
    promote: bool = True,
    progress: Report = lambda _: None,
) -> TrainReport:
    """Learn from the judgments' train and dev splits, with the searcher's own features. The test split is not used.

    Running searchers pick up a promoted ranker within seconds.
    """
    if not time_budget_s > 0:
        raise ConfigError(f"the time budget is a number of seconds above 0, not {time_budget_s}")
    snapshot = searcher.snapshot()
    name, active = rankers.new_name(snapshot.head, name), snapshot.active_ranker()
    judgments = judgments if isinstance(judgments, Judgments) else read_judgments(Path(judgments))
    learn, tune, held_out = divide(judgments)
    try:
        ranker = fit_ranker(
            snapshot,
            learn,
            tune,
            name=name,
            leave_out=leave_out,
            cross_encoder=cross_encoder,
            time_budget_s=time_budget_s,
            progress=progress,
        )
    except TooFewJudgmentsError as error:
        return TrainReport(None, False, active.name, f"{error}; keeping {active.name}", judgments.gains)

    held_out = without(held_out, known_queries(snapshot) | fitted_queries([ranker.cross_encoder]))
    progress(f"comparing on {len(held_out):,} held-out queries")
    scores = ndcg_by_query(snapshot, [ranker, *{FUSION.name: FUSION, active.name: active}.values()], held_out)
    means, summary = summarise(scores, held_out)
    differences = {other: paired_bootstrap(found, scores[name]) for other, found in scores.items() if other != name}
    unbeaten = [other for other, lead in differences.items() if not wins(lead)]
    rankers.add_ranker(snapshot.store, name, ranker.to_bytes(), summary=summary, model=pack(ranker.cross_encoder))
    if promoted := promote and not unbeaten:
        rankers.promote(snapshot.store, name)
    verdict = (
        f"does not beat {' or '.join(unbeaten)} beyond noise" if unbeaten else f"beats {' and '.join(differences)}"
    )
    reason = f"{name} {verdict}; {'promoted' if promoted else f'stored, and keeping {active.name}'}"
    serving = name if promoted else active.name
    return TrainReport(name, promoted, serving, reason, judgments.gains, means, differences, ranker.importance())


def divide(judgments: Judgments) -> tuple[Judgments, Judgments, Judgments]:
    """Queries to learn from, to tune on, and to decide on promotion, by a hash that stays put as more come."""
    learn, dev = judgments.split("train"), judgments.split("dev")
    key = judgments.split_keys
    dev_keys = {key[id] for id in dev.queries}
    moved = {id for id in learn.queries if key[id] in dev_keys}
    if (lacking := min(_ENOUGH_DEV_QUERIES, _HELD_OUT_SHARE * (len(learn) + len(dev))) - len(dev)) > 0:
        latest_first = sorted(
            learn.queries, key=lambda id: (-learn.times.get(id, 0), stable_fraction(f"dev {key[id]}"))
        )
        taken = {key[id] for id in latest_first[: int(lacking)]}
        moved |= {id for id in learn.queries if key[id] in taken}
    rest = [*dev.queries, *sorted(moved - dev.queries.keys())]
    tuning = {id for id in rest if stable_fraction(f"tune {key[id]}") < 0.5}
    return (
        learn.select(id for id in learn.queries if id not in moved),
        judgments.select(id for id in rest if id in tuning),
        judgments.select(id for id in rest if id not in tuning),
    )


def ndcg_by_query(snapshot: Snapshot, systems: Sequence[Ranker], judgments: Judgments) -> dict[str, dict[str, float]]:
    """Each ranker on the same windows, with no merchandising rules. Each candidate counts as far as its weight."""
    scores = {system.name: dict.fromkeys(judgments.queries, 0.0) for system in systems}
    for judged in judged_windows(snapshot, judgments):
        for system in systems:
            found = system.score(feature_table(snapshot, judged.table.candidates))
            scores[system.name][judged.query_id] = judged.labels.ndcg(np.asarray(found, np.float32))
    return scores


def wins(lead: Difference) -> bool:
    return lead.mean > 0 and lead.p_value <= _MAX_P_VALUE


def summarise(scores: Mapping[str, Mapping[str, float]], held_out: Judgments) -> tuple[dict[str, float], str]:
    """Each system's mean, and the line that is stored with the ranker."""
    means = {name: sum(found.values()) / max(len(found), 1) for name, found in scores.items()}
    figures = ", ".join(f"{name} {mean:.4f}" for name, mean in means.items())
    return means, f"nDCG@10 on {len(held_out):,} held-out queries ({held_out.gains} gains): {figures}"
