"""The second half of a search: order the window, and fetch one page with its total and facets."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from hybridsearch.backends.requests import Found, Page, PageRequest
from hybridsearch.model.columns import shown_value
from hybridsearch.model.filter import all_of
from hybridsearch.model.query import TextQuery
from hybridsearch.model.result import Hit, SearchResult
from hybridsearch.ranking.merchandising import Arrangement, arrange, ranked
from hybridsearch.search.clock import Clock
from hybridsearch.search.hits import HitMaker
from hybridsearch.search.request import Request, id_list
from hybridsearch.search.scoring import Ranking, rank
from hybridsearch.search.snapshot import Snapshot
from hybridsearch.search.window import Window, is_plain, open_window

MAX_RERANK_IDS = 5000

_NO_MORE_MATCHES = TextQuery()  # than those in `first`


def search(snapshot: Snapshot, request: Request, clock: Clock) -> SearchResult:
    window = open_window(snapshot, request, clock)
    return fetch_page(snapshot, request, window, rank(snapshot, request, window, clock), clock)


def fetch_page(snapshot: Snapshot, request: Request, window: Window, ranking: Ranking, clock: Clock) -> SearchResult:
    candidates, actions, ids = window.candidates, window.actions, window.candidates.ids
    order = arrange(candidates, ranking.scores, window.matched, window.shown, actions, request.collapse)
    related = [] if request.sort or window.gibberish else [ids[at] for at in order.related]
    clock.lap("rules")
    page = _page(snapshot, request, window, order, related, clock)
    maker = HitMaker(snapshot, request, window, ranking, all_of([window.scope, *request.refine.values()]))
    hits = maker.hits(page, None if request.sort else order)
    near_misses = set(related)
    clock.lap("page")
    if request.sort:  # the log needs to know, since clicks on such a page are no evidence of relevance
        request = replace(request, context={**request.context, "sorted_by": request.sort.field})
    return replace(
        _result(request, window, ranking, clock, [hit for hit in hits if hit.id not in near_misses], page.total),
        related=[hit for hit in hits if hit.id in near_misses],
        total_is_exact=page.total_is_exact,
        facets=_facets(snapshot, request, page),
        redirect=actions.redirect,
    )


def rerank(snapshot: Snapshot, request: Request, ids: Sequence[str], clock: Clock) -> SearchResult:
    """They are scored beside the query's own window, which is what the ranker was trained on."""
    ids = id_list(ids, limit=MAX_RERANK_IDS)
    window = open_window(snapshot, request, clock, include=[id for id in ids if id])  # engines refuse an empty one
    ranking = rank(snapshot, request, window, clock)
    wanted, found = set(ids), window.candidates.ids
    known = [found[at] for at in ranked(ranking.scores) if found[at] in wanted]
    maker = HitMaker(snapshot, request, window, ranking, window.scope)
    page = _page_of(snapshot, window, known, len(known), clock)
    hits = [hit for hit in maker.hits(page, None) if hit.id in wanted]
    wanted -= {hit.id for hit in hits}
    hits += [maker.unknown(id) for id in ids if id in wanted]
    clock.lap("page")
    return _result(request, window, ranking, clock, hits, len(hits))


def _page(
    snapshot: Snapshot, request: Request, window: Window, order: Arrangement, related: list[str], clock: Clock
) -> Page:
    query, actions, ids = window.candidates.query, window.actions, window.candidates.ids
    matches = [ids[at] for at in order.matches]
    if window.has_all_matches and is_plain(request):
        listed = (matches + related)[request.offset : request.offset + request.size]
        return _page_of(snapshot, window, listed, len(matches), clock)
    return snapshot.index.page(
        PageRequest(
            text=_NO_MORE_MATCHES if window.has_all_matches else query.lexical if query.text else None,
            offset=request.offset,
            size=request.size,
            filter=window.scope,
            refine=request.refine,
            first=matches,
            last=related,
            boosts=actions.boosts,
            bury=actions.bury,
            pinned=[ids[at] for at in order.leading],
            sort=request.sort,
            collapse=request.collapse,
            term_facets=[column for column in request.facets if column not in request.ranges],
            range_facets={column: list(ranges.values()) for column, ranges in request.ranges.items()},
            timeout_s=clock.left_s(),
        )
    )


def _page_of(snapshot: Snapshot, window: Window, ids: list[str], total: int, clock: Clock) -> Page:
    """A page of candidates."""
    if window.document:
        documents = list(map(window.document, ids))
    else:
        request = PageRequest(_NO_MORE_MATCHES, size=len(ids), first=ids, timeout_s=clock.left_s())
        documents = snapshot.index.page(request).documents if ids else []
    return Page(documents, Found([], window.candidates.bm25[:0]), total)


def _result(
    request: Request, window: Window, ranking: Ranking, clock: Clock, hits: list[Hit], total: int
) -> SearchResult:
    return SearchResult(
        query=window.candidates.query.raw,
        plan=window.plan,
        hits=hits,
        total=total,
        offset=request.offset,
        ranker=ranking.name,
        experiment=ranking.experiment,
        context=request.context,
        degraded=clock.degraded,
        timings_ms=clock.timings_ms,
        query_id=os.urandom(12).hex(),
    )


def _facets(snapshot: Snapshot, request: Request, page: Page) -> dict[str, dict[Any, int]]:
    facets: dict[str, dict[Any, int]] = {}
    for column, asked in request.facets.items():
        if column in request.ranges:
            facets[asked] = dict(zip(request.ranges[column], page.range_facets[column], strict=True))
        else:
            field = snapshot.schema.columns[column]
            facets[asked] = {shown_value(field, value): count for value, count in page.term_facets[column].items()}
    return facets
