"""A document as the text that the encoder reads."""

import re

from hybridsearch.model.schema import PATH_SEPARATOR, Document, Schema, field_values

_WORD = re.compile(r"[^\W_]+")


def encoder_text(schema: Schema, document: Document) -> str:
    """The `embed` fields, title first. Prose is kept whole; a keyword or a path's step is said only once."""
    title = schema.primary[0]
    parts: list[str] = []
    said, heard = "", 0  # the words of the title and of the keywords so far
    for name in (title, *(name for name in schema.fields if name != title)):
        field = schema.fields[name]
        if not field.embed:
            continue
        values = field_values(document, name)
        if field.type == "text":
            parts += values
            heard += len(values) if name == title else 0
            continue
        if field.type == "path":
            values = [step for path in values for step in path.split(PATH_SEPARATOR)]
        said = said or _words(" ".join(parts[:heard]))
        new = []
        for value in values:
            if (words := _words(value)) not in said:
                said += words
                new.append(value.replace("_", " "))
        if new:
            parts.append(", ".join(new))
    return " ".join(parts)


def _words(text: str) -> str:
    return f" {' '.join(_WORD.findall(text.casefold()))} "
