"""An evaluation as one HTML file, which loads nothing from elsewhere and runs no script."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from hybridsearch.evaluation.comparison import Comparison
from hybridsearch.evaluation.evaluation import NDCG, Evaluation
from hybridsearch.evaluation.sponsorship import SponsorCurve
from hybridsearch.evaluation.tables import comparison_table, evaluation_tables, figure
from hybridsearch.judgments.writing import writing

_FEATURES = 20
_TICKS = 4


@dataclass(frozen=True, slots=True)
class _Axis:
    """Round ticks that enclose some values."""

    ticks: list[float]

    @classmethod
    def around(cls, values: Sequence[float], *, least_span: float) -> _Axis:
        """`least_span` keeps a trivial change from filling the chart."""
        high = max(*values, least_span)
        low = min(*values, high - least_span)
        unit = 10.0 ** math.floor(math.log10((high - low) / _TICKS))
        step = next(unit * size for size in (1, 2, 5, 10) if unit * size * _TICKS >= (high - low) * 0.99)
        return cls([step * at for at in range(math.floor(low / step), math.ceil(high / step) + 1)])

    def share(self, value: float) -> float:
        return (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])


def write_report(
    path: str | Path, evaluation: Evaluation, *, ablation: Comparison | None = None, curve: SponsorCurve | None = None
) -> None:
    """With an `ablation`, and a ranker that has no feature importance, its last learned row's is shown."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader(__package__, ""), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.filters["figure"] = figure
    rungs = list(ablation.evaluations.values()) if ablation else []
    learned = next((each for each in (evaluation, *reversed(rungs)) if any(each.importance.values())), None)
    shares = sorted(learned.importance.items(), key=lambda item: -item[1]) if learned else []
    total = sum(share for _, share in shares)
    html = environment.get_template("report.html").render(
        evaluation=evaluation,
        tables=evaluation_tables(evaluation),
        ablation=ablation and comparison_table(ablation, "Ablation"),
        rungs=[(each.name, each.figures().ndcg) for each in rungs if each.whole.queries],
        learned=learned,
        importance=[(name, share / total) for name, share in shares[:_FEATURES]],
        curve=curve,
        axis=_Axis.around,
        scores=evaluation.judged.per_query[NDCG] | evaluation.whole.per_query[NDCG],
    )
    with writing("the report", path):
        Path(path).write_text(html, encoding="utf-8", errors="replace")
