"""An audit hook that finds on Linux what Windows refuses: renaming, replacing or deleting an open file.

It sees the file descriptors of the whole process, those of GDAL and DuckDB included, and the operations
that go through Python's `os` module.
"""

from __future__ import annotations

import os
import sys
import traceback
from contextlib import suppress
from pathlib import Path
from typing import Any

DESCRIPTOR_DIRECTORY = Path("/proc/self/fd")
# Tests and libraries may delete their own open files. Only operations that the plugin starts are checked.
CHECKED_MODULE_PREFIXES = ("tapatlas.core.", "tapatlas.processing.", "tapatlas.ui.")
# SciPy's compiled `MessageStream` tries to delete its open temporary file, and defers that if it is refused.
# It has no Python frame, so the operation would be attributed to the plugin.
EXEMPT_FILE_PATTERN = "scipy-????????"


def install_audit_hook() -> list[str]:
    """Install the hook for the life of the process, and return the list to which it appends violations.

    The hook raises nothing, because the plugin's clean-up code would catch the error and hide the violation.
    """
    violations: list[str] = []

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event not in ("os.rename", "os.remove"):
            return
        caller = _find_plugin_caller()
        if caller is None:
            return
        # The arguments are the paths, followed by a directory descriptor for each.
        path_count = len(arguments) // 2
        paths = list(map(_resolve_path, arguments[:path_count], arguments[path_count:]))
        for open_path in _list_open_paths():
            is_affected = any(open_path.is_relative_to(path) for path in paths)
            if is_affected and not open_path.match(EXEMPT_FILE_PATTERN):
                violations.append(f"{caller}: {event} while {open_path} is open")

    sys.addaudithook(audit)
    return violations


def _find_plugin_caller() -> str | None:
    for frame, line_number in traceback.walk_stack(sys._getframe()):
        module_name = frame.f_globals.get("__name__", "")
        if module_name.startswith(CHECKED_MODULE_PREFIXES):
            return f"{module_name}:{line_number}"
    return None


def _resolve_path(path: str | bytes | Path, directory_descriptor: int) -> Path:
    """Return the absolute path. Its last component is not resolved, because the operation acts on a link."""
    directory = Path() if directory_descriptor < 0 else DESCRIPTOR_DIRECTORY / str(directory_descriptor)
    full_path = directory / os.fsdecode(path)
    return full_path.parent.resolve() / full_path.name


def _list_open_paths() -> set[Path]:
    paths = set()
    for link in DESCRIPTOR_DIRECTORY.iterdir():
        with suppress(FileNotFoundError):  # the descriptor was closed after the listing
            paths.add(link.readlink())
    return paths
