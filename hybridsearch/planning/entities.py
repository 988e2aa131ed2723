"""The brands, ingredients, categories and options that a query names, from the catalogue's own fields."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from hybridsearch.model.plan import Entity
from hybridsearch.model.query import Tokens
from hybridsearch.model.schema import PATH_SEPARATOR
from hybridsearch.store.lexicon import Lexicon
from hybridsearch.text.analysis import analyser

_LONGEST_NAME = 6  # tokens
_DISTINCTIVE_SHARE = 0.5
_LABELS = ("size", "color", "colour", "brand")  # unlike an option called iPhone, these say nothing of the product


@dataclass(frozen=True, slots=True)
class Mention:
    entity: Entity
    tokens: Tokens
    category: bool
    decisive: bool  # whether a document without it is a wrong answer, whatever else the query says


class EntityFinder:
    def __init__(self, lexicon: Lexicon) -> None:
        self._lexicon = lexicon
        self._fields = lexicon.schema.columns
        tokens_of = analyser(lexicon.schema.language).tokens
        self._names: dict[Tokens, list[Entity]] = defaultdict(list)
        self._options: dict[str, dict[str, Tokens]] = defaultdict(dict)
        self.labelled: set[Tokens] = set()  # a field's name and the start of one of its values: `size 9`
        for field, values in lexicon.values.items():
            if not (self._fields[field].entity or self._fields[field].variant):
                continue
            label = tokens_of(field) if field.lower() in _LABELS else []
            for value, _ in values.most_common():
                tokens = tuple(tokens_of(value.rpartition(PATH_SEPARATOR)[2]))
                self.labelled.update(zip(label, tokens, strict=False))
                if self._fields[field].entity:
                    self._names[tokens].append(Entity(field, value))
                elif tokens and tokens[0].isalpha() and len(tokens[0]) > 1:  # a lone `2` or `m` could mean anything
                    self._options[field][value] = tokens

    def mentions(self, tokens: Tokens) -> Iterator[Mention]:
        """From left to right, the longest name first."""
        start = 0
        while start < len(tokens):
            for end in range(min(start + _LONGEST_NAME, len(tokens)), start, -1):
                if entities := self._names.get(name := tokens[start:end]):
                    yield from (self._mention(entity, name) for entity in entities)
                    start = end - 1
                    break
            start += 1

    def option_filters(self, tokens: Tokens) -> list[dict[str, Any]]:
        """For each option that the query names (`black`), a filter that holds the variant to it."""
        filters = []
        for field, values in self._options.items():
            if named := [name for name in values.values() if _holds(tokens, name)]:
                wanted = sorted(value for value, own in values.items() if any(_holds(own, name) for name in named))
                filters.append({"$or": [{field: wanted}, {field: {"exists": False}}]})
        return filters

    def _mention(self, entity: Entity, name: Tokens) -> Mention:
        category = self._fields[entity.field].type == "path" or "categor" in entity.field.lower()
        # A brand called `Best` decides nothing, if most documents that have the word use it otherwise.
        uses = min(self._lexicon.tokens[token] for token in name)
        distinctive = self._lexicon.values[entity.field][entity.value] >= _DISTINCTIVE_SHARE * uses
        return Mention(entity, name, category, decisive=distinctive and not category)


def _holds(tokens: Tokens, run: Tokens) -> bool:
    return run[0] in tokens and any(tokens[at : at + len(run)] == run for at in range(len(tokens)))
