import pytest
from hypothesis import given
from hypothesis import strategies as st

from hybridsearch.model.errors import ConfigError
from hybridsearch.text.analysis import MAX_TOKEN_CHARS, analyser, identifier_key, split_words


@pytest.mark.parametrize(
    ("language", "spellings"),
    [
        ("english", ["18V", "18-Volt", "18 volts", "１８Ｖ"]),
        ("english", ['1/2"', "½ in.", "1/2-inch", "1/2”"]),
        ("english", ["2x4", "2 X 4", "2×4", "2*4", "2 by 4"]),
        ("english", ["1,000 lbs", "1000lb", "1000 pounds"]),
        ("english", [".5 oz", "0.5oz", "0,5 ounce"]),
        ("english", ["Men's Batteries", "mens battery", "MEN’S BATTERY®"]),
        ("english", ["Café", "cafe", "cafe\u0301", "CA\u00adFE"]),
        ("german", ["Häuser", "Haus", "hauses"]),
        ("german", ["Straße", "STRASSE"]),
        ("french", ["chevaux", "cheval"]),
        ("spanish", ["Lámparas", "lampara"]),
        ("russian", ["книгами", "Книга"]),
        ("russian", ["Красный", "красная", "красные"]),
        ("turkish", ["IŞIK", "ışık"]),
    ],
)
def test_spellings_of_one_thing_give_the_same_tokens(language, spellings):
    first, *others = map(analyser(language).tokens, spellings)
    assert first
    assert all(tokens == first for tokens in others)


def test_what_differs_stays_apart():
    tokens = analyser("english").tokens
    assert tokens("made in 1.5 in") == ["made", "in", "1.5", "inch"]
    assert len({tuple(tokens(text)) for text in ("1/2", "12", "1.2", "1 2")}) == 4
    assert analyser("none").tokens("Batteries") == ["batteries"]
    assert split_words("किताब घर") == ["किताब", "घर"]
    assert split_words("電動工具") == ["電", "電動", "動", "動工", "工", "工具", "具"]


@given(st.text(), st.sampled_from(["english", "greek", "japanese"]))
def test_any_text_gives_tokens_that_an_engines_whitespace_analyser_keeps(text, language):
    tokens = analyser(language).tokens(text)
    assert " ".join(tokens).split() == tokens
    assert all(len(token) <= MAX_TOKEN_CHARS for token in tokens)
    assert len(tokens) == len(split_words(text))


def test_an_identifier_has_one_key_however_it_is_punctuated():
    assert {identifier_key(text) for text in ("DCD-771_c2", "dcd 771 C2", "ＤＣＤ771.c/2")} == {"dcd771c2"}


def test_an_unknown_language_names_the_nearest():
    with pytest.raises(ConfigError, match="did you mean 'german'"):
        analyser("germn")
