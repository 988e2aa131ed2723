"""A document's words, tokens, identifiers and values, worked out once for the index, the record and the lexicon."""

from dataclasses import dataclass

from hybridsearch.model.columns import Values, product_values
from hybridsearch.model.schema import Document, Schema, field_values
from hybridsearch.text.analysis import accented_words, analyser, identifier_key, split_words, start_keys

_SHORTEST_SEARCHED_ID = 5  # a shorter id is a row number, which shoppers do not type


@dataclass(frozen=True, slots=True)
class Analysed:
    document: Document
    words: dict[str, list[str]]  # for each searched field that has any
    tokens: dict[str, list[str]]
    identifiers: list[str]
    accented: set[str]
    values: Values


def analyse(schema: Schema, document: Document) -> Analysed:
    words, accented = {}, set()
    for name in schema.searched:
        if found := split_words(text := " ; ".join(map(str, field_values(document, name)))):
            words[name] = found
            accented |= accented_words(text)
    codes = [str(value) for name in schema.identifiers for value in field_values(document, name)]
    starts = [key for code in codes for key in start_keys(code)]
    if len(own := document["id"]) >= _SHORTEST_SEARCHED_ID and any(map(str.isdigit, own)):
        codes.append(own)
    tokens_of = analyser(schema.language).tokens_of
    return Analysed(
        document=document,
        words=words,
        tokens={name: tokens_of(found) for name, found in words.items()},
        identifiers=[key for key in dict.fromkeys([*map(identifier_key, codes), *starts]) if key],
        accented=accented,
        values=product_values(schema, document),
    )
