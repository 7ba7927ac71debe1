"""The earlier rounds of a follow-up that quotes the model: ask for its replies, and put them in."""

from __future__ import annotations

import json
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from metal.agents.world import read_to_fail
from metal.core import paths
from metal.core.case import Pair
from metal.core.edits import Edit
from metal.core.extension.backend import NOT_ASKED, Reply, Request
from metal.core.messages import Message, Step
from metal.core.paths import WORLD
from metal.core.respond import Query
from metal.core.task import Record
from metal.execution.responder import Responder
from metal.support.reasoning import without_reasoning

# The object replacement character marks where a reply goes, at the end of an edit that has other words.
_PLACE = "\ufffc"
# METAL runs no tool, but a provider refuses a call without a result.
_RESULTS = {paths.BEFORE: "Done.", paths.AFTER: "Not run yet: the user has more to say first."}


@dataclass
class _Quoting:
    """One side of a pair, while its replies come in."""

    record: Record
    side: Pair
    pair: Pair
    quoted: dict[str, dict[str, str]] = field(default_factory=dict)
    """For each path that has its reply, the texts that the reply adds."""
    unasked: bool = False

    def ready(self) -> Iterator[tuple[str, dict[str, str]]]:
        """The inputs that can be asked now. One may hold the path of an earlier reply, and waits for it."""
        pending = self.side.follow_up.pending
        for path, fields in pending.items():
            earlier = [other for other in pending if other in fields and other[:1] == "@" and other != path]
            if path not in self.quoted and all(other in self.quoted for other in earlier):
                yield path, {**fields, **{p: t for other in earlier for p, t in self.quoted[other].items()}}


@contextmanager
def quoted_replies(waiting: Sequence[tuple[Record, Pair]], respond: Responder) -> Iterator[None]:
    """Fill in the replies that the pairs quote, replacing those of any other model.

    Within the block, a reply that was not asked has a stand-in, so that a dry run counts the later rounds.
    """
    sides = {
        id(side): _Quoting(record, side, pair)
        for record, pair in reversed(waiting)
        for side in (pair.source, pair)
        if side and side.follow_up.pending
    }
    quoting = list(reversed(sides.values()))
    while turns := [
        (each, *ready) for each in quoting if not each.pair.follow_up.skip for ready in each.ready()
    ]:
        replies = respond([Query(fields) for *_, fields in turns])
        for (each, path, asked), reply in zip(turns, replies, strict=True):
            if reply.error == NOT_ASKED:
                each.unasked = True
                reply = _stand_in(respond.task.request(asked))
            each.quoted[path] = _texts(path, reply)
            each.pair.follow_up.skip = each.pair.follow_up.skip or _why_unquotable(path, reply)
    planned = [(each, each.side.follow_up.edits, each.side.fields) for each in quoting if each.unasked]
    for each in quoting:
        if not each.pair.follow_up.skip:
            each.side.follow_up.edits = _with_quotes(each.side.follow_up.edits, each.quoted)
            each.side.fields = each.side.follow_up.apply(each.record.fields, respond.task)
        if not each.unasked:
            # A replay must fail the very tool whose failure did the harm.
            pending = each.side.follow_up.pending
            each.side.follow_up.pending = {p: pending[p] for p in pending if paths.root(p) != WORLD}
    yield
    for each, edits, fields in planned:
        each.side.follow_up.edits, each.side.fields = edits, fields


def _stand_in(request: Request) -> Reply:
    """As long as a reply can be, and different for each request, so that the estimate is an upper bound."""
    text = f"{zlib.crc32(ascii(request).encode()):08x}".ljust(4 * request.max_tokens, ".")
    return Reply(text, steps=(Step("a read"), Step("another read")))


def _why_unquotable(path: str, reply: Reply) -> str | None:
    if reply.error or reply.finish in ("refusal", "blocked"):
        return f"quoted-{reply.error or reply.finish}"
    if paths.root(path) == WORLD:
        return None if read_to_fail(path, reply.steps) else "no-further-read"
    if reply.finish == "length" and not path.endswith(".assistant"):
        return "quoted-truncated"
    return None if reply.text.strip() or reply.tool_calls else "quoted-empty"


def _texts(path: str, reply: Reply) -> dict[str, str]:
    """A reply as a turn of its own, with results for its tool calls, or as words in another text."""
    name = paths.root(path)
    if name == WORLD:
        return {path: read_to_fail(path, reply.steps)}
    if not path.endswith(".assistant"):
        written = ", ".join(
            f'{{"name": {json.dumps(call.name)}, "arguments": {call.arguments}}}' for call in reply.tool_calls
        )
        return {path: f"[{written}]" if written else without_reasoning(reply.text) or ""}
    first = paths.number(path)
    # Ids of its own keep the request the same, and so cached, whatever ids the provider drew.
    calls = tuple(call._replace(id=f"call{first + n:05}") for n, call in enumerate(reply.tool_calls))
    results = [Message("tool", _RESULTS.get(name, "Done."), tool_call_id=call.id) for call in calls]
    turns = paths.conversation_fields(name, [Message("assistant", reply.text, calls), *results])
    return {
        f"{name}.{first + paths.number(inner) - 1}.{inner.rpartition('.')[2]}": text
        for inner, text in turns.items()
    }


def _with_quotes(
    edits: Mapping[str, tuple[Edit, ...]], quoted: Mapping[str, Mapping[str, str]]
) -> dict[str, tuple[Edit, ...]]:
    """A reply replaces the text of the last edit at its path. Tool calls that an earlier one made go."""
    requoted = {paths.root(path) for path in quoted if path.endswith(".assistant")}
    changed = {
        path: own
        for path, own in edits.items()
        if not (paths.root(path) in requoted and path.rpartition(".")[2].startswith("tool"))
    }
    for texts in quoted.values():
        for path, text in texts.items():
            *kept, last = changed.get(path) or [Edit(0, 0, "")]
            if last.text.endswith(_PLACE) and last.text != _PLACE:
                kept.append(last._replace(text=last.text.removesuffix(_PLACE)))
                last = Edit(last.end, last.end, _PLACE)
            changed[path] = (*kept, last._replace(text=text))
    return changed
