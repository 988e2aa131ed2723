import asyncio

import pytest
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import create_retriever_tool
from langchain_tests.integration_tests import RetrieversIntegrationTests
from pydantic import ValidationError

from hybridsearch.integrations.langchain import HybridSearchRetriever
from hybridsearch.model.errors import QueryError


class TestLangChainsOwnSuite(RetrieversIntegrationTests):
    retriever_constructor = HybridSearchRetriever
    retriever_constructor_params = None
    retriever_query_example = "tent"

    @pytest.fixture(autouse=True)
    def _with_searcher(self, searcher):
        self.retriever_constructor_params = {"searcher": searcher}


def ids(documents):
    return [document.id for document in documents]


def test_documents_are_the_hits_and_then_the_related(searcher):
    result = searcher.search("tent", size=20)
    documents = HybridSearchRetriever(searcher=searcher, k=20).invoke("tent")
    assert result.related
    assert ids(documents) == ids(result.hits + result.related)
    assert ids(each for each in documents if each.metadata["hybridsearch"]["related"]) == ids(result.related)
    first, hit = documents[0], result.hits[0]
    assert first.page_content.splitlines()[0] == hit.source["title"]
    assert hit.source["description"] in first.page_content
    assert "data:image" not in first.page_content
    assert (first.metadata["price"], first.metadata["hybridsearch"]["score"]) == (hit.source["price"], hit.score)


@pytest.mark.parametrize("call", ["invoke", "ainvoke"])
def test_a_call_narrows_the_scope_and_cannot_widen_it(searcher, call):
    retriever = HybridSearchRetriever(searcher=searcher, k=200, filters={"brand": "Tarnwick"})

    def found(**options):
        answer = getattr(retriever, call)("", **options)
        return [each.metadata for each in (asyncio.run(answer) if call == "ainvoke" else answer)]

    everything = found(filters=None, verbose=False)
    cheap = [each["id"] for each in everything if each["price"] < 100]
    assert {each["brand"] for each in everything} == {"Tarnwick"}
    assert 0 < len(cheap) < len(everything)
    assert [each["id"] for each in found(filters={"price": {"lt": 100}})] == cheap
    assert found(filters={"brand": "Fellmoor"}) == []
    assert [each["price"] for each in found(sort="price")] == sorted(each["price"] for each in everything)


def test_a_misspelt_setting_is_refused(searcher):
    with pytest.raises(QueryError, match="did you mean 'filters'"):
        HybridSearchRetriever(searcher=searcher).invoke("tent", filter={"brand": "Tarnwick"})
    with pytest.raises(QueryError, match="top_k"):
        HybridSearchRetriever(searcher=searcher).invoke("tent", size=20)
    with pytest.raises(ValidationError, match="filter"):
        HybridSearchRetriever(searcher=searcher, filter={"brand": "Tarnwick"})
    with pytest.raises(ValueError, match="did you mean 'title'"):
        HybridSearchRetriever(searcher=searcher, content_fields=["titel"])


def test_in_a_chain_and_as_a_tool(searcher):
    retriever = HybridSearchRetriever(searcher=searcher, k=1, content_fields=["title", "price"])
    best = [searcher.search(query).hits[0] for query in ("tent", "kettle")]
    assert (retriever | RunnableLambda(ids)).batch(["tent", "kettle"]) == [[hit.id] for hit in best]
    tool = create_retriever_tool(retriever, "products", "Finds products.")
    assert tool.invoke("tent") == f"{best[0].source['title']}\n{best[0].source['price']}"
