"""The config file that `--dry-run` prints."""

import tomli_w

from hybridsearch.model.schema import Field
from hybridsearch.sources.catalogue import Catalogue

_FIELDS = '[fields]  # shoppers get each with every hit, unless its type is "private"'


def schema_toml(catalogue: Catalogue) -> str:
    """A config file that gives the catalogue's schema, with one line for each field."""
    lines = [_pair("id", catalogue.id_column), _pair("language", catalogue.schema.language), "", _FIELDS]
    for name, field in catalogue.schema.fields.items():
        settings = ", ".join(_pair(key, value) for key, value in _essentials(field).items())
        lines.append(f"{_pair(name, 0).removesuffix('0')}{{ {settings} }}")
    return "\n".join(lines) + "\n"


def _pair(key: str, value: object) -> str:
    return tomli_w.dumps({key: value}).strip()


def _essentials(field: Field) -> dict[str, object]:
    """The settings that differ from what the earlier ones imply."""
    settings: dict[str, object] = {"type": field.type}
    for key in ("entity", "search", "embed", "weight", "variant", "publishes"):
        if getattr(Field.model_validate(settings), key) != getattr(field, key):
            settings[key] = getattr(field, key)
    return settings
