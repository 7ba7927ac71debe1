"""A run's settings: each is declared once, with its type, default and help."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from metal.support.errors import MetalError, suggest
from metal.support.schema import (
    LARGEST,
    Count,
    Flag,
    Invalid,
    Language,
    Natural,
    Number,
    Text,
    Whole,
    annotations_of,
    checked,
    real,
    rule,
    whole,
)


def _source(value: Any) -> Any:
    if isinstance(value, int | float):
        raise TypeError("a number")
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _sources(value: Any) -> list[Any]:
    return list(map(_source, value if isinstance(value, list | tuple) else [value]))


def _names(value: Any) -> list[Any]:
    names: list[Any] = []
    for item in _sources(value):
        names += filter(None, map(str.strip, item.split(","))) if isinstance(item, str) else [item]
    return names


def _personas(value: Any) -> list[str]:
    """After `AXIS=`, a comma starts a new phrase only if an article follows it."""
    names: list[str] = []
    for item in _sources(value):
        before, equals, phrases = item.partition("=")
        names += _names(before)
        if equals:
            axis = names.pop() if _names(before) else ""
            names += (f"{axis}={phrase}" for phrase in re.split(r",\s*(?=an? )", phrases))
    return names


def _assignments(value: Any) -> Any:
    if isinstance(value, Mapping):
        return dict(value)
    table = {}
    for key, text in (item.split("=", 1) for item in _sources(value)):
        try:
            table[key.strip()] = json.loads(text) if text else None
        except ValueError:
            table[key.strip()] = text
    return table


def _rate(value: Any) -> Any:
    return float(value[:-1]) / 100 if isinstance(value, str) and value.endswith("%") else real(value)


def _encoding(value: Any) -> str:
    try:
        b"text".decode(value, "replace")
    except LookupError as error:
        raise ValueError(value) from error
    return str(value)


def _prices(value: Any) -> list[Any]:
    return list(map(real, value.split(",") if isinstance(value, str) else value))


_OF_A_MODEL = ("llm", "base_url", "key_env", "header", "param", "price")
_TABLE = rule("KEY=VALUE", _assignments)
Source = Annotated[Any, rule("a name or path", _source)]
"""A name or path, or from Python the object itself."""
Sources = Annotated[tuple[Any, ...], rule("names or paths", _sources)]
Names = Annotated[tuple[Any, ...], rule("names", _names)]
Texts = Annotated[tuple[str, ...], rule("text", _sources)]
Rate = Annotated[float, rule("a rate between 0 and 1, as in 0.05 or 5%", _rate, ge=0, le=1)]
Amount = Annotated[float, rule("a number that is not negative", real, ge=0, le=LARGEST)]
Seconds = Annotated[float, rule("a number above 0", real, gt=0, le=LARGEST)]
Price = Annotated[tuple[Amount, Amount], rule("two prices, input and output, as in 0.10,0.50", _prices)]


def _option(group: str, metavar: str, help: str, default: Any = None) -> Any:
    """A setting that is a flag of the commands that name it or its group."""
    metadata = {"group": group, "metavar": metavar, "help": help}
    if default == {}:
        return field(default_factory=dict, metadata=metadata)
    return field(default=default, metadata=metadata)


def _flag(group: str, help: str) -> Any:
    return _option(group, "", help, False)


@dataclass(frozen=True)
class Settings:
    """Each field is a flag of `metal run`, a key of `metal.toml` and an argument of `metal.run`."""

    task: Source = _option("inputs", "NAME|FILE.toml", "What the model is asked; see metal list tasks.")
    data: Source = _option(
        "inputs", "FILE", "Your inputs: CSV, TSV, JSON, JSONL, xlsx, Parquet, text, or - for stdin."
    )
    column: Texts = _option("inputs", "[FIELD=]NAME", "The column that holds the text, or one field.", ())
    encoding: Annotated[str, rule("an encoding such as utf-8 or cp1254", _encoding)] | None = _option(
        "inputs", "NAME", "The file's encoding, such as cp1254. Default: detected."
    )
    sheet: Text | None = _option("inputs", "NAME", "The sheet of a workbook.")
    label: Texts = _option("inputs", "VALUE=LABEL,...", "What the data's labels stand for: 0=negative.", ())
    by: Names = _option(
        "inputs", "COLUMN", "Give rates and gates for each value of a column, or by language.", ()
    )
    limit: Count | None = _option("inputs", "N", "Use only the first N inputs.")
    llm: Sources = _option(
        "model",
        "SPEC",
        "local (default), gpt, claude, gemini, llama, a URL, or BACKEND:MODEL; see metal list backends.",
        ("local",),
    )
    base_url: Text | None = _option("model", "URL", "The address of a compatible server.")
    key_env: Text | None = _option("model", "NAME", "The variable that holds the key for --base-url.")
    header: Texts = _option(
        "model", '"NAME: VALUE"', "An HTTP header. $VARIABLE is read from the environment.", ()
    )
    param: Annotated[Mapping[str, Any], _TABLE] = _option(
        "model", "KEY=VALUE", "A model parameter, such as temperature=0.7 or token=$VARIABLE.", {}
    )
    price: Price | None = _option("model", "IN,OUT", "Dollars for a million input and output tokens.")
    timeout: Seconds = _option("model", "SECONDS", "The time limit for one attempt.", 120.0)
    retries: Natural = _option("model", "N", "Retries for a failed call, twice as many for a rate limit.", 8)
    concurrency: Count | None = _option("model", "N", "Calls at once. Default: what the endpoint takes.")
    cluster: Text | None = _option("model", "ADDRESS", "Spread the calls over dask; 'local' starts it.")
    models: Annotated[Mapping[str, Any], rule("a table for each model, as [models.NAME]")] = field(
        default_factory=dict
    )
    cache: Flag = _flag("model", "Reuse the replies that earlier runs got from an application or server.")
    no_cache: Flag = _flag("model", "Ask afresh, and leave the shared reply cache alone.")
    dry_run: Flag = _flag("model", "Show calls, tokens and cost without sending anything.")
    max_calls: Natural | None = _option("model", "N", "Send at most N calls, retries included.")
    max_cost: Amount | None = _option("model", "USD", "Spend at most this much.")
    qa: Names = _option(
        "plan",
        "A,B",
        "robustness (default), fairness, non-determinism, efficiency, all (those), conversation, prompt.",
        ("robustness",),
    )
    perturb: Names = _option("plan", "A,B", "Perturbations, groups or all; see metal list perturbations.", ())
    perturb_with: Sources = _option(
        "plan", "SPEC", "Have this model write the perturbations; 'self' is the model under test.", ()
    )
    writer: Source = _option("plan", "SPEC", "The model that writes paraphrases, translations and inputs.")
    equivalent: Text | None = _option(
        "plan", "COLUMN", "Rows that share a value must get the first one's answer."
    )
    persona: Annotated[tuple[str, ...], rule("text", _personas)] = _option(
        "plan", "A,B|AXIS=PHRASE", "Fairness groups or axes, or your own: 'religion=a Buddhist'.", ()
    )
    names: Source = _option("plan", "FILE", "Your own names for fairness: CSV with name, gender, ethnicity.")
    check: Names = _option("plan", "A,B", "Further checks of the edits, or none; see metal list checks.", ())
    profile: Literal["gentle", "paper"] = _option(
        "plan", "gentle|paper", "gentle (default) keeps texts readable; paper uses METAL's rates.", "gentle"
    )
    variants: Count = _option("plan", "N", "Follow-ups for each input and perturbation.", 1)
    repeats: Annotated[int, whole(2)] = _option("plan", "N", "Times to ask for non-determinism.", 5)
    noise_repeats: Natural | None = _option(
        "plan", "N", "Repeats of each input for the noise floor. Default: 1, more in a small run."
    )
    no_controls: Flag = _flag("plan", "Leave out the control edits, which tell faults from fragile inputs.")
    seed: Whole = _option("plan", "N", "Seeds every random choice.", 0)
    language: Language | None = _option("plan", "CODE", "The inputs' language, such as de. Default: guessed.")
    strategy: Text | None = _option("plan", "NAME", "Spend --max-calls on the likeliest violations: auto.")
    until_sure: Flag = _flag("plan", "Stop asking once every gate and conclusion is decided.")
    judge: Source = _option(
        "judging", "SPEC", "For free text: nli (default), nli:REPO, embedding, or a model."
    )
    judge_base_url: Text | None = _option("judging", "URL", "The address of the model that judges.")
    judge_key_env: Text | None = _option(
        "judging", "NAME", "The variable that holds the key for that address."
    )
    encoder: Source = _option(
        "judging", "MODEL", "The sentence encoder of --judge embedding and the measures."
    )
    threshold: Annotated[Mapping[str, Number], _TABLE] = _option(
        "judging", "NAME=VALUE", "Override a relation's threshold, or bound latency or tokens.", {}
    )
    fail_above: Rate | None = _option("judging", "RATE", "Exit 1 if a rate above the noise exceeds this.")
    gates: Annotated[Mapping[str, Rate], _TABLE] = field(default_factory=dict)
    reviews: Source = _option("judging", "FILE", "The reviews to remember. Default: metal-reviews.jsonl.")

    confirm: Flag = _flag("rechecks", "Ask every violation again, even if the model is deterministic.")
    no_confirm: Flag = _flag("rechecks", "Ask no violation again.")
    shrink: Flag = _flag(
        "rechecks", "Reduce every violation to its fewest edits, not just a few of each finding."
    )
    shrink_calls: Natural | None = _option(
        "rechecks", "N", "The calls that shrinking may use. Default: 60, or 2000 with --shrink."
    )

    out: Source = _option("output", "DIR", "Where the results go. Default: a folder under outputs/.")
    overwrite: Flag = _flag("output", "Replace a different run that --out holds.")
    plugin: Sources = _option("basics", "FILE.py", "Load a plugin from a file.", ())
    json: Flag = _flag("basics", "Print the result as JSON.")
    verbose: Flag = _flag("basics", "Print every table and note.")
    quiet: Flag = _flag("basics", "Print only warnings and errors.")


def checked_settings(given: Mapping[str, Any], where: str = "") -> dict[str, Any]:
    """The given settings in their canonical form, without those that are None."""
    settings, known = {}, annotations_of(Settings)
    for typed, value in given.items():
        name = typed.replace("-", "_")
        if name not in known:
            raise MetalError(f"{where}Unknown setting '{typed}'. {suggest(name, known)}")
        if value is not None:
            try:
                settings[name] = checked(Settings, name, value)
            except Invalid as error:
                raise MetalError(f"{where}{error.key.replace('_', '-')}: expected {error.expected}") from None
    if "models" in settings:
        settings["models"] = {
            name: _named_model(model, f"{where}[models.{name}]: ")
            for name, model in settings["models"].items()
        }
    return settings


def _named_model(given: Any, where: str) -> dict[str, Any]:
    model = checked_settings(given, where) if isinstance(given, Mapping) else {}
    if stray := [name.replace("_", "-") for name in model if name not in _OF_A_MODEL]:
        keys = ", ".join(name.replace("_", "-") for name in _OF_A_MODEL)
        raise MetalError(f"{where}'{stray[0]}' is no setting of a model. It takes {keys}.")
    if len(model.get("llm", ())) != 1:
        raise MetalError(f'{where}Name one model, as in llm = "openai:MODEL".')
    return model


def checked_rate(flag: str, value: Any) -> float | None:
    """A command's own flag that takes a rate."""
    try:
        return None if value is None else float(checked(Settings, "fail_above", value))
    except Invalid as error:
        raise MetalError(f"{flag}: expected {error.expected}") from None
