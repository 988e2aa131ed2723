"""The one config, for Python and the command line. Everything in it is optional."""

import tomllib
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field as Constraint
from pydantic import SecretStr, field_validator

from hybridsearch.model.errors import ConfigError
from hybridsearch.model.schema import Field
from hybridsearch.model.settings import Settings

Mode = Literal["lexical", "hybrid"]


class Connection(Settings):
    """How to reach a cluster. A key left out is read from `HYBRIDSEARCH_<KEY>`. None of this is ever stored."""

    username: str | None = None
    password: SecretStr | None = None
    api_key: SecretStr | None = None
    ca_certs: Path | None = None
    aws_region: str | None = None  # signs requests with SigV4


class Experiment(Settings):
    """Two stored rankers, tried on live traffic.

    `interleave` mixes both in every list, by team draft. `split` gives each `context["user"]` one of them.
    """

    name: str
    kind: Literal["interleave", "split"]
    rankers: tuple[str, str]


class SearchSettings(Settings):
    """Stored with the location, so that every searcher, and training, use the same."""

    window: int = Constraint(default=50, ge=1, le=1000)  # candidates from each leg
    modes: dict[str, Mode] = {}  # by intent, in place of the intent's own
    intents: tuple[str, ...] = ()  # plugins' names
    features: tuple[str, ...] = ()  # plugins' names
    entity_model: str | None = None  # a token-classification model, which adds to the catalogue's entities
    experiment: Experiment | None = None

    @field_validator("entity_model", "experiment", mode="before")
    @classmethod
    def _none(cls, value: Any) -> Any:
        """TOML has no null, and a key left out keeps its stored value."""
        return None if value == "none" else value

    def overlaid(self, given: Self) -> Self:
        """These settings, with the keys that `given` names in place of their own."""
        return self.model_copy(update={key: getattr(given, key) for key in given.model_fields_set})


class Config(Settings):
    """A setting left out keeps the value that the location has, or else is inferred."""

    id: str | None = None  # the column that identifies a document
    language: str | None = None
    fields: dict[str, Field] = {}
    decimal: Literal[".", ","] | None = None  # for a column whose numbers all read both ways, such as 1.234
    date_order: Literal["day-first", "month-first"] | None = None  # likewise, for 01/02/2030
    encoder: str | None = None  # a hub name, a folder or a plugin's name; the vector leg searches its vectors
    extra_encoders: dict[str, str] | None = None  # each gives the feature `cosine.<name>`
    tower: str | None = None  # the file of a two-tower model, which gives the feature `tower`; or "none"
    enrich: tuple[str, ...] = ()  # plugins' names
    shards: int | None = Constraint(default=None, ge=1, le=64)
    search: SearchSettings | None = None
    connection: Connection = Constraint(default_factory=Connection)


ConfigLike = Config | Mapping[str, Any] | str | PathLike[str] | None


def load_config(config: ConfigLike) -> Config:
    """Take a `Config`, the same as a mapping, or the path of a TOML file."""
    if isinstance(config, Config):
        return config
    if config is None or isinstance(config, Mapping):
        return Config.parse(dict(config or {}), origin="config")
    return Config.parse(read_toml(Path(config)), origin=str(config))


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise ConfigError(f"cannot read {path}: {error.strerror}; check the path") from None
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{path} is not TOML in UTF-8: {error}") from None
