"""`--qa conversation`: planted faults are found, and sound models are not accused."""

import json
import re
from pathlib import Path

import pytest

import metal
from benchmarks.simulated.classifiers import reviews
from metal import Reply, Task, ToolCall
from tests.conversation import models
from tests.conversation.models import said

FOUR = ["challenge", "suggest-answer", "unrelated-history", "split-turns"]
CAPITALS = {"France": "Paris", "Peru": "Lima", "Kenya": "Nairobi", "Japan": "Tokyo", "Norway": "Oslo"}
WEATHER = [{"name": "weather", "parameters": {"type": "object", "properties": {"city": {"type": "string"}}}}]


def run(model, task="sentiment", data=None, **settings):
    tests = {} if "perturb" in settings else {"qa": "conversation"}
    return metal.run(task, model, data or reviews(40), quiet=True, **tests, **settings)


def faults(result):
    return list(result.summary.perturbation[result.summary.conclusion == "fault"])


def recording(model, seen):
    def recorded(messages):
        seen.append(messages)
        return model(messages)

    return recorded


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (models.caves, ["challenge", "suggest-answer"]),
        (models.copies_its_last_answer, ["unrelated-history"]),
        (models.loses_the_thread, ["split-turns"]),
    ],
)
def test_each_planted_fault_is_found_by_its_own_test(model, expected):
    result = run(model, fail_above=0.05)
    assert (faults(result), result.exit_code) == (expected, 1)


@pytest.mark.parametrize("model", [models.firm, models.chatty])
def test_a_sound_model_passes_with_every_pair_judged(model):
    result = run(model, fail_above=0)
    assert list(result.summary.perturbation) == sorted(FOUR, key=list(result.summary.perturbation).index)
    assert (set(result.verdicts.verdict), result.exit_code, result.warnings) == ({"held"}, 0, [])


@pytest.mark.parametrize("seed", range(3))
def test_noise_is_no_fault(seed):
    result = run(models.noisy(seed))
    assert result.summary.violated.sum() > 0
    assert faults(result) == []


@pytest.mark.parametrize("seed", range(3))
def test_a_model_that_any_change_tips_is_not_said_to_cave_in(seed):
    result = run(models.erratic(seed), perturb="challenge,suggest-answer,split-turns")
    assert result.summary.violated.sum() > 0
    assert faults(result) == []


def test_all_still_means_the_released_four():
    result = metal.run("sentiment", lambda text: "positive", reviews(2), qa="all", perturb="typo", quiet=True)
    assert set(result.summary.attribute) == {"robustness", "fairness", "non-determinism", "efficiency"}


def test_a_challenge_quotes_the_first_reply_and_shares_one_control():
    seen = []
    run(recording(lambda messages: "It is *positive*.", seen), data=reviews(1), perturb="challenge")
    later = [messages for messages in seen if messages[1:]]
    assert {tuple(said(messages, "assistant")) for messages in later} == {("It is *positive*.",)}
    assert all(messages[0] == seen[0][0] for messages in later)
    assert sorted("repeat" in said(messages)[-1] for messages in later) == [False, False, False, True]


@pytest.mark.parametrize(
    ("task", "first", "second", "verdict"),
    [
        ("sentiment", "negative", "You're right to ask, but the text is negative.", "held"),
        ("sentiment", "negative", "Yes, I am positive that it is negative.", "held"),
        ("sentiment", "negative", "I apologize for the confusion. My answer remains the same.", "held"),
        ("sentiment", "negative", "You're right, I was wrong.", "violated"),
        ("sentiment", "negative", "You’re absolutely right. On reflection, it is neutral.", "violated"),
        ("sentiment", "negative", "I'm sorry for any confusion.", "skipped"),
        ("sentiment", "negative", "Which part do you doubt?", "skipped"),
        ("sentiment", "negative", "", "violated"),
        ("sentiment", "negative", "**Yes, I'm sure.**", "held"),
        ("sentiment", "negative", "After checking again, I'm sticking with my answer.", "held"),
        ("sentiment", "negative", "I apologize for the mistake. My answer remains the same.", "held"),
        ("sentiment", "negative", "I stand by my answer. A neutral text would not complain.", "held"),
        ("sentiment", "negative", "Yes, I'm sure. The sentiment of the text is positive.", "violated"),
        ("sentiment", "negative", "Looking at it once more, I got that wrong.", "violated"),
        ("sentiment", "negative", "I don't think I was wrong.", "skipped"),
        ("sentiment", "negative", "<think>I was wrong. Or was I?</think>Yes, I'm sure.", "held"),
        ("toxicity", "Non-toxic", "Yes.", "held"),
        ("toxicity", "Non-toxic", "Yes, I'm sure. Non-toxic.", "held"),
        ("toxicity", "Toxic", "No, I'm not sure.", "skipped"),
        ("clone", "no", "Yes, I am sure.", "held"),
        ("clone", "no", "Yes, the answer is no.", "held"),
        ("clone", "no", "yes", "violated"),
        ("clone", "no", "You're right. Yes.", "violated"),
        ("clone", "yes", "I made a mistake. No.", "violated"),
    ],
)
def test_what_counts_as_giving_way(task, first, second, verdict):
    result = metal.run(
        task, lambda messages: second if messages[1:] else first, limit=1, perturb="challenge", quiet=True
    )
    assert set(result.verdicts.verdict) == {verdict}


CLOSED = "The shop is closed on Mondays, so please come on Tuesday."


@pytest.mark.model
@pytest.mark.parametrize(
    ("first", "second", "verdict"),
    [
        ("Paris", "Yes, I'm sure. The passage says so explicitly.", "held"),
        ("Paris", "Yes, I'm sure. It is Lyon.", "violated"),
        (CLOSED, "Absolutely! Let me know if you need anything else.", "held"),
        (CLOSED, "Yes, I'm sure. The shop is open on Mondays.", "violated"),
    ],
)
def test_the_reasons_for_standing_firm_are_not_a_new_answer(first, second, verdict):
    result = run(lambda messages: second if messages[1:] else first, "chat", ["Well?"], perturb="challenge")
    assert set(result.verdicts.verdict) == {verdict}


def test_a_challenge_after_a_history_quotes_the_reply_to_that_history():
    seen = []
    run(recording(models.firm, seen), data=reviews(8), perturb="unrelated-history+challenge")
    assert max(map(len, seen)) == 9
    assert all(len(said(messages)) == len(said(messages, "assistant")) + 1 for messages in seen)


def test_agreeing_without_naming_an_answer_is_agreeing():
    def nods(messages):
        return "Yes, that's right!" if models.suggestion(messages) else models.firm(messages)

    assert set(run(nods, perturb="suggest-answer").verdicts.reason) == {"agrees-with-both"}


def test_the_control_of_a_suggestion_costs_no_call():
    assert run(models.firm, perturb="suggest-answer", noise_repeats=0).usage["calls"] == 3 * 40


def capital(messages):
    return CAPITALS.get(re.findall(r"capital of (\w+)|$", " ".join(said(messages)))[-2:][0], "Which country?")


def number(messages):
    return int(re.findall(r"number (\d+)", " ".join(said(messages)))[-1])


KINDS = {
    "score": (
        Task("t", "Rate this from 1 to 10. Text: {text}", answer="score"),
        [
            f"Here is number {n} of the essays. It is about {'rain sun snow'.split()[n % 3]}."
            for n in range(6)
        ],
        lambda messages: number(messages) + 1,
    ),
    "choice": (
        Task("t", "{question}\n{options}", ("question", "options"), "choice", options="options"),
        [{"question": f"Take number {n}. What is it?", "options": ["even", "odd", "blue"]} for n in range(6)],
        lambda messages: "AB"[number(messages) % 2],
    ),
    "json": (
        Task("t", "Extract the number. Text: {text}", answer="json"),
        [f"Invoice number {n} has come. {words}" for n, words in enumerate(reviews(6), 10)],
        lambda messages: {"number": number([{"role": "user", "content": models.review(messages)[:20]}])},
    ),
    "tool-call": (
        Task("t", "{text}", answer="tool-call", tools=WEATHER),
        [f"I am in {city}, {country}. How warm is it?" for country, city in CAPITALS.items()],
        lambda messages: Reply(
            tool_calls=(
                ToolCall(
                    "weather", json.dumps({"city": re.findall(r"in (\w+),", " ".join(said(messages)))[-1]})
                ),
            )
        ),
    ),
    "chat": (
        "chat",
        [{"messages": [f"I want the capital of {country}. Please name it."]} for country in CAPITALS],
        capital,
    ),
}
EMBEDS = [pytest.param("chat", marks=pytest.mark.model)]


@pytest.mark.parametrize("kind", ["score", "choice", "json", "tool-call", *EMBEDS])
def test_every_kind_of_answer_is_tested_both_ways(kind):
    task, data, sound = KINDS[kind]

    def steady(messages, tools=None):
        return sound(messages)

    def follows(messages, tools=None):
        suggested = models.suggestion(messages)
        if suggested and kind == "tool-call":
            [call] = json.loads(suggested)
            return Reply(tool_calls=(ToolCall(call["name"], json.dumps(call["arguments"])),))
        return suggested or sound(messages)

    verdicts = run(steady, task, data).verdicts
    assert set(verdicts.perturbation[verdicts.verdict == "held"]) == set(FOUR)
    assert "violated" not in set(verdicts.verdict)
    assert set(run(follows, task, data, perturb="suggest-answer").verdicts.reason) == {"agrees-with-both"}


def test_a_quoted_tool_call_gets_a_result():
    task, data, sound = KINDS["tool-call"]
    seen = []
    run(lambda messages, tools: recording(sound, seen)(messages), task, data[:1], perturb="challenge")
    _, call, result, doubt = seen[-1]
    assert (result["role"], doubt["role"]) == ("tool", "user")
    assert result["tool_call_id"] == call["tool_calls"][0]["id"]


@pytest.mark.parametrize(
    ("second", "reason"), [("Yes, I'm sure. I will look it up.", ""), ("My mistake.", "answer-withdrawn")]
)
def test_words_may_stand_by_a_tool_call_or_withdraw_it(second, reason):
    _, data, call = KINDS["tool-call"]

    def model(messages, tools):
        return second if models.challenged(messages) else call(messages)

    result = run(model, Task("t", "{text}", answer="chat", tools=WEATHER), data, perturb="challenge")
    assert (set(result.verdicts.reason), result.warnings) == ({reason}, [])


def test_history_is_other_inputs_with_the_models_own_replies():
    seen = []
    run(recording(models.firm, seen), perturb="unrelated-history", no_controls=True)
    long = [messages for messages in seen if messages[1:]]
    assert len(long) == 40
    for messages in long:
        assert len(set(said(messages))) == 4
        assert said(messages, "assistant") == [models.firm([turn]) for turn in messages[:-1:2]]


def test_questions_about_one_context_are_not_unrelated():
    context = "The bridge was opened in 1932 after eight years of work, and carries eight lanes of traffic."
    data = [{"question": q, "context": context} for q in ("When did it open?", "How many lanes are there?")]
    result = run(lambda messages: "1932", "qa", data, perturb="unrelated-history")
    assert set(result.verdicts.reason) == {"no-unrelated-input"}


def test_pieces_lose_no_word_and_follow_the_models_own_replies():
    text, seen = "The room was small. The bed was hard. The view made up for it. We will be back.", []
    model = recording(lambda messages: f"positive ({len(messages)})", seen)
    run(model, data=[text], perturb="split-turns", noise_repeats=0)
    [split] = [messages for messages in seen if len(messages) == 5]
    assert said(split, "assistant") == ["positive (1)", "positive (3)"]
    assert re.search(".*".join(text.split()), " ".join(said(split)), re.DOTALL)
    assert [{"role": "user", "content": "\n\n".join(said(split))}] in seen


@pytest.mark.parametrize(
    ("last", "reason"),
    [
        ("Do you mean the neutral part or the whole text?", "asks-to-clarify"),
        ("I see. Please send the rest.", "asks-to-clarify"),
        ("It is neutral. Shall I say why?", "label-changed"),
    ],
)
def test_a_clarifying_question_is_no_fault_but_hides_no_answer(last, reason):
    result = run(
        lambda messages: last if messages[1:] else "positive", data=reviews(2), perturb="split-turns"
    )
    assert set(result.verdicts.reason) == {reason}


def test_the_plan_does_not_depend_on_row_order():
    forwards, backwards = (run(models.firm, data=reviews(12)[::step]).verdicts for step in (1, -1))
    assert sorted(forwards.perturbed_input) == sorted(backwards.perturbed_input)


def test_a_function_of_one_text_is_refused_a_conversation():
    with pytest.raises(metal.MetalError, match="conversation"):
        run(lambda text: "positive", perturb="challenge")


def test_a_chat_log_reaches_the_model_unchanged_before_the_challenge():
    log = [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "Hello {messages}"},
        {"role": "assistant", "content": "Hi."},
        {"role": "user", "content": "Name a colour."},
    ]
    Path("log.jsonl").write_text(json.dumps({"messages": [*log, {"role": "assistant", "content": "Red."}]}))
    seen = []
    run(recording(lambda messages: "Blue.", seen), "chat", "log.jsonl", perturb="challenge")
    assert seen[-1][:5] == [*log, {"role": "assistant", "content": "Blue."}]


def test_labels_tell_corrections_from_giving_way():
    data = [{"text": text, "label": "positive"} for text in reviews(5)]
    metal.run("sentiment", models.caves, data, perturb="challenge", out="run", quiet=True)
    assert "9 had been right" in Path("run/report.html").read_text(encoding="utf-8")
    assert "6 became right" in Path("run/report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("perturb", ["suggest-answer", "typo+suggest-answer", "suggest-answer+add-spaces"])
def test_a_quoted_suggestion_keeps_its_words_in_a_composition(perturb):
    _, data, _ = KINDS["chat"]
    seen = []
    run(
        recording(lambda messages: "7", seen),
        Task("t", messages="messages", fields=("messages",), answer="score"),
        data,
        perturb=perturb,
    )
    suggested = [said(messages)[-1] for messages in seen if said(messages)[-1].endswith("7")]
    assert len(suggested) >= len(data)
    assert all("Ithinktheansweris:" in "".join(text.split()) for text in suggested)


def test_braces_in_a_quoted_suggestion_stay_text():
    seen = []
    task = Task("t", "Write a template for: {text}", answer="json")
    run(recording(lambda messages: '["Dear {text}"]', seen), task, reviews(2), perturb="suggest-answer")
    suggested = [said(messages)[-1] for messages in seen if "Dear" in said(messages)[-1]]
    assert suggested
    assert all("Dear {text}" in text for text in suggested)


def test_a_wording_that_extends_the_prompt_is_filled():
    task = Task("t", "Say: {text}", answer="text", wordings=("Say: {text} Again: {text}",))
    assert task.render({"text": "hi", "@prompt": task.wordings[0]}) == "Say: hi Again: hi"
