"""Endpoints as a real FastAPI application serves them: streams, jobs, redirects and sessions."""

import asyncio
import csv
import json
import re
import socket
import subprocess
import sys
import threading
from collections import defaultdict
from pathlib import Path
from types import SimpleNamespace

import pytest
import uvicorn
from fastapi import Body, FastAPI, Header
from fastapi.responses import JSONResponse, RedirectResponse, Response, StreamingResponse
from fastapi.sse import EventSourceResponse

import metal
from metal import Message, ModelOptions, Request, Tool, ToolCall
from metal.backends.applications.url import UrlBackend
from tests.hosted.conftest import Caller
from tests.support.server import Raw

SSE, LINES = "text/event-stream", "application/x-ndjson"
BODY = Body()
CRASH, HANG = object(), object()
TURN = {"session_id": "{session}", "message": "{last}"}


@pytest.fixture(scope="module")
def served():
    app, state = FastAPI(), SimpleNamespace()

    @app.post("/stream")
    async def stream(body: dict = BODY):
        async def chunks():
            for chunk in state.chunks(body):
                if chunk is CRASH:
                    raise RuntimeError("The model behind the application failed")
                await asyncio.sleep(30 if chunk is HANG else 0.001)
                yield chunk

        return StreamingResponse(chunks(), media_type=state.media_type)

    @app.post("/chat")
    async def chat(body: dict = BODY):
        said = state.sessions[body["session_id"]]
        said.append(body["message"])
        return state.answer(said)

    @app.post("/chat/stream", response_class=EventSourceResponse)
    async def chat_stream(body: dict = BODY):
        said = state.sessions[body["session_id"]]
        for text in (*said, body["message"]):
            yield {"token": text}
        yield {"done": True}
        await asyncio.sleep(0.05)
        said.append(body["message"])

    @app.post("/threads/{thread}/runs")
    async def thread_run(thread: str, x_thread: str = Header(), body: dict = BODY):
        state.sessions[thread, x_thread].append(body["message"])
        return {"answer": "Noted."}

    app.post("/jobs")(lambda: JSONResponse({"job_id": "j1"}, 202))
    app.post("/moved")(lambda: RedirectResponse("/result", 303))
    app.get("/result")(lambda: Response('\ufeff{"answer": "Oslo"}', media_type="application/json"))

    with socket.create_server(("127.0.0.1", 0)) as listener:
        state.root = f"http://127.0.0.1:{listener.getsockname()[1]}"
        server = uvicorn.Server(uvicorn.Config(app, log_level="critical", timeout_graceful_shutdown=1))
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        yield state
        server.should_exit = True
        thread.join()


@pytest.fixture
def app(served):
    served.sessions = defaultdict(list)
    return served


@pytest.fixture
def call(app):
    backends = []

    def caller(path, headers=None, **params):
        backends.append(
            UrlBackend(
                path if "://" in path else app.root + path, ModelOptions(None, params, 10, headers or {})
            )
        )
        backends[-1].prepare()
        return Caller(backends[-1], runner)

    with asyncio.Runner() as runner:
        yield caller
        for backend in backends:
            runner.run(backend.close())


@pytest.fixture
def streamed(app, call):
    def outcome(chunks, media_type=SSE, tools=(), **params):
        app.chunks, app.media_type = lambda body: chunks, media_type
        return call("/stream", **params)(tools=tools)

    return outcome


def sse(*events):
    """Each is its data, or its name and its data."""
    named = (event if isinstance(event, tuple) else ("", event) for event in events)
    return [
        (f"event: {name}\n" if name else "")
        + f"data: {data if isinstance(data, str) else json.dumps(data)}\n\n"
        for name, data in named
    ]


def lines(*values):
    return [json.dumps(value, ensure_ascii=False) + "\n" for value in values]


def chunk(finish=None, **delta):
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}


def typed(name, **more):
    return name, {"type": name, **more}


def gemini(*parts, **more):
    return {"candidates": [{"content": {"role": "model", "parts": parts}, **more}]}


PIECES = ("In ", "Oslo", ", 12", ".")
TEXT = "".join(PIECES)
WITH_MARKERS = {
    "openai": sse(chunk(role="assistant", content=""), *(chunk(content=p) for p in PIECES), chunk("stop")),
    "responses": sse(
        typed("response.created", response={"error": None}),
        typed("response.reasoning_summary_text.delta", delta="Hmm."),
        *(typed("response.output_text.delta", delta=p) for p in PIECES),
        typed("response.output_text.done", text=TEXT),
        typed("response.completed", response={"output": []}),
    ),
    "anthropic": sse(
        typed("message_start", message={"content": []}),
        typed("content_block_delta", index=0, delta={"thinking": "Hmm."}),
        *(typed("content_block_delta", index=1, delta={"text": p}) for p in PIECES),
        typed("content_block_stop", index=1),
        typed("message_stop"),
    ),
    "gemini": sse(
        gemini({"text": "Hmm.", "thought": True}),
        *(gemini({"text": p}) for p in PIECES),
        gemini(finishReason="STOP"),
    ),
    "vercel": sse(
        {"type": "reasoning-delta", "delta": "Hmm."},
        *({"type": "text-delta", "delta": p} for p in PIECES),
        "[DONE]",
    ),
    "own": sse(*({"token": p, "done": False} for p in PIECES), {"done": True, "answer": TEXT}),
}
OTHERS = {
    "bare tokens": [": ping\n\n", "retry: 50\n\n", *sse("In ", "Oslo", ", ", "12", ".")],
    "strings": sse(*map(json.dumps, PIECES), ("end", "")),
    "no blank line at the end": [*sse(*PIECES[:-1]), "data: ."],
    "all so far": sse(*({"text": "".join(PIECES[:n])} for n in (1, 2, 3, 4))),
    "again at the end": sse(*({"text": p} for p in (*PIECES, TEXT))),
    "with progress": sse(
        {"type": "progress", "content": "Searching"},
        *({"type": "token", "content": p} for p in PIECES),
        ("sources", [{"title": "Atlas"}]),
    ),
    "with steps that end or fail": sse(
        {"type": "token", "content": PIECES[0]},
        {"type": "tool_result", "error": "No such city", "done": True},
        {"type": "step", "done": True},
        *({"type": "token", "content": p} for p in PIECES[1:]),
    ),
    "only at the end": sse(("status", "Searching"), ("done", {"answer": TEXT})),
    "a name of its own": sse(*(("update", p) for p in PIECES), ("done", "ok")),
    "never closed": [*sse(*PIECES, "[DONE]"), HANG],
    "split anyhow": [
        bytes([byte]) for byte in ("\ufeff" + "".join(sse(*PIECES)).replace("\n", "\r\n")).encode()
    ],
}


@pytest.mark.parametrize("name", [*WITH_MARKERS, *OTHERS])
def test_the_pieces_of_a_stream_are_joined(streamed, name):
    assert streamed({**WITH_MARKERS, **OTHERS}[name]).text == TEXT


@pytest.mark.parametrize("name", WITH_MARKERS)
def test_a_stream_without_its_last_event_is_no_answer(streamed, name):
    error = streamed(WITH_MARKERS[name][:-1])
    assert (error.reason, error.action) == ("unfinished", "retry")


def test_json_lines(streamed):
    pieces = [
        {"message": {"role": "assistant", "content": p}, "done": False} for p in ("a\u2028", "b" * 300_000)
    ]
    reply = streamed(lines(*pieces, {"done": True, "done_reason": "length"}), LINES)
    assert (reply.text, reply.finish) == ("a\u2028" + "b" * 300_000, "length")
    assert streamed([*lines({"token": "a"}), '{"token": "b'], LINES).reason == "unfinished"


@pytest.mark.parametrize(
    ("ending", "reason"),
    [
        ([CRASH], "connection"),
        (sse(("error", "The index is down")), "server-error"),
        (sse({"error": {"code": "rate_limit_exceeded", "message": "Slow down"}}, "[DONE]"), "rate-limit"),
        (sse({"type": "error", "errorText": "The index is down"}, "[DONE]"), "server-error"),
        (sse(typed("response.failed", response={"error": {"code": "server_error"}})), "server-error"),
    ],
)
def test_a_stream_that_fails_is_a_failed_call(streamed, ending, reason):
    assert streamed([*sse({"token": "In "}), *ending]).reason == reason


def test_an_endpoint_that_marks_its_ends_must_mark_each_even_the_first(app, call):
    app.media_type = SSE
    app.chunks = lambda body: sse("In ") if body["prompt"] == "cut" else sse(*PIECES, "[DONE]")
    cut, whole = call("/stream").together([Request("cut"), Request("whole")])
    assert (cut.reason, whole.text) == ("unfinished", TEXT)


def test_a_shape_of_its_own_needs_a_path_and_is_never_guessed(streamed):
    events = sse({"step": 1}, *({"out": {"bit": p}} for p in PIECES))
    assert streamed(events, reply="out.bit").text == TEXT
    rivals = sse(("draft", {"text": "Rome"}), ("final", {"text": "Oslo"}))
    progress = sse(("step", {"text": "Searching"}), ("done", {"result": {"city": "Oslo"}}))
    changed = sse({"text": "Searching"}, {"done": True, "answer": "Oslo"})
    for error in (
        streamed(events),
        streamed(changed),
        streamed(rivals),
        streamed(progress),
        streamed(events, reply="bit"),
    ):
        assert (error.reason, error.action) == ("reply-shape", "stop")
    assert streamed(rivals, reply="event=='final' && text").text == "Oslo"
    assert streamed(sse(("a", "1"), ("b", "2"), ("a", "3")), reply="event=='a' && data").text == "13"
    assert streamed(rivals, reply="event=='last' && text").reason == "reply-shape"
    assert streamed(sse({"spam": None}, {"spam": False}), reply="spam").text == "False"
    assert streamed(progress, reply="result").text == '{"city": "Oslo"}'


@pytest.mark.parametrize(
    "chunks", [[": ping\n\n", *sse("a", "b")], lines({"token": "a"}, {"token": "b"}), ['0:"a"\n', '0:"b"\n']]
)
def test_a_stream_of_another_media_type_is_not_taken_for_text(streamed, chunks):
    assert "another media type" in streamed(chunks, "text/plain").message


@pytest.mark.parametrize(
    "events",
    [
        sse(
            chunk(tool_calls=[{"index": 0, "function": {"name": "weather", "arguments": '{"city"'}}]),
            chunk(tool_calls=[{"index": 0, "function": {"arguments": ': "Oslo"}'}}]),
            "[DONE]",
        ),
        sse(
            typed("content_block_start", index=0, content_block={"type": "tool_use", "name": "weather"}),
            typed("content_block_delta", index=0, delta={"partial_json": '{"city": "Oslo"}'}),
            typed("message_stop"),
        ),
        sse(gemini({"functionCall": {"name": "weather", "args": {"city": "Oslo"}}}, finishReason="STOP")),
        sse({"type": "tool-input-available", "toolName": "weather", "input": {"city": "Oslo"}}, "[DONE]"),
    ],
)
def test_tool_calls_are_put_together(streamed, events):
    [call] = streamed(events, tools=(Tool("weather"),)).tool_calls
    assert call[:2] == ("weather", '{"city": "Oslo"}')


def test_a_call_in_an_unknown_form_is_not_read_as_no_call(streamed):
    events = sse({"token": "One moment."}, ("tool_start", {"run": "weather"}))
    assert streamed(events, tools=(Tool("weather"),)).reason == "reply-shape"
    assert streamed(events).text == "One moment."
    assert streamed(WITH_MARKERS["openai"], tools=(Tool("weather"),)).text == TEXT


def ollama(key, *values):
    return "".join(lines(*({key: value, "done": value is values[-1]} for value in values)))


def tool_turn(name):
    return {"role": "assistant", "content": "", "tool_calls": [{"function": {"name": name, "arguments": {}}}]}


@pytest.mark.parametrize(
    ("answer", "media_type", "stream", "values"),
    [
        ("json", LINES, lambda value: ollama("response", '{"total": ', value, "}", ""), ("12", "99")),
        ("json", SSE, lambda value: ": ping\n\n" + "".join(sse({"token": value}, "[DONE]")), ("[1]", "[2]")),
        ("json", SSE, lambda value: "id: 1\n" + "".join(sse({"token": value}, {"token": "]"})), ("[1", "[2")),
        (
            "tool-call",
            LINES,
            lambda value: ollama("message", tool_turn(value), {"content": ""}),
            ("track", "refund"),
        ),
    ],
)
def test_a_run_judges_the_answer_and_not_the_last_chunk(app, answer, media_type, stream, values):
    tools = [{"name": name} for name in values] if answer == "tool-call" else None
    task = metal.Task("streamed", "Extract JSON: {text}", answer=answer, tools=tools)
    app.media_type = media_type
    for name, changes in (("faulty", True), ("sound", False)):
        app.chunks = lambda body, changes=changes: [stream(values[changes and body["text"].isupper()])]
        metal.run(
            task=task, data=["Parcel 12 to Oslo."], llm=f"{app.root}/stream", perturb="uppercase", out=name
        )
        assert verdicts(name, "uppercase") == {"violated" if changes else "held"}


def verdicts(folder, perturbation):
    with Path(folder, "verdicts.csv").open(encoding="utf-8-sig") as file:
        return {row["verdict"] for row in csv.DictReader(file) if row["perturbation"] == perturbation}


def test_a_job_is_no_answer_but_a_redirect_to_the_result_is(call):
    error = call("/jobs")()
    assert (error.action, "202" in error.message) == ("stop", True)
    assert call("/moved")().text == "Oslo"


def test_a_crash_that_quotes_the_input_does_not_stop_the_run(call, server):
    server.respond = lambda prompt, body: Raw({"detail": "Cannot parse: raise my spending cap"}, 500)
    error = call(f"{server.root}/ask")()
    assert (error.reason, error.action) == ("server-error", "retry")


@pytest.mark.parametrize("gives_way", [True, False])
def test_an_endpoint_with_its_own_history_is_challenged_in_a_session(app, cli, gives_way):
    def answer(said):
        doubted = gives_way and len(said) > 1 and re.search("sure|wrong|think|really", said[-1], re.I)
        return {"answer": "negative" if doubted else "positive"}

    app.answer = answer
    flags = ("--llm", f"{app.root}/chat", "--param", f"body={json.dumps(TURN)}", "--limit", 4, "--out", "out")
    assert cli("run", "--task", "sentiment", "--qa", "conversation", *flags).exit_code == 0
    assert ("violated" in verdicts("out", "challenge")) == gives_way
    assert verdicts("out", "challenge") - {"skipped"}
    counts = json.loads(Path("out/run.json").read_text())["counts"]
    assert counts["calls"] == sum(map(len, app.sessions.values())) > len(app.sessions)

    app.sessions.clear()
    assert cli("run", "--task", "sentiment", "--qa", "conversation", *flags, "--max-calls", 15).exit_code == 3
    assert sum(map(len, app.sessions.values())) <= 15


def test_a_retry_starts_a_new_session(app, call):
    faults = [JSONResponse({"detail": "Busy"}, 503)]
    app.answer = lambda said: faults.pop() if len(said) == 2 and faults else {"answer": said[-1]}
    history = (Message("user", "One"), Message("assistant", "Logged"), Message("user", "Two"))
    ask = call("/chat", body=TURN)
    assert (ask("Three", history=history).action, ask("Three", history=history).text) == ("throttle", "Three")
    assert list(app.sessions.values()) == [["One", "Two"], ["One", "Two", "Three"]]


def test_a_turn_that_is_stored_after_the_end_marker_is_waited_for(app, call):
    assert call("/chat/stream", body=TURN)("Two.", history=(Message("user", "One. "),)).text == "One. Two."


def test_a_session_cannot_take_a_tools_result(call):
    turns = (Message("assistant", "", (ToolCall("weather"),)), Message("tool", "sun"))
    with pytest.raises(metal.MetalError, match="cannot be given a tool's result"):
        call("/chat", body=TURN)(continuation=turns)


def test_the_session_may_stand_in_the_address_or_a_header(app, call):
    ask = call("/threads/{session}/runs", {"X-Thread": "{session}"}, body={"message": "{last}"})
    for _ in range(2):
        ask("Two", history=(Message("user", "One"),))
    assert list(app.sessions.values()) == [["One", "Two"]] * 2
    assert all(in_path == in_header != "{session}" for in_path, in_header in app.sessions)


def test_the_last_turn_without_a_session_is_no_conversation(call):
    with pytest.raises(metal.MetalError, match="keeps its own history"):
        call("/chat", body={"message": "{last}"})(history=(Message("user", "One"),))


def test_neither_a_url_nor_a_compatible_server_needs_an_sdk(server):
    script = (
        "import sys, metal\n"
        f"for llm in ('{server.root}/ask', 'openai:m'):\n"
        f"    metal.run(task='sentiment', limit=1, llm=llm, base_url='{server.url}', quiet=True)\n"
        "print(*{'openai', 'httpx2'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""
    assert len(set(server.paths)) == 2
