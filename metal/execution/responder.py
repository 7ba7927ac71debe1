"""The one step from inputs to replies, which asking, confirming and shrinking share."""

from __future__ import annotations

from collections.abc import Sequence

from metal.core.extension.answer import AnswerKind
from metal.core.extension.backend import NOT_ASKED, Ask, Reply, Request
from metal.core.respond import Dialogue, Query
from metal.core.task import Task
from metal.support.errors import blaming

Key = tuple[Request, tuple[tuple[str, str], ...]]


class Responder:
    """Where a reply takes several calls, all inputs go through each round together, as one batch."""

    def __init__(self, task: Task, kind: AnswerKind, ask: Ask) -> None:
        self.task = task
        self._kind = kind
        self._ask = ask

    def __call__(self, queries: Sequence[Query]) -> list[Reply]:
        requests = [self.task.request(q.fields, repeat=q.repeat, alone=q.alone) for q in queries]
        if not self._kind.takes_rounds:
            return self._ask(requests)
        # Inputs that open with the same request may go on differently, as where a tool is made to fail.
        keys = [(request, tuple(q.fields.items())) for request, q in zip(requests, queries, strict=True)]
        dialogues = {key: self._kind.dialogue(key[0], self.task, dict(key[1])) for key in keys}
        replies = self._in_rounds(dialogues)
        return [replies[key] for key in keys]

    def _in_rounds(self, dialogues: dict[Key, Dialogue]) -> dict[Key, Reply]:
        finished: dict[Key, Reply] = {}
        latest: dict[Key, Reply | None] = dict.fromkeys(dialogues)
        while latest:
            asking = {}
            with blaming(f"The kind of answer '{self._kind.name}' failed"):
                for key, reply in latest.items():
                    try:
                        asking[key] = next(dialogues[key]) if reply is None else dialogues[key].send(reply)
                    except StopIteration as end:
                        finished[key] = end.value
            latest = dict(zip(asking, self._ask(list(asking.values())), strict=True))
        return finished


class Allowance:
    """A number of distinct requests. Cached ones count too, so a resumed run ends where the first would."""

    def __init__(self, calls: int) -> None:
        self.calls = calls
        self._asked: set[Request] = set()

    @property
    def left(self) -> int:
        return self.calls - len(self._asked)

    def limit(self, ask: Ask) -> Ask:
        """`ask`, but what does not fit is not asked."""

        def limited(requests: Sequence[Request]) -> list[Reply]:
            for request in requests:
                if self.left:
                    self._asked.add(request)
            replies = iter(ask([request for request in requests if request in self._asked]))
            return [next(replies) if r in self._asked else Reply(error=NOT_ASKED) for r in requests]

        return limited
