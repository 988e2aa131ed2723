"""The class that applications import."""

import copy
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from os import PathLike
from typing import Any, Self, Unpack

from hybridsearch.backends import Location, open_backend
from hybridsearch.encoders import Encoder
from hybridsearch.model.config import ConfigLike, SearchSettings, load_config
from hybridsearch.model.explanation import Explanation
from hybridsearch.model.result import SearchResult
from hybridsearch.planning.intents import IntentRule
from hybridsearch.ranking.features import Feature
from hybridsearch.search import paging
from hybridsearch.search.clock import Clock
from hybridsearch.search.explaining import explain
from hybridsearch.search.follower import Follower
from hybridsearch.search.request import Filters, SearchOptions, parse_request, whole_number
from hybridsearch.search.snapshot import Overrides, RankerChoice, Snapshot
from hybridsearch.search.suggestions import MAX_SUGGESTIONS, suggest
from hybridsearch.store.store import Store


class HybridSearcher:
    """Searches a location, and follows it as documents, rankers and rules change. Share one between threads.

    location   A folder, or a cluster's URL with the index's name. With a `client`, just the name.
    client     The caller's own Elasticsearch or OpenSearch client. It is never closed or reconfigured.
    config     For its `connection` and `search` sections. The index describes the rest itself.
    features   Are worked out for every ranked hit, and `train` uses them.
    intents    Are tried before the built-in rules.
    ranker     In place of the location's active ranker.
    encoder    Needed only if the index was made with the caller's own object, or to load the model from a folder.
    on_search  Is called with each result of `search` and `rerank`; for example a `SearchLog`.
    timeout_s  The deadline of each call.
    """

    def __init__(
        self,
        location: Location,
        *,
        client: object = None,
        config: ConfigLike = None,
        features: Sequence[Feature] = (),
        intents: Sequence[IntentRule] = (),
        ranker: RankerChoice = None,
        encoder: Encoder | str | PathLike[str] | None = None,
        on_search: Callable[[SearchResult], object] | None = None,
        timeout_s: float = 10.0,
    ) -> None:
        settings = load_config(config)
        self._store = Store(open_backend(location, client=client, connection=settings.connection))
        overrides = Overrides(features, intents, ranker, encoder, settings.search or SearchSettings())
        self._follower = Follower(self._store, overrides)
        self._on_search, self._timeout_s = on_search, timeout_s

    def search(self, query: str = "", **options: Unpack[SearchOptions]) -> SearchResult:
        """One page of results; see `SearchOptions`. An empty query browses."""
        return self._search(query, options, self._clock(options.get("timeout_s")))

    async def asearch(self, query: str = "", **options: Unpack[SearchOptions]) -> SearchResult:
        """The same, on a worker thread. Waiting for that thread counts against the deadline."""
        import asyncio  # which a synchronous application need not load

        return await asyncio.to_thread(self._search, query, options, self._clock(options.get("timeout_s")))

    def rerank(
        self,
        query: str,
        ids: Sequence[str],
        *,
        ranker: RankerChoice = None,
        context: Mapping[str, Any] | None = None,
        timeout_s: float | None = None,
    ) -> SearchResult:
        """Order candidates found elsewhere. None is dropped: an id that the index lacks comes last, with no source."""
        options = SearchOptions(ranker=ranker, context=context, infer_filters=False)
        clock = self._clock(timeout_s)
        return self._run(
            "rerank", clock, lambda now: paging.rerank(now, parse_request(query, options, now.lexicon), ids, clock)
        )

    def suggest(
        self, text: str, *, size: int = 8, filters: Filters | None = None, timeout_s: float | None = None
    ) -> list[str]:
        """Queries that complete `text`, typos and all. Each finds something that passes `filters`."""
        size, clock = min(whole_number("size", size), MAX_SUGGESTIONS), self._clock(timeout_s)
        return self._run("suggest", clock, lambda now: suggest(now, text, now.lexicon.filter(filters), size, clock))

    def explain(self, query: str, ids: Sequence[str] | str = (), **options: Unpack[SearchOptions]) -> Explanation:
        """Search, and say why each hit has its score, and what became of each of `ids`."""
        asked, clock = [ids] if isinstance(ids, str) else ids, self._clock(options.get("timeout_s"))
        return self._run(
            "explain", clock, lambda now: explain(now, parse_request(query, options, now.lexicon), asked, clock)
        )

    def unlogged(self) -> Self:
        """The same searcher without its `on_search`, for searches that are not a shopper's."""
        other = copy.copy(self)
        other._on_search = None
        return other

    def snapshot(self) -> Snapshot:
        """The location as it stands now, for training, evaluation and diagnostics."""
        return self._follower.current(Clock(600), now=True)

    def close(self) -> None:
        self._store.backend.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _clock(self, timeout_s: float | None) -> Clock:
        return Clock(self._timeout_s if timeout_s is None else timeout_s)

    def _search(self, query: str, options: SearchOptions, clock: Clock) -> SearchResult:
        return self._run(
            "search", clock, lambda now: paging.search(now, parse_request(query, options, now.lexicon), clock)
        )

    def _run[T](self, name: str, clock: Clock, work: Callable[[Snapshot], T]) -> T:
        try:
            outcome = self._follower.run(clock, work)
        except Exception as error:
            clock.trace(name, error)
            raise
        clock.trace(name)
        if self._on_search and isinstance(outcome, SearchResult):
            from hybridsearch.judgments.log import SearchLog

            clock.attempt("on_search", partial(self._on_search, outcome), bounded=type(self._on_search) is SearchLog)
        return outcome
