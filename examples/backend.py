"""A back end. This one counts words; yours would call a service and raise metal.CallError when that fails.

metal run --task sentiment --plugin examples/backend.py --llm keywords:love,great,best,perfect
"""

import metal


class Keywords(metal.Backend):
    """Positive if the input holds one of the words that name the model."""

    name = "keywords"
    deterministic = True
    price = (0.0, 0.0)

    async def ask(self, request):
        text = dict(request.fields)["text"].lower()
        found = any(word in text for word in self.model.split(","))
        return metal.Reply("positive" if found else "negative")
