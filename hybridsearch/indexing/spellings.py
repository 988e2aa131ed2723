"""One spelling for each brand, category and option, so that `Bosch` and `BOSCH` are one value to facets and filters."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from itertools import accumulate

from hybridsearch.model.schema import PATH_SEPARATOR, VARIANTS, Document, Schema, field_values

Counts = Mapping[str, Counter[str]]  # of documents, by field and value


class Spellings:
    """Only primary keywords and paths are respelt: in a code, such as a store's or a tenant's, case may matter.

    The spelling that the index has comes first, since rules and links name it, and then the input's commonest.

    held   Gives the index's values. It is slow, and a change of prices has no need of it.
    whole  The documents are the whole catalogue, so a spelling that none of them has is given up.
    """

    def __init__(self, schema: Schema, documents: Iterable[Document], held: Callable[[], Counts], *, whole: bool):
        self._schema = schema
        seen = {name: Counter[str]() for name in schema.primary if schema.fields[name].categorical}
        for document in documents if seen else ():
            for name, counts in seen.items():
                for value in field_values(document, name):
                    counts[value] += 1
        seen = {name: self._with_ancestors(name, counts) for name, counts in seen.items() if counts}
        if whole:
            seen = {name: counts for name, counts in seen.items() if len({*map(str.lower, counts)}) < len(counts)}
        known = held() if seen else {}
        self._chosen: dict[str, dict[str, str]] = {}  # by field, and then by the value in lower case
        for name, counts in seen.items():
            theirs = known.get(name, Counter())
            rising = sorted(
                counts if whole else counts + theirs,
                key=lambda each: (theirs[each], counts[each], not each.isupper(), each.swapcase()),  # a tie is `Bosch`
            )
            self._chosen[name] = {value.lower(): value for value in rising}

    def apply(self, document: Document, prefix: str = "") -> None:
        """Respell one of the documents in place."""
        for key, value in document.items() if self._chosen else ():
            if (name := prefix + key) == VARIANTS:
                for variant in value or ():
                    self.apply(variant)
            elif isinstance(value, dict):
                self.apply(value, f"{name}.")
            elif name in self._chosen and isinstance(value, list):
                document[key] = list(dict.fromkeys(self._respelt(name, each) for each in value))
            elif name in self._chosen and value is not None:
                document[key] = self._respelt(name, value)

    def _respelt(self, name: str, value: str) -> str:
        spelt = [self._chosen[name].get(each.lower(), each) for each in self._lineage(name, value)]
        return PATH_SEPARATOR.join([spelt[0], *(each.rpartition(PATH_SEPARATOR)[2] for each in spelt[1:])])

    def _with_ancestors(self, name: str, counts: Counter[str]) -> Counter[str]:
        totals: Counter[str] = Counter()
        for value, count in counts.items():
            for each in self._lineage(name, value):
                totals[each] += count
        return totals

    def _lineage(self, name: str, value: str) -> Iterable[str]:
        steps = value.split(PATH_SEPARATOR) if self._schema.fields[name].type == "path" else [value]
        return accumulate(steps, lambda above, step: above + PATH_SEPARATOR + step)
