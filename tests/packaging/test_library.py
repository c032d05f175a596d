"""`pip install` gives a `tapatlas.core` that runs the main job without QGIS."""

import shutil
import subprocess
import sys
import zipfile

import pytest

from tapatlas.tools import environments, plugin_zip
from tapatlas.tools.headless import ROOT

MAIN_JOB_SCRIPT = """
import importlib, importlib.util, pkgutil, sys
from pathlib import Path

import tapatlas.core
from tapatlas.core.records.counts import import_counts
from tapatlas.core.reports.station_types import build_station_types_report
from tapatlas.core.simulation import sample
from tapatlas.core.stations.station_types import find_station_types

assert Path(tapatlas.core.__file__).is_relative_to(sys.prefix)
assert not importlib.util.find_spec("qgis")
for module in pkgutil.walk_packages(tapatlas.core.__path__, "tapatlas.core."):
    importlib.import_module(module.name)
city = sample.write_counts_sample(Path())
result = find_station_types(city.stations[["station"]], import_counts(Path(sample.MARCH_COUNTS_FILE)).flows)
assert "Residential" in build_station_types_report(result, city.stations[["lon", "lat"]]).render_html()
print(len(result.stations), result.legend[0].label.split()[0], result.stations["cluster"].nunique())
"""
# The test environment has the dependencies, so pip checks them and downloads nothing.
OFFLINE_OPTIONS = ["--quiet", "--no-index", "--no-build-isolation"]


def run_command(*command, cwd):
    variables = environments.get_variables_without_qgis()
    process = subprocess.run(command, cwd=cwd, env=variables, capture_output=True, text=True)
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A new git repository with the current sources."""
    directory = tmp_path_factory.mktemp("library")
    shutil.unpack_archive(plugin_zip.build_zip(ROOT, directory), directory)
    git_options = ["-c", "user.name=test", "-c", "user.email=", "-c", "commit.gpgsign=false"]
    for arguments in (["init"], ["add", "."], ["commit", "--message", "Add the sources"]):
        run_command("git", *git_options, *arguments, cwd=directory / "tapatlas")
    return directory / "tapatlas"


@pytest.fixture(scope="module")
def wheel_path(repository):
    command = [sys.executable, "-m", "pip", "wheel", *OFFLINE_OPTIONS, "--no-deps", repository]
    run_command(*command, cwd=repository.parent)
    return next(repository.parent.glob("tapatlas-*.whl"))


def test_wheel_contains_core_and_its_resources_only(repository, wheel_path):
    with zipfile.ZipFile(wheel_path) as wheel:
        names = set(wheel.namelist())
    expected_paths = [*repository.glob("core/**/*.*")]
    expected_paths += [path for path in repository.glob("resources/*.*") if path.suffix != ".svg"]
    assert {str(path.relative_to(repository.parent)) for path in expected_paths} <= names
    assert not [name for name in names if name.startswith(("tapatlas/ui", "tapatlas/processing"))]


@pytest.mark.parametrize("source_type", ["wheel", "git"])
def test_installed_library_finds_station_types(source_type, repository, wheel_path, tmp_path):
    run_command(sys.executable, "-m", "venv", "--system-site-packages", "--without-pip", "venv", cwd=tmp_path)
    python = tmp_path / "venv" / "bin" / "python"
    source = wheel_path if source_type == "wheel" else f"git+{repository.as_uri()}"
    run_command(python, "-m", "pip", "install", *OFFLINE_OPTIONS, source, cwd=tmp_path)
    assert run_command(python, "-c", MAIN_JOB_SCRIPT, cwd=tmp_path).split() == ["60", "Residential", "4"]
