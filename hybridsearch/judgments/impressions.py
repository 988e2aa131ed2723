"""An impression: one page of results that a shopper saw, and what they did with it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from hybridsearch.model.arrays import Floats

LOG_VERSION = 1
KINDS = ("click", "cart", "purchase")  # weakest first


@dataclass(frozen=True, slots=True)
class Impression:
    """What every log format is read into.

    query      None where the log has none, as for recommendations.
    time       In seconds since 1970.
    positions  Each id's place in the whole list, from 0: the second page of ten starts at 10.
    events     For each id that was acted on, the strongest of `KINDS`.
    placed     The sponsored and pinned ids, which a rule put there and not the ranker.
    teams      Under interleaving, the ranker that contributed each id.
    features   One row for each id and one column for each of `feature_names`, as served. NaN is a missing value.
    """

    query_id: str
    query: str | None
    time: float | None
    ids: tuple[str, ...]
    positions: tuple[int, ...]
    events: Mapping[str, str] = field(default_factory=dict)
    context: Mapping[str, Any] = field(default_factory=dict, kw_only=True)
    ranker: str | None = field(default=None, kw_only=True)
    experiment: str | None = field(default=None, kw_only=True)
    placed: frozenset[str] = field(default=frozenset(), kw_only=True)
    teams: Mapping[str, str] = field(default_factory=dict, kw_only=True)
    scores: tuple[float, ...] = field(default=(), kw_only=True)
    feature_names: tuple[str, ...] = field(default=(), kw_only=True)
    features: Floats | None = field(default=None, kw_only=True, compare=False, repr=False)

    @property
    def sorted_by(self) -> object:
        """The field that ordered the page in place of a ranker, if any. A searcher puts it in the context."""
        return self.context.get("sorted_by")
