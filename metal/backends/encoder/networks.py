"""The two ways to run an embedding network: ONNX Runtime, or transformers where there is no ONNX file."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from metal.backends.hf.hub import ModelFiles

Network = Callable[[NDArray[np.int64], NDArray[np.int64]], NDArray[np.float32]]
"""Takes padded tokens and their mask; gives a vector for each token, or for each row."""


def open_network(files: ModelFiles) -> Network:
    for name in ("onnx/model.onnx", "model.onnx"):
        path = files.fetch([name, f"{name}_data"], large=True) / name
        if path.is_file():
            return _onnx_network(path)
    return _torch_network(files)


def _onnx_network(path: Path) -> Network:
    # ONNX Runtime reports to its maker by default, starting at import.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    # Spinning threads would take the cores from a local model between calls.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    session = onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
    inputs = [entry.name for entry in session.get_inputs()]
    output = session.get_outputs()[0].name

    def run(tokens: NDArray[np.int64], mask: NDArray[np.int64]) -> NDArray[np.float32]:
        feed = {"input_ids": tokens, "attention_mask": mask, "token_type_ids": np.zeros_like(tokens)}
        return np.asarray(session.run([output], {name: feed[name] for name in inputs})[0], np.float32)

    return run


def _torch_network(files: ModelFiles) -> Network:
    from metal.backends.hf.quiet import import_transformers, quietly

    transformers = import_transformers()
    import torch

    from metal.backends.hf.linear import speed_up_linears

    folder = files.fetch_for_transformers()
    with quietly():
        model = transformers.AutoModel.from_pretrained(folder, dtype=torch.float32, trust_remote_code=False)
    if model.config.is_encoder_decoder:
        model = model.get_encoder()
    speed_up_linears(model)

    def run(tokens: NDArray[np.int64], mask: NDArray[np.int64]) -> NDArray[np.float32]:
        with torch.inference_mode():
            output = model(input_ids=torch.from_numpy(tokens), attention_mask=torch.from_numpy(mask))
        return np.asarray(output.last_hidden_state.numpy())

    return run
