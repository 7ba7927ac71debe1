"""Between text and one model's tokens."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from metal.backends.hf.calls import split_calls
from metal.backends.hf.labels import LabelTree, Tokens, spellings
from metal.backends.hf.reasoning import closing_for, split_reasoning
from metal.backends.hf.template import CHOOSE_ANOTHER, ChatTemplate
from metal.backends.hf.turns import transcript
from metal.core.extension.backend import CallError, Reply, Request
from metal.support.errors import MetalError
from metal.support.text import well_formed

# A noncharacter. It marks where to part a control token that stands in a user's text.
_BREAK = "\U0010ffff"
# Enough of a prompt's end to hold the mark that opens a reasoning block.
_TAIL_TOKENS = 16

REASONING_TOKENS = 4096
"""What a reply may have beyond its limit, once it is seen to reason."""


class Prompter:
    def __init__(self, tokenizer: Any, *, causal: bool, thinking: bool = False) -> None:
        self._tokenizer, self._thinking = tokenizer, thinking
        self.chat = causal and bool(tokenizer.chat_template)
        self._template = ChatTemplate(tokenizer, self._defuse)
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
        if not self.chat:
            if request.tools:
                raise MetalError(
                    f"This model has no chat template, so it cannot take tools. {CHOOSE_ANOTHER}"
                )
            text = self._defuse(transcript(request.messages))
        elif for_labels:
            text = self._template.prompt_for_labels(request)
        else:
            text = self._template.prompt(request, thinking=self._thinking)
        body = [token for piece in text.split(_BREAK) for token in self._tokens(piece)]
        return (*self._opening, *body, *self._closing)

    def reasons(self, prompt: Tokens, tokens: Tokens) -> bool:
        """Whether generated tokens begin with reasoning."""
        return self._split(prompt, tokens)[0] is not None

    def read(self, request: Request, prompt: Tokens, tokens: Tokens) -> Reply:
        """The text and calls in generated tokens. Reasoning gets `<think>`, whatever the model's marks."""
        thought, answer = self._split(prompt, tokens)
        if answer is None:
            return Reply(f"<think>{self._unmarked(thought or '')}".strip())
        reply = Reply()
        if request.tools:
            answer, reply.tool_calls = split_calls(self._template.call_reader, answer, request.tools)
        if thought is not None:
            answer = f"<think>{thought}</think>{answer}" if thought.strip() else answer
        elif answer == self.spell(tokens):
            return Reply(str(self._tokenizer.decode(tokens, skip_special_tokens=True)).strip())
        reply.text = self._unmarked(answer).strip()
        return reply

    def spell(self, tokens: Sequence[int]) -> str:
        """With control tokens, which may mark reasoning and tool calls."""
        return str(self._tokenizer.decode(tokens, skip_special_tokens=False))

    def _split(self, prompt: Tokens, tokens: Tokens) -> tuple[str | None, str | None]:
        if not self.chat:
            return None, self.spell(tokens)
        opened = bool(closing_for(self.spell(prompt[-_TAIL_TOKENS:])))
        return split_reasoning(self.spell(tokens), opened=opened)

    def _unmarked(self, text: str) -> str:
        return self._controls.sub(lambda mark: mark[0] if mark[0] in ("<think>", "</think>") else "", text)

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
