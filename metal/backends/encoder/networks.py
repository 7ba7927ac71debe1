"""The ways to run a network: ONNX Runtime or, with no ONNX file, METAL's DeBERTa or else transformers."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from metal.backends.encoder.deberta import Deberta, is_deberta_v3
from metal.backends.hf.hub import ModelFiles
from metal.support.errors import require

Tokens = NDArray[np.int64]
Network = Callable[[Tokens, Tokens, Tokens], NDArray[np.float32]]
"""Takes padded tokens, their mask and their types; gives a vector for each token, or for each row."""

_BATCH_TOKENS = 1024


def batches(lengths: Sequence[int], size: int = _BATCH_TOKENS) -> Iterator[slice]:
    """Cuts rows of rising length into batches of at most `size` padded tokens, or else of one row."""
    start = 0
    for end, length in enumerate(lengths):
        if end > start and (end - start + 1) * length > size:
            yield slice(start, end)
            start = end
    yield slice(start, len(lengths))


def padded(rows: Sequence[Sequence[int]], filler: int = 0) -> tuple[Tokens, NDArray[np.bool_]]:
    """The rows as one array, and the mask of what is not padding."""
    lengths = np.array([len(row) for row in rows])
    mask = np.arange(lengths.max()) < lengths[:, None]
    tokens = np.full(mask.shape, filler, np.int64)
    tokens[mask] = np.concatenate(rows)
    return tokens, mask


def open_network(files: ModelFiles, classifier: bool = False) -> Network:
    return fetch_network(files, classifier)()


def fetch_network(files: ModelFiles, classifier: bool = False) -> Callable[[], Network]:
    """Downloads the weights and sees that something could run them, but leaves loading them for later."""
    for name in ("onnx/model.onnx", "model.onnx"):
        path = files.fetch([name, f"{name}_data"], large=True) / name
        if path.is_file():
            return partial(_onnx_network, path)
    if classifier and is_deberta_v3(config := files.config()):
        path = files.fetch(["model.safetensors"], large=True) / "model.safetensors"
        if path.is_file():
            return partial(Deberta, path, config)
    for module in ("torch", "transformers"):
        if find_spec(module) is None:
            require(module, "local")
    return partial(_torch_network, files.fetch_for_transformers(), classifier)


def _onnx_network(path: Path) -> Network:
    # ONNX Runtime reports to its maker by default, starting at import.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    # Spinning threads would take the cores from a local model between calls.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    # The hub's cache links the two files to different folders, which ONNX Runtime refuses to follow.
    if (data := path.with_name(f"{path.name}_data")).is_file():
        weights = np.memmap(data, np.uint8, "r")
        options.add_external_initializers_from_files_in_memory([data.name], [weights], [len(weights)])
    session = onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
    inputs = [entry.name for entry in session.get_inputs()]
    output = session.get_outputs()[0].name

    def run(tokens: Tokens, mask: Tokens, types: Tokens) -> NDArray[np.float32]:
        feed = {"input_ids": tokens, "attention_mask": mask, "token_type_ids": types}
        feed["position_ids"] = np.tile(np.arange(tokens.shape[1], dtype=np.int64), (len(tokens), 1))
        return np.asarray(session.run([output], {name: feed[name] for name in inputs})[0], np.float32)

    return run


def _torch_network(folder: Path, classifier: bool) -> Network:
    from metal.backends.hf.quiet import import_transformers, quietly

    transformers = import_transformers()
    import torch

    from metal.backends.hf.engines.linear import speed_up_linears

    loader = transformers.AutoModelForSequenceClassification if classifier else transformers.AutoModel
    with quietly():
        model = loader.from_pretrained(folder, dtype=torch.float32, trust_remote_code=False)
    if model.config.is_encoder_decoder and not classifier:
        model = model.get_encoder()
    speed_up_linears(model)

    def run(tokens: Tokens, mask: Tokens, types: Tokens) -> NDArray[np.float32]:
        feed = {"input_ids": tokens, "attention_mask": mask}
        if types.any():
            feed["token_type_ids"] = types
        with torch.inference_mode():
            output = model(**{name: torch.from_numpy(values) for name, values in feed.items()})
        return np.asarray((output.logits if classifier else output.last_hidden_state).numpy())

    return run
