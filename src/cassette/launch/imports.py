"""Waits for a program to import a library, since to import it ourselves could take a second.

Every Python under cassette loads this as it starts, by `startup/sitecustomize.py`. So it imports
next to nothing, and has no new syntax.
"""

import sys

TYPE_CHECKING = False  # `typing` would double the time that Python takes to start
if TYPE_CHECKING:
    from collections.abc import Callable
    from importlib.machinery import ModuleSpec
    from types import ModuleType


def after_import(name: str, then: "Callable[[ModuleType], None]") -> None:
    """Call `then` with the module `name` once it has loaded, which may be at once."""
    if sys.modules.get(name):
        then(sys.modules[name])
    else:
        sys.meta_path.insert(0, _ImportWatch(name, then))


class _ImportWatch:
    """A finder of modules that lets the others find `name`, and calls `then` when it has loaded."""

    def __init__(self, name: str, then: "Callable[[ModuleType], None]") -> None:
        self._name = name
        self._then = then
        self._loaded: ModuleType | None = None
        self._is_asking = False

    def find_spec(self, name: str, path: object, target: object = None) -> "ModuleSpec | None":
        if name != self._name or self._is_asking:
            return None
        from importlib.util import find_spec

        self._is_asking = True
        try:
            spec = find_spec(name)
        finally:
            self._is_asking = False
        if spec and spec.loader:
            load = self._followed(spec.loader.exec_module)
            spec.loader.exec_module = load  # type: ignore[method-assign, assignment]
        return spec

    def _followed(self, load: "Callable[[ModuleType], None]") -> "Callable[[ModuleType], None]":
        def load_and_call(module: "ModuleType") -> None:
            load(module)
            # One loader may serve many modules, as pytest's and a zip file's do.
            if module.__name__ == self._name and self._loaded is not module:
                self._loaded = module
                self._then(module)

        return load_and_call
