"""The id column and the fields. What the user says comes first, then what the location has, then inference."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from hybridsearch.model.config import Config
from hybridsearch.model.errors import ConfigError, InputError, hint
from hybridsearch.model.schema import Field, Schema, plain_name
from hybridsearch.sources.inference import infer_field, likeliest_title, outgrows, reading_order
from hybridsearch.sources.limits import MAX_FIELDS
from hybridsearch.sources.names import IDS, words
from hybridsearch.sources.profile import Column, Profile, too_many_fields

_WHOLE = ("stored", "private")  # an object of such a type has no fields of its own
_TITLE = Field(type="text", search="primary", embed=True)


@dataclass(frozen=True, slots=True)
class Choices:
    config: Config
    known: Schema | None
    text: Sequence[str]
    keyword: Sequence[str]

    @property
    def known_fields(self) -> dict[str, Field]:
        return self.known.fields if self.known else {}

    @property
    def named(self) -> list[str]:
        return [*self.config.fields, *self.text, *self.keyword]

    @property
    def opaque(self) -> set[str]:
        return {name for name, field in (self.known_fields | self.config.fields).items() if field.type in _WHOLE}

    def fields(self, columns: Mapping[str, Column], preset: Mapping[str, Field], *, typed: bool) -> dict[str, Field]:
        """Every column's field. A name that matches no column is left for `schema` to refuse."""
        known = self.known_fields
        inferred = {
            name: infer_field(name, column, typed=typed)
            for name, column in columns.items()
            if column.values and name not in known and name not in preset
        } | {name: field for name, field in preset.items() if name not in known}
        widened = {
            name: infer_field(name, columns[name], typed=typed)
            for name, field in known.items()
            if name in columns and outgrows(name, field, columns[name])
        }
        fields, names = known | widened | inferred, [*columns, *known, *preset]
        text = list(filter(None, (match(name, names) for name in self.text)))
        for name in text:
            if name not in fields or fields[name].type != "text":
                primary = name in fields and fields[name].search == "primary"
                fields[name] = _TITLE if primary else Field(type="text")
        for name in filter(None, (match(name, names) for name in self.keyword)):
            if name not in fields or not fields[name].categorical:
                fields[name] = Field(type="keyword", search=fields[name].search if name in fields else "off")
        configured = {found: field for name, field in self.config.fields.items() if (found := match(name, names))}
        fields |= configured
        if not any(field.type == "text" and field.search == "primary" for field in fields.values()):
            free = {name: field for name, field in inferred.items() if fields[name] is field and not known}
            if title := next((name for name in text if name not in configured), likeliest_title(free, columns)):
                fields[title] = _TITLE
        for name, field in fields.items():
            told = name in configured and "variant" in field.model_fields_set
            varies = (name in columns and columns[name].variant) or (name in known and known[name].variant)
            if varies and not told and field.type not in ("text", *_WHOLE):
                fields[name] = field.model_copy(update={"variant": True})
        whole = tuple(f"{name}." for name, field in fields.items() if field.type in _WHOLE)
        new = [name for name in fields if name not in known and not name.startswith(whole)]
        if configured.keys() >= set(new):
            new = [name for name in configured if name in new]
        else:
            new.sort(key=lambda name: reading_order(name, fields[name]))
        if sum(fields[name].type != "private" for name in (*known, *new)) > MAX_FIELDS:
            raise too_many_fields(MAX_FIELDS)
        return {name: fields[name] for name in (*known, *new)}

    def schema(self, fields: dict[str, Field], columns: Collection[str]) -> Schema:
        for name in self.named:
            if not match(name, fields):
                fault = "is the id, which takes no settings" if match(name, ["id"]) else "is not a column"
                raise ConfigError(f"{name!r} {fault}; {hint(plain_name(name), dict.fromkeys([*fields, *columns]))}")
        if both := {match(name, fields) for name in self.text} & {match(name, fields) for name in self.keyword}:
            raise ConfigError(f"{both.pop()!r} is named by both --text and --keyword; choose one")
        language = self.config.language or (self.known.language if self.known else None)
        return Schema.parse({"fields": fields} | ({"language": language} if language else {}), origin="the schema")


def match(name: str, names: Collection[str]) -> str | None:
    """The one of `names` that a user means, whatever its case and punctuation."""
    return name if name in names else next((other for other in names if plain_name(other) == plain_name(name)), None)


def choose_id(profile: Profile, source: str, *, asked: str | None, known: str | None, partial: bool) -> str:
    filled = {name: column for name, column in profile.columns.items() if column.values and "." not in name}
    if partial and "id" in filled:  # a patch names its document as searches return it
        return "id"
    if asked:
        if found := match(asked, filled):
            return found
        raise InputError(f"the id column {asked!r} is missing from {source}, or empty; {hint(asked, filled)}")
    if known and (found := match(known, filled)):
        return found
    named = sorted((name for name in filled if words(name) in IDS), key=lambda name: IDS.index(words(name)))
    # Such as `listing_id`. If there were two, a guess might change from one night to the next.
    others = [name for name in filled if words(name).endswith("_id")]
    if not named and len(others) == 1 and len(filled[others[0]].distinct) == filled[others[0]].sampled:
        named = others
    if not named:
        raise InputError(f"found no id column in {source}; name the one that never changes with --id: {_list(filled)}")
    return next((name for name in named if 2 * filled[name].values > profile.rows), named[0])


def _list(names: Collection[str]) -> str:
    return hint("", [name[:40] for name in names])
