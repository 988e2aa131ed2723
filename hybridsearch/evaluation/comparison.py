"""Several systems on the same judgments, each set against one of them."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from hybridsearch.evaluation.evaluation import NDCG, Evaluation
from hybridsearch.evaluation.running import evaluate
from hybridsearch.evaluation.runs import read_run
from hybridsearch.evaluation.significance import Difference, paired_bootstrap
from hybridsearch.judgments.judgments import Judgments
from hybridsearch.model.config import ConfigLike
from hybridsearch.model.errors import ConfigError, InputError, hint
from hybridsearch.ranking.baselines import BASELINES
from hybridsearch.ranking.fusion import FUSION, Ranker
from hybridsearch.search.searcher import HybridSearcher

System = Evaluation | HybridSearcher | Ranker | Mapping[str, Sequence[str]] | str | os.PathLike[str]

SIGNIFICANCE = 0.05
_REGRESSIONS = 10


@dataclass(frozen=True, slots=True)
class Regression:
    """A query's nDCG@10 under both systems: judged-only if it has no text, and otherwise the whole collection's."""

    query_id: str
    query: str
    baseline: float
    candidate: float


@dataclass(frozen=True, slots=True)
class Contrast:
    """A candidate's nDCG@10 less the baseline's, in both views, and the queries that lost most."""

    whole: Difference
    judged: Difference
    regressions: list[Regression]

    @property
    def verdict(self) -> str:
        """A significant loss in either view is `worse`, whatever the other gains."""
        clear = [view.mean for view in (self.whole, self.judged) if view.p_value < SIGNIFICANCE]
        return "no clear difference" if not clear else "worse" if min(clear) < 0 else "better"


@dataclass(frozen=True, slots=True)
class Comparison:
    """By the systems' names. `contrasts` has every system but the baseline."""

    baseline: str
    evaluations: dict[str, Evaluation]
    contrasts: dict[str, Contrast]
    notes: Sequence[str] = ()

    @property
    def worse(self) -> list[str]:
        """The systems that are significantly worse than the baseline."""
        return [name for name, contrast in self.contrasts.items() if contrast.verdict == "worse"]

    def to_dict(self) -> dict[str, Any]:
        return {
            "baseline": self.baseline,
            "systems": {name: evaluation.to_dict() for name, evaluation in self.evaluations.items()},
            "contrasts": {name: asdict(each) | {"verdict": each.verdict} for name, each in self.contrasts.items()},
            "worse": self.worse,
            "notes": list(self.notes),
        }


def compare(
    systems: Sequence[System] | Mapping[str, System],
    judgments: Judgments,
    *,
    searcher: HybridSearcher | None = None,
    baseline: str | None = None,
    config: ConfigLike = None,
    on_query: Callable[[], object] | None = None,
) -> Comparison:
    """Evaluates each system, and tests its difference from the baseline on the same queries.

    systems   Searchers, locations, TREC runs' paths, runs, evaluations, or rankers and their names. Keys name them.
    searcher  The one whose rankers are compared.
    baseline  A system's name. By default, the first.
    config    For the locations that have to be opened.
    """
    if isinstance(systems, str) or len(systems) < 2:
        raise ConfigError("a comparison needs at least two systems; give the baseline first, and then the candidates")
    evaluations: dict[str, Evaluation] = {}
    for key, system in systems.items() if isinstance(systems, Mapping) else ((None, each) for each in systems):
        evaluation = _evaluation(system, judgments, searcher, config, on_query)
        name = key or evaluation.name
        name = f"{name} ({len(evaluations) + 1})" if name in evaluations else name
        evaluations[name] = replace(evaluation, name=name)
    baseline = baseline or next(iter(evaluations))
    if baseline not in evaluations:
        raise ConfigError(f"the baseline {baseline!r} is not among the systems; {hint(baseline, evaluations)}")
    contrasts = {name: contrast(evaluations[baseline], each) for name, each in evaluations.items() if name != baseline}
    unanswered: dict[int, list[str]] = {}
    for name, each in evaluations.items():
        if empty := sum(not each.run.get(query_id) for query_id in each.whole.per_query[NDCG]):
            unanswered.setdefault(empty, []).append(name)
    notes = [
        f"Queries with no results, which score 0: {empty:,} for "
        f"{'every system' if len(names) == len(evaluations) else ', '.join(names)}."
        for empty, names in unanswered.items()
    ]
    return Comparison(baseline, evaluations, contrasts, notes)


def contrast(baseline: Evaluation, candidate: Evaluation) -> Contrast:
    whole = baseline.whole.per_query[NDCG], candidate.whole.per_query[NDCG]
    judged = baseline.judged.per_query[NDCG], candidate.judged.per_query[NDCG]
    pairs = {key: (old[key], new[key]) for old, new in (judged, whole) for key in old if key in new}
    if not pairs:
        raise InputError(
            f"{baseline.name} and {candidate.name} have no query that both can be scored on; "
            "give judgments with the queries' text, or with grades that differ"
        )
    lost = sorted((key for key, (old, new) in pairs.items() if new < old), key=lambda k: pairs[k][1] - pairs[k][0])
    regressions = [Regression(key, baseline.judgments.queries[key], *pairs[key]) for key in lost[:_REGRESSIONS]]
    return Contrast(paired_bootstrap(*whole), paired_bootstrap(*judged), regressions)


def _evaluation(
    system: System,
    judgments: Judgments,
    searcher: HybridSearcher | None,
    config: ConfigLike,
    on_query: Callable[[], object] | None,
) -> Evaluation:
    if isinstance(system, Evaluation):
        if any(
            getattr(system.judgments, part) != getattr(judgments, part) for part in ("grades", "weights", "unjudged")
        ):
            raise InputError(f"{system.name} was evaluated on other judgments; evaluate it again on these")
        return system
    if isinstance(system, Mapping):
        return _from_run("run", system, judgments)
    if isinstance(system, HybridSearcher):
        return evaluate(system, judgments, name=system.snapshot().store.backend.name, on_query=on_query)
    if isinstance(system, os.PathLike) or (isinstance(system, str) and not _names_ranker(system, searcher)):
        if "://" not in os.fspath(system) and Path(system).is_file():
            return _from_run(os.fspath(system), read_run(Path(system)), judgments)
        with HybridSearcher(system, config=config) as opened:
            return _evaluation(opened, judgments, None, None, on_query)
    if searcher is None:
        raise ConfigError("a ranker needs an index to search; give compare a searcher=")
    return evaluate(searcher, judgments, ranker=system, on_query=on_query)


def _names_ranker(name: str, searcher: HybridSearcher | None) -> bool:
    """Whatever is no file, folder or URL is taken for a ranker's name, so that a misspelt one gets a hint."""
    if searcher is None:
        return False
    known = {FUSION.name, *BASELINES, *(stored.name for stored in searcher.snapshot().head.rankers)}
    return name in known or not ("://" in name or Path(name).exists())


def _from_run(name: str, run: Mapping[str, Sequence[str]], judgments: Judgments) -> Evaluation:
    if not (kept := {query_id: list(run[query_id]) for query_id in judgments.queries if query_id in run}):
        raise InputError(f"{name} has none of the judged queries' ids; give the judgments and split it was made for")
    return Evaluation(name, judgments, kept)
