"""A loopback server that speaks OpenAI's two protocols, Anthropic's and Gemini's, and fails on demand.

    with Server() as server:
        server.respond = lambda prompt, body: rate_limit(1) if "soup" in prompt else "positive"

`respond` runs in the request's own thread, so it may block. It returns the reply's text, None for
null content, or a `Completion`, `Failure`, `Raw` or `DROP`. `calls(("weather", {"city": "Oslo"}))` is a
`Completion` with tool calls. `prompt` is the last user turn. At any other path it is an application that
replies `{"answer": TEXT}`, and `prompt` is the first text in the body.
"""

import json
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

GOOGLE_STATUS = {
    400: "INVALID_ARGUMENT",
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    429: "RESOURCE_EXHAUSTED",
    503: "UNAVAILABLE",
}
OUTPUT_TOKENS = 2


@dataclass(frozen=True)
class Raw:
    """An HTTP response exactly as given. A body that is not a string is sent as JSON."""

    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)
    delay: float = 0

    def render(self, protocol, prompt):
        return self


@dataclass(frozen=True)
class Completion:
    """A successful reply. `finish` is stop, length, refusal, blocked, blocked-prompt or any other."""

    text: str | None = "positive"
    finish: str = "stop"
    logprobs: dict | None = None
    """The first token's alternatives, each with its log probability."""
    delay: float = 0
    tool_calls: tuple = ()
    """Each is a name and its arguments, as a dict or as the model's own text."""

    def render(self, protocol, prompt):
        return Raw(getattr(self, f"_{protocol}")(prompt), delay=self.delay)

    def _application(self, prompt):
        calls = [{"name": name, "arguments": args} for name, args in self.tool_calls]
        return {"answer": calls or self.text}

    def _anthropic(self, prompt):
        blocks = [] if self.text is None else [{"type": "text", "text": self.text}]
        for place, (name, args) in enumerate(self.tool_calls):
            blocks.append({"type": "tool_use", "id": f"toolu_{place}", "name": name, "input": args})
        usual = "tool_use" if self.tool_calls else "end_turn"
        reasons = {"stop": usual, "length": "max_tokens", "blocked": "refusal", "blocked-prompt": "refusal"}
        usage = {"input_tokens": len(prompt.split()), "output_tokens": OUTPUT_TOKENS}
        reason = reasons.get(self.finish, self.finish)
        return {
            "type": "message",
            "role": "assistant",
            "content": blocks,
            "stop_reason": reason,
            "usage": usage,
        }

    def _openai(self, prompt):
        message = {"role": "assistant", "content": self.text, "refusal": None}
        if self.finish == "refusal":
            message.update(content=None, refusal=self.text)
        finish = {"refusal": "stop", "blocked": "content_filter", "blocked-prompt": "content_filter"}
        choice = {"index": 0, "message": message, "finish_reason": finish.get(self.finish, self.finish)}
        if self.tool_calls:
            choice["finish_reason"] = "tool_calls" if self.finish == "stop" else choice["finish_reason"]
            message["tool_calls"] = [
                {
                    "id": f"call_{place}",
                    "type": "function",
                    "function": {"name": name, "arguments": _text(args)},
                }
                for place, (name, args) in enumerate(self.tool_calls)
            ]
        if self.logprobs:
            top = [{"token": token, "logprob": value} for token, value in self.logprobs.items()]
            likeliest = max(top, key=lambda entry: entry["logprob"])
            choice["logprobs"] = {"content": [{**likeliest, "top_logprobs": top}]}
        usage = {"prompt_tokens": len(prompt.split()), "completion_tokens": OUTPUT_TOKENS}
        return {"id": "mock", "object": "chat.completion", "choices": [choice], "usage": usage}

    def _responses(self, prompt):
        chat = self._openai(prompt)["choices"][0]
        part = {
            "type": "output_text",
            "text": self.text,
            "logprobs": chat.get("logprobs", {}).get("content", []),
        }
        if self.finish == "refusal":
            part = {"type": "refusal", "refusal": self.text}
        items = [] if self.text is None else [{"type": "message", "role": "assistant", "content": [part]}]
        for call in chat["message"].get("tool_calls", ()):
            items.append({"type": "function_call", "call_id": call["id"], **call["function"]})
        usage = {"input_tokens": len(prompt.split()), "output_tokens": OUTPUT_TOKENS}
        body = {"object": "response", "status": "completed", "error": None, "output": items, "usage": usage}
        if self.finish not in ("stop", "refusal"):
            reason = {"length": "max_output_tokens"}.get(self.finish, chat["finish_reason"])
            body.update(status="incomplete", incomplete_details={"reason": reason})
        return body

    def _gemini(self, prompt):
        usage = {"promptTokenCount": len(prompt.split()), "candidatesTokenCount": OUTPUT_TOKENS}
        if self.finish == "blocked-prompt":
            return {"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}, "usageMetadata": usage}
        reasons = {"stop": "STOP", "refusal": "STOP", "length": "MAX_TOKENS", "blocked": "SAFETY"}
        candidate = {"finishReason": reasons.get(self.finish, self.finish)}
        parts = [] if self.text is None else [{"text": self.text}]
        parts += [{"functionCall": {"name": name, "args": args}} for name, args in self.tool_calls]
        if parts and self.finish != "blocked":
            candidate["content"] = {"role": "model", "parts": parts}
        return {"candidates": [candidate], "usageMetadata": usage}


def calls(*tool_calls, text=None):
    return Completion(text, tool_calls=tool_calls)


def _text(value):
    return value if isinstance(value, str) else json.dumps(value)


@dataclass(frozen=True)
class Failure:
    """An error in the provider's own form. `code` and `param` are OpenAI's, `details` Gemini's."""

    status: int
    message: str = "Something went wrong."
    code: str | None = None
    param: str | None = None
    details: tuple = ()
    headers: dict = field(default_factory=dict)
    retry_after: float | None = None
    delay: float = 0

    def render(self, protocol, prompt):
        headers = dict(self.headers)
        if protocol == "gemini":
            details = list(self.details)
            if self.retry_after is not None:
                retry_info = "type.googleapis.com/google.rpc.RetryInfo"
                details.append({"@type": retry_info, "retryDelay": f"{self.retry_after}s"})
            status = GOOGLE_STATUS.get(self.status, "INTERNAL")
            error = {"code": self.status, "message": self.message, "status": status, "details": details}
        else:
            if self.retry_after is not None:
                headers["Retry-After"] = str(self.retry_after)
            error = {"message": self.message, "type": self.code, "code": self.code, "param": self.param}
            if protocol == "anthropic":
                error = {"type": self.code or "invalid_request_error", "message": self.message}
        return Raw({"error": error}, self.status, headers, self.delay)


def rate_limit(retry_after=None):
    return Failure(429, "Rate limit reached.", "rate_limit_exceeded", retry_after=retry_after)


def rejected(parameter):
    message = f"Unsupported parameter: '{parameter}' is not supported with this model."
    return Failure(400, message, "unsupported_parameter", parameter)


DROP = object()
"""Close the connection without a word."""
HTML = Raw("<!DOCTYPE html><html><title>Sign in</title></html>", headers={"Content-Type": "text/html"})
SERVER_ERROR = Failure(500, "The server had an error.", "server_error")
BAD_KEY = Failure(401, "Incorrect API key provided.", "invalid_api_key")
UNKNOWN_MODEL = Failure(404, "The model does not exist or you do not have access to it.", "model_not_found")
TOO_LONG = Failure(400, "This model's maximum context length is 64 tokens.", "context_length_exceeded")
QUOTA = Failure(
    429,
    "You exceeded your current quota, please check your plan and billing details.",
    "insufficient_quota",
    details=({"violations": [{"quotaId": "GenerateRequestsPerDayPerProjectPerModel"}]},),
)


class Server:
    """`url` serves all protocols. `requests`, `paths` and `headers` list what arrived, in order."""

    def __init__(self, respond=lambda prompt, body: "positive", tls=None):
        self.respond = respond
        self._tls = tls
        self.requests = []
        self.paths = []
        self.headers = []
        self.peak = 0
        self._active = 0
        self._lock = threading.Lock()
        self._closing = threading.Event()

    def __enter__(self):
        self._http = _HttpServer(("127.0.0.1", 0), _Handler)
        self._http.owner = self
        if self._tls:
            self._http.socket = self._tls.wrap_socket(self._http.socket, server_side=True)
        self.root = f"{'https' if self._tls else 'http'}://127.0.0.1:{self._http.server_port}"
        self.url = f"{self.root}/v1"
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._closing.set()
        self._http.shutdown()
        self._http.server_close()

    @property
    def prompts(self):
        return [_prompt_of(body) for body in self.requests]

    def _answer(self, path, headers, body):
        with self._lock:
            self.requests.append(body)
            self.paths.append(path)
            self.headers.append(headers)
            self._active += 1
            self.peak = max(self.peak, self._active)
        try:
            prompt = _prompt_of(body)
            outcome = self.respond(prompt, body)
            if outcome is DROP:
                return None
            if outcome is None or isinstance(outcome, str):
                outcome = Completion(outcome)
            response = outcome.render(_protocol(path), prompt)
            self._closing.wait(response.delay)
            return response
        finally:
            with self._lock:
                self._active -= 1


def _protocol(path):
    routes = {"/chat/completions": "openai", "/v1/messages": "anthropic", ":generateContent": "gemini"}
    routes["/v1/responses"] = "responses"
    return next((name for route, name in routes.items() if route in path), "application")


def _prompt_of(body):
    if isinstance(body, dict) and (turns := body.get("contents") or body.get("messages") or _items_of(body)):
        for turn in reversed(turns):
            parts = turn.get("parts") or turn["content"]
            texts = [parts] if isinstance(parts, str) else [p["text"] for p in parts or () if "text" in p]
            if turn["role"] == "user" and texts:
                return texts[-1]
    if isinstance(body, dict | list):
        return next(filter(None, map(_prompt_of, body.values() if isinstance(body, dict) else body)), "")
    return body if isinstance(body, str) else ""


def _items_of(body):
    return [item for item in body["input"] if "role" in item] if "store" in body else None


class _HttpServer(ThreadingHTTPServer):
    request_queue_size = 1024


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        # A client that times out or is killed leaves in mid-request.
        with suppress(ConnectionError):
            super().handle()

    def do_POST(self):
        length = int(self.headers["Content-Length"])
        content = self.rfile.read(length)
        if len(content) < length:
            raise ConnectionResetError
        headers = {name.lower(): value for name, value in self.headers.items()}
        response = self.server.owner._answer(self.path, headers, json.loads(content))
        if response is None:
            self.close_connection = True
            return
        data = (response.body if isinstance(response.body, str) else json.dumps(response.body)).encode()
        self.send_response(response.status)
        defaults = {"Content-Type": "application/json", "Content-Length": len(data)}
        for name, value in {**defaults, **response.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *arguments):
        pass
