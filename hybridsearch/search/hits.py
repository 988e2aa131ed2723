"""From a page's documents to hits: scores, features, the variant and highlights."""

import math
from functools import cached_property

from hybridsearch.backends.requests import Page
from hybridsearch.model.columns import variant_values
from hybridsearch.model.filter import Filter, conditions, passes
from hybridsearch.model.result import Hit
from hybridsearch.model.schema import VARIANTS, Document, field_values
from hybridsearch.ranking.features import FeatureTable
from hybridsearch.ranking.merchandising import Arrangement
from hybridsearch.search.request import Request
from hybridsearch.search.scoring import Ranking, feature_table
from hybridsearch.search.snapshot import Snapshot
from hybridsearch.search.window import Window
from hybridsearch.text.analysis import analyser, identifier_key
from hybridsearch.text.highlighting import highlight


class HitMaker:
    def __init__(
        self, snapshot: Snapshot, request: Request, window: Window, ranking: Ranking, condition: Filter
    ) -> None:
        self._snapshot, self._request, self._window, self._ranking = snapshot, request, window, ranking
        self._schema = snapshot.schema
        self._query = window.candidates.query
        self._analyser = analyser(self._schema.language)
        self._condition = condition

    def hits(self, page: Page, order: Arrangement | None) -> list[Hit]:
        ranking, ids = self._ranking, self._window.candidates.ids
        positions = dict(zip(ids, range(len(ids)), strict=True))
        ranked = [positions[document["id"]] for document in page.documents if document["id"] in positions]
        rows = [_rows(each.table, ranked) for each in ranking.by]
        beyond = self._beyond_the_window(page) if len(ranked) < len(page.documents) else {}
        hits = []
        for document in page.documents:
            at = positions.get(document["id"])
            if at is None:
                score, features = beyond[document["id"]]
            else:
                score, features = float(ranking.of(at).scores[at]), rows[ranking.teams.get(at, 0)][at]
            hits.append(
                Hit(
                    id=document["id"],
                    score=score,
                    source=document,
                    features=features,
                    variant=self._variant(document) if document.get(VARIANTS) else None,
                    highlights=self._highlights(document) if self._request.highlight else {},
                    pinned=order is not None and at in order.pinned,
                    sponsored=order is not None and at in order.sponsored,
                    team=ranking.of(at).ranker.name if order and at is not None and ranking.teams else None,
                )
            )
        return hits

    def unknown(self, id: str) -> Hit:
        """For an id that the index does not hold."""
        return Hit(id, self._floor() - 2, {}, dict.fromkeys(self._snapshot.base_features, math.nan))

    def _floor(self) -> float:
        return min(float(each.scores.min(initial=0)) for each in self._ranking.by)

    def _beyond_the_window(self, page: Page) -> dict[str, tuple[float, dict[str, float]]]:
        """These are not ranked. Their scores keep BM25's order, below every ranked one."""
        others = self._window.retriever.read(page.others)
        rows = _rows(feature_table(self._snapshot, others), list(range(len(others))))
        scores = (self._floor() - 1 / (1 + others.lexical)).tolist()
        return {id: (scores[at], rows[at]) for at, id in enumerate(others.ids)}

    def _variant(self, document: Document) -> Document:
        """Of those that pass: the one that the sort read, that the query names, that is in stock, or the first."""
        schema, sort = self._schema, self._request.sort
        variants: list[Document] = document[VARIANTS]
        by_variant = sort is not None and schema.columns[sort.field].variant
        if by_variant or any(schema.columns[leaf.field].variant for leaf in conditions(self._condition)):
            values = variant_values(schema, document)
            keep = [at for at, own in enumerate(values) if passes(self._condition, own)]
            if sort and (keys := {at: min(values[at][sort.field]) for at in keep if sort.field in values[at]}):
                lowest = min(keys.values())
                keep = [at for at, key in keys.items() if key == lowest]
            variants = [variants[at] for at in keep] or variants
        return max(variants, key=self._fit) if len(variants) > 1 else variants[0]

    def _fit(self, variant: Document) -> tuple[bool, int, bool]:
        schema, query = self._schema, self._query.lexical
        codes = (str(code) for name in schema.identifiers for code in field_values(variant, name))
        options = " ".join(str(value) for name in schema.searched for value in field_values(variant, name))
        return (
            bool(query.identifiers) and any(identifier_key(code) in query.identifiers for code in codes),
            len(set(query.terms).intersection(self._analyser.tokens(options))),
            variant.get("in_stock") is not False,
        )

    @cached_property
    def _marked_tokens(self) -> set[str]:
        terms = set(self._query.lexical.terms)
        return terms - {self._analyser.token(word) for word in self._snapshot.lexicon.stop_words} or terms

    def _highlights(self, document: Document) -> dict[str, str]:
        tokens = self._marked_tokens
        texts = {name: ", ".join(map(str, field_values(document, name))) for name in self._schema.searched}
        marked = {name: highlight(text, tokens, self._analyser) for name, text in texts.items() if tokens}
        return {name: html for name, html in marked.items() if html}


def _rows(table: FeatureTable, positions: list[int]) -> dict[int, dict[str, float]]:
    names = list(table.computed)
    rows = table.matrix(names)[positions].tolist()
    return {at: dict(zip(names, row, strict=True)) for at, row in zip(positions, rows, strict=True)}
