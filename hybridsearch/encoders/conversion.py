"""From a model's weights to the graph that we run. Only the first load of a model imports this."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
from onnx import numpy_helper

from hybridsearch.encoders.bert import Bert
from hybridsearch.encoders.files import SAFETENSORS, ModelFiles
from hybridsearch.encoders.graph import Graph, Scheme
from hybridsearch.encoders.samples import DOCUMENTS, QUERIES
from hybridsearch.encoders.session import Output, Precision, Session
from hybridsearch.encoders.tokens import Tokenizer
from hybridsearch.model.arrays import Floats

_INPUTS = ("input_ids", "token_type_ids", "attention_mask")
_FASTEST_FIRST: tuple[Scheme, ...] = ("text", "mixed", "blocks")
_MIN_MEAN_COSINE = 0.99
_MAX_MEAN_LOGIT_ERROR = 0.15


def convert(files: ModelFiles, output: Output, precision: Precision, tokenizer: Tokenizer, folder: Path) -> None:
    """Write the fastest graph that stays close to fp32. Models differ widely in how well they bear int8."""
    if output == "text_logits":
        # A text's first words stand in for a query that matches it.
        pairs = [*zip(QUERIES, DOCUMENTS, strict=True), *((" ".join(text.split()[:3]), text) for text in DOCUMENTS)]
        samples = [tokenizer.encode(*pair) for pair in pairs]
    else:
        samples = [tokenizer.encode(text) for text in QUERIES + DOCUMENTS]

    def write_and_run(scheme: Scheme) -> Floats:
        _build(files, output, scheme, folder).save(folder)
        session = Session(folder)
        rows = [np.atleast_2d(session.run(*sample)) for sample in samples]
        return np.array([row[0] if output == "first_state" else row.mean(axis=0) for row in rows])

    exact = write_and_run("fp32")
    if precision == "int8" and not any(_is_close(output, exact, write_and_run(s)) for s in _FASTEST_FIRST):
        write_and_run("fp32")


def _is_close(output: Output, exact: Floats, rounded: Floats) -> bool:
    if output == "text_logits":
        return bool(np.abs(exact - rounded).mean() <= _MAX_MEAN_LOGIT_ERROR)
    lengths = np.linalg.norm(exact, axis=1) * np.linalg.norm(rounded, axis=1)
    return bool(((exact * rounded).sum(axis=1) / lengths).mean() >= _MIN_MEAN_COSINE)


def _build(files: ModelFiles, output: Output, scheme: Scheme, scratch: Path) -> Graph:
    if files.weights.name == SAFETENSORS:
        return Bert(files, scheme).build(output)
    model = _read_onnx(files, scratch)
    _keep_output(files, model, output)
    graph = Graph(model, scheme)
    if scheme != "fp32":
        _quantise_products(graph)
    return graph


def _read_onnx(files: ModelFiles, scratch: Path) -> onnx.ModelProto:
    """From copies: onnx refuses the links of the hub's cache, and only these files are hashed and packed."""
    with TemporaryDirectory(dir=scratch) as folder:
        for path in files.weight_paths:
            shutil.copyfile(path, Path(folder, path.name))
        try:
            return onnx.load(Path(folder, files.weights.name))
        except onnx.checker.ValidationError as error:
            raise files.refusal("lacks its graph's external data; export it with that in model.onnx_data") from error


def _keep_output(files: ModelFiles, model: onnx.ModelProto, output: Output) -> None:
    names = ("logits",) if output.endswith("logits") else ("last_hidden_state", "token_embeddings")
    wanted = [value for value in model.graph.output if value.name in names]
    inputs = [value.name for value in model.graph.input]
    if not wanted or not set(inputs) <= set(_INPUTS):
        raise files.refusal(
            f"has an ONNX graph from {', '.join(inputs)} to {', '.join(value.name for value in model.graph.output)}; "
            f"export it with inputs among {', '.join(_INPUTS)} and the output {names[0]}"
        )
    del model.graph.output[:]
    model.graph.output.append(wanted[0])


def _quantise_products(graph: Graph) -> None:
    """Replace each product with a constant matrix. ONNX Runtime drops the weights that this leaves unused."""
    proto = graph.model.graph
    matrices = {t.name: t for t in proto.initializer if len(t.dims) == 2 and t.data_type == onnx.TensorProto.FLOAT}
    nodes = list(proto.node)
    del proto.node[:]
    for node in nodes:
        if node.op_type == "MatMul" and node.input[1] in matrices:
            graph.linear(node.input[0], numpy_helper.to_array(matrices[node.input[1]]))
            proto.node[-1].output[0] = node.output[0]
        else:
            proto.node.append(node)
