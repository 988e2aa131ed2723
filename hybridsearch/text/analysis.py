"""Text to tokens, in the same way for documents, queries, features and highlights.

Text is folded (case, accents, width), cut into *words* (letters apart from digits, `1,000` as `1000`, `1/2` whole,
characters and their pairs for scripts without spaces), and each word becomes one *token*: a unit after a number gets
its one spelling, and any other word its stem. So `18V`, `18-Volt` and `18 volts` all give `18 volt`.
"""

import re
import threading
import unicodedata
from functools import cache, lru_cache
from itertools import accumulate, filterfalse

import Stemmer

from hybridsearch.model.errors import ConfigError, hint

VERSION = 1
MAX_TOKEN_CHARS = 64
NO_STEMMING = ("none", "chinese", "japanese", "korean", "thai")

UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7af"
_INDIC = "\u0900-\u0963\u0970-\u0dff"  # `\w` leaves out these scripts' vowel signs
LETTER = rf"(?:[^\W\d_{UNSPACED}]|[{_INDIC}])"
_NUMBER = r"(?:\d+|(?<![\w.])(?=\.\d))(?:[.,]\d+)*(?:/\d+)?"
_WORD = re.compile(rf"{LETTER}+|{_NUMBER}|[{UNSPACED}]+")
_LETTERS = re.compile(rf"{LETTER}+")
_ASCII_WORD = re.compile(rf"[a-z]+|{_NUMBER}")
_UNSPACED_RUN = re.compile(f"[{UNSPACED}]{{2}}")
_THOUSANDS = re.compile(r"[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?")
# The breve of Cyrillic short i stays: it is a letter of its own, and stemmers look for it.
_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u00ad\u200b-\u200d](?<!\u0438\u0306)")
_MARKS = re.compile(r"""(?<=\d)(?:(?P<inch>"|'')|(?P<foot>')(?!s\b)|(?P<x> ?(?:\*|\bby\b) ?)(?=\d))""")
_POSSESSIVE = re.compile(r"(?<=[^\W\d])'(?=[st]\b)")
_BEFORE_FOLDING = str.maketrans(
    {"®": " ", "™": " ", "©": " ", "’": "'", "‘": "'", "´": "'", "′": "'", "“": '"', "”": '"', "″": '"', "×": " x "}
    | {fraction: f" {fraction}" for fraction in "¼½¾⅓⅔⅛⅜⅝⅞"}
)
_AFTER_FOLDING = str.maketrans({"⁄": "/", "ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})

_UNIT_SPELLINGS = (
    "inch in inches",
    "foot ft feet",
    "yard yd yds yards",
    "mm millimeter millimeters millimetre millimetres",
    "cm centimeter centimeters centimetre centimetres",
    "meter m meters metre metres",
    "ounce oz ounces",
    "pound lb lbs pounds",
    "mg milligram milligrams",
    "gram g gm gms grams",
    "kg kgs kilo kilos kilogram kilograms",
    "ml milliliter milliliters millilitre millilitres",
    "liter l ltr liters litre litres",
    "quart qt qts quarts",
    "gallon gal gals gallons",
    "volt v volts",
    "watt w watts",
    "amp amps ampere amperes",
    "hp horsepower",
    "gb gigabyte gigabytes",
    "tb terabyte terabytes",
    "square sq",
    "cubic cu",
    "pack pk packs",
    "piece pc pcs pieces",
)
UNITS = {spelling: line.split()[0] for line in _UNIT_SPELLINGS for spelling in line.split()}

_PUNCTUATION = re.compile(r"[\W_]+")
_CODE_PART = re.compile(r"\d+|[^\W\d_]+")
_MORE_AFTER_A_NUMBER = re.compile(r"\d\D")
_SHORTEST_START = 4
_MAX_STARTS = 3

_PROBE = "The runners' 1½\" Häuser, chevaux corriendo: 18V batteries organizing 1,000 книгами 電動工具"


def fold(text: str) -> str:
    """Lower case, with no accents and no typographic variants."""
    if text.isascii():
        return text.lower()
    decomposed = unicodedata.normalize("NFKD", text.translate(_BEFORE_FOLDING)).casefold()
    return unicodedata.normalize("NFC", _ACCENTS.sub("", decomposed)).translate(_AFTER_FOLDING)


def split_words(text: str) -> list[str]:
    text = fold(text)
    if "'" in text or '"' in text or "*" in text or "by" in text:
        text = _POSSESSIVE.sub("", _MARKS.sub(lambda mark: f" {mark.lastgroup} ", text))
    if text.isascii():
        return _ASCII_WORD.findall(text)
    words: list[str] = []
    for word in _WORD.findall(text):
        if _UNSPACED_RUN.match(word):
            words += [word[start : start + size] for start in range(len(word)) for size in (1, 2)][:-1]
        else:
            words.append(word)
    return words


def identifier_key(text: str) -> str:
    """What is left of a SKU or barcode without its case and punctuation."""
    return _PUNCTUATION.sub("", fold(text))[:MAX_TOKEN_CHARS]


def start_key(text: str) -> str:
    """The key of `text` as the start of a longer code. No whole code has it."""
    return f"{identifier_key(text)[: MAX_TOKEN_CHARS - 1]}*"


def start_keys(code: str) -> list[str]:
    """Where a shopper may stop typing: `RW8111-7` is a size of `RW8111`, and `DCD771C2` a kit of `DCD771`."""
    if not _MORE_AFTER_A_NUMBER.search(code):  # a barcode, or only words
        return []
    starts = accumulate(_CODE_PART.findall(fold(code))[:-1])
    long_enough = (start for start in starts if _SHORTEST_START <= len(start) < MAX_TOKEN_CHARS and not start.isalpha())
    return [f"{start}*" for start in long_enough][:_MAX_STARTS]


def accented_words(text: str) -> set[str]:
    """The words, in lower case, that folding would spell otherwise."""
    chunks = () if text.isascii() else filterfalse(str.isascii, text.lower().split())
    return {word for chunk in chunks for word in _accented_in(chunk)}


@lru_cache(maxsize=100_000)
def _accented_in(chunk: str) -> list[str]:
    return [word for word in _LETTERS.findall(chunk) if fold(word) != word]


class Analyser:
    """Get one from `analyser`, so that its cache of stems is shared."""

    def __init__(self, language: str) -> None:
        known = [*Stemmer.algorithms(), *NO_STEMMING]
        if language not in known:
            raise ConfigError(f"unknown language {language!r}; {hint(language, known)}")
        self.language = language
        self._local = threading.local()  # a stemmer is not thread-safe
        self.token = lru_cache(maxsize=100_000)(self._token)

    def _token(self, word: str) -> str:
        if not word[0].isalpha():
            word = word.replace(",", "" if _THOUSANDS.fullmatch(word) else ".")
            word = f"0{word}" if word[0] == "." else word
        elif self.language not in NO_STEMMING:
            if not hasattr(self._local, "stemmer"):
                self._local.stemmer = Stemmer.Stemmer(self.language, 0)
            word = self._local.stemmer.stemWord(word) or word
        return word[:MAX_TOKEN_CHARS]

    def tokens_of(self, words: list[str]) -> list[str]:
        """One token for each word."""
        tokens = list(map(self.token, words))
        if not UNITS.keys().isdisjoint(words):
            for at in range(1, len(words)):
                if words[at] in UNITS and (words[at - 1][-1].isdigit() or words[at - 1] in ("sq", "cu")):
                    tokens[at] = self.token(UNITS[words[at]])
        return tokens

    def tokens(self, text: str) -> list[str]:
        return self.tokens_of(split_words(text))

    def probe(self) -> str:
        """Stemmers drift between releases. An index keeps this sample, to notice."""
        return f"{VERSION} {' '.join(self.tokens(_PROBE))}"


analyser = cache(Analyser)
