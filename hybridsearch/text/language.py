"""A language's own words, which spelling correction must not mistake for slips."""

import re
from collections.abc import Iterator
from functools import cache
from importlib.util import find_spec
from itertools import chain, islice
from pathlib import Path

from hybridsearch.text.analysis import LETTER, fold

_COUNT = 130_000
_CODES = {
    "arabic": "ar", "catalan": "ca", "czech": "cs", "danish": "da", "dutch": "nl", "english": "en", "finnish": "fi",
    "french": "fr", "german": "de", "greek": "el", "hindi": "hi", "hungarian": "hu", "indonesian": "id",
    "italian": "it", "lithuanian": "lt", "norwegian": "nb", "polish": "pl", "portuguese": "pt", "romanian": "ro",
    "russian": "ru", "serbian": "sh", "spanish": "es", "swedish": "sv", "tamil": "ta", "turkish": "tr",
    "persian": "fa", "porter": "en", "dutch_porter": "nl",
}  # fmt: skip


@cache
def language_words(language: str) -> str:
    """The language's words from wordfreq, the commonest first, between spaces; none for a language that it lacks.

    Loading the list is slow, and it may change between releases, so an index keeps a copy.
    """
    if language not in _CODES:
        return " "
    ranked = islice(chain.from_iterable(_bands(_CODES[language])), _COUNT)
    folded = [word if word.isascii() else fold(word) for word in ranked]  # they are in lower case already
    is_word = re.compile(f"{LETTER}+").fullmatch  # `isalpha` is quicker, but takes a vowel sign for no letter
    return f" {' '.join(dict.fromkeys(word for word in folded if word.isalpha() or is_word(word)))} "


def _bands(code: str) -> Iterator[list[str]]:
    """The lists of equally common words in a file of wordfreq's, whose format its `read_cBpack` describes.

    Importing wordfreq, and reading the rare words too, would take several times as long as all of this.
    """
    import gzip

    import msgpack

    package = find_spec("wordfreq")
    assert package and package.origin  # it is a requirement
    folder = Path(package.origin).with_name("data")
    large = folder / f"large_{code}.msgpack.gz"
    with gzip.open(large if large.exists() else folder / f"small_{code}.msgpack.gz") as file:
        items = msgpack.Unpacker(file, read_size=1 << 16)
        items.read_array_header()
        items.skip()  # the format's name
        yield from items
