"""A GGUF file's vocabulary and chat template, dressed as a transformers tokenizer.

That lets `hf.prompts.Prompter` build prompts and spell labels for both back ends alike.
"""

from __future__ import annotations

import ctypes
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import llama_cpp

from metal.backends.llamacpp.template import compile_template

_USUAL_TOKEN_BYTES = 64


class GgufTokenizer:
    added_tokens_decoder: ClassVar[Mapping[int, Any]] = {}

    def __init__(self, llama: Any) -> None:
        self._llama = llama
        self._vocabulary = vocabulary = llama_cpp.llama_model_get_vocab(llama.model)
        attributes = [llama_cpp.llama_vocab_get_attr(vocabulary, token) for token in range(llama.n_vocab())]
        controls = [
            token for token, kind in enumerate(attributes) if kind & llama_cpp.LLAMA_TOKEN_ATTR_CONTROL
        ]
        unknown = (
            token for token, kind in enumerate(attributes) if kind & llama_cpp.LLAMA_TOKEN_ATTR_UNKNOWN
        )
        self.unk_token_id = next(unknown, None)
        self.all_special_tokens = [self._spell(token) for token in controls]
        self.end_tokens = {
            token for token in range(llama.n_vocab()) if llama_cpp.llama_vocab_is_eog(vocabulary, token)
        }
        self._opening = [llama.token_bos()] if llama_cpp.llama_vocab_get_add_bos(vocabulary) else []
        self.chat_template = llama.metadata.get("tokenizer.chat_template")
        marks = {"bos_token": self._spell(llama.token_bos()), "eos_token": self._spell(llama.token_eos())}
        self._template = self._tool_template = compile_template(self.chat_template or "", marks)
        if source := llama.metadata.get("tokenizer.chat_template.tool_use"):
            self._tool_template = compile_template(source, marks)

    def __call__(self, text: str, **_options: object) -> dict[str, list[int]]:
        tokens = self.encode(text)
        mask = [1] * len(self._opening) + [0] * len(tokens)
        return {"input_ids": self._opening + tokens, "special_tokens_mask": mask}

    def encode(self, text: str, **_options: object) -> list[int]:
        return list(self._llama.tokenize(text.encode(), add_bos=False, special=True))

    def decode(self, tokens: Sequence[int], *, skip_special_tokens: bool) -> str:
        pieces = (self._piece(token, special=not skip_special_tokens) for token in tokens)
        return b"".join(pieces).decode(errors="replace")

    def apply_chat_template(self, messages: Sequence[Mapping[str, Any]], **options: object) -> str:
        template = self._tool_template if options.get("tools") else self._template
        text = template.render(messages=messages, **options)
        opening = "".join(map(self._spell, self._opening))
        return opening + text.removeprefix(opening)

    def _spell(self, token: int) -> str:
        return "" if token < 0 else self.decode([token], skip_special_tokens=False)

    def _piece(self, token: int, *, special: bool, size: int = _USUAL_TOKEN_BYTES) -> bytes:
        """`Llama.detokenize` would lose a token of over 32 bytes."""
        buffer = ctypes.create_string_buffer(size)
        length = llama_cpp.llama_token_to_piece(self._vocabulary, token, buffer, size, 0, special)
        return self._piece(token, special=special, size=-length) if length < 0 else buffer.raw[:length]
