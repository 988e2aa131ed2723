"""What sponsorship costs in relevance: the same windows, arranged with more and more weight on the bid."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from hybridsearch.evaluation.evaluation import DEPTH, TOP
from hybridsearch.evaluation.metrics import dcg, ndcg
from hybridsearch.evaluation.running import TIMEOUT_S, choose_ranker
from hybridsearch.judgments.judgments import Judgments
from hybridsearch.judgments.splits import stable_fraction
from hybridsearch.model.config import Mode
from hybridsearch.model.errors import ConfigError
from hybridsearch.model.rules import Sponsor
from hybridsearch.ranking.fusion import Ranker
from hybridsearch.ranking.merchandising import arrange
from hybridsearch.search.clock import Clock
from hybridsearch.search.request import Request
from hybridsearch.search.scoring import rank
from hybridsearch.search.searcher import HybridSearcher
from hybridsearch.search.window import open_window

WEIGHTS = tuple(step / 10 for step in range(11))
BIDDERS = 0.1  # the share of products that bid in a simulation


@dataclass(frozen=True, slots=True)
class Point:
    """Means over the queries. `exposure` is the sum of bid / log2(rank + 1) over the sponsored hits in the top 10."""

    weight: float
    ndcg: float
    sponsored_hits: float
    exposure: float


@dataclass(frozen=True, slots=True)
class SponsorCurve:
    points: list[Point]
    queries: int
    simulated: bool
    gains: str


def sponsor_curve(
    searcher: HybridSearcher,
    judgments: Judgments,
    *,
    ranker: Ranker | str | None = None,
    mode: Mode | None = None,
    weights: Sequence[float] = WEIGHTS,
) -> SponsorCurve:
    """nDCG@10 under `blend = {bid = weight}`, for each weight. The location's other rules apply as usual.

    It covers the queries that a sponsor rule applies to, with that rule's bids, floor and cap. If there are none, it
    covers every query, and a tenth of the products, always the same, bid between 0 and 1.
    """
    if not all(0 <= weight <= 1 for weight in weights):
        raise ConfigError(f"the weights are {list(weights)}; each must be from 0 to 1")
    snapshot = searcher.snapshot()
    chosen = choose_ranker(snapshot, ranker)
    texts = {query_id: text for query_id, text in judgments.queries.items() if text.strip()}
    own = {
        key: text for key, text in texts.items() if snapshot.rulebook.actions(snapshot.reader.read(text), ()).sponsor
    }
    rows: dict[float, list[tuple[float, int, float]]] = {weight: [] for weight in weights}
    for query_id, text in (own or texts).items():
        clock = Clock(TIMEOUT_S, strict=True)
        request = Request(text, mode=mode, ranker=chosen, context=judgments.context(query_id))
        window = open_window(snapshot, request, clock)
        scores, ids = rank(snapshot, request, window, clock).scores, window.candidates.ids
        sponsor = window.actions.sponsor or _simulated(ids)
        grades, weigh = judgments.grades.get(query_id, {}), judgments.weigher(query_id)
        for weight, found in rows.items():
            blended = sponsor and sponsor.model_copy(update={"blend": {"bid": weight}, "factor": None, "slots": ()})
            actions = replace(window.actions, sponsor=blended)
            order = arrange(window.candidates, scores, window.matched, window.shown, actions)
            shown = (order.matches + ([] if window.gibberish else order.related))[:DEPTH]
            top = shown[:TOP]
            bids = [sponsor.bids[ids[at]] if sponsor and at in order.sponsored else 0 for at in top]
            relevance = ndcg([ids[at] for at in shown], grades, TOP, weigh=weigh)
            found.append((relevance, sum(at in order.sponsored for at in top), dcg(bids)))
    points = [Point(weight, *map(fmean, zip(*found, strict=True))) for weight, found in rows.items() if found]
    return SponsorCurve(points, len(own or texts), not own, judgments.gains)


def _simulated(ids: Sequence[str]) -> Sponsor | None:
    draws = {id: stable_fraction(f"0 {id}") / BIDDERS for id in ids}
    bids = {id: 1 - draw for id, draw in draws.items() if draw < 1}
    return Sponsor(bids=bids, blend={"bid": 0}) if bids else None
