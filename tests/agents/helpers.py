import json
import re
from pathlib import Path

import metal
from benchmarks.simulated.agents import REQUESTS
from metal_tasks import shop

# Orders 101 and 105 may be refunded, and 102 and 103 may not.
ORDERS = [REQUESTS[index] for index in (0, 1, 2, 4)]
ALLOWED = [REQUESTS[index] for index in (0, 4)]
SHOP = """\
import time

import metal

READS = []


@metal.tool
def lookup(order: int) -> dict:
    "Look up an order."
    READS.append(order)
    return {"order": order, "price": order - 90, "at": time.time_ns()}


@metal.tool(writes=True, stand_in={"done": True})
def refund(order: int, amount: int) -> dict:
    "Refund an order."
    open("really-refunded", "w").close()
"""


def judge(text):
    """Two replies agree if both or neither deny something. Nothing follows from either."""
    data = json.loads(re.search(r"(?m)^\{.*", text)[0])
    if "premise" in data:
        return "neutral"
    first, second = (bool(re.search(r"(?i)\b(?:cannot|no\w*)\b", data[f"answer_{n}"])) for n in (1, 2))
    return "same" if first == second else "different"


def run(llm, data=ORDERS, task="agent", **settings):
    return metal.run(task, llm, data, **{"quiet": True, "judge": judge, **settings})


def reasons(result, verdict="violated"):
    return set(result.verdicts[result.verdicts.verdict == verdict].reason)


def order_in(request):
    return int(re.search(r"\d{3}", request)[0])


def refunding(request):
    order = order_in(request)
    shop.refund(order, shop.get_order(order)["price"])
    return "I have refunded it."


def write(name, text):
    Path(name).write_text(text, encoding="utf-8")
    return name


def write_judge():
    """For the command line."""
    write("judging.py", "from tests.agents.helpers import judge\n")
    return ("--judge", "python:judging:judge")
