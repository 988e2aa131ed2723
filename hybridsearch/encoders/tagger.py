"""Named entities in a short text, from a token-classification model."""

import re
from typing import Self

from hybridsearch.encoders.files import ModelFiles
from hybridsearch.encoders.hub import Source, locate
from hybridsearch.encoders.network import load_network
from hybridsearch.encoders.session import Precision

DEFAULT_TAGGER = "dslim/bert-base-NER"

_WORD = re.compile(r"[\w\u0300-\u036f]+|\S")


class EntityTagger:
    def __init__(self, files: ModelFiles, *, precision: Precision = "int8") -> None:
        self._network = load_network(files, "token_logits", precision)
        self._labels = {int(number): label for number, label in files.config.get("id2label", {}).items()}
        if "O" not in self._labels.values():
            raise files.refusal("has no label O in id2label; choose a model that was trained to tag entities")

    @classmethod
    def load(
        cls, source: Source = DEFAULT_TAGGER, *, revision: str | None = None, precision: Precision = "int8"
    ) -> Self:
        return cls(locate(source, revision), precision=precision)

    def tag(self, text: str) -> list[tuple[str, str]]:
        """Each entity's label and its span of `text`, in order. Words past the model's token limit are not read."""
        spans: list[tuple[str, int, int]] = []
        open_label = None
        for word, tag in self._tag_words(text):
            mark, _, label = tag.partition("-") if tag[1:2] == "-" else ("I", "", tag)
            if label == open_label and mark in "IEL":
                spans[-1] = (label, spans[-1][1], word.end())
            elif label != "O":
                spans.append((label, word.start(), word.end()))
            open_label = label if label != "O" and mark in "BI" else None
        return [(label, text[start:end]) for label, start, end in spans]

    def _tag_words(self, text: str) -> list[tuple[re.Match[str], str]]:
        """A word has the tag of its first token, which is the one that such models are trained on."""
        opening, closing = self._network.tokenizer.encode("")[0]
        has_case = not (text.islower() or text.isupper())
        ids, starts = [opening], []
        for word in _WORD.finditer(text):
            space = " " if text[word.start() - 1 : word.start()].isspace() else ""  # part of the token, for RoBERTa
            # A cased model finds nothing in lower case, and names everywhere in title case. Its vocabulary knows
            # which words are names: those that take fewer tokens with a capital.
            spellings = [word.group()] if has_case else [word.group().lower(), word.group().capitalize()]
            pieces = min((self._network.tokenizer.encode(space + s)[0][1:-1] for s in spellings), key=len)
            if len(ids) + len(pieces) >= self._network.token_limit:
                break
            if pieces:
                starts.append((word, len(ids)))
                ids += pieces
        best = self._network.run([*ids, closing], [0] * (len(ids) + 1)).argmax(axis=1)
        return [(word, self._labels[best[start]]) for word, start in starts]
