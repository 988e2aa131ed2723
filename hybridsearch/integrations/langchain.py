"""A LangChain retriever."""

from collections.abc import Sequence
from typing import Any

from pydantic import ConfigDict

try:
    from langchain_core.callbacks import AsyncCallbackManagerForRetrieverRun, CallbackManagerForRetrieverRun
    from langchain_core.documents import Document
    from langchain_core.retrievers import BaseRetriever
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(f"{error}; pip install 'hybridsearch[langchain]'", name=error.name) from None

from hybridsearch.integrations.passages import passages, search_options, text_fields
from hybridsearch.model.result import SearchResult
from hybridsearch.search.request import SearchOptions
from hybridsearch.search.searcher import HybridSearcher


class HybridSearchRetriever(BaseRetriever):
    """`invoke` and `ainvoke` take the options of `HybridSearcher.search`, with `k` in place of `size`.

    filters         As for `search`. A call's own apply as well as these, never in their place.
    content_fields  Those that make up `page_content`; by default the searched ones.
    search_options  For every search, such as `{"collapse": "family"}`.
    """

    model_config = ConfigDict(extra="forbid")  # a misspelt `filters` must not be dropped

    searcher: HybridSearcher
    k: int = 4
    filters: dict[str, Any] | None = None
    content_fields: Sequence[str] = ()
    search_options: dict[str, Any] = {}

    def model_post_init(self, context: Any, /) -> None:
        super().model_post_init(context)
        self.content_fields = text_fields(self.searcher, self.content_fields)

    def _get_relevant_documents(
        self, query: str, *, run_manager: CallbackManagerForRetrieverRun, **options: Any
    ) -> list[Document]:
        return self._documents(self.searcher.search(query, **self._options(options)))

    async def _aget_relevant_documents(
        self, query: str, *, run_manager: AsyncCallbackManagerForRetrieverRun, **options: Any
    ) -> list[Document]:
        return self._documents(await self.searcher.asearch(query, **self._options(options)))

    def _options(self, given: dict[str, Any]) -> SearchOptions:
        given.pop("verbose", None)  # LangChain's own, which it passes on
        size, filters = given.pop("k", self.k), given.pop("filters", None)
        return search_options(self.search_options | given, size, self.filters, filters)

    def _documents(self, result: SearchResult) -> list[Document]:
        found = passages(result, self.content_fields)
        return [Document(each.text, id=each.id, metadata=each.metadata) for each in found]
