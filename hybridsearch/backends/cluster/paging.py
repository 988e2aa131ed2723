"""Request 2: a page in the caller's order, with no script.

The order is written into the score. Each part of the list has its own range of powers of two, and scaling by a power
of two loses nothing in floating point:

    last  2^-46..2^-45     other matches  2^-40..2^24     first  2^30..2^31     all that is not buried  times 2^75
"""

from collections.abc import Sequence

from hybridsearch.backends.cluster import clauses
from hybridsearch.backends.cluster.fields import DOCUMENT, ID, RECORD, VARIANTS, Fields
from hybridsearch.backends.cluster.transport import Json
from hybridsearch.backends.requests import PageRequest, Sort
from hybridsearch.model.filter import Filter, all_of

_RANK_BITS = 14
_LAST_UNIT, _LEAST_MATCH, _FIRST_UNIT, _NOT_BURIED = 2.0**-60, 2.0**-32, 2.0**16, 2.0**75


def known_ids(request: PageRequest) -> Sequence[str] | None:
    """The page's ids, where they follow from the request alone."""
    end = request.offset + request.size
    if request.refine or request.sort or request.collapse or request.bury is not None or end > len(request.first):
        return None
    return request.first[request.offset : end]


def known_page_body(request: PageRequest, fields: Fields, ids: Sequence[str]) -> Json:
    """Counts the matches, and puts `ids` on top in any order."""
    matches = clauses.some([clauses.among(request.first), clauses.matching_in_full(fields, request.text)])
    scope = [matches, clauses.passing(fields, request.filter)]
    return {
        "query": {"bool": {"filter": clauses.every(scope), "should": clauses.scoring(clauses.among(ids), 1)}},
        "size": len(ids),
        "docvalue_fields": [DOCUMENT],
    }


def page_body(request: PageRequest, fields: Fields, bm25_scale: float) -> Json:
    lexical = clauses.lexical(fields, request.text, bm25_scale) if request.text else clauses.NOTHING
    matches, scope = clauses.matching_in_full(fields, request.text), clauses.passing(fields, request.filter)
    refined = all_of([request.filter, *request.refine.values()])
    body: Json = {"from": request.offset, "size": request.size, "docvalue_fields": [DOCUMENT, RECORD]}
    by_values = [*([_by_field(request.sort, fields, refined)] if request.sort else []), {ID: "asc"}]
    is_ranked = request.text or request.first or request.last or request.boosts or request.bury is not None
    if is_ranked and not request.sort:
        body |= {"query": clauses.within(_ranked(request, fields, matches, lexical), scope), "sort": clauses.BY_SCORE}
    elif request.text:
        listed = clauses.every([clauses.some([clauses.among(request.first), matches]), scope])
        body |= {"query": {"bool": {"filter": listed, "should": lexical}}, "sort": by_values}
    else:  # with nothing to score, the engines skip most of the documents
        body |= {"query": {"bool": {"filter": scope}}, "sort": by_values}
    if request.refine:
        body["post_filter"] = clauses.passing(fields, refined)
    if request.collapse:
        body["collapse"] = {"field": fields.group(request.collapse)}
    return body


def _ranked(request: PageRequest, fields: Fields, matches: Json, lexical: Json) -> Json:
    others = {"bool": {"must": clauses.scoring(matches, _LEAST_MATCH if request.text else 1), "should": lexical}}
    boosts = [(clauses.condition(fields, applies), factor) for applies, factor in request.boosts]
    query = _either(_in_order(request.first, _FIRST_UNIT), _scaled(others, boosts))
    if request.bury is not None:
        spared = [clauses.without(clauses.condition(fields, request.bury)), clauses.among(request.pinned)]
        query = _scaled(query, [(clauses.some(spared), _NOT_BURIED)])
    return _either(_in_order(request.last, _LAST_UNIT), query)


def _in_order(ids: Sequence[str], unit: float) -> Json:
    """Scores that fall along `ids`. One clause for each bit of the rank stays within the limit on clauses."""
    rising = list(dict.fromkeys(ids))[::-1]
    parts = [clauses.scoring(clauses.among(rising), unit * 2**_RANK_BITS)]
    for bit in range(len(rising).bit_length()):
        have_bit = [id_ for rank, id_ in enumerate(rising) if rank >> bit & 1]
        parts.append(clauses.scoring(clauses.among(have_bit), unit * 2**bit))
    return clauses.some(parts)


def _either(listed: Json, query: Json) -> Json:
    return query if listed is clauses.NOTHING else {"dis_max": {"queries": [listed, query]}}


def _scaled(query: Json, factors: list[tuple[Json, float]]) -> Json:
    functions = [{"filter": applies, "weight": factor} for applies, factor in factors]
    return {"function_score": {"query": query, "functions": functions}} if functions else query


def _by_field(sort: Sort, fields: Fields, refined: Filter) -> Json:
    order: Json = {"order": "desc" if sort.descending else "asc", "mode": "min", "missing": "_last"}
    if nested := fields.schema.has_variants:
        order["nested"] = {"path": VARIANTS, "filter": clauses.condition(fields, refined, in_variant=True)}
    return {fields.column(sort.field, in_variant=nested): order}
