"""Request 1: the two legs, in one query or in one each.

In one query, the nearest documents and the included ones are lifted above any lexical score, and the list is long
enough to hold all of them and the lexical leg as well.
"""

import math

from hybridsearch.backends.cluster import clauses
from hybridsearch.backends.cluster.dialects import Dialect
from hybridsearch.backends.cluster.fields import Fields
from hybridsearch.backends.cluster.transport import Json
from hybridsearch.backends.requests import MATCH_SCORE, Retrieval
from hybridsearch.model.arrays import Floats, quantise

NEAR = 2.0**21  # in one query, the least score of a hit of the vector leg
_INCLUDED = 2.0**20
_SPARE_HITS = 4  # to see whether a tie runs past the end of the vector leg
_SHORTEST_WALK, _LONGEST_WALK = 120, 500  # the longest suits a full segment, and each segment has its own graph


class Legs:
    def __init__(self, request: Retrieval, fields: Fields, dialect: Dialect, *, shards: int, bm25_scale: float) -> None:
        self._request, self._dialect, self._shards = request, dialect, shards
        self._scope, self._phrases = clauses.passing(fields, request.filter), clauses.with_phrases(fields, request.text)
        self._lexical = clauses.lexical(fields, request.text, bm25_scale)

    def together(self, vector: Floats | None) -> Json:
        request = self._request
        lexical = clauses.some([self._lexical, clauses.scoring(clauses.matching(request.text), MATCH_SCORE)])
        legs = [clauses.within(lexical, self._phrases), clauses.scoring(clauses.among(request.include), _INCLUDED)]
        size = request.size + len(request.include)
        if vector is not None and request.size:
            nearest, most = self._nearest(vector)
            legs.append(clauses.scoring(nearest, NEAR))
            size += most * self._shards
        return {"query": clauses.within(clauses.some(legs), self._scope), "size": size, "sort": clauses.BY_SCORE}

    def vector_leg(self, vector: Floats, *, ties_by_id: bool) -> Json:
        """Breaking ties adds a fifth to the cost, and few answers need it: see `cuts_a_tie`."""
        # This clause matches nothing, and its named queries still report each hit's BM25.
        probes = clauses.within(self._lexical, clauses.NOTHING)
        body = {"query": clauses.some([self._nearest(vector)[0], probes]), "size": self._request.size + _SPARE_HITS}
        return body | ({"sort": clauses.BY_SCORE} if ties_by_id else {})

    def cuts_a_tie(self, hits: list[Json]) -> bool:
        size = self._request.size
        return len(hits) == size + _SPARE_HITS and hits[size - 1]["_score"] == hits[-1]["_score"]

    def _nearest(self, vector: Floats) -> tuple[Json, int]:
        # The filter goes inside. Applied afterwards, a tight one would leave none of the neighbours.
        inner = clauses.every([self._scope, self._phrases])
        share = _share(self._request.size, self._shards)
        walk = _walk(self._request.documents // self._shards)
        return self._dialect.nearest(quantise(vector), share, walk, None if inner is clauses.ALL else inner)


def _share(size: int, shards: int) -> int:
    """The most of the nearest `size` that one shard holds. Ids are spread by hash: allow five standard deviations."""
    mean = size / shards
    return min(size, math.ceil(mean + 5 * math.sqrt(mean) + 3))


def _walk(documents: int) -> int:
    """How many candidates a walk through the graph keeps. The larger the graph, the sooner a short one gets lost."""
    return min(max(math.isqrt(documents) // 2, _SHORTEST_WALK), _LONGEST_WALK)
