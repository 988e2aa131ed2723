"""Text to token ids, with a bounded amount of work however long the text is."""

import json
from typing import Any

from hybridsearch.encoders.files import ModelFiles

# English needs about five characters a token. The later sizes are for text that is mostly spaces or very long words.
_CHARACTERS_PER_TOKEN = (7, 32, 512)


class Tokenizer:
    """Text that spells a special token, such as "[SEP]", stays text, unless a Unigram vocabulary has it as a piece."""

    def __init__(self, files: ModelFiles, token_limit: int) -> None:
        import tokenizers

        library: Any = tokenizers
        self._token_limit = token_limit
        self._lowercases = bool(files.read_json("sentence_bert_config.json").get("do_lower_case"))
        path = files.folder / "tokenizer.json"
        tokenizer = library.Tokenizer.from_file(str(path)) if path.is_file() else _word_piece(library, files)
        self._options: dict[str, bool] = {}
        if hasattr(tokenizer, "compile"):
            tokenizer.padding, tokenizer.truncation = None, library.Truncation(token_limit)
            self._options["encode_special_tokens"] = True
            self._tokenizer, self._takes_tuples = tokenizer.compile(), True
        else:  # tokenizers 0.x, which transformers requires
            tokenizer.no_padding()
            tokenizer.enable_truncation(token_limit)
            tokenizer.encode_special_tokens = True
            self._tokenizer, self._takes_tuples = tokenizer, False

    def encode(self, *texts: str) -> tuple[list[int], list[int]]:
        """The token ids and segment ids of a text or a pair, with special tokens, cut at the token limit."""
        for ratio in _CHARACTERS_PER_TOKEN:
            size = ratio * self._token_limit
            heads = [self._head(text, size) for text in texts]
            inputs = [tuple(heads)] if len(heads) == 2 and self._takes_tuples else heads
            encoding = self._tokenizer.encode(*inputs, **self._options)
            if len(encoding) == self._token_limit or all(len(text) <= size for text in texts):
                break
        return encoding.ids, encoding.type_ids

    def _head(self, text: str, size: int) -> str:
        if len(text) > size:
            space = text.rfind(" ", size // 2, size)  # half a word would give other tokens than the whole
            text = text[: space if space > 0 else size]
        if not text.isascii():
            text = text.encode(errors="ignore").decode()  # the tokenizer refuses lone surrogates
        return text.lower() if self._lowercases else text


def _word_piece(library: Any, files: ModelFiles) -> Any:
    """BERT's tokenizer, for older models that come with a bare vocabulary."""
    if not (files.folder / "vocab.txt").is_file() or files.config.get("model_type") not in ("bert", "distilbert"):
        raise files.refusal("has no tokenizer.json; save its tokenizer into the same folder")
    words = (files.folder / "vocab.txt").read_text(encoding="utf-8").removesuffix("\n").split("\n")
    ids = {word: position for position, word in enumerate(words)}
    settings = files.read_json("tokenizer_config.json")
    description = {
        "version": "1.0",
        "added_tokens": [],
        "normalizer": {
            "type": "BertNormalizer",
            "clean_text": True,
            "handle_chinese_chars": settings.get("tokenize_chinese_chars", True),
            "strip_accents": settings.get("strip_accents"),
            "lowercase": settings.get("do_lower_case", True),
        },
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", ids["[CLS]"]], "sep": ["[SEP]", ids["[SEP]"]]},
        "model": {
            "type": "WordPiece",
            "unk_token": "[UNK]",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
            "vocab": ids,
        },
    }
    return library.Tokenizer.from_str(json.dumps(description))
