"""From what the user named, a folder or a model on the Hugging Face hub, to files on disk."""

import os
import re
from os import PathLike
from pathlib import Path

from hybridsearch.encoders.cache import key_of, recall, remember
from hybridsearch.encoders.files import ONNX_FILES, SAFETENSORS, SMALL_FILES, ModelFiles
from hybridsearch.model.errors import EncoderError

Source = str | PathLike[str]

_HUB_NAME = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*", re.ASCII)


def locate(source: Source, revision: str | None = None) -> ModelFiles:
    """A folder wins over a hub name. A name with no owner is one of sentence-transformers' models."""
    folder = Path(source).expanduser()
    if os.fspath(source) and folder.is_dir():
        if revision is not None:
            raise EncoderError(f"{source} is a folder, which has no revision {revision!r}; leave the revision out")
        return ModelFiles(folder.resolve(), str(folder.resolve()))
    if not isinstance(source, str) or not _HUB_NAME.fullmatch(source) or folder.exists():
        raise EncoderError(f"{os.fspath(source)!r} is not a folder; name a model's folder, or owner/name on the hub")
    return from_hub(source if "/" in source else f"sentence-transformers/{source}", revision)


def from_hub(name: str, revision: str | None) -> ModelFiles:
    """The hub is asked once. After that, even a branch stays at the commit that it had then."""
    commit = revision
    if note := recall(key_of("hub", name, revision)):
        folder, *paths = map(Path, note.splitlines())
        commit = folder.name
        # Other libraries share the hub's cache. One that fills it again leaves out the files that it has no use for.
        if all(path.exists() for path in (folder, *paths)):
            return ModelFiles(folder, name, commit)
    files = _download(name, commit, *SMALL_FILES)
    for weights in (SAFETENSORS, *ONNX_FILES) if files.is_buildable else ONNX_FILES:
        if (_download(name, files.revision, f"{weights}*").folder / weights).is_file():
            for alias in (revision, files.revision):
                remember(key_of("hub", name, alias), "\n".join(map(str, (files.folder, *files.paths))))
            break
    return files


def _download(name: str, revision: str | None, *patterns: str) -> ModelFiles:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import snapshot_download

    try:
        folder = Path(snapshot_download(name, revision=revision, allow_patterns=list(patterns)))
    except Exception as error:  # the client lets through the errors of whichever HTTP library it uses
        raise EncoderError(
            f"cannot get {name}{f' at {revision}' if revision else ''} from the Hugging Face hub "
            f"({type(error).__name__}); check the name and the network, or name a folder that holds the model"
        ) from error
    return ModelFiles(folder, name, folder.name)
