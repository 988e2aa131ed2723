"""Figures laid out as tables, once, for the terminal and for the report."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from hybridsearch.evaluation.comparison import SIGNIFICANCE, Comparison
from hybridsearch.evaluation.evaluation import Evaluation, Figures
from hybridsearch.evaluation.significance import Difference
from hybridsearch.evaluation.traffic import head_and_tail

_FIGURES = ("queries", "nDCG@10", "recall@100", "MRR", "Hole@10", "judged queries", "judged-only nDCG@10")


@dataclass(frozen=True, slots=True)
class Table:
    """The first column names the row, and the others hold figures. The notes begin with the gains."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str]

    def __str__(self) -> str:
        # A query's text must not drive the terminal.
        rows = [[_printable(cell) for cell in row] for row in (self.header, *self.rows)]
        first, *others = (max(map(len, column)) for column in zip(*rows, strict=True))
        lines = [
            "  ".join([row[0].ljust(first), *map(str.rjust, row[1:], others, strict=True)]).rstrip() for row in rows
        ]
        return "\n".join([_printable(self.title), *lines, *map(_printable, self.notes)])


def figure(value: float, spec: str = ".4f") -> str:
    return format(value, spec) if math.isfinite(value) else "-"


def gains_note(evaluation: Evaluation) -> str:
    judgments = evaluation.judgments
    weighted = " nDCG follows the judgments' weights." if judgments.weights or judgments.unjudged else ""
    return f"Gains: {judgments.gains}.{weighted}"


def evaluation_tables(evaluation: Evaluation) -> list[Table]:
    """Overall, by intent, by traffic, and by placement where anything was sponsored."""
    gains, placements = gains_note(evaluation), evaluation.by_placement()
    overall, notes = {"all": evaluation.figures()}, [gains]
    if placements["sponsored"].hits:
        overall["organic only"] = evaluation.figures(organic=True)
    else:
        notes.append("No hit in a top 10 was sponsored.")
    if latency := evaluation.latency:
        notes.append(
            f"Latency for 100 hits: {latency.p50_ms:.1f} ms median ({latency.ranking_ms:.1f} of it ranking), "
            f"{latency.p95_ms:.1f} ms at p95."
        )
    if textless := len(evaluation.judgments) - evaluation.whole.queries:
        notes.append(f"Queries with no text, which count only in the judged-only view: {textless:,}.")
    if missing := evaluation.missing:
        notes.append(f"Judged documents that are not in the index: {len(missing):,}, such as {min(missing)[:80]!r}.")
    tables = [
        _figures_table(f"Ranked by {evaluation.name}", overall, notes),
        _figures_table("By intent", evaluation.by_intent(), [gains]),
        _figures_table("Head and tail", evaluation.by_traffic(), [gains, head_and_tail(evaluation.judgments).rule]),
    ]
    if placements["sponsored"].hits:
        header = ("", "hits", "judged", "of those, relevant", "mean gain")
        rows = [
            [kind, f"{each.hits:,}", f"{each.judged:,}", figure(each.relevant, ".1%"), figure(each.mean_gain, ".2f")]
            for kind, each in placements.items()
        ]
        tables.append(Table("Organic and sponsored hits in the top 10", header, rows, [gains]))
    return tables


def comparison_table(comparison: Comparison, title: str = "Comparison") -> Table:
    header = ("", "nDCG@10", "change", "judged-only", "change", "recall@100", "Hole@10", "ms", "ranking ms", "verdict")
    rows = []
    for name, evaluation in comparison.evaluations.items():
        each, latency, contrast = evaluation.figures(), evaluation.latency, comparison.contrasts.get(name)
        changes = [_change(contrast.whole), _change(contrast.judged)] if contrast else ["", ""]
        rows.append(
            [
                name,
                *(figure(each.ndcg), changes[0], figure(each.judged_ndcg), changes[1]),
                *(figure(each.recall), figure(each.hole)),
                *((f"{latency.p50_ms:.1f}", f"{latency.ranking_ms:.1f}") if latency else ("-", "-")),
                contrast.verdict if contrast else "baseline",
            ]
        )
    baseline = comparison.evaluations[comparison.baseline]
    notes = [
        f"{gains_note(baseline)} Queries: {len(baseline.judgments):,}. Times are medians, for 100 hits.",
        f"Changes are against {baseline.name}, with paired 95% intervals; * marks a significant one (p < 0.05).",
    ]
    return Table(title, header, rows, [*notes, *comparison.notes])


def regression_tables(comparison: Comparison) -> list[Table]:
    notes = [gains_note(comparison.evaluations[comparison.baseline])]
    return [
        Table(
            f"Worst regressions of {name}, in nDCG@10",
            ("query", "baseline", "candidate"),
            [[r.query[:60] or r.query_id, figure(r.baseline), figure(r.candidate)] for r in contrast.regressions],
            notes,
        )
        for name, contrast in comparison.contrasts.items()
        if contrast.regressions
    ]


def _change(difference: Difference) -> str:
    if not difference.queries:
        return "-"
    interval = f"[{figure(difference.low, '+.3f')}, {figure(difference.high, '+.3f')}]"
    return f"{difference.mean:+.4f} {interval}{'*' if difference.p_value < SIGNIFICANCE else ' '}"


def _figures_table(title: str, groups: Mapping[str, Figures], notes: Sequence[str]) -> Table:
    rows = [
        [
            name,
            f"{each.queries:,}",
            *map(figure, (each.ndcg, each.recall, each.mrr, each.hole)),
            f"{each.judged_queries:,}",
            figure(each.judged_ndcg),
        ]
        for name, each in groups.items()
    ]
    return Table(title, ("", *_FIGURES), rows, notes)


def _printable(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)
