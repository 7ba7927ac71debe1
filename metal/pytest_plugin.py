"""The pytest plugin. pytest imports it at every start, so it imports nothing more until it is used."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from metal.workflows.api import Result


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("metal")
    group.addoption("--metal-seed", type=int, default=0, help="seed for METAL's perturbations")
    group.addoption(
        "--metal-out", metavar="DIR", help="keep each metamorphic check's report under this folder"
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "metamorphic: uses METAL's metamorphic fixture")


def pytest_itemcollected(item: pytest.Item) -> None:
    if "metamorphic" in getattr(item, "fixturenames", ()):
        item.add_marker("metamorphic")


class Checks:
    """`metal.testing`'s assertions, with the seed and report folder of this pytest run."""

    def __init__(self, request: pytest.FixtureRequest) -> None:
        self._request = request
        self._made = 0

    def assert_robust(self, llm: Any, inputs: Any, task: Any, **settings: Any) -> Result:
        from metal.workflows.assertions import assert_robust

        __tracebackhide__ = True
        return assert_robust(llm, inputs, task, **{**self._settings(), **settings})

    def assert_fair(self, llm: Any, inputs: Any, task: Any, **settings: Any) -> Result:
        from metal.workflows.assertions import assert_fair

        __tracebackhide__ = True
        return assert_fair(llm, inputs, task, **{**self._settings(), **settings})

    def _settings(self) -> dict[str, Any]:
        from metal.storage.run_folder import fingerprint, slug

        config, node = self._request.config, self._request.node
        settings = {"seed": config.getoption("metal_seed")}
        if folder := config.getoption("metal_out"):
            self._made += 1
            name = f"{slug(node.name)}-{fingerprint((node.nodeid, self._made))[:6]}"
            settings.update(out=Path(config.invocation_params.dir, folder, name), overwrite=True)
        return settings


@pytest.fixture
def metamorphic(request: pytest.FixtureRequest) -> Checks:
    """Offers `assert_robust(function, inputs, task)` and `assert_fair(function, inputs, task)`."""
    return Checks(request)
