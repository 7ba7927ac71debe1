"""Spares DeBERTa the relative positions that a batch is too short to have. The scores stay the same.

transformers projects all 512 of them in each layer and copies them for each row, which for a pair of
sentences can cost more than the rest of the model.
"""

from __future__ import annotations

from typing import Any


def trim_relative_positions(model: Any) -> None:
    """Changes a DeBERTa v2 or v3 in place, and leaves any other model alone."""
    if model.config.model_type != "deberta-v2" or not model.base_model.encoder.relative_attention:
        return
    encoder = model.base_model.encoder
    attentions = [layer.attention.self for layer in encoder.layer]
    embeddings = encoder.get_rel_embedding()
    middle = attentions[0].pos_ebd_size

    def before_batch(module: Any, arguments: tuple[Any, ...]) -> None:
        span = min(arguments[0].shape[1], middle)
        encoder.get_rel_embedding = lambda: embeddings[middle - span : middle + span]
        for attention in attentions:
            attention.pos_ebd_size = span

    encoder.register_forward_pre_hook(before_batch)
