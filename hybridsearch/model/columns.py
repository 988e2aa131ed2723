"""A document as filters, facets and sorts see it: for each column, a list of strings or a list of floats."""

from datetime import UTC, date, datetime
from itertools import accumulate
from typing import Any

from hybridsearch.model.schema import PATH_SEPARATOR, VARIANTS, Document, Field, Schema, field_values

Value = str | float
Values = dict[str, list[Any]]  # a column with no value is absent

MAX_VALUE_CHARS = 512  # a longer string is compared by its beginning


def column_value(field: Field, value: Any) -> Value:
    """One value of a clean document or a filter, as its column holds it."""
    if field.type == "date":
        moment = datetime.fromisoformat(value.isoformat() if isinstance(value, date) else value)
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    return float(value) + 0.0 if field.numeric else str(value)[:MAX_VALUE_CHARS]  # adding 0.0 unsigns -0.0


def shown_value(field: Field, value: Value) -> Any:
    """The inverse of `column_value`, for a facet's keys."""
    if isinstance(value, str):
        return value
    if field.type == "date":
        return datetime.fromtimestamp(value, UTC).isoformat()
    return bool(value) if field.type == "boolean" else int(value) if float(value).is_integer() else value


def liked_values(given: object) -> set[str]:
    """A value of a search's context, which is one of a column's or several."""
    return set(map(str, given if isinstance(given, list | tuple | set) else [given]))


def product_values(schema: Schema, document: Document) -> Values:
    """The document's own values. A path brings its ancestors."""
    values: Values = {}
    for name, field in schema.columns.items():
        if found := field_values(document, name):
            if field.type == "path":
                steps = (path.split(PATH_SEPARATOR) for path in found)
                found = [path for parts in steps for path in accumulate(parts, lambda a, b: a + PATH_SEPARATOR + b)]
            values[name] = list(dict.fromkeys([column_value(field, value) for value in found]))
    return values


def variant_values(schema: Schema, document: Document) -> list[Values]:
    """Each variant's values, together with those that it shares. A product without variants is its own only one."""
    product = product_values(schema, document)
    shared = {name: values for name, values in product.items() if not schema.columns[name].variant}
    return [product_values(schema, variant) | shared for variant in document.get(VARIANTS, ())] or [product]
