"""A GGUF file's vocabulary and chat template, dressed as a transformers tokenizer.

That lets `hf.prompts.Prompter` build prompts and spell labels for both back ends alike.
"""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any, ClassVar, NoReturn

import llama_cpp
from jinja2 import TemplateError
from jinja2.sandbox import ImmutableSandboxedEnvironment

from metal.support.errors import MetalError

# Some templates write today's date into the prompt, which would change the model's replies overnight.
_TEMPLATE_DATE = date(2024, 7, 26)


class GgufTokenizer:
    added_tokens_decoder: ClassVar[Mapping[int, Any]] = {}

    def __init__(self, llama: Any) -> None:
        self._llama = llama
        vocabulary = llama_cpp.llama_model_get_vocab(llama.model)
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
        environment = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        environment.filters["tojson"] = lambda value, **options: json.dumps(value, **options)
        environment.globals.update(
            bos_token=self._spell(llama.token_bos()),
            eos_token=self._spell(llama.token_eos()),
            raise_exception=_refuse,
            strftime_now=_TEMPLATE_DATE.strftime,
        )
        try:
            self._template = environment.from_string(self.chat_template or "")
        except TemplateError as error:
            raise MetalError(f"The model's chat template cannot be read: {error}") from error

    def __call__(self, text: str, **_options: object) -> dict[str, list[int]]:
        tokens = self.encode(text)
        mask = [1] * len(self._opening) + [0] * len(tokens)
        return {"input_ids": self._opening + tokens, "special_tokens_mask": mask}

    def encode(self, text: str, **_options: object) -> list[int]:
        return list(self._llama.tokenize(text.encode(), add_bos=False, special=True))

    def decode(self, tokens: Sequence[int], **_options: object) -> str:
        return bytes(self._llama.detokenize(list(tokens))).decode(errors="replace")

    def apply_chat_template(self, messages: Sequence[Mapping[str, str]], **options: object) -> str:
        text = self._template.render(messages=messages, **options)
        opening = "".join(map(self._spell, self._opening))
        return opening + text.removeprefix(opening)

    def _spell(self, token: int) -> str:
        return (
            "" if token < 0 else bytes(self._llama.detokenize([token], special=True)).decode(errors="replace")
        )


def _refuse(message: str) -> NoReturn:
    raise TemplateError(message)
