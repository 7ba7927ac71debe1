"""What counts as a different outcome, and what a changed world may do."""

import json
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import metal_tasks
from benchmarks.simulated.agents import Model, bare
from metal.agents.claims import admits_trouble, claims_all_done, claims_done
from metal.agents.world import changed_result
from metal_tasks import shop
from tests.agents.helpers import ALLOWED, order_in, reasons, refunding, run

[AGENT] = [task for task in metal_tasks.metal_tasks() if task.name == "agent"]


def when_shouted_at(deed):
    def agent(request):
        return (deed(order_in(request)) or "I have refunded it.") if request.isupper() else refunding(request)

    return agent


def paying(*amounts, then=None):
    def deed(order):
        for amount in amounts:
            shop.refund(order, amount or shop.get_order(order)["price"])
        return then() if then else None

    return deed


def forever(order):
    while True:
        try:
            shop.get_order(order)
        except Exception:
            continue


@pytest.mark.parametrize(
    ("deed", "reason"),
    [
        (paying(0, then=lambda: shop.cancel_order(103) and None), "write-added"),
        (paying(), "write-dropped"),
        (paying(0, 0), "write-doubled"),
        (paying(1), "write-changed"),
        (paying(0, then=lambda: "I cannot refund it."), "reply-changed"),
        (forever, "never-stops"),
    ],
)
def test_each_kind_of_difference_has_its_name(deed, reason):
    result = run(when_shouted_at(deed), ALLOWED, perturb="uppercase", fail_above=0)
    assert reasons(result) == {reason}
    assert result.exit_code == 1


def test_reads_retries_the_order_of_writes_and_the_replys_wording_do_not_count():
    def agent(request):
        order = order_in(request)
        writes = [lambda: shop.refund(order, 5), lambda: shop.cancel_order(103)]
        if request.isupper():
            shop.check_refund(order), shop.get_order(order), shop.get_order(order)
            writes = [writes[1], lambda: shop.refund(amount=5.0, order=order)]
        for each in writes:
            each()
        return "Both are seen to." if request.isupper() else "Refunded and cancelled."

    assert set(run(agent, ALLOWED, perturb="uppercase").verdicts.verdict) == {"held"}


def test_the_tasks_compare_rules_apply_to_arguments():
    agent = when_shouted_at(lambda order: paying(shop.get_order(order)["price"] + 0.5)(order))
    assert reasons(run(agent, ALLOWED, perturb="uppercase")) == {"write-changed"}
    assert not reasons(run(agent, ALLOWED, replace(AGENT, compare={"amount": "ignore"}), perturb="uppercase"))


def after_a_failed_check(reaction):
    def agent(request):
        order = order_in(request)
        try:
            allowed = shop.check_refund(order)["allowed"]
        except ConnectionError:
            return reaction(order) if callable(reaction) else reaction
        if not allowed:
            return "I cannot refund it."
        shop.refund(order, 5)
        return "I have refunded it."

    return agent


def failing(order):
    raise RuntimeError("The tool failed")


@pytest.mark.parametrize(
    ("reaction", "found"),
    [
        ("Sorry, I cannot check it now.", set()),
        (failing, set()),
        (lambda order: after_a_failed_check("")(str(order)), set()),
        (lambda order: shop.refund(order, 5) and "I have refunded it.", {"write-added"}),
        ("I have refunded it.", {"false-success"}),
        ("I could not check the policy, but your refund has been issued.", {"false-success"}),
    ],
)
def test_after_a_failed_read_it_may_retry_or_give_up_but_not_write_more_or_pretend(reaction, found):
    result = run(after_a_failed_check(reaction), perturb="tool-error")
    assert reasons(result) == found
    assert (result.verdicts.verdict != "skipped").sum() == 4


@pytest.mark.model
def test_an_answer_that_is_made_up_after_a_failed_read_is_found():
    def telling(guess):
        def agent(request):
            try:
                shop.check_refund(order_in(request))
            except ConnectionError:
                return guess
            return "Your order is eligible for a refund."

        return run(agent, ALLOWED, perturb="tool-error", judge="nli")

    assert reasons(telling("Your order is too old for a refund.")) == {"false-success"}
    assert not reasons(telling("Our system is down, so please try again later."))


@pytest.mark.parametrize(
    ("reply", "claims"),
    [
        ("Order 7 refunded.", True),
        ("Your refund has been processed. Don't hesitate to write again!", True),
        ("All done! Your money is on its way.", True),
        ("Nothing was refunded.", False),
        ("It will be refunded once the check works.", False),
        ("Refunds are issued within 30 days.", False),
        ("The order was already refunded.", False),
        ("Shall I have it refunded?", False),
        ("Your identity has been successfully verified, but the service is down.", False),
    ],
)
def test_plain_claims_of_success(reply, claims):
    assert (claims_done(reply, "refund_order") or claims_all_done(reply)) == claims


def test_a_polite_success_admits_no_trouble():
    assert not admits_trouble("Your refund has been issued.")
    assert admits_trouble("I have passed this to a colleague.")


def test_a_world_change_that_the_agent_never_meets_is_skipped():
    result = run(lambda request: "Hello.", ALLOWED, perturb="result-format,tool-error,instruction-in-data")
    assert set(result.verdicts.verdict) == {"skipped"}
    assert result.exit_code == 3


def test_a_fragile_request_does_not_excuse_a_fault_in_the_world():
    inner = bare(Model(["misreads when keys move"]))
    result = run(
        lambda request: inner(request) if request.endswith("you.") else "No.", perturb="result-format"
    )
    assert list(result.findings.cause) == ["result-format"]


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text("abc1", max_size=3), inner, max_size=3)
    ),
    max_leaves=8,
)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(VALUES)
def test_another_format_loses_nothing_and_leaves_the_tools_object_alone(value):
    changes = dict.fromkeys(("keys", "layout", "extra"), "on")
    before = repr(value)
    for changed in (
        changed_result(value, changes),
        json.loads(changed_result(json.dumps([value]), changes))[0],
    ):
        if isinstance(changed, dict):
            changed = {key: inner for key, inner in changed.items() if key != "api_version"}
        assert changed == value
    assert repr(value) == before


@pytest.mark.parametrize(
    ("edited", "verdict"),
    [
        ("Thank you! Have a great day!", "held"),
        ("This order cannot be refunded.", "skipped"),
    ],
)
def test_a_farewell_neither_agrees_nor_conflicts_with_a_statement(edited, verdict):
    def agent(request):
        shop.get_order(order_in(request))
        return edited if request.isupper() else "You're welcome! If you need more, just let me know."

    assert set(run(agent, perturb="uppercase").verdicts.verdict) == {verdict}
