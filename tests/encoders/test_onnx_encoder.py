import subprocess
import sys

import ml_dtypes
import numpy as np
import onnx
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import load_file

from hybridsearch.encoders import OnnxEncoder, load_encoder
from hybridsearch.model.errors import EncoderError
from tests.encoders.tiny_models import (
    VOCABULARY,
    edit_json,
    edit_weights,
    forward,
    random_words,
    write_encoder,
    write_json,
)

pytestmark = pytest.mark.usefixtures("cache")


@pytest.mark.parametrize(("pooling", "dense"), [("mean_tokens", False), ("cls_token", False), ("mean_tokens", True)])
@pytest.mark.parametrize(("precision", "min_cosine"), [("fp32", 0.999999), ("int8", 0.995)])
def test_vectors_match_a_numpy_forward_pass(tmp_path, pooling, dense, precision, min_cosine):
    folder = write_encoder(tmp_path / "tiny", pooling=pooling, dense=dense)
    encoder = OnnxEncoder.load(folder, precision=precision)
    for count in (0, 10, 200, 400):
        words = random_words(count)
        states, _ = forward(folder, words[:254])
        expected = states[0] if pooling == "cls_token" else states.mean(axis=0)
        if dense:
            head = load_file(folder / "2_Dense/model.safetensors")
            expected = np.tanh(head["linear.weight"] @ expected + head["linear.bias"])
        assert encoder.encode_documents([" ".join(words)])[0] @ expected / np.linalg.norm(expected) > min_cosine


@settings(derandomize=True, max_examples=30, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.text(st.characters(), max_size=30), max_size=6))
def test_a_vector_does_not_depend_on_its_neighbours(folder, texts):
    encoder = load_encoder(folder)
    together = encoder.encode_documents(texts)
    assert together.shape == (len(texts), 32)
    for text, vector in zip(texts, together, strict=True):
        assert np.array_equal(encoder.encode_documents([text])[0], vector)


@pytest.mark.parametrize("declared", [True, False])
def test_prefixes_are_declared_or_known_from_the_name(tmp_path, folder, declared):
    prefixed = write_encoder(tmp_path / ("other" if declared else "e5-small-v2"))
    if declared:
        edit_json(prefixed / "config_sentence_transformers.json", prompts={"query": "query: ", "passage": "passage: "})
    encoder, plain = load_encoder(prefixed), load_encoder(folder)
    assert np.array_equal(encoder.encode_queries(["oak"]), plain.encode_queries(["query: oak"]))
    assert np.array_equal(encoder.encode_documents(["oak"]), plain.encode_queries(["passage: oak"]))


@pytest.mark.parametrize(
    ("text", "equivalent"),
    [
        ("red sofa " * 5_000_000, "red sofa " * 127),
        ("red" + " " * 20_000 + "sofa", "red sofa"),
        ("oak [SEP] lamp", "oak [ sep ] lamp"),
        ("oak\ud800 lamp", "oak lamp"),
    ],
    ids=["long", "spaces", "special token", "lone surrogate"],
)
def test_awkward_text(folder, text, equivalent):
    assert np.array_equal(*load_encoder(folder).encode_documents([text, equivalent]))


def test_one_string_is_not_taken_for_a_list_of_letters(folder):
    with pytest.raises(EncoderError, match="list"):
        load_encoder(folder).encode_queries("sofa")


def test_weights_saved_again_in_the_same_folder_are_used(folder):
    before = load_encoder(folder).encode_queries(["oak"])[0]
    edit_weights(folder, lambda weights: {f"bert.{k}": v.astype(ml_dtypes.bfloat16) for k, v in weights.items()})
    assert load_encoder(folder).encode_queries(["oak"])[0] @ before > 0.995
    write_encoder(folder, seed=1)
    assert load_encoder(folder).encode_queries(["oak"])[0] @ before < 0.9


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda f: (f / "modules.json").unlink(), "pooling is unknown"),
        (lambda f: (f / "config.json").unlink(), "no config.json"),
        (lambda f: (f / "vocab.txt").unlink(), "no tokenizer.json"),
        (lambda f: (f / "model.safetensors").unlink(), "no weights"),
        (lambda f: (f / "model.safetensors").write_text("version 1\noid sha256:0"), "cannot be loaded"),
        (lambda f: (f / "config.json").write_text("{"), "unreadable config.json"),
        (lambda f: (f / "config.json").write_text("[1]"), "config.json"),
        (lambda f: edit_json(f / "config.json", model_type="t5"), "onnx/model.onnx"),
        (lambda f: edit_json(f / "config.json", hidden_act="relu"), "onnx/model.onnx"),
        (lambda f: edit_json(f / "1_Pooling/config.json", pooling_mode_max_tokens=True), "mean or CLS"),
        (lambda f: write_json(f / "modules.json", [{"path": "", "type": "mine.Transformer"}]), "has the modules"),
        (lambda f: write_json(f / "modules.json", [{}]), "malformed"),
        (lambda f: edit_json(f / "config_sentence_transformers.json", prompts=["query: "]), "malformed"),
        (lambda f: edit_json(f / "sentence_bert_config.json", query_length=8), "sets query_length"),
        (
            lambda f: edit_json(f / "sentence_bert_config.json", processing_kwargs={"text": {"max_length": 8}}),
            "sets processing_kwargs",
        ),
        (
            lambda f: edit_json(write_encoder(f, dense=True) / "2_Dense/config.json", module_output_name="scores"),
            "Dense module",
        ),
    ],
)
def test_a_model_that_cannot_be_run_faithfully_is_refused(folder, cache, damage, message):
    damage(folder)
    with pytest.raises(EncoderError, match=message) as caught:
        load_encoder(folder)
    assert "\n" not in str(caught.value)
    assert not list(cache.glob("graphs/*"))


def export_with_external_data(folder, name):
    """In place of the weights, a graph that looks each token up in the table that is returned."""
    table = np.random.default_rng(0).normal(size=(len(VOCABULARY), 32)).astype(np.float32)
    graph = helper.make_graph(
        [helper.make_node("Gather", ["table", "input_ids"], ["last_hidden_state"])],
        "lookup",
        [helper.make_tensor_value_info("input_ids", TensorProto.INT64, [1, None])],
        [helper.make_tensor_value_info("last_hidden_state", TensorProto.FLOAT, None)],
        [numpy_helper.from_array(table, "table")],
    )
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    onnx.save(model, folder / "model.onnx", save_as_external_data=True, location=name)
    (folder / "model.safetensors").unlink()
    return table


def test_external_data_may_be_a_link_as_in_the_hubs_cache(folder, tmp_path):
    table = export_with_external_data(folder, "model.onnx_data")
    (folder / "model.onnx_data").symlink_to((folder / "model.onnx_data").rename(tmp_path / "blob"))
    expected = table[[VOCABULARY.index(token) for token in ("[CLS]", "oak", "[SEP]")]].mean(axis=0)
    assert load_encoder(folder).encode_queries(["oak"])[0] @ expected / np.linalg.norm(expected) > 0.9999


def test_external_data_that_the_index_would_not_store_is_refused(folder):
    export_with_external_data(folder, "weights.bin")
    with pytest.raises(EncoderError, match=r"model\.onnx_data"):
        load_encoder(folder)


@pytest.mark.parametrize("source", ["./missing", "missing/", "a/b/c", ""])
def test_a_mistyped_folder_is_not_looked_for_on_the_hub(source):
    with pytest.raises(EncoderError, match="is not a folder"):
        load_encoder(source)


def test_an_unwritable_cache_says_what_to_set(tmp_path, cache):
    cache.write_text("a file")
    with pytest.raises(EncoderError, match="HYBRIDSEARCH_CACHE"):
        load_encoder(write_encoder(tmp_path / "tiny", seed=7))


def test_processes_can_make_the_first_load_together(folder, cache):
    script = "import sys, hybridsearch.encoders as e; print(e.load_encoder(sys.argv[1]).encode_queries(['oak']))"
    runs = [subprocess.Popen([sys.executable, "-c", script, folder], stdout=subprocess.PIPE) for _ in range(3)]
    assert len({run.communicate()[0] for run in runs}) == 1
    assert [run.returncode for run in runs] == [0, 0, 0]
    assert len(list(cache.glob("graphs/*"))) == 1


def test_a_model_with_outliers_gets_a_finer_quantisation(folder):
    def add_outlier(weights):
        """One inner unit is huge and unused, so a single scale for the text rounds the others away."""
        for name in weights:
            if name.endswith("intermediate.dense.bias"):
                weights[name][0] = 1e4
                weights[name.replace("intermediate.dense.bias", "output.dense.weight")][:, 0] = 0
        return weights

    edit_weights(folder, add_outlier)
    expected = forward(folder, words := random_words(20))[0].mean(axis=0)
    assert load_encoder(folder).encode_documents([" ".join(words)])[0] @ expected / np.linalg.norm(expected) > 0.99
