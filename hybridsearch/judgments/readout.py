"""What an experiment's impressions say.

One user's searches are alike, so the user, `context["user"]`, is the unit of every test and interval: a keen shopper is
one witness, not many. A search without a user stands alone, except under interleaving: there all such searches for a
query are shown the same list, by the same toss of the coin, and so make one witness. Intervals are at 95%.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from hybridsearch.judgments.bias import EVENT_VALUES
from hybridsearch.judgments.impressions import Impression
from hybridsearch.judgments.splits import normal_query

_Z = 1.959964


@dataclass(frozen=True, slots=True)
class Estimate:
    value: float
    low: float
    high: float


@dataclass(frozen=True, slots=True)
class Interleaving:
    """The users who preferred each ranker, the share of them who preferred the second, and the sign test's p-value."""

    experiment: str
    rankers: tuple[str, str]
    wins: tuple[int, int]
    ties: int
    share: Estimate
    p_value: float


@dataclass(frozen=True, slots=True)
class Arm:
    """The shares of its searches with a click and with a purchase. A lift is that share less the control's."""

    experiment: str
    ranker: str
    users: int
    searches: int
    click_rate: Estimate
    purchase_rate: Estimate
    click_lift: Estimate | None
    purchase_lift: Estimate | None


def read_interleavings(impressions: Iterable[Impression]) -> list[Interleaving]:
    """A user prefers the ranker whose hits got more of their events, by value. Placed hits don't count."""
    from scipy.stats import binomtest

    found = []
    for name, users in _experiments(page for page in impressions if page.teams).items():
        credits = [_credit(pages) for pages in users]
        rankers = {team for pages in users for page in pages for team in page.teams.values()}
        for a, b in combinations(_control_first(rankers), 2):
            met = [credit for credit in credits if a in credit and b in credit and credit[a] + credit[b]]
            lost, won = sum(c[a] > c[b] for c in met), sum(c[b] > c[a] for c in met)
            decided = won + lost
            share = _wilson(won / decided, decided) if decided else Estimate(0.5, 0.0, 1.0)
            p_value = float(binomtest(won, decided).pvalue) if decided else 1.0
            found.append(Interleaving(name, (a, b), (lost, won), len(met) - decided, share, p_value))
    return found


def read_ab_tests(impressions: Sequence[Impression]) -> list[Arm]:
    """Each experiment's arms, the control first: "fusion" if it took part, or else the first by name.

    A user belongs to the ranker that served most of their searches, so a fallback now and then doesn't move them.
    """
    interleaved = {page.experiment for page in impressions if page.teams}
    found = []
    for name, users in _experiments(page for page in impressions if page.experiment not in interleaved).items():
        arms: dict[str, list[Sequence[Impression]]] = defaultdict(list)
        for pages in users:
            arms[Counter(page.ranker or "unknown" for page in pages).most_common(1)[0][0]].append(pages)
        control: Arm | None = None
        for ranker in _control_first(arms):
            clicks, purchases = _rate(arms[ranker], set(EVENT_VALUES)), _rate(arms[ranker], {"purchase"})
            arm = Arm(
                name,
                ranker,
                len(arms[ranker]),
                sum(map(len, arms[ranker])),
                clicks,
                purchases,
                _difference(clicks, control.click_rate) if control else None,
                _difference(purchases, control.purchase_rate) if control else None,
            )
            control = control or arm
            found.append(arm)
    return found


def _experiments(impressions: Iterable[Impression]) -> dict[str, list[list[Impression]]]:
    """Each experiment's impressions, grouped by user."""
    groups: dict[str, dict[tuple[bool, str], list[Impression]]] = defaultdict(lambda: defaultdict(list))
    for page in impressions:
        if page.experiment is not None:
            user = page.context.get("user")
            anonymous, stand_in = user in (None, ""), normal_query(page.query or "") if page.teams else page.query_id
            groups[page.experiment][anonymous, stand_in if anonymous else str(user)].append(page)
    return {name: list(groups[name].values()) for name in sorted(groups)}


def _control_first(rankers: Iterable[str]) -> list[str]:
    return sorted(rankers, key=lambda name: (name != "fusion", name))


def _credit(pages: Iterable[Impression]) -> dict[str, float]:
    credit: dict[str, float] = defaultdict(float)
    for page in pages:
        for id, team in page.teams.items():
            credit[team] += EVENT_VALUES[page.events[id]] if id in page.events and id not in page.placed else 0.0
    return credit


def _rate(users: Sequence[Sequence[Impression]], kinds: set[str]) -> Estimate:
    """Wilson's interval, at the number of independent searches that would vary as much as these users do."""
    searches = np.array([len(pages) for pages in users])
    hits = np.array([sum(not kinds.isdisjoint(page.events.values()) for page in pages) for pages in users])
    total, rate = int(searches.sum()), float(hits.sum() / searches.sum())
    variance = float(((hits - rate * searches) ** 2).sum()) / total**2 * len(users) / max(len(users) - 1, 1)
    return _wilson(rate, min(rate * (1 - rate) / variance, total) if variance > 1e-20 else len(users))


def _wilson(share: float, trials: float) -> Estimate:
    pull = _Z**2 / trials
    centre, half = (share + pull / 2) / (1 + pull), math.sqrt(pull * (share * (1 - share) + pull / 4)) / (1 + pull)
    return Estimate(share, max(centre - half, 0.0), min(centre + half, 1.0))


def _difference(a: Estimate, b: Estimate) -> Estimate:
    """a - b, with Newcombe's interval."""
    gap = a.value - b.value
    down, up = math.hypot(a.value - a.low, b.high - b.value), math.hypot(a.high - a.value, b.value - b.low)
    return Estimate(gap, gap - down, gap + up)
