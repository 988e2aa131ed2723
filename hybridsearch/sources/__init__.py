"""How files become documents.

records -> a shop's own format -> profile of every column -> schema -> clean documents -> enrich -> one for each id
"""

from hybridsearch.sources.catalogue import Catalogue, Row
from hybridsearch.sources.cleaning import Enricher, clean
from hybridsearch.sources.config_file import schema_toml
from hybridsearch.sources.reading import read_catalogue
from hybridsearch.sources.rendering import encoder_text

__all__ = ["Catalogue", "Enricher", "Row", "clean", "encoder_text", "read_catalogue", "schema_toml"]
