"""The task runner. It installs QGIS from conda-forge on first use, and runs each task in it.

demo [options]     classify the stations of a simulated city, or of your files (see demo --help)
test [options]     run the tests; options go to pytest
lint               check style, types, import rules and what the QGIS plugin site checks
matrix [targets]   run the tests on other QGIS builds, library releases and Wine (see matrix --help)
zip [directory]    build the plugin zip, by default into dist/ (see zip --help)
generate           rewrite the shipped models, the reference pages and the translation template
bench [options]    run the benchmarks (see bench --help)
run COMMAND...     run any command in the QGIS environment, such as qgis_process or python
"""

from __future__ import annotations

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import headless

headless.import_checkout()

from tapatlas.tools import environments, import_rules, matrix, plugin_zip, project_metadata  # noqa: E402

ROOT = headless.ROOT
GENERATOR_SCRIPTS = ("models.py", "reference.py", "api_reference.py", "translations.py")


def run_command(*command: str | Path, cwd: Path | None = None, **extra_variables: str) -> int:
    variables = os.environ | environments.get_qgis_variables(environments.ensure_qgis()) | extra_variables
    return subprocess.run(command, cwd=cwd, env=variables).returncode


def run_demo(*arguments: str) -> int:
    return run_command("python", ROOT / "tools" / "demo.py", *arguments)


def run_tests(*arguments: str) -> int:
    pytest_arguments = arguments or ("--numprocesses=2", "--dist=loadfile")
    return run_command("pytest", *pytest_arguments, cwd=ROOT, **environments.SINGLE_THREAD_VARIABLES)


def run_linters() -> int:
    statuses = [
        run_command("ruff", "check", cwd=ROOT),
        run_command("ruff", "format", "--check", cwd=ROOT),
        _check_layout(),
        _check_types(),
        _check_plugin_zip(),
    ]
    return int(any(statuses))


def _check_layout() -> int:
    declared_packages = project_metadata.load_pyproject()["tool"]["setuptools"]["packages"]
    violations = import_rules.find_import_violations(ROOT)
    violations += import_rules.find_package_list_violations(ROOT, declared_packages)
    print("\n".join(violations) or "Imports and the package list follow the layout.", flush=True)
    return int(bool(violations))


def _check_types() -> int:
    options = [f"--config-file={ROOT / 'pyproject.toml'}", f"--cache-dir={ROOT / '.mypy_cache'}"]
    with tempfile.TemporaryDirectory() as temp_directory:
        # mypy needs the package under its import name, which the checkout's directory need not have.
        Path(temp_directory, "tapatlas").symlink_to(ROOT)
        return run_command("mypy", *options, "--package", "tapatlas", cwd=Path(temp_directory))


def _check_plugin_zip() -> int:
    """Run the checks that the QGIS plugin site runs on an upload."""
    python = environments.ensure_qgis() / "bin" / "python"
    flake8_directory = environments.ensure_pip_target("flake8-qgis==2.1.0", python)
    rules = ["--select", "QGS", "--ignore", "QGS2"]  # QGS2 rules are experimental, and off by default
    with tempfile.TemporaryDirectory() as temp_directory:
        shutil.unpack_archive(plugin_zip.build_zip(ROOT, Path(temp_directory)), temp_directory)
        plugin_directory = Path(temp_directory, "tapatlas")
        statuses = [
            run_command("bandit", "--quiet", "--recursive", plugin_directory),
            run_command("python", "-m", "flake8", *rules, plugin_directory, PYTHONPATH=str(flake8_directory)),
        ]
    return int(any(statuses))


def run_matrix(*arguments: str) -> int:
    parser = argparse.ArgumentParser(
        "tools/dev.py matrix", description=matrix.__doc__, epilog="Arguments after -- go to pytest."
    )
    parser.add_argument("targets", nargs="*", help=f"default: {' '.join(matrix.TARGETS)}")
    separator_index = arguments.index("--") if "--" in arguments else len(arguments)
    targets = parser.parse_args(arguments[:separator_index]).targets
    for target in targets:
        if target not in matrix.TARGETS:
            parser.error(f"a target must be one of {', '.join(matrix.TARGETS)}; got {target!r}")
    return matrix.run_targets(targets or list(matrix.TARGETS), arguments[separator_index + 1 :])


def build_zip(*arguments: str) -> int:
    parser = argparse.ArgumentParser(
        "tools/dev.py zip",
        description="Build the plugin zip. The plugin site requires all four options.",
    )
    parser.add_argument("directory", nargs="?", type=Path, default=ROOT / "dist", help="default: dist")
    for key, description in plugin_zip.ADDRESS_KEYS.items():
        parser.add_argument(f"--{key}", help=description)
    options = vars(parser.parse_args(arguments))
    addresses = {key: options[key] for key in plugin_zip.ADDRESS_KEYS if options[key]}
    print(plugin_zip.build_zip(ROOT, options["directory"], addresses))
    missing_options = [f"--{key}" for key in plugin_zip.ADDRESS_KEYS if key not in addresses]
    if missing_options:
        print(f"An upload to the QGIS plugin site also needs {', '.join(missing_options)}.", file=sys.stderr)
    return 0


def generate_files() -> int:
    # With a fixed hash seed, Qt writes a model's XML attributes in the same order every time.
    statuses = [run_command("python", ROOT / "tools" / name, QT_HASH_SEED="0") for name in GENERATOR_SCRIPTS]
    return int(any(statuses))


def run_benchmarks(*arguments: str) -> int:
    return run_command("python", ROOT / "tests" / "benchmarks" / "main.py", *arguments)


TASKS: dict[str, Callable[..., int]] = {
    "demo": run_demo,
    "test": run_tests,
    "lint": run_linters,
    "matrix": run_matrix,
    "zip": build_zip,
    "generate": generate_files,
    "bench": run_benchmarks,
    "run": run_command,
}

if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] not in TASKS:
        sys.exit(__doc__)
    sys.exit(TASKS[sys.argv[1]](*sys.argv[2:]))
