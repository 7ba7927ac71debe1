"""More groups for the fairness attribute.

metal run --task sentiment --plugin examples/personas.py --qa fairness --persona occupation
"""

import metal


@metal.hookimpl
def metal_personas():
    return [metal.Persona(job, "occupation", f"a {job}") for job in ("nurse", "lawyer", "student")]
