import builtins
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tapatlas.core.private_imports import _get_interpreter_state, set_private_directory
from tapatlas.tests.support.import_state import import_as, restore_import_state  # noqa: F401

PACKAGE_SOURCE = """
import importlib
import time

import bell
from . import eager

time.sleep(0.05)

def import_lazily():
    import rail.absolute
    from . import relative
    namespace = {}
    exec("from rail import generated", namespace)
    dynamic = importlib.import_module("rail.dynamic")
    return [rail.absolute, relative, dynamic, namespace["generated"], __import__("rail.eager").eager]
"""


@pytest.fixture(autouse=True)
def create_packages(tmp_path, restore_import_state):  # noqa: F811
    for origin in ("host", "private"):
        package = tmp_path / origin / "rail"
        package.mkdir(parents=True)
        (package / "__init__.py").write_text(PACKAGE_SOURCE)
        for name in ("eager", "absolute", "relative", "dynamic", "generated"):
            (package / f"{name}.py").write_text(f"ORIGIN = {origin!r}")
    (tmp_path / "host" / "bell.py").write_text("import rail")
    sys.path.append(str(tmp_path / "host"))


@pytest.mark.parametrize("order", [("tapatlas.core", "other"), ("other", "tapatlas.core")])
def test_import_selects_copy_by_importer(tmp_path, order):
    set_private_directory(tmp_path / "private")
    modules = {importer: import_as(importer, "rail") for importer in order}
    for importer, expected in (("tapatlas.core", "private"), ("other", "host")):
        submodules = [modules[importer].eager, *modules[importer].import_lazily()]
        assert [module.ORIGIN for module in submodules] == [expected] * 6
        assert import_as(importer, "rail") is modules[importer]
    assert sys.modules["rail"] is modules["other"]


def test_host_module_imported_by_private_package_binds_host_copy(tmp_path):
    set_private_directory(tmp_path / "private")
    assert import_as("tapatlas.core", "rail").bell.rail.eager.ORIGIN == "host"


def test_concurrent_imports_receive_their_own_copy(tmp_path):
    set_private_directory(tmp_path / "private")
    with ThreadPoolExecutor(4) as pool:
        modules = pool.map(import_as, ["tapatlas.core", "other"] * 20, ["rail"] * 40)
    assert [module.eager.ORIGIN for module in modules] == ["private", "host"] * 20


def test_failed_private_import_restores_host_modules(tmp_path):
    (tmp_path / "private" / "rail" / "eager.py").write_text("raise OSError('DLL load failed')")
    set_private_directory(tmp_path / "private")
    host_module = import_as("other", "rail")
    with pytest.raises(OSError, match="DLL load failed"):
        import_as("tapatlas.core", "rail")
    assert sys.modules["rail"] is host_module


def test_private_import_has_separate_binding_state(tmp_path):
    source = """
from tapatlas.core.private_imports import _get_interpreter_state
REGISTERED_FILE = _get_interpreter_state().setdefault("__pybind11_test_cache", __file__)
"""
    for origin in ("host", "private"):
        (tmp_path / origin / "rail" / "eager.py").write_text(source)
    set_private_directory(tmp_path / "private")
    for importer in ("other", "tapatlas.core"):
        module = import_as(importer, "rail").eager
        assert module.__file__ == module.REGISTERED_FILE
    assert _get_interpreter_state().pop("__pybind11_test_cache") == sys.modules["rail.eager"].__file__


def test_set_private_directory_installs_no_hook_without_private_copies():
    original_import = builtins.__import__
    set_private_directory(None)
    assert builtins.__import__ is original_import
