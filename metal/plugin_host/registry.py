"""Finds plugins and holds what they offer. A broken plugin costs only its own offers."""

from __future__ import annotations

import inspect
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from pkgutil import resolve_name
from types import ModuleType
from typing import Any, NamedTuple

import click
import pluggy

from metal.plugin_host import built_in
from metal.support.errors import MetalError, suggest

# Each type is imported when its kind is first asked for, since --help needs none of them.
_CORE_KINDS = {
    "tasks": "metal.core.task:Task",
    "perturbations": "metal.core.extension.perturbation:Perturbation",
    "personas": "metal.core.extension.persona:Persona",
    "languages": "metal.core.extension.language:Language",
    "checks": "metal.core.extension.check:EditCheck",
    "answers": "metal.core.extension.answer:AnswerKind",
    "rules": "metal.core.extension.rule:Rule",
    "relations": "metal.core.extension.relation:MetamorphicRelation",
    "attributes": "metal.core.extension.attribute:QualityAttribute",
    "backends": "metal.core.extension.backend:Backend",
    "schedulers": "metal.core.extension.scheduler:Scheduler",
    "clusters": "metal.core.extension.hooks:Cluster",
    "reporters": "metal.core.extension.reporter:Reporter",
    "commands": "click:Command",
    "extension_points": "metal.core.extension.hooks:ExtensionPoint",
}


class Offer(NamedTuple):
    item: Any
    plugin: str


def canonical(name: str) -> str:
    """Names match whatever their case, and with spaces or underscores for hyphens."""
    return re.sub(r"[\s_]+", "-", name.strip().casefold())


class Registry:
    """The built-ins, installed plugins and `--plugin` files. A later offer of a name wins."""

    def __init__(self, files: Iterable[Any] = (), warn: Callable[[str], None] = print) -> None:
        self._warn = warn
        self._manager = pluggy.PluginManager("metal")
        self._offers: dict[str, dict[str, Offer]] = {}
        self.broken: dict[str, str] = {}
        self._added_kinds: dict[str, type] = {}
        self._manager.register(built_in, "metal")
        # METAL's own packages come first, so that a stranger's plugin can replace what they offer.
        for point in sorted(entry_points(group="metal"), key=lambda p: (not _is_bundled(p), p.name)):
            with self._isolating(point.name):
                self._manager.register(point.load(), point.name)
        for file in dict.fromkeys(files):
            self._add_file(file)
        self._added_kinds = {point.name: point.type for point in self.all("extension_points")}
        self._report_misspelt_hooks()

    @property
    def kinds(self) -> list[str]:
        return list({**_CORE_KINDS, **self._added_kinds})

    @property
    def plugins(self) -> list[str]:
        return [name for name, _ in self._manager.list_name_plugin()]

    def offers(self, kind: str) -> list[Offer]:
        if kind not in self._offers:
            found = self._offers[kind] = {}
            for name, plugin in self._manager.list_name_plugin():
                with self._isolating(name):
                    for item in self._collect(plugin, kind):
                        found[canonical(item.name)] = Offer(item, name)
        return list(self._offers[kind].values())

    def all(self, kind: str) -> list[Any]:
        return [offer.item for offer in self.offers(kind)]

    def find(self, kind: str, name: str) -> Any:
        """The item with this name or alias, or None."""
        items, wanted = self.all(kind), canonical(name)
        if wanted in self._offers[kind]:
            return self._offers[kind][wanted].item
        return next((item for item in items if wanted in map(canonical, getattr(item, "aliases", ()))), None)

    def get(self, kind: str, name: str, also: Iterable[str] = ()) -> Any:
        """Like `find`, but an unknown name is an error that suggests one, from `also` too."""
        item = self.find(kind, name)
        if item is None:
            known = [*(item.name for item in self.all(kind)), *also]
            noun = f"{kind[:-3]}y" if kind.endswith("ies") else kind.removesuffix("s")
            raise MetalError(f"Unknown {noun} '{name}'. {suggest(name, known)}")
        return item

    def _collect(self, plugin: object, kind: str) -> Iterator[Any]:
        expected = self._added_kinds.get(kind) or resolve_name(_CORE_KINDS[kind])
        as_class = kind == "backends"
        hook = getattr(self._manager.hook, f"metal_{kind}", None)
        implementations = [i for i in (hook.get_hookimpls() if hook else ()) if i.plugin is plugin]
        for implementation in implementations:
            for item in implementation.function() or ():
                if not _is_a(item, expected, as_class):
                    raise TypeError(f"metal_{kind} gave {item!r}, which is not a {expected.__name__}")
                yield item
        if not implementations and expected is not click.Command:
            yield from _declared_in(plugin, expected, as_class)

    def _add_file(self, file: Any) -> None:
        if not isinstance(file, str):
            self._manager.register(file)
            return
        path = Path(file)
        if not path.is_file():
            raise MetalError(f"There is no plugin file {file}.")
        if path.suffix.lower() == ".toml":
            self._manager.register(_language_plugin(path), file)
            return
        with self._isolating(file):
            self._manager.register(_import_file(path), file)

    def _report_misspelt_hooks(self) -> None:
        known = [f"metal_{kind}" for kind in self.kinds]
        for name, hook in vars(self._manager.hook).items():
            for implementation in () if name in known else hook.get_hookimpls():
                plugin = implementation.plugin_name
                self._warn(f"The plugin '{plugin}' has an unknown hook '{name}'. {suggest(name, known)}")

    @contextmanager
    def _isolating(self, plugin: str) -> Iterator[None]:
        try:
            yield
        except (Exception, SystemExit) as error:
            self.broken[plugin] = f"{type(error).__name__}: {error}"
            self._warn(f"The plugin '{plugin}' is broken and was left out: {self.broken[plugin]}")


def _is_bundled(point: EntryPoint) -> bool:
    return point.dist is not None and "metal" in point.dist.entry_points.select(group="console_scripts").names


def _is_a(item: object, expected: type, as_class: bool) -> bool:
    if as_class:
        return inspect.isclass(item) and issubclass(item, expected)
    return isinstance(item, expected)


def _declared_in(plugin: object, expected: type, as_class: bool) -> Iterator[Any]:
    """What a module offers without a hook: its instances and named subclasses. A rule offers itself."""
    if not isinstance(plugin, ModuleType):
        yield from [plugin] if _is_a(plugin, expected, as_class) else ()
        return
    members = [member for name, member in vars(plugin).items() if not name.startswith("_")]
    for member in members:
        if inspect.isclass(member):
            own = member.__module__.startswith(plugin.__name__) and isinstance(vars(member).get("name"), str)
            if own and expected in member.__mro__ and not any(type(other) is member for other in members):
                yield member if as_class else member()
        elif not as_class and isinstance(member, expected):
            yield member


def _language_plugin(path: Path) -> ModuleType:
    from metal.inputs.language_file import read_language

    module = ModuleType(path.stem)
    vars(module)["language"] = read_language(path)
    return module


def _import_file(path: Path) -> ModuleType:
    # The prefix keeps a file called json.py or tasks.py from shadowing a real module.
    name = "_metal_plugin_" + re.sub(r"\W", "_", str(path.resolve().with_suffix("")))
    module = ModuleType(name)
    module.__file__ = str(path.resolve())
    sys.modules[name] = module
    exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
    return module
