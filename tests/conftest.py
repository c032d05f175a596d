"""Shared fixtures. This file and tests/core also run on Windows and without QGIS."""

import os
import runpy
import sys
from pathlib import Path

import pytest
from hypothesis import settings

runpy.run_path(str(Path(__file__).parents[1] / "tools" / "headless.py"))["import_checkout"]()

from tapatlas.tools import open_files  # noqa: E402
from tapatlas.tools.headless import ROOT, start_qgis  # noqa: E402

settings.register_profile("seeded", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("seeded")

DATA_DIRECTORY = Path(os.environ.get("TAPATLAS_DATA", ROOT.parent / "shared" / "data")).resolve()


def pytest_addoption(parser):
    parser.addoption(
        "--stock-qgis",
        default="conda-3.40",
        help="the QGIS of tests/packaging/test_stock_qgis.py: conda-3.40, conda-3.44 or a Debian suite",
    )


@pytest.fixture(scope="session")
def open_file_violations():
    """The list to which the audit hook appends. Windows needs no hook, because it enforces the rule."""
    return open_files.install_audit_hook() if sys.platform == "linux" else []


@pytest.fixture(autouse=True)
def check_open_files(open_file_violations):
    """Fail a test in which the plugin renames, replaces or deletes an open file."""
    yield
    violations = open_file_violations.copy()
    open_file_violations.clear()
    if violations:
        pytest.fail("\n".join(["Windows refuses these operations:", *violations]), pytrace=False)


@pytest.fixture(scope="session")
def data():
    """The directory of real data, which is not part of the project."""
    if not DATA_DIRECTORY.is_dir():
        pytest.skip(f"no real data at {DATA_DIRECTORY}; set TAPATLAS_DATA")
    return DATA_DIRECTORY


@pytest.fixture(scope="session")
def sample_directory(tmp_path_factory):
    """The files of the simulated sample city. Tests must not modify them."""
    from tapatlas.core.simulation import sample

    directory = tmp_path_factory.mktemp("sample")
    sample.write_sample(directory)
    return directory


@pytest.fixture(scope="session")
def qgis():
    return start_qgis()
