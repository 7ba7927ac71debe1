"""How many tokens to add to a reply's limit for thinking, which counts against it."""

from __future__ import annotations

from metal.core.extension.backend import Request

REASONING_HEADROOM = 4096
_STEPS = (REASONING_HEADROOM, 1024, 0)


class Headroom:
    """Starts from a guess, rises when thinking is cut off, and falls when the context has no room."""

    def __init__(self) -> None:
        self.learnt: int | None = None
        self._untried: dict[Request, list[int]] = {}

    def tokens(self, request: Request, thinks: bool) -> int:
        usual = REASONING_HEADROOM * thinks if self.learnt is None else self.learnt
        steps = self._untried.get(request) if self._untried else None
        return steps[0] if steps and usual not in steps else usual

    def raise_above(self, request: Request, sent: int) -> bool:
        """Whether there is more to try for this request. Others get it too, since cut replies are paid."""
        self._untried[request] = [step for step in self._untried.get(request, _STEPS) if step > sent]
        self.learnt = max(self._untried[request], default=self.learnt)
        return bool(self._untried[request])

    def lower_below(self, request: Request, sent: int) -> bool:
        """Whether there is less to try. Others get it only once it works: this prompt may be too long."""
        self._untried[request] = [step for step in self._untried.get(request, _STEPS) if step < sent]
        return bool(self._untried[request])

    def worked(self, request: Request, sent: int) -> None:
        if self._untried and self._untried.pop(request, []):
            self.learnt = sent
