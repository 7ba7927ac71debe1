"""Between text and one model's tokens."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from jinja2 import TemplateError

from metal.backends.hf.hub import first_line
from metal.backends.hf.labels import LabelTree, Tokens, spellings
from metal.backends.hf.turns import alternating, template_messages, tools_as_text, transcript
from metal.core.backend import CallError, Request
from metal.core.messages import Message
from metal.support.text import well_formed

# A noncharacter. It marks where to part a control token that stands in a user's text.
_BREAK = "\U0010ffff"


class Prompter:
    def __init__(self, tokenizer: Any, *, causal: bool) -> None:
        self._tokenizer = tokenizer
        self.chat = causal and bool(tokenizer.chat_template)
        self._continues_prompt = causal and not self.chat
        self._trees: dict[tuple[tuple[str, ...], bool, bool], LabelTree] = {}

        added = [token.content for token in tokenizer.added_tokens_decoder.values() if token.special]
        controls = sorted(token for token in {*added, *tokenizer.all_special_tokens} if len(token) > 1)
        self._controls = re.compile("|".join(map(re.escape, controls)) or "(?!)")

        self._opening: Tokens = ()
        self._closing: Tokens = ()
        if not self.chat:
            probe = tokenizer("a", return_special_tokens_mask=True)
            tokens, special = tuple(probe["input_ids"]), probe["special_tokens_mask"]
            self._opening = tokens[: special.index(0)]
            # An end mark after the prompt would tell a causal model that there is nothing to continue.
            self._closing = () if causal else tokens[special.index(0) + special.count(0) :]

    def encode(self, request: Request, *, for_labels: bool) -> Tokens:
        messages = [
            turn._replace(content=self._defuse(turn.content)) for turn in tools_as_text(request.messages)
        ]
        text = self._render(messages, for_labels) if self.chat else transcript(messages)
        body = [token for piece in text.split(_BREAK) for token in self._tokens(piece)]
        return (*self._opening, *body, *self._closing)

    def decode(self, tokens: Sequence[int]) -> str:
        return str(self._tokenizer.decode(tokens, skip_special_tokens=True)).strip()

    def labels(self, request: Request) -> LabelTree:
        spaced = self._continues_prompt and not transcript(request.messages)[-1:].isspace()
        key = request.choices, spaced, bool(request.lists)
        if key not in self._trees:
            self._trees[key] = self._build_tree(*key)
        return self._trees[key]

    def _build_tree(self, choices: tuple[str, ...], spaced: bool, lettered: bool) -> LabelTree:
        owners: dict[Tokens, set[int]] = {}
        for spelling, index in spellings(choices, lettered=lettered).items():
            tokens = self._continuation(spelling, spaced)
            unknown = self._tokenizer.unk_token_id in tokens
            if tokens and not unknown:
                owners.setdefault(tokens, set()).add(index)
        forms = {tokens: min(indexes) for tokens, indexes in owners.items() if len(indexes) == 1}
        for index, word in enumerate(choices):
            if index not in forms.values():
                message = (
                    f"This model's tokenizer cannot spell the label '{word}', or not apart from another."
                )
                raise CallError("unknown-label", f"{message} Choose another word or model.", "stop")
        return LabelTree(forms)

    def _continuation(self, word: str, spaced: bool) -> Tokens:
        if not self._continues_prompt:
            return self._tokens(word)
        # Some tokenizers add a space at the start of a text, so the word is read in context.
        context, word = ("Answer:", f" {word}") if spaced else ("Answer:\n", word)
        before, whole = self._tokens(context), self._tokens(context + word)
        return whole[len(before) :] if whole[: len(before)] == before else self._tokens(word)

    def _tokens(self, text: str) -> Tokens:
        return tuple(self._tokenizer.encode(text, add_special_tokens=False, verbose=False))

    def _defuse(self, text: str) -> str:
        """Keeps `</s>` in a review from ending the prompt, and half a surrogate pair from ending the run."""
        text = well_formed(text)
        return self._controls.sub(lambda match: match[0][0] + _BREAK + match[0][1:], text)

    def _render(self, messages: Sequence[Message], for_labels: bool) -> str:
        # A label is scored as the reply's first word, so no reasoning block may come before it.
        options = {"enable_thinking": False} if for_labels else {}
        for form in (messages, alternating(messages)):
            try:
                return str(
                    self._tokenizer.apply_chat_template(
                        template_messages(form), tokenize=False, add_generation_prompt=True, **options
                    )
                )
            except TemplateError as error:
                problem = first_line(error)
        raise CallError("chat-template", f"The model's chat template failed: {problem}.", "stop")
