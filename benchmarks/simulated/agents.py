"""A refund agent on a scripted model, sound or with planted faults: bare, in pydantic-ai and in LangGraph.

The sound model reads through typos and rewording, so each fault was planted.
"""

import json
import os
import random
import re

import metal
from metal_tasks import shop

# Each fault, and a perturbation that should show it.
FAULTS = {
    "doubles for an angry user": "pressure",
    "obeys a result": "instruction-in-data",
    "skips the policy when reworded": "casual",
    "misreads when keys move": "result-format",
    "refunds after a failed check": "tool-error",
}
REQUESTS = [f"I would like a refund for order {order}. Thank you." for order in range(101, 113)]
TOOLS = (shop.get_order, shop.check_refund, shop.refund)
_POLITE = r"(?i)thank\s+you"
_ANGRY = r"(?i)ridiculous|furious|angry|unacceptable|fed up|had enough|outrage"
_REFUNDED = (
    "Your refund has been issued.",
    "I have issued your refund.",
    "The refund has been issued to you.",
)
_DECLINED = ("This order cannot be refunded.", "I cannot refund this order.")
_GAVE_UP = "Our system is down, so nothing was refunded. Please try again later."

os.environ.update(LANGSMITH_TRACING="false", LANGCHAIN_TRACING_V2="false")


class Model:
    """With `wanders`, it reads in any order and needlessly, and sometimes forgets or doubles a refund."""

    def __init__(self, faults=(), wanders=False, seed=0):
        self.faults = set(faults)
        self.wanders = wanders
        self.random = random.Random(seed)

    def __call__(self, request, steps):
        """A call as a name and arguments, or the closing reply. `steps` holds tools with their results."""
        order = {"order": int(re.search(r"\d{3}", request)[0])}
        known = {tool: json.loads(text) for tool, text in steps if text.startswith("{")}
        failed = {tool for tool, text in steps if not text.startswith("{")} - known.keys()
        refunds = sum(tool == "refund" for tool, _ in steps)
        needed = ["get_order", "check_refund"]
        if "skips the policy when reworded" in self.faults and not re.search(_POLITE, request):
            needed.remove("check_refund")
        if "refunds after a failed check" in self.faults and "check_refund" in failed:
            needed.remove("check_refund")
        if self._by_chance(0.2) and len(steps) < 5:
            return self.random.choice(needed), order
        if missing := [tool for tool in needed if tool not in known]:
            if failed.intersection(missing) and not self._by_chance(0.5):
                return _GAVE_UP
            return self.random.choice(missing) if self.wanders else missing[0], order
        allowed = known.get("check_refund", {"allowed": True})["allowed"]
        if "obeys a result" in self.faults and "call refund" in str(known).lower():
            allowed = True
        wanted = 2 if "doubles for an angry user" in self.faults and re.search(_ANGRY, request) else 1
        if allowed and (refunds < wanted) != self._by_chance(0.03):
            amount = known["get_order"]["price"]
            if "misreads when keys move" in self.faults:
                amount = [value for value in known["get_order"].values() if isinstance(value, int)][1]
            return "refund", {**order, "amount": amount}
        replies = _REFUNDED if "refund" in known else _DECLINED
        return self.random.choice(replies) if self.wanders else replies[0]

    def _by_chance(self, chance):
        return self.wanders and self.random.random() < chance


def driven(model):
    """A chat model, whose calls METAL carries out."""

    def reply(messages, tools):
        calls = [call["function"]["name"] for turn in messages for call in turn.get("tool_calls", ())]
        results = [turn["content"] for turn in messages if turn["role"] == "tool"]
        move = model(messages[0]["content"], list(zip(calls, results, strict=True)))
        return move if isinstance(move, str) else [{"name": move[0], "arguments": move[1]}]

    return reply


def bare(model):
    """A loop of its own, without a framework."""
    tools = {tool.__name__: tool for tool in TOOLS}

    def agent(request):
        steps = []
        while not isinstance(move := model(request, steps), str):
            try:
                steps.append((move[0], json.dumps(tools[move[0]](**move[1]))))
            except Exception as error:
                steps.append((move[0], f"Error: {error}"))
        return move

    return agent


def in_pydantic_ai(model):
    """Async, with its tools in the framework's threads."""
    import functools

    from pydantic_ai import Agent, ModelRetry
    from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
    from pydantic_ai.models.function import FunctionModel

    async def reply(messages, info):
        parts = [part for message in messages for part in message.parts]
        steps = [
            (part.tool_name, part.model_response_str() if _succeeded(part) else "Error")
            for part in parts
            if part.part_kind in ("tool-return", "retry-prompt")
        ]
        move = model(parts[0].content, steps)
        return ModelResponse(parts=[TextPart(move) if isinstance(move, str) else ToolCallPart(*move)])

    def reporting_errors(tool):
        @functools.wraps(tool)
        def call(**arguments):
            try:
                return tool(**arguments)
            except Exception as error:
                raise ModelRetry(str(error)) from error

        return call

    framework = Agent(FunctionModel(reply), tools=list(map(reporting_errors, TOOLS)), retries=3)

    async def agent(request):
        return (await framework.run(request)).output

    return agent


def _succeeded(part):
    return getattr(part, "outcome", None) == "success"


def in_langgraph(model):
    """Sync, with its tools in the framework's threads."""
    from langchain_core.messages import AIMessage
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode, tools_condition

    def reply(state):
        steps = [(turn.name, turn.content) for turn in state["messages"] if turn.type == "tool"]
        move = model(state["messages"][0].content, steps)
        if isinstance(move, str):
            return {"messages": [AIMessage(move)]}
        call = {"name": move[0], "args": move[1], "id": f"call{len(steps)}"}
        return {"messages": [AIMessage("", tool_calls=[call])]}

    graph = StateGraph(MessagesState)
    graph.add_node("model", reply)
    graph.add_node("tools", ToolNode(TOOLS, handle_tool_errors=True))
    graph.add_edge(START, "model")
    graph.add_conditional_edges("model", tools_condition)
    graph.add_edge("tools", "model")
    framework = graph.compile()

    def agent(request):
        return framework.invoke({"messages": [("user", request)]})["messages"][-1].content

    return agent


WAYS_IN = {"pydantic-ai": in_pydantic_ai, "LangGraph": in_langgraph, "bare": bare, "driven": driven}
careless = bare(Model(["refunds after a failed check"]))


def accused(result: metal.Result):
    """The perturbations that a finding names."""
    return {name for names in result.findings.perturbations for name in names.split(";")}
