"""What retrieval frameworks have in common: a scope that a call can only narrow, and hits as text with metadata."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, cast

from hybridsearch.model.errors import ConfigError, QueryError, hint
from hybridsearch.model.result import SearchResult
from hybridsearch.model.schema import field_values
from hybridsearch.search.request import Filters, SearchOptions
from hybridsearch.search.searcher import HybridSearcher


@dataclass(frozen=True, slots=True)
class Passage:
    id: str
    text: str
    score: float
    metadata: dict[str, Any]


def text_fields(searcher: HybridSearcher, wanted: Sequence[str] | None) -> tuple[str, ...]:
    """The caller's, or else the searched fields with the title first."""
    schema = searcher.snapshot().schema
    known = [name for name, field in schema.fields.items() if field.type != "private"]
    for name in wanted or ():
        if name not in known:
            raise ConfigError(f"content_fields: unknown field {name!r}; {hint(name, known)}")
    return tuple(wanted or dict.fromkeys([*schema.primary, *schema.searched]))


def search_options(options: Mapping[str, Any], size: int, *scopes: Filters | None) -> SearchOptions:
    """Every filter holds, so that a call cannot reach outside the retriever's scope."""
    if "size" in options:
        raise QueryError("a retriever takes no size; give k in LangChain, or top_k in Haystack")
    filters = [each for each in (options.get("filters"), *scopes) if each is not None]
    return cast(SearchOptions, {**options, "size": size, "filters": {"$and": filters}})


def passages(result: SearchResult, fields: Sequence[str]) -> list[Passage]:
    """The hits and then the related, as a shopper sees them."""
    found = []
    for position, hit in enumerate(result.hits + result.related):
        lines = (", ".join(map(str, field_values(hit.source, name))) for name in fields)
        about = {
            "score": hit.score,
            "related": position >= len(result.hits),
            "sponsored": hit.sponsored,
            "pinned": hit.pinned,
            "variant": hit.variant,
            "query_id": result.query_id,
            "degraded": dict(result.degraded),
        }
        found.append(Passage(hit.id, "\n".join(filter(None, lines)), hit.score, hit.source | {"hybridsearch": about}))
    return found
