"""From an input to a report: read it, compare it with the location, and decide what kind of run it needs."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace

from hybridsearch.encoders import Encoder, EncoderSpec
from hybridsearch.indexing.changes import Changes
from hybridsearch.indexing.comparison import delete_absent, take_input, take_live
from hybridsearch.indexing.encoding import Encoders, same_encoders
from hybridsearch.indexing.enrichers import Enrichers
from hybridsearch.indexing.report import IndexReport
from hybridsearch.indexing.request import Request, read
from hybridsearch.indexing.run import Run, fits
from hybridsearch.indexing.tower import ChosenTower, choose_tower
from hybridsearch.indexing.writer import Opened
from hybridsearch.model.errors import ConflictError, EncoderError, HybridSearchError
from hybridsearch.model.rejection import Rejection
from hybridsearch.sources import Catalogue
from hybridsearch.store.generations import Generations
from hybridsearch.store.head import Head
from hybridsearch.store.lease import Lease
from hybridsearch.store.manifest import MAIN_ENCODER, Manifest
from hybridsearch.store.store import Store
from hybridsearch.text.analysis import analyser


class Job:
    def __init__(self, request: Request, store: Store, reopen: Callable[[EncoderSpec], Encoder]) -> None:
        self._request, self._store, self._reopen = request, store, reopen
        self._generations = Generations(store, Lease(store.backend, slice=request.slice))

    def run(self) -> IndexReport:
        request, lease = self._request, self._generations.lease
        with ExitStack() as stack:
            # Where there is no index yet, the lease would be the first thing written, so it waits for a good input.
            live, head = None, self._store.head()
            if request.partial or head.live:
                self._store.live(head)
                stack.enter_context(lease)
                live = self._open_live(head := self._store.head())
            changes = stack.enter_context(Changes(request.slice))
            catalogue, enrichers = read(request, self._store, head)
            with catalogue:
                request.progress.read(catalogue.schema, catalogue.id_column)
                failed = take_input(request, catalogue, enrichers, self._store, live, changes)
            old = live.manifest if live else None
            encoders = Encoders(request.encoder, request.config, old.encoders if old else {}, self._reopen)
            tower = choose_tower(request.config.tower, encoders.specs[MAIN_ENCODER], old)
            manifest = self._manifest(catalogue, encoders, tower, old)
            in_place = live if live and not request.rebuild and fits(live.manifest, manifest) else None
            spared = 0
            if live:
                take_live(live, changes, everything=request.kind == "sync" or not in_place)
                if request.kind == "sync":
                    spared = delete_absent(request, changes, failed, self._store.backend.name)
            run = Run(self._generations, live, changes, encoders, slice=request.slice, progress=request.progress)
            if not live:
                stack.callback(encoders.stop)
                if not head.building:
                    run.start_encoding(manifest.catalogue)
                self._store.backend.prepare()
                stack.enter_context(lease)
                self._claim_new_location(stack, run)
            if tower.blob:
                self._store.put(tower.blob)
            rebuilt = self._write(run, manifest, enrichers, in_place)
            report = IndexReport(
                schema=manifest.catalogue,
                **changes.counts(),
                spared=spared,
                encoded=run.encoded,
                failed=sorted([each for each in failed if changes.owns(each.id)] + run.refused, key=_line),
                missing=dict(catalogue.missing),
                rebuilt=rebuilt,
                lost_tower=bool(old and old.tower and not manifest.tower),
            )
            return report if in_place or rebuilt else replace(report, waiting_for=run.waiting_for())

    def _open_live(self, head: Head) -> Opened:
        backend = self._store.backend
        if head.slices and head.slices.done and self._request.kind != "sync":
            raise ConflictError(
                f"{len(head.slices.done)} of {head.slices.total} slices of a rebuild of {backend.name} are done, "
                "and would miss this change; run the other slices first, or a whole sync"
            )
        manifest = self._store.manifest(generation := self._store.live(head))
        return Opened(generation, manifest, backend.open_index(generation.name, manifest.layout))

    def _manifest(
        self, catalogue: Catalogue, encoders: Encoders, tower: ChosenTower, live: Manifest | None
    ) -> Manifest:
        request = self._request
        schema = live.catalogue if live and request.kind == "delete" else catalogue.schema
        kept = live if request.kind != "sync" else None
        if kept and not same_encoders(kept.encoders, encoders.specs):
            raise EncoderError(
                f"these encoders are not the ones that made {self._store.backend.name}, and {request.kind} keeps to "
                "those; leave them out, or call sync with the whole catalogue to encode it again"
            )
        return Manifest(
            catalogue=schema,
            id_column=kept.id_column if kept else catalogue.id_column,
            analyser_probe=analyser(schema.language).probe(),
            encoders=encoders.specs,
            shards=request.config.shards or (live.shards if live else 1),
            tower=tower.stored,
        )

    def _claim_new_location(self, stack: ExitStack, run: Run) -> None:
        head, backend = self._store.head(), self._store.backend
        if head.live:
            raise ConflictError(f"another writer has just made an index at {backend.name}; run this again")

        def leave_nothing(failure: object, *_: object) -> None:
            if failure and not run.written:
                with suppress(HybridSearchError):
                    self._generations.lease.check()
                    backend.destroy()

        if head == Head() and not self._request.slice:
            stack.push(leave_nothing)

    def _write(self, run: Run, manifest: Manifest, enrichers: Enrichers, in_place: Opened | None) -> bool:
        """Returns whether a new generation went live."""
        request, generations = self._request, self._generations
        if in_place:
            generations.change(lambda _: {"slices": None})  # a rebuild that waits for slices is out of date now
            run.write_in_place(in_place)
        target = in_place or run.build(manifest)
        name = target.generation.name
        if request.kind == "sync" or enrichers.names:
            generations.amend(name, enrichers=enrichers.names)
        if search := request.config.search:
            generations.change(lambda head: {"search": head.search.overlaid(search)})
        if request.slice and (not generations.lease.finish_alone() or run.waiting_for()):
            return False
        if in_place:
            generations.settle(name, target.manifest, target.index)
            if request.kind == "sync":
                self._store.backend.point_at(name)  # in case a run was killed between the head's swap and the alias's
        else:
            run.check(target)
            run.swap(target)
        generations.sweep()
        return not in_place


def _line(rejection: Rejection) -> int:
    return rejection.line or 0
