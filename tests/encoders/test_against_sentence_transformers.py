"""Every architecture that we build a graph for, saved by the library that defines it and compared with it."""

import numpy as np
import pytest

from hybridsearch.encoders import CrossEncoder, OnnxEncoder
from hybridsearch.encoders.files import ARCHITECTURES
from tests.encoders.tiny_models import VOCABULARY, random_words

st = pytest.importorskip("sentence_transformers")
torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
modules = pytest.importorskip("sentence_transformers.sentence_transformer.modules")

pytestmark = pytest.mark.usefixtures("cache")
TEXTS = [" ".join(random_words(count)) for count in (10, 200, 400)]


def save_transformer(folder, architecture, model_class):
    torch.manual_seed(0)
    sizes = {"hidden_dim" if architecture == "distilbert" else "intermediate_size": 64, "hidden_size": 32}
    config = transformers.AutoConfig.for_model(
        architecture, vocab_size=len(VOCABULARY), num_hidden_layers=2, num_attention_heads=4, num_labels=1, **sizes
    )
    model = model_class.from_config(config)
    for parameter in model.parameters():  # the usual start, with zero biases and small weights, would hide faults
        parameter.data += 0.2 * torch.randn_like(parameter)
    model.save_pretrained(folder)
    inputs = ["input_ids", "attention_mask", *["token_type_ids"] * (architecture not in ("distilbert", "mpnet"))]
    tokenizer = transformers.BertTokenizer({word: n for n, word in enumerate(VOCABULARY)}, model_input_names=inputs)
    tokenizer.save_pretrained(folder)
    return str(folder)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize(("pooling", "dense"), [("mean", False), ("cls", False), ("mean", True)])
def test_vectors(tmp_path, architecture, pooling, dense):
    base = save_transformer(tmp_path / "base", architecture, transformers.AutoModel)
    parts = [modules.Transformer(base, max_seq_length=300), modules.Pooling(32, pooling)]
    parts += [*[modules.Dense(32, 8)] * dense, modules.Normalize()]
    original = st.SentenceTransformer(modules=parts, prompts={"query": "query: ", "document": "passage: "})
    original.save(str(tmp_path / "saved"), create_model_card=False)
    ours = OnnxEncoder.load(tmp_path / "saved", precision="fp32")
    np.testing.assert_allclose(ours.encode_queries(TEXTS), original.encode_query(TEXTS), atol=1e-5)
    np.testing.assert_allclose(ours.encode_documents(TEXTS), original.encode_document(TEXTS), atol=1e-5)


@pytest.mark.parametrize(
    "settings",
    [{"truncate_dim": 12}, {"prompts": {"query": "query: "}, "default_prompt_name": "query"}],
    ids=["truncated", "default prompt"],
)
def test_the_models_own_settings(tmp_path, settings):
    base = save_transformer(tmp_path / "base", "bert", transformers.AutoModel)
    original = st.SentenceTransformer(modules=[modules.Transformer(base), modules.Pooling(32)], **settings)
    original.save(str(tmp_path / "saved"), create_model_card=False)
    ours = OnnxEncoder.load(tmp_path / "saved", precision="fp32")
    for found, encode in (
        (ours.encode_queries, original.encode_query),
        (ours.encode_documents, original.encode_document),
    ):
        np.testing.assert_allclose(found(TEXTS), encode(TEXTS, normalize_embeddings=True), atol=1e-5)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_cross_encoder_scores(tmp_path, architecture):
    base = save_transformer(tmp_path / "base", architecture, transformers.AutoModelForSequenceClassification)
    original = st.CrossEncoder(base, max_length=300, activation_fn=torch.nn.Identity())
    original.save(str(tmp_path / "saved"), create_model_card=False)
    ours = CrossEncoder.load(tmp_path / "saved", precision="fp32").score("oak lamp", TEXTS)
    np.testing.assert_allclose(ours, original.predict([("oak lamp", text) for text in TEXTS]), atol=1e-4)
