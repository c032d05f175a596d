"""Isolation of the process-wide import state that the package store modifies."""

import builtins
import sys

import pytest


@pytest.fixture(autouse=True)
def restore_import_state(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "meta_path", list(sys.meta_path))
    monkeypatch.setattr(builtins, "__import__", builtins.__import__)
    yield
    for name in list(sys.modules):
        if name.partition(".")[0] in ("tram", "rail", "bell"):
            del sys.modules[name]


def import_as(importer_name, module_name):
    """Execute an import statement as the module `importer_name` would, and return the top-level package."""
    return builtins.__import__(module_name, {"__name__": importer_name, "__spec__": None})
