"""A loaded model's next-token scores, reusing the work done on the previous prompt."""

from __future__ import annotations

from typing import Any

import llama_cpp
import numpy as np
from numpy.typing import NDArray

from metal.backends.hf.engines.prefix_tree import common_length
from metal.backends.hf.labels import Tokens

Scores = NDArray[np.float64]


class Context:
    """Prompts are read in blocks at fixed positions, and only whole blocks are reused.

    llama.cpp's rounding depends on where a prompt is cut into batches. Cut always in the same places,
    a prompt gets the same scores to the last bit, whichever prompt came before it.
    """

    def __init__(self, llama: Any, block_tokens: int) -> None:
        self._llama, self._block = llama, block_tokens
        self._memory = llama_cpp.llama_get_memory(llama.ctx)
        self._prompt: Tokens = ()
        self._reply: Tokens = ()
        self.tokens_read = 0

    def forget(self) -> None:
        llama_cpp.llama_memory_clear(self._memory, False)
        self._llama.reset()
        self._prompt = self._reply = ()

    def begin(self, prompt: Tokens) -> Scores:
        """The log-probabilities of the reply's first token."""
        # The last token is read again in any case, since its scores are not kept.
        shared = common_length(self._prompt, prompt[:-1])
        start = shared - shared % self._block
        if not self._rewind(start):
            start = 0
        self._prompt = self._reply = ()
        for position in range(start, len(prompt), self._block):
            self._read(prompt[position : position + self._block])
        self._prompt = prompt
        return self._scores()

    def after(self, reply: Tokens) -> Scores:
        """The log-probabilities of the token that follows the last prompt and this much of a reply."""
        prompt, shared = self._prompt, common_length(self._reply, reply[:-1])
        if not self._rewind(len(prompt) + shared):
            self.begin(prompt)
            shared = 0
        self._reply = reply[:shared]
        for token in reply[shared:]:
            self._read((token,))
        self._reply = reply
        return self._scores()

    def _rewind(self, length: int) -> bool:
        """Keep only this many tokens. A recurrent model cannot, and forgets them all."""
        if not llama_cpp.llama_memory_seq_rm(self._memory, 0, length, -1):
            self.forget()
            return False
        self._llama.n_tokens = length
        return True

    def _read(self, tokens: Tokens) -> None:
        self._llama.eval(tokens)
        self.tokens_read += len(tokens)

    def _scores(self) -> Scores:
        # Llama.scores is filled only with logits_all, which costs a vocabulary's row for every token.
        pointer = llama_cpp.llama_get_logits_ith(self._llama.ctx, -1)
        logits: Scores = np.ctypeslib.as_array(pointer, (self._llama.n_vocab(),)).astype(np.float64)
        logits -= logits.max()
        logits -= np.log(np.exp(logits).sum())
        return logits
