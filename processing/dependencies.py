"""What an algorithm or a background task does before it imports a third-party library."""

from __future__ import annotations

import ctypes
import threading
import warnings

from ..core import packages
from ..core.exceptions import InputError

_thread_data = threading.local()


def retain_thread_state() -> None:
    """Keep the calling thread's Python thread state alive after the current task returns.

    Python creates a thread state when a Qt pool thread calls into it, and frees it when the call returns.
    pybind11 (DuckDB, Matplotlib, SciPy) stores a pointer to the state of the thread that first imports it,
    and dereferences it in the next task on that thread, which crashes QGIS (pybind11 issue 2888). One
    unmatched `PyGILState_Ensure` keeps the pointer valid. Unlike importing in advance on the main thread,
    this covers every library, loads none that the run does not use, and does not block the window.
    """
    if not hasattr(_thread_data, "is_retained"):
        ctypes.pythonapi.PyGILState_Ensure()
        _thread_data.is_retained = True


def check_library_versions() -> None:
    """Raise InputError for outdated libraries that the set-up can replace, and warn of the others."""
    outdated = packages.find_outdated()
    if message := packages.describe_outdated(outdated, replaceable=False):
        warnings.warn(message, stacklevel=2)
    if message := packages.describe_outdated(outdated, replaceable=True):
        raise InputError(message)


def explain_library_failure(error: Exception) -> str:
    """Return a message if a library that is outdated or fails to import can explain `error`, else ""."""
    if message := packages.describe_outdated(packages.find_outdated(), replaceable=False):
        return f"{message} The tool failed with {type(error).__name__}: {error}"
    return packages.explain_import_failure(error)
