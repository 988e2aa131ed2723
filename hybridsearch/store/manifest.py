"""What one generation is made of. It never changes while the generation exists."""

from hybridsearch.backends.protocol import Layout
from hybridsearch.encoders import EncoderSpec
from hybridsearch.model.errors import LocationError
from hybridsearch.model.schema import Schema
from hybridsearch.model.settings import Settings
from hybridsearch.text.analysis import analyser

MAIN_ENCODER = "main"
TOWER = "<tower>"  # the name of the product tower's vector in a record


class StoredTower(Settings):
    blob: str
    dimensions: int


class Manifest(Settings):
    catalogue: Schema
    id_column: str
    analyser_probe: str
    encoders: dict[str, EncoderSpec]  # `MAIN_ENCODER`, whose vectors the vector leg searches, comes first
    shards: int = 1
    tower: StoredTower | None = None  # a two-tower model over the main encoder's vectors

    @property
    def dimensions(self) -> dict[str, int]:
        """Of a record's vectors, in their order."""
        sizes = {name: spec.dimensions for name, spec in self.encoders.items()}
        return sizes | {TOWER: self.tower.dimensions} if self.tower else sizes

    @property
    def blobs(self) -> tuple[str, ...]:
        """The keys of the models that are stored with the generation."""
        return tuple(each.blob for each in (*self.encoders.values(), self.tower) if each and each.blob)

    @property
    def layout(self) -> Layout:
        return Layout(self.catalogue, self.encoders[MAIN_ENCODER].dimensions, self.shards)

    def check_analyser(self) -> None:
        if analyser(self.catalogue.language).probe() != self.analyser_probe:
            raise LocationError(
                "the index was made with a stemmer that gives other tokens than the installed one; "
                "run hybrid-index again, or install the PyStemmer release that made it"
            )
