"""`hybridsearch clicks`: logs to judgments, and the read-out of any experiment in them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated

import typer

from hybridsearch.judgments.clicks import DEFAULT_CONFIDENCE, ClickJudgments, click_judgments
from hybridsearch.judgments.impressions import KINDS, Impression
from hybridsearch.judgments.log_formats import read_logs
from hybridsearch.judgments.readout import Estimate, read_ab_tests, read_interleavings
from hybridsearch.judgments.splits import SPLITS
from hybridsearch.judgments.writing import write_judgments
from hybridsearch.model.errors import InputError

_SHOWN_RANKS = (*range(1, 11), 15, 20, 30, 50, 100)


def clicks(
    logs: Annotated[list[Path], typer.Argument(metavar="LOG...", help="Files or folders: ours, UBI or Metarank.")],
    out: Annotated[Path | None, typer.Option(help="Write the judgments to this CSV file.")] = None,
    debias: Annotated[bool, typer.Option(help="Correct for position bias.")] = True,
    confidence: Annotated[float, typer.Option(help="How sure the evidence for a pair must be.")] = DEFAULT_CONFIDENCE,
    holdout: Annotated[bool, typer.Option(help="Keep the latest searches for dev and test.")] = True,
) -> None:
    """Turn search logs into judgments, and read out the experiments in them."""
    if out and out.exists() and any(log.exists() and out.samefile(log) for log in logs):
        raise InputError(f"--out {out} is one of the logs, and would be overwritten; choose another name")
    read = read_logs(*logs, features=False)
    events = Counter(kind for page in read.impressions for kind in page.events.values())
    typer.echo(f"Read {len(read.impressions):,} impressions: {', '.join(f'{events[k]:,} {k}s' for k in KINDS)}")
    if skipped := Counter(read.skipped).most_common(8):
        typer.echo(f"Skipped {', '.join(f'{count:,} {reason}' for reason, count in skipped)}")
    if ordered := sum(bool(page.sorted_by) for page in read.impressions):
        typer.echo(f"Not graded: {ordered:,} pages that were sorted by a field")
    if not events:
        raise InputError("the logs hold no click on a shown result; record clicks with SearchLog.event(query_id, id)")
    graded = click_judgments(read.impressions, debias=debias, confidence=confidence, holdout=holdout)
    for line in (*_bias_lines(graded, debias), *_experiment_lines(read.impressions), *_count_lines(graded)):
        typer.echo(line)
    if out:
        if not graded.judgments:
            raise InputError(f"no pair has enough evidence yet, so {out} was not written; collect more searches")
        write_judgments(out, graded.judgments)
        typer.echo(f"Wrote {out}")


def _bias_lines(graded: ClickJudgments, debias: bool) -> Iterator[str]:
    bias = graded.bias
    if not debias:
        yield "\nPosition bias: not corrected"
    elif bias.measured:
        yield "\nPosition bias: measured from results that were shown at several positions"
    else:
        yield "\nPosition bias: mostly assumed, since too few results were shown at several positions"
        yield "Interleaving two rankers for a while would measure it."
    yield "rank  click rate  examination"
    for rank in _SHOWN_RANKS:
        if rank <= len(bias.examination):
            seen = bias.examination[rank - 1]
            yield f"{rank:4}  {bias.click_rate[rank - 1]:10.1%}  {seen:11.2f}  {'#' * round(30 * min(seen, 1.5))}"


def _experiment_lines(impressions: Sequence[Impression]) -> Iterator[str]:
    for test in read_interleavings(impressions):
        (a, b), (for_a, for_b) = test.rankers, test.wins
        verdict = "no clear winner" if test.p_value >= 0.05 else f"{b if for_b > for_a else a} wins"
        yield f"\nInterleaving {test.experiment}: {verdict} (p = {test.p_value:.2g})"
        yield f"  {for_a:,} users preferred {a}, {for_b:,} {b} and {test.ties:,} neither"
        yield f"  share for {b}: {_percent(test.share)}"
    for arm in read_ab_tests(impressions):
        if arm.click_lift is None:
            yield f"\nA/B test {arm.experiment}: shares of searches, with 95% intervals"
        yield f"  {arm.ranker}: {arm.users:,} users, {arm.searches:,} searches"
        for name, rate, lift in (
            ("click", arm.click_rate, arm.click_lift),
            ("purchase", arm.purchase_rate, arm.purchase_lift),
        ):
            yield f"    {name:9}{_percent(rate)}" + (f", against the control {_percent(lift, '+')}" if lift else "")


def _count_lines(graded: ClickJudgments) -> Iterator[str]:
    judgments, splits = graded.judgments, Counter(graded.judgments.splits.values())
    yield f"\nKept {judgments.pairs:,} of {graded.pairs_seen:,} pairs, from {graded.impressions:,} impressions"
    yield f"Queries: {', '.join(f'{splits[name]:,} {name}' for name in SPLITS)}"
    if not graded.by_time and splits.keys() - {"train"}:
        yield "They are split by query alone, since the log is too small to split by time, or has no times."
    yield f"Gains: {judgments.gains}"


def _percent(estimate: Estimate, sign: str = "") -> str:
    return f"{estimate.value:{sign}.2%} ({estimate.low:{sign}.2%} to {estimate.high:{sign}.2%})"
