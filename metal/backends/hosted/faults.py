"""Reading a provider's error: what went wrong, and how long to wait."""

from __future__ import annotations

import json
import math
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from metal.core.extension.backend import CallError
from metal.support.secrets import hide_echoes

_LONGEST_MESSAGE = 300
_QUOTA = (
    r"insufficient_quota|credit_balance_exhausted|billing_not_active|_spend_limit_exceeded"
    r"|billing_hard_limit|credit balance is too low|credits are depleted|spending cap"
    r"|enforced_spend_limit_reached|specified API usage limits"
)
_BAD_KEY = r"invalid_api_key|api_key_invalid|api key (?:not valid|expired)|(?:incorrect|invalid) api key"
_UNKNOWN_MODEL = (
    r"model_not_found|model_decommissioned|deploymentnotfound|(?:invalid|unknown|unexpected) model"
    r"|not a valid model|\bmodel\b.{0,120}\b(?:not found|does not exist)"
)
_TOO_LONG = (
    r"context_length_exceeded|exceed_context_size|string_above_max_length|context (?:length|size|window)"
    r"|(?:prompt|input) is too long|request too large|input token count|maximum model length"
    r"|`inputs` tokens|too many (?:input )?tokens"
)
_NO_ROOM = r"max_\w*tokens.{0,80}(?:too large|greater than|less than|at most|exceed|<=)"
_BLOCKED = (
    r"content_filter|(?:content|misalignment)_policy_violation|invalid_prompt|input was flagged"
    r"|bio_policy|cyber_policy|request blocked: |potentially unsafe or sensitive"
)
_CUT_OFF = r"could not finish the message because max_tokens"
_DURATION = r"(\d+(?:\.\d+)?) ?(ms|millisecond|s|m|h)"
_SECONDS_IN = {"ms": 0.001, "millisecond": 0.001, "s": 1, "m": 60, "h": 3600}


@dataclass(frozen=True)
class Fault:
    """An error response from a provider, or from a server that imitates one."""

    status: int
    headers: Mapping[str, str]
    """With names in lower case."""
    message: str
    error: Mapping[str, Any]

    @classmethod
    def read(cls, status: int, headers: Mapping[str, str], body: Any) -> Fault:
        """`body` is the response's text, or its JSON already parsed."""
        if isinstance(body, str):
            try:
                body = json.loads(body)
            except (ValueError, RecursionError):
                body = {"message": page_summary(body)}
        if isinstance(body, list) and body:
            body = body[0]
        if isinstance(body, dict):
            body = body.get("error") or body
        error = body if isinstance(body, dict) else {"message": body}
        message = (
            error.get("message") or error.get("detail") or (json.dumps(error) if error else "no message")
        )
        if isinstance(metadata := error.get("metadata"), dict) and metadata.get("raw"):
            # OpenRouter says only "Provider returned error", and passes the provider's own error along.
            inner = cls.read(status, {}, metadata["raw"])
            error, message = {**error, **inner.error, "metadata": metadata}, f"{message}: {inner.message}"
        if status == 200:
            status = _status_meant(error.get("code") or error.get("type"))
        return cls(status, {name.lower(): value for name, value in headers.items()}, str(message), error)

    @property
    def summary(self) -> str:
        return f"HTTP {self.status}: {one_line(self.message)}"

    def finish(self) -> Literal["blocked", "length"] | None:
        """How the reply ended, where the error is really the model's answer to this prompt."""
        if self.status in (400, 403) and self._says(_BLOCKED):
            return "blocked"
        return "length" if self.status == 400 and self._says(_CUT_OFF) else None

    def names(self, parameter: str) -> bool:
        """Whether it mentions the parameter, be that as `max_tokens`, `maxTokens` or `max tokens`."""
        spelt = "[_/ ]?".join(map(re.escape, parameter.split("_")))
        text = f"{self.error.get('param') or ''} {self.message[:2000]}"
        return re.search(f"(?i)(?<![a-z]){spelt}(?![a-z])", text) is not None

    def lacks_route(self) -> bool:
        """Whether the model may exist, and only not be served at this address."""
        return self.status in (404, 405, 501) and not self._says(_UNKNOWN_MODEL)

    def lacks_room(self) -> bool:
        """Whether a lower token limit might get the request through."""
        return self.status in (400, 413, 422) and self._says(_TOO_LONG, _NO_ROOM)

    def classify(self, model: str, url: str, key_variable: str) -> CallError:
        status, summary = self.status, self.summary
        if status == 402 and self._says("in_flight_budget"):
            return CallError("rate-limit", summary, "throttle", self._delay())
        if status == 402 or self._says(_QUOTA) or self._daily_quota():
            return CallError("quota", f"The quota or credit for {model} is used up ({summary})", "stop")
        if status in (400, 403, 404) and self._says(_UNKNOWN_MODEL):
            return CallError("unknown-model", f"{url} has no model '{model}' ({summary})", "stop")
        if status in (401, 407) or (status in (400, 403) and self._says(_BAD_KEY, "failed_precondition")):
            return CallError("bad-key", f"{url} refused access; check {key_variable} ({summary})", "stop")
        if status == 403:
            # A firewall gives this to one input and a wrong key to all. Other calls will tell which.
            return CallError("forbidden", summary)
        if status in (404, 405, 410, 501) or 300 <= status < 400:
            message = f"{url} has no model '{model}', or is the wrong base URL ({summary})"
            return CallError("unknown-model", message, "stop")
        if status == 429 and not self._says("request too large"):
            return CallError("rate-limit", summary, "throttle", self._delay())
        if status in (408, 504):
            return CallError("timeout", summary, "retry", self._delay())
        if status in (503, 529):
            return CallError("server-error", summary, "throttle", self._delay())
        if status >= 500 or status in (409, 425, 499):
            return CallError("server-error", summary, "retry", self._delay())
        if status == 413 or self._says(_TOO_LONG):
            return CallError("too-long", summary)
        return CallError("bad-request", summary)

    def _says(self, *patterns: str) -> bool:
        words = [self.error.get(name) for name in ("code", "type", "status")]
        words += [detail.get("reason") for detail in self._details()]
        for inner in _objects([self.error.get("metadata"), self.error.get("details")]):
            words += map(inner.get, ("error_type", "error_code", "limit_source"))
        text = " ".join([*map(str, filter(None, words)), self.message[:2000]])
        return re.search("|".join(patterns), text, re.IGNORECASE) is not None

    def _details(self) -> list[dict[str, Any]]:
        return _objects(self.error.get("details"))

    def _daily_quota(self) -> bool:
        """Gemini words every limit alike, and gives a short delay even when the day's quota is gone."""
        return any(
            "PerDay" in str(violation.get("quotaId")) or violation.get("quotaValue") == "0"
            for detail in self._details()
            for violation in _objects(detail.get("violations"))
        )

    def _delay(self) -> float | None:
        header = self.headers.get
        in_message = re.search(
            r"(?i)(?:try again|retry) (?:in|after) (\d[\d.a-z]*(?: [a-z]+)?)", self.message
        )
        resets = [
            _duration(header(f"x-ratelimit-reset-{kind}", "")) or 0.0
            for kind in ("requests", "tokens")
            if header(f"x-ratelimit-remaining-{kind}") == "0"
        ]
        candidates = [
            _number(header("retry-after-ms", ""), 0.001),
            _number(header("retry-after", "")),
            _until(header("retry-after", "")),
            *(_duration(str(detail.get("retryDelay"))) for detail in self._details()),
            _duration(in_message[1]) if in_message else None,
            max(resets, default=0.0) or None,
        ]
        return next((delay for delay in candidates if delay is not None), None)


def one_line(text: str) -> str:
    """A server's words made fit for a message. Redacted first, since cutting could split a key."""
    text = " ".join(hide_echoes(text).split()).encode(errors="replace").decode()
    return text if len(text) <= _LONGEST_MESSAGE else text[:_LONGEST_MESSAGE] + "..."


def page_summary(text: str) -> str:
    """The title of an HTML page, or any other text as it is."""
    title = re.search(r"(?i)<title>([^<]*)</title>", text[:10_000])
    return title[1] if title else text


def _objects(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _status_meant(code: object) -> int:
    """Gateways, streams and the Responses API put a failure in the body of a success."""
    if isinstance(code, int) and code >= 400:
        return code
    if re.search(f"{_BLOCKED}|{_TOO_LONG}", str(code)):
        return 400
    return 429 if "rate_limit" in str(code) else 500


def _number(text: str, unit: float = 1.0) -> float | None:
    try:
        value = float(text) * unit
    except ValueError:
        return None
    return max(value, 0.0) if math.isfinite(value) else None


def _duration(text: str) -> float | None:
    """Seconds in `7s`, `20ms`, `6m0s` or `2 seconds`."""
    parts = re.findall(_DURATION, text)
    return sum(float(amount) * _SECONDS_IN[unit] for amount, unit in parts) if parts else None


def _until(http_date: str) -> float | None:
    from email.utils import mktime_tz, parsedate_tz

    try:
        moment = parsedate_tz(http_date)
        return max(mktime_tz(moment) - time.time(), 0.0) if moment else None
    except (ValueError, OverflowError):
        return None
