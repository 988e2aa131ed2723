"""A transformer and its tokenizer, ready to run. Encoders, cross-encoders and taggers are built on it."""

from pathlib import Path
from weakref import WeakValueDictionary

from hybridsearch.encoders.cache import cached_folder, key_of
from hybridsearch.encoders.files import ModelFiles
from hybridsearch.encoders.session import Output, Precision, Session
from hybridsearch.encoders.tokens import Tokenizer
from hybridsearch.model.errors import HybridSearchError

_GRAPH_VERSION = 3  # raise it when the graphs that we write change, so that cached ones are made again
_loaded: WeakValueDictionary[str, Network] = WeakValueDictionary()


class Network:
    """Runs one text a call on the calling thread, so there is no padding and no text affects another."""

    def __init__(self, files: ModelFiles, output: Output, precision: Precision, token_limit: int) -> None:
        def write(folder: Path) -> None:
            from hybridsearch.encoders.conversion import convert

            convert(files, output, precision, self.tokenizer, folder)

        self.token_limit = token_limit
        self.tokenizer = Tokenizer(files, token_limit)
        key = key_of(_GRAPH_VERSION, files.weights_digest, files.config, output, precision)
        self.run = Session(cached_folder("graphs", key, write)).run


def load_network(files: ModelFiles, output: Output, precision: Precision, token_limit: int | None = None) -> Network:
    """The process holds one copy of each model, for as long as anything uses it."""
    if precision not in ("int8", "fp32"):
        raise files.refusal(f"cannot run in {precision!r}; choose int8 or fp32")
    try:
        token_limit = _token_limit(files, token_limit)
        key = key_of(files.digest, output, precision, token_limit)
        if (network := _loaded.get(key)) is None:
            network = Network(files, output, precision, token_limit)
            network.run(*network.tokenizer.encode("a"))  # a graph that cannot run is refused now, not in a search
    except HybridSearchError:
        raise
    except Exception as error:  # tokenizers, safetensors and ONNX Runtime raise plain Exceptions for bad files
        raise files.refusal(
            f"cannot be loaded ({type(error).__name__}: {str(error)[:300]}); save or download it again"
        ) from error
    return _loaded.setdefault(key, network)


def _token_limit(files: ModelFiles, known: int | None) -> int:
    """The limit that sentence-transformers uses. The one in tokenizer.json is a leftover of training."""
    declared = (
        files.read_json("sentence_bert_config.json").get("max_seq_length")
        or known
        or files.read_json("tokenizer_config.json").get("model_max_length")
    )
    positions = files.config.get("max_position_embeddings", 512) - files.first_position
    return int(min(declared or positions, positions))
