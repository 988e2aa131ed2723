"""The front of indexing."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from os import PathLike, fspath
from typing import Any

from hybridsearch.backends import Location, is_cluster, open_backend
from hybridsearch.encoders import Encoder, EncoderSpec, open_encoder
from hybridsearch.indexing import curation
from hybridsearch.indexing.encoding import EncoderLike
from hybridsearch.indexing.job import Job
from hybridsearch.indexing.patches import accumulated
from hybridsearch.indexing.report import IndexReport, Progress
from hybridsearch.indexing.request import Request, read
from hybridsearch.model.config import Config, ConfigLike, load_config
from hybridsearch.model.errors import ConfigError
from hybridsearch.sources import Enricher, schema_toml
from hybridsearch.sources.records import is_frame, is_url
from hybridsearch.sources.typed_tables import frame_rows
from hybridsearch.store.generations import Generations
from hybridsearch.store.lease import Lease
from hybridsearch.store.store import Store


class Indexer:
    """Writes to a location: a folder, a cluster's URL, or an index's name together with your own `client`.

    Documents are dicts, a DataFrame, a file's path or another index's URL. A setting that is left out keeps the value
    that the location has. When a call returns, its changes are durable and searchable.

    encoder  An `Encoder`, a hub name or a folder. Only `sync` may change a location's encoder.
    enrich   One function, or several, from a clean document to the fields to add.
    """

    def __init__(
        self,
        location: Location,
        *,
        client: object = None,
        config: ConfigLike = None,
        encoder: EncoderLike | None = None,
        enrich: Enricher | Iterable[Enricher] | None = None,
    ) -> None:
        self._location, self._client, self._config, self._encoder = location, client, load_config(config), encoder
        self._enrich = None if enrich is None else list(enrich) if isinstance(enrich, Iterable) else [enrich]
        if not all(map(callable, self._enrich or ())):
            raise ConfigError("enrich= takes functions of a document; name a plugin under `enrich` in the config")
        self._reopened: dict[EncoderSpec, Encoder] = {}

    def index(self, documents: Any) -> IndexReport:
        """Add documents, or replace those with the same ids. All others stay."""
        return self._run(self._request("index", documents))

    def sync(
        self,
        documents: Any,
        *,
        allow_mass_delete: bool = False,
        rebuild: bool = False,
        slice: tuple[int, int] | None = None,
        text: Sequence[str] = (),
        keyword: Sequence[str] = (),
        progress: Progress | None = None,
    ) -> IndexReport:
        """Make the index hold exactly these documents.

        rebuild        Fill a new generation even if the live one would do.
        slice          (K, N): write only the Kth share, from 1, of N writers that are all given the same documents.
        text, keyword  Columns to search as prose, and to filter and facet on.
        """
        if slice and not 1 <= slice[0] <= slice[1]:
            raise ConfigError(f"there is no slice {slice[0]} of {slice[1]}; slices count from 1, as in 1/4 to 4/4")
        options = {"rebuild": rebuild, "slice": slice, "text": text, "keyword": keyword}
        progress = progress or Progress()
        return self._run(
            self._request("sync", documents, allow_mass_delete=allow_mass_delete, progress=progress, **options)
        )

    def update(self, patches: Any) -> IndexReport:
        """Change some fields of existing documents. None removes a field, and an unknown id is a rejection."""
        patches = frame_rows(patches, partial=True) if is_frame(patches) else patches
        several = isinstance(patches, list | tuple | Iterator)
        return self._run(self._request("update", accumulated(patches) if several else patches))

    def delete(self, ids: Any) -> IndexReport:
        """Delete by id: one, several, or those of a DataFrame's or a `Path`'s rows. An unknown id is passed over."""
        if isinstance(ids, str | Mapping) or not isinstance(ids, Iterable | PathLike):
            ids = [ids]
        if not isinstance(ids, PathLike) and not hasattr(ids, "columns"):
            ids = (each if isinstance(each, Mapping) else {"id": each} for each in ids)
        return self._run(Request(kind="delete", source=ids, config=Config(connection=self._config.connection)))

    def rollback(self) -> str:
        """Make the previous generation live, and return its name. Another rollback undoes it."""
        with self._store() as store:
            store.live(store.head())
            with Lease(store.backend) as lease:
                return Generations(store, lease).rollback()

    def set_synonyms(self, synonyms: curation.SynonymsLike) -> int:
        """Replace the synonyms with a file in Solr's format, or a list of its lines."""
        with self._store() as store:
            return curation.set_synonyms(store, synonyms)

    def set_rules(self, rules: curation.RulesLike) -> int:
        """Replace the merchandising rules with a TOML file's, or a list of dicts in the same form."""
        with self._store() as store:
            return curation.set_rules(store, rules)

    def dry_run(self, documents: Any, *, text: Sequence[str] = (), keyword: Sequence[str] = ()) -> str:
        """The schema that `sync` would use, as a config file. Nothing is written."""
        with self._store() as store:
            catalogue, _ = read(self._request("sync", documents, text=text, keyword=keyword), store, store.head())
        with catalogue:
            return schema_toml(catalogue)

    def _request(self, kind: Any, source: Any, **options: Any) -> Request:
        if is_url(source) and is_cluster(self._location, self._client):
            from hybridsearch.backends.cluster import as_source_for

            source = as_source_for(source, fspath(self._location))
        return Request(
            kind=kind, source=source, config=self._config, encoder=self._encoder, enrich=self._enrich, **options
        )

    def _run(self, request: Request) -> IndexReport:
        with self._store() as store:

            def reopen(spec: EncoderSpec) -> Encoder:
                if spec not in self._reopened:
                    self._reopened[spec] = open_encoder(spec, given=None, read_blob=store.backend.read_blob)
                return self._reopened[spec]

            return Job(request, store, reopen).run()

    @contextmanager
    def _store(self) -> Iterator[Store]:
        with closing(open_backend(self._location, client=self._client, connection=self._config.connection)) as backend:
            yield Store(backend)
