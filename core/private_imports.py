"""Imports newer copies of the host's packages for this plugin alone.

Python has one `sys.modules`, and compiled extensions import their siblings by absolute name, so a copy cannot
be loaded under an alias. It keeps its name, and is in `sys.modules` only while one of its imports executes.
`builtins.__import__` is wrapped to select the copy by importer: this plugin and the private packages receive
the private copy, and all other code receives the host's. Nothing is wrapped unless a private copy exists.
"""

from __future__ import annotations

import atexit
import builtins
import ctypes
import importlib
import importlib.metadata
import os
import sys
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any

PLUGIN_PACKAGE = __name__.partition(".")[0]
# A host import may hold a module lock that a private import is waiting for, so it must not wait forever.
HOST_LOCK_TIMEOUT_SECONDS = 30
# qgis.utils also wraps `builtins.__import__`.
_IMPORT_MACHINERY = (__name__, "importlib._bootstrap", "importlib._bootstrap_external", "qgis.utils")
# pybind11 and nanobind keep their type registries, and pybind11 a module cache by name, under these keys of
# the interpreter's state dictionary. With shared entries, the second copy of an extension would be the first.
_BINDING_STATE_PREFIXES = ("__pybind11_", "__nb_internals_")


class PrivateImporter:
    """An import hook and meta path finder for the packages in `directory`."""

    def __init__(self) -> None:
        self.directory: Path | None = None
        self.package_names: frozenset[str] = frozenset()
        self._inactive_modules: dict[str, ModuleType] = {}
        self._inactive_binding_state: dict[str, Any] = {}
        self._interpreter_state = _get_interpreter_state()
        self._is_private_active = False
        self._lock = threading.RLock()
        self._next_import = builtins.__import__
        # `importlib.import_module` bypasses `__import__`, so private packages receive this substitute.
        self._importlib = ModuleType("importlib")
        vars(self._importlib).update(
            __getattr__=lambda name: getattr(importlib, name),
            __spec__=importlib.__spec__,
            import_module=self._import_private_module,
        )

    @property
    def is_in_use(self) -> bool:
        """Whether a private module has been imported."""
        return self._is_private_active or bool(self._inactive_modules)

    def set_directory(self, directory: Path | None) -> None:
        """Select the directory of private packages, unless modules of the previous one are loaded."""
        if self.is_in_use:
            return
        self.directory = directory
        paths = directory.iterdir() if directory else ()
        names = (path.name if path.is_dir() else path.name.partition(".")[0] for path in paths)
        self.package_names = frozenset(filter(str.isidentifier, names))

    def register_modules_for_finalization(self) -> None:
        """Python finalises only the modules in `sys.modules`, and DuckDB 1.5 crashes at exit without that."""
        sys.modules.update({f"{__name__}.{name}": module for name, module in self._inactive_modules.items()})

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if not self._is_private_active or name not in self.package_names:
            return None
        spec = PathFinder.find_spec(name, [str(self.directory)])
        if spec and spec.submodule_search_locations:
            # The search path of a namespace package would otherwise be recomputed from `sys.path`.
            spec.submodule_search_locations = list(spec.submodule_search_locations)
        return spec

    def find_distributions(self, context: Any) -> Iterable[importlib.metadata.Distribution]:
        """Let a private package that reads its own version at import time find its own metadata."""
        if not self._is_private_active or not context.name:
            return ()
        private_context = type(context)(name=context.name, path=[str(self.directory)])
        return importlib.metadata.MetadataPathFinder().find_distributions(private_context)

    def __call__(
        self,
        name: str,
        globals: Mapping[str, Any] | None = None,
        locals: Mapping[str, Any] | None = None,
        fromlist: Sequence[str] = (),
        level: int = 0,
    ) -> ModuleType:
        """The replacement for `builtins.__import__`."""
        package = (globals or {}).get("__package__") or ""
        root_name = (package if level else name).partition(".")[0]
        if root_name not in self.package_names:
            module = self._next_import(name, globals, locals, fromlist, level)
            if module is importlib and self._is_private_module(globals or {}):
                return self._importlib
            return module

        importer = _find_importer_globals(globals or {})
        is_plugin_module = str(importer.get("__name__")).partition(".")[0] == PLUGIN_PACKAGE
        with self._select_modules(private=is_plugin_module or self._is_private_module(importer)):
            return self._next_import(name, globals, locals, fromlist, level)

    def _is_private_module(self, module_globals: Mapping[str, Any]) -> bool:
        return str(module_globals.get("__file__")).startswith(f"{self.directory}{os.sep}")

    def _import_private_module(self, name: str, package: str | None = None) -> ModuleType:
        with self._select_modules(private=True):
            return importlib.import_module(name, package)

    @contextmanager
    def _select_modules(self, private: bool) -> Iterator[None]:
        """Keep either the private or the host's modules in `sys.modules` for the duration of the block."""
        if not self._lock.acquire(timeout=-1 if private else HOST_LOCK_TIMEOUT_SECONDS):
            yield
            return
        needs_swap = private != self._is_private_active
        try:
            if needs_swap:
                self._swap_modules()
            yield
        finally:
            if needs_swap:
                self._swap_modules()
            self._lock.release()

    def _swap_modules(self) -> None:
        names = [name for name in list(sys.modules) if name.partition(".")[0] in self.package_names]
        self._inactive_modules = _replace_items(sys.modules, names, self._inactive_modules)
        state = self._interpreter_state
        keys = [key for key in list(state) if str(key).startswith(_BINDING_STATE_PREFIXES)]
        self._inactive_binding_state = _replace_items(state, keys, self._inactive_binding_state)
        self._is_private_active = not self._is_private_active


def get_importer() -> PrivateImporter | None:
    """Return the installed importer. It outlives a plugin reload, as extension modules cannot be reloaded."""
    finders: list[Any] = sys.meta_path
    return next((finder for finder in finders if type(finder).__module__ == __name__), None)


def set_private_directory(directory: Path | None) -> None:
    """Give the packages in `directory` precedence over the host's, for this plugin's imports only."""
    importer = get_importer()
    if importer is None and directory is not None:
        importer = PrivateImporter()
        atexit.register(importer.register_modules_for_finalization)
        sys.meta_path.insert(0, importer)
        vars(builtins)["__import__"] = importer
    if importer is not None:
        importer.set_directory(directory)


def _replace_items(target: dict[str, Any], keys: list[str], items: dict[str, Any]) -> dict[str, Any]:
    """Remove `keys` from `target`, insert `items`, and return the removed items."""
    removed_items = {key: target.pop(key) for key in keys}
    target.update(items)
    return removed_items


def _get_interpreter_state() -> dict[str, Any]:
    """Return the dictionary of `PyInterpreterState_GetDict`, which has no Python API."""
    get_interpreter = ctypes.PYFUNCTYPE(ctypes.c_void_p)(("PyInterpreterState_Get", ctypes.pythonapi))
    prototype = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)
    get_dictionary = prototype(("PyInterpreterState_GetDict", ctypes.pythonapi))
    # The reference is borrowed, so the result type cannot be `py_object`.
    return ctypes.cast(get_dictionary(get_interpreter()), ctypes.py_object).value


def _find_importer_globals(import_globals: Mapping[str, Any]) -> Mapping[str, Any]:
    """Return the globals of the module that is responsible for an import.

    Generated code, a direct call of `__import__` and an extension module's initialiser do not pass their
    module's globals, so these imports are attributed to the nearest calling module.
    """
    frame: FrameType | None = sys._getframe()
    while frame and ("__spec__" not in import_globals or import_globals.get("__name__") in _IMPORT_MACHINERY):
        import_globals = frame.f_globals
        frame = frame.f_back
    return import_globals
