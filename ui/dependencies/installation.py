"""Plans and performs an installation that neither shadows nor modifies a package of the host.

A plain `pip install --target` would install a second NumPy. So pip first resolves the requirements with the
host's packages pinned, and then installs exactly that result with `--no-deps`. A host package below its
minimum version is left unpinned, and its newer copy goes to the store's private directory.
"""

from __future__ import annotations

import json
import re
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...core.exceptions import InputError
from ...core.feedback import DEFAULT_FEEDBACK, Feedback, ProgressRange
from ...core.package_store import PRIVATE_DIRECTORY_NAME, PackageStore
from ...core.packages import Requirement, canonicalize_name, read_versions
from ...core.private_imports import PLUGIN_PACKAGE
from .interpreter import Interpreter, find_interpreter

# pip 22.2 and 22.3 write version "0", with the same `install[].metadata` as version "1".
SUPPORTED_REPORT_VERSIONS = ("0", "1")
_PIP_INSTALL = ("-m", "pip", "install", "--only-binary", ":all:")
_NON_INTERACTIVE = ("--no-input", "--disable-pip-version-check", "--retries", "1", "--timeout", "20")
# pip rejects a whole constraints file if one version does not conform to PEP 440.
_PEP_440_VERSION = re.compile(r"(\d+!)?\d+(\.\d+)*((a|b|rc)\d+)?(\.post\d+)?(\.dev\d+)?(\+[a-z\d.]+)?")
_NETWORK_ERROR = (
    "The package index could not be reached. Check the connection and the proxy in Settings > Options > "
    "Network, or install from a folder of downloaded packages."
)
_MESSAGES_BY_PATTERN = {
    r"No module named pip": "This QGIS has no pip. On Linux, install the system package python3-pip.",
    r"no such option": "The pip of this QGIS is too old. The set-up needs pip 22.2 or later.",
    r"No space left|not enough space": "The disk is full. The packages need up to 1 GB.",
    r"CERTIFICATE_VERIFY_FAILED": (
        "The package index's certificate was not accepted, as happens behind some company firewalls. "
        "Install from a folder of downloaded packages, or ask for pip to be given your company's certificate."
    ),
    r"Retrying \(|ConnectionError|ProxyError|timed out|[Cc]onnection (error|broken|failed)": _NETWORK_ERROR,
    r"ResolutionImpossible": (
        "No release of the missing packages fits those that this QGIS has. Update QGIS, and try again."
    ),
    r"No matching distribution": "A package is not available for this Python.",
}
# core.database imports DuckDB together with the workaround for its abort at exit.
_LOAD_CHECK_MODULES = {"duckdb": f"{PLUGIN_PACKAGE}.core.database"}


@dataclass(frozen=True)
class InstallationPlan:
    versions: dict[str, str]  # by distribution name
    private_names: frozenset[str]  # the distributions that only this plugin may import
    requirements: Sequence[Requirement]
    interpreter: Interpreter
    wheel_directory: Path | None  # replaces the package index

    def build_pip_arguments(self, target_directory: Path) -> list[list[str]]:
        """Return the arguments of one pip call for the public packages, and one for the private."""
        pins: dict[Path, list[str]] = {}
        for name, version in self.versions.items():
            subdirectory = PRIVATE_DIRECTORY_NAME if name in self.private_names else ""
            pins.setdefault(target_directory / subdirectory, []).append(f"{name}=={version}")
        options = [*_PIP_INSTALL, *_build_source_options(self.wheel_directory), "--no-deps"]
        return [[*options, "--target", str(directory), *pins[directory]] for directory in sorted(pins)]

    def format_commands(self, target_directory: Path) -> str:
        return "\n".join(map(self.interpreter.format_command, self.build_pip_arguments(target_directory)))


def plan_installation(
    requirements: Sequence[Requirement],
    store: PackageStore,
    wheel_directory: Path | None = None,
    environment: Mapping[str, str] | None = None,
    feedback: Feedback = DEFAULT_FEEDBACK,
) -> InstallationPlan:
    """Resolve what the host lacks. The store's contents are ignored, so an installation is also a repair."""
    host_versions = read_versions(store.get_host_path())
    interpreter = find_interpreter(store.get_host_path(), environment)
    outdated_names = {
        requirement.name
        for requirement in requirements
        if requirement.name in host_versions
        and requirement.allows_private_copy
        and not requirement.accepts_version(host_versions[requirement.name])
    }
    pinned_versions = {name: host_versions[name] for name in host_versions.keys() - outdated_names}
    specifiers = [str(requirement) for requirement in requirements if requirement.name not in pinned_versions]
    resolved = {}
    if specifiers:
        resolved = _resolve_packages(interpreter, specifiers, pinned_versions, wheel_directory, feedback)
    additions = {name: resolved[name] for name in sorted(resolved.keys() - pinned_versions.keys())}
    return InstallationPlan(
        versions={name: metadata["version"] for name, metadata in additions.items()},
        private_names=_add_dependents(outdated_names, additions),
        requirements=requirements,
        interpreter=interpreter,
        wheel_directory=wheel_directory,
    )


def install_packages(
    plan: InstallationPlan, store: PackageStore, feedback: Feedback = DEFAULT_FEEDBACK
) -> list[str]:
    """Install all of `plan` or none of it. Return a message for each package that then fails to import."""

    def copy_file(source: str, destination: str) -> None:
        feedback.check_cancelled()
        shutil.copy(source, destination)

    directory = store.create_directory()
    try:
        with tempfile.TemporaryDirectory(prefix="tapatlas-", ignore_cleanup_errors=True) as temp_directory:
            calls = plan.build_pip_arguments(Path(temp_directory))
            for index, arguments in enumerate(calls):
                progress = ProgressRange(feedback, 0.7 * index / len(calls), 0.7 * (index + 1) / len(calls))
                _run_pip(plan.interpreter, [*arguments, "--no-compile"], progress)
            # pip moves files out of a temporary directory, so on Windows they keep its owner-only access
            # list (CPython issue 128038). Copies inherit the profile's permissions.
            for path in Path(temp_directory).iterdir():
                if path.is_dir():
                    shutil.copytree(path, directory / path.name, copy_function=copy_file)
                else:
                    copy_file(str(path), str(directory))
        feedback.info("Checking that the packages load")
        feedback.set_progress(0.85)
        store.set_current_directory(directory)
    except BaseException:
        shutil.rmtree(directory, ignore_errors=True)
        raise
    return _check_imports([entry for entry in plan.requirements if entry.name in plan.versions])


def _check_imports(requirements: Sequence[Requirement]) -> list[str]:
    """Import in this process: on macOS, only QGIS's own executable may load third-party binaries."""
    failures = []
    for requirement in requirements:
        try:
            __import__(_LOAD_CHECK_MODULES.get(requirement.name, requirement.module_name), globals())
        except Exception as error:
            failures.append(f"Cannot load {requirement.module_name}: {type(error).__name__}: {error}")
    return failures


def _resolve_packages(
    interpreter: Interpreter,
    specifiers: Sequence[str],
    pinned_versions: Mapping[str, str],
    wheel_directory: Path | None,
    feedback: Feedback,
) -> dict[str, dict[str, Any]]:
    with tempfile.TemporaryDirectory(prefix="tapatlas-") as temp_directory:
        constraints_path = Path(temp_directory, "host.txt")
        report_path = Path(temp_directory, "report.json")
        pins = [
            f"{name}=={version}\n"
            for name, version in pinned_versions.items()
            if _PEP_440_VERSION.fullmatch(version)
        ]
        constraints_path.write_text("".join(pins), encoding="utf-8")
        options = ["--dry-run", "--constraint", str(constraints_path), "--report", str(report_path)]
        arguments = [*_PIP_INSTALL, *_build_source_options(wheel_directory), *options, *specifiers]
        # An externally managed Python (PEP 668) rejects even a dry run without this variable.
        _run_pip(interpreter.extend_environment(PIP_BREAK_SYSTEM_PACKAGES="1"), arguments, feedback)
        return parse_pip_report(report_path.read_text(encoding="utf-8"))


def parse_pip_report(text: str) -> dict[str, dict[str, Any]]:
    """Return the metadata of each distribution in pip's installation report, by canonical name."""
    report = json.loads(text)
    if report.get("version") not in SUPPORTED_REPORT_VERSIONS:
        raise InputError(
            f"The pip of this QGIS writes report version {report.get('version')}, which TapAtlas cannot "
            "read. Update TapAtlas. Nothing was changed."
        )
    return {canonicalize_name(item["metadata"]["name"]): item["metadata"] for item in report["install"]}


def _add_dependents(names: set[str], additions: Mapping[str, Mapping[str, Any]]) -> frozenset[str]:
    """Return `names` and their transitive dependents, which were resolved against the private copies."""
    dependents = set()
    for name, metadata in additions.items():
        specifiers = (
            entry for entry in metadata.get("requires_dist", ()) if not re.search(r";.*extra", entry)
        )
        if any(canonicalize_name(re.split(r"[^\w.-]", entry)[0]) in names for entry in specifiers):
            dependents.add(name)
    return frozenset(names) if dependents <= names else _add_dependents(names | dependents, additions)


def _build_source_options(wheel_directory: Path | None) -> list[str]:
    return ["--no-index", "--find-links", str(wheel_directory)] if wheel_directory else []


def _run_pip(interpreter: Interpreter, arguments: list[str], feedback: Feedback) -> None:
    pin_count = sum("==" in argument for argument in arguments)
    download_count = 0

    def log_line(line: str) -> None:
        nonlocal download_count
        feedback.info(line)
        if pin_count and line.startswith(("Collecting", "Processing")):
            download_count += 1
            feedback.set_progress(min(download_count / pin_count, 1))

    # A killed pip does not delete its temporary files, so TMPDIR is a directory that this function deletes.
    with tempfile.TemporaryDirectory(prefix="tapatlas-", ignore_cleanup_errors=True) as temp_directory:
        interpreter = interpreter.extend_environment(TMPDIR=temp_directory, PIP_USER="0")
        exit_code, output = interpreter.run_command([*arguments, *_NON_INTERACTIVE], feedback, log_line)
    if exit_code:
        raise InputError(_explain_pip_failure(output, is_offline="--no-index" in arguments))


def _explain_pip_failure(output: str, is_offline: bool) -> str:
    missing_match = re.search(r"No matching distribution found for (\S+)", output)
    if missing_match and is_offline:
        return f"The folder has no {missing_match[1]} for this Python. Nothing was changed."
    messages = (message for pattern, message in _MESSAGES_BY_PATTERN.items() if re.search(pattern, output))
    message = next(messages, "pip failed.")
    error_match = re.search(r"^ERROR: (.*)", output, re.MULTILINE)
    if error_match and message != _NETWORK_ERROR:
        message += f" ({error_match[1]})"
    return f"{message} Nothing was changed."
