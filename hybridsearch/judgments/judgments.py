"""Judgments: how relevant some documents are to some queries."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from hybridsearch.judgments.splits import in_split, normal_query


@dataclass(frozen=True, slots=True)
class Judgments:
    """Every mapping is keyed by query id. All but the first two may leave out any query or pair.

    queries   The text.
    grades    Each judged document's gain: 0 for irrelevant, and never negative. Metrics and training use it as it is.
    weights   How far to trust a pair's grade. 1 where there is none.
    unjudged  How far to trust that a document with no grade is irrelevant. 1 where there is none. It is low for clicks,
              which say nothing of what was never shown.
    counts    How often the query was asked.
    times     When its latest evidence was seen, in seconds since 1970.
    contexts  The caller's context, for features that read one.
    splits    "train", "dev" or "test", where the source says so.
    gains     How labels became gains, to print with every figure.
    """

    queries: dict[str, str]
    grades: dict[str, dict[str, float]]
    weights: dict[str, dict[str, float]] = field(default_factory=dict, kw_only=True)
    unjudged: dict[str, float] = field(default_factory=dict, kw_only=True)
    counts: dict[str, int] = field(default_factory=dict, kw_only=True)
    times: dict[str, float] = field(default_factory=dict, kw_only=True)
    contexts: dict[str, Mapping[str, Any]] = field(default_factory=dict, kw_only=True)
    splits: dict[str, str] = field(default_factory=dict, kw_only=True)
    gains: str = field(default="linear", kw_only=True)

    def __len__(self) -> int:
        return len(self.queries)

    def __repr__(self) -> str:
        return f"Judgments({len(self)} queries, {self.pairs} pairs, gains={self.gains!r})"

    @property
    def pairs(self) -> int:
        return sum(map(len, self.grades.values()))

    @property
    def split_keys(self) -> dict[str, str]:
        """For each query, what it shares with any other that must be on the same side of a split."""
        return {query_id: normal_query(text) or query_id for query_id, text in self.queries.items()}

    def weigher(self, query_id: str) -> Callable[[str], float]:
        """Gives any document's weight under this query, judged or not, from 0 to 1."""
        grades, given = self.grades.get(query_id, {}), self.weights.get(query_id, {})
        largest = max([1, *given.values()])
        unjudged = min(self.unjudged.get(query_id, 1) / largest, 1)
        return lambda id: given.get(id, 1) / largest if id in grades else unjudged

    def context(self, query_id: str) -> dict[str, Any]:
        """To search with. `now` makes a product as old as it was when it was judged."""
        then = {"now": self.times[query_id]} if query_id in self.times else {}
        return {**then, **self.contexts.get(query_id, {})}

    def select(self, query_ids: Iterable[str]) -> Judgments:
        """These queries only, in this order."""
        wanted = list(query_ids)

        def part[T](values: dict[str, T]) -> dict[str, T]:
            return {query_id: values[query_id] for query_id in wanted if query_id in values}

        return Judgments(
            part(self.queries),
            part(self.grades),
            weights=part(self.weights),
            unjudged=part(self.unjudged),
            counts=part(self.counts),
            times=part(self.times),
            contexts=part(self.contexts),
            splits=part(self.splits),
            gains=self.gains,
        )

    def split(self, name: str | None) -> Judgments:
        """One of "train", "dev" and "test": by `splits`, or else by `times`, or else by a hash of the query."""
        if name is None or name == "all":
            return self
        keep = in_split(
            name,
            list(self.split_keys.values()),
            [self.times.get(query_id) for query_id in self.queries],
            [self.splits.get(query_id) for query_id in self.queries],
        )
        return self.select(query_id for query_id, kept in zip(self.queries, keep, strict=True) if kept)
