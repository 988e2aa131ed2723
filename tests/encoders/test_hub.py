import huggingface_hub

from hybridsearch.encoders import load_encoder
from tests.encoders.tiny_models import write_encoder


def test_a_download_that_has_lost_a_file_is_made_whole_at_the_same_commit(tmp_path, cache, monkeypatch):
    snapshot, asked = tmp_path / ("a" * 40), []

    def download(name, *, revision, allow_patterns):
        asked.append(revision)
        return str(write_encoder(snapshot, token_limit=64))

    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    load_encoder("shop/tiny")
    asked.clear()
    load_encoder("shop/tiny")
    assert not asked

    (snapshot / "sentence_bert_config.json").unlink()  # as when transformers fills an emptied cache again
    assert load_encoder("shop/tiny").token_limit == 64
    assert set(asked) == {snapshot.name}
