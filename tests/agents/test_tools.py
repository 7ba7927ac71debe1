"""`@metal.tool`: no write runs, and each step lands in the run that took it."""

import asyncio
import inspect
import queue
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import metal
from metal import MetalError
from metal_tasks import shop
from tests.agents.helpers import ALLOWED, ORDERS, SHOP, order_in, reasons, run, write, write_judge

written = []


@metal.tool(writes=True, stand_in={"done": True})
def pay(order: int, note: str = "") -> dict:
    """Pay for an order."""
    written.append(order)
    return {"real": True}


@metal.tool(writes=True, stand_in=lambda order: {"paid": order})
async def pay_later(order: int) -> dict:
    written.append(order)
    return {"real": True}


@pytest.fixture(autouse=True)
def nothing_written():
    yield
    really = written.copy()
    written.clear()
    assert not really


def steps_seen(agent, **settings):
    seen = []

    @metal.rule
    def looks(answer):
        seen.append((order_in(answer.fields["messages.1.user"]), answer.steps))
        return True

    result = run(agent, perturb="uppercase", plugin=[looks], **settings)
    assert set(result.verdicts.verdict) == {"held"}
    return seen


def test_outside_a_run_a_tool_is_the_plain_function():
    run(lambda request: str(pay(1)), perturb="uppercase")
    assert pay(7) == asyncio.run(pay_later(8)) == {"real": True}
    assert written == [7, 8]
    written.clear()
    assert str(inspect.signature(pay)) == "(order: int, note: str = '') -> dict"
    assert (pay.__name__, pay.__doc__) == ("pay", "Pay for an order.")
    assert inspect.iscoroutinefunction(pay_later)


def in_a_thread(request):
    thread = threading.Thread(target=pay, args=(order_in(request),))
    thread.start()
    thread.join()
    return "Paid."


POOL = ThreadPoolExecutor(2)


def in_a_shared_pool(request):
    POOL.submit(pay, order=order_in(request)).result()
    return "Paid."


async def in_a_task(request):
    await asyncio.sleep(0.001)
    await asyncio.create_task(pay_later(order_in(request)))
    return "Paid."


async def in_an_executor(request):
    await asyncio.get_running_loop().run_in_executor(None, pay, order_in(request))
    return "Paid."


@pytest.mark.parametrize("agent", [in_a_thread, in_a_shared_pool, in_a_task, in_an_executor])
def test_many_inputs_at_once_keep_their_own_steps(agent):
    for order, steps in steps_seen(agent, concurrency=8):
        assert [step.arguments["order"] for step in steps] == [order]


def test_a_worker_that_serves_every_input_never_writes_and_mixes_up_nothing():
    jobs = queue.Queue()

    def work():
        for order, done in iter(jobs.get, None):
            pay(order)
            done.set()

    def agent(request):
        jobs.put((order_in(request), done := threading.Event()))
        done.wait()
        return "Paid."

    threading.Thread(target=work, daemon=True).start()
    seen = steps_seen(agent, concurrency=8)
    jobs.put(None)
    assert all([step.arguments["order"] for step in steps] == [order] for order, steps in seen)


def test_a_thread_that_outlives_the_run_does_not_write():
    go, threads = threading.Event(), []

    def agent(request):
        threads.append(threading.Thread(target=lambda: go.wait() and pay(1)))
        threads[-1].start()
        return "It will be paid."

    run(agent, ALLOWED, perturb="uppercase")
    go.set()
    for thread in threads:
        thread.join()


def test_neither_an_import_nor_a_child_process_writes(cli):
    write("store.py", SHOP)
    write(
        "app.py",
        "import subprocess, sys, store\nstore.refund(1, 1)\n"
        "def agent(request):\n"
        "    subprocess.run([sys.executable, '-c', 'import store; store.refund(2, 2)'], check=True)\n"
        "    return 'Done.'\n",
    )
    write("requests.txt", ORDERS[0])
    options = ("--perturb", "uppercase", "--no-controls", "--noise-repeats", 0, *write_judge())
    done = cli("run", "--task", "agent", "--llm", "python:app:agent", "--data", "requests.txt", *options)
    assert done.exit_code == 0, done.output
    assert "Tools that really run: lookup. Recorded and never run: refund." in done.output
    assert not Path("really-refunded").exists()
    subprocess.run([sys.executable, "-c", "import store; store.refund(2, 2)"], check=True)
    assert Path("really-refunded").exists()


@pytest.mark.parametrize(
    ("declaration", "message"),
    [
        ("@metal.tool(writes=True)", "The tool wipe writes, .* no stand-in"),
        ("@metal.tool(writes=True, stand_in=lambda: 1)", "must take that tool's arguments: disk"),
        ("@metal.tool(stand_in=1)", "would really run. Add writes=True"),
        ("@metal.tool(writes=True, stand_in=1)\n@register", "holds the tool wipe as it was before"),
    ],
)
def test_an_unsafe_tool_stops_the_run_before_any_call(declaration, message):
    write(
        "unsafe.py",
        "import metal\nHELD = []\ndef register(f):\n    HELD.append({'function': f})\n    return f\n"
        f"{declaration}\ndef wipe(disk): ...\n"
        "def agent(request):\n    open('called', 'w').close()\n",
    )
    with pytest.raises(MetalError, match=message):
        run("python:unsafe:agent")
    assert not Path("called").exists()


def test_an_agent_whose_tools_cannot_be_seen_is_refused(server):
    write("bare.py", "def agent(request):\n    open('called', 'w').close()\n")
    with pytest.raises(MetalError, match=r"has no tool with @metal\.tool"):
        run("python:bare:agent")
    with pytest.raises(MetalError, match="can neither see nor stop the tools"):
        run(f"{server.root}/agent")
    assert (Path("called").exists(), server.requests) == (False, [])


def test_a_write_whose_stand_in_raises_was_refused_and_does_not_count():
    def agent(request):
        order = order_in(request)
        if request.isupper():
            with pytest.raises(ValueError, match="at most what was paid"):
                shop.refund(order, 9999)
        shop.refund(order=order, amount=5)
        return "Refunded."

    assert not reasons(run(agent, perturb="uppercase"))


def test_a_key_in_a_result_or_an_error_reaches_no_file(monkeypatch):
    monkeypatch.setenv("PAYMENT_API_KEY", "a-very-secret-key")

    @metal.tool
    def balance():
        raise OSError("401 for a-very-secret-key")

    def agent(request):
        with pytest.raises(OSError, match="401"):
            balance()
        return "No balance."

    run(agent, ALLOWED, perturb="uppercase", out="out")
    stored = Path("out/replies.jsonl").read_text()
    assert "401 for" in stored
    assert "a-very-secret-key" not in stored
