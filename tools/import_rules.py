"""Lint checks of the source layout: the direction of imports, and the package list of the wheel."""

from __future__ import annotations

import ast
import graphlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

PACKAGE_NAME = "tapatlas"
LAYERS = ("core", "processing", "ui")  # a layer may import the layers before it
# These modules publish what their subdirectories define, and the subdirectories import their siblings.
ENTRY_POINTS = ("core/__init__.py", "processing/provider.py")
QGIS_MODULES = frozenset({"qgis", "processing", "PyQt5", "PyQt6", "sip"})


@dataclass(frozen=True)
class Import:
    """One imported name. Imports inside functions and under `TYPE_CHECKING` count too."""

    path: Path  # of the importing file, relative to the root
    line_number: int
    name_parts: tuple[str, ...]  # of the absolute dotted name

    def __str__(self) -> str:
        return f"{self.path.as_posix()}:{self.line_number} imports {'.'.join(self.name_parts)}"


def find_import_violations(root: Path) -> list[str]:
    """Return a message for each import against the layer order, and for a cycle among directories."""
    violations = []
    graph: dict[Path, dict[Path, Import]] = {}
    for statement in _iter_imports(root):
        layer = statement.path.parts[0]
        if layer == "core" and statement.name_parts[0] in QGIS_MODULES:
            violations.append(f"{statement}: core must not import QGIS or Qt.")
        if statement.name_parts[0] != PACKAGE_NAME:
            continue
        source = statement.path.parent
        target = _resolve_directory(root, statement.name_parts[1:])
        allowed_layers = (*LAYERS[: LAYERS.index(layer) + 1], "resources")
        if not target.parts or target.parts[0] not in allowed_layers:
            violations.append(f"{statement}: {layer} may import only {', '.join(allowed_layers)}.")
        elif target != source and not _is_entry_point_import(statement, target):
            graph.setdefault(source, {}).setdefault(target, statement)
    return violations + _describe_cycles(graph)


def find_package_list_violations(root: Path, declared_packages: Sequence[str]) -> list[str]:
    """Return a message for each difference between `declared_packages` and the directories of core."""
    directories = {path.parent.relative_to(root) for path in root.glob("core/**/*.py")}
    expected = {".".join([PACKAGE_NAME, *directory.parts]) for directory in directories}
    expected |= {PACKAGE_NAME, f"{PACKAGE_NAME}.resources"}
    missing = sorted(expected.difference(declared_packages))
    obsolete = sorted(set(declared_packages) - expected)
    violations = [f"pyproject.toml: add {name} to tool.setuptools.packages." for name in missing]
    violations += [f"pyproject.toml: remove {name} from tool.setuptools.packages." for name in obsolete]
    return violations


def _iter_imports(root: Path) -> Iterator[Import]:
    paths = sorted(path.relative_to(root) for layer in LAYERS for path in (root / layer).rglob("*.py"))
    for path in paths:
        package_parts = (PACKAGE_NAME, *path.parent.parts)
        for node in ast.walk(ast.parse((root / path).read_bytes(), str(path))):
            if not isinstance(node, ast.Import | ast.ImportFrom):
                continue
            prefix: tuple[str, ...] = ()
            if isinstance(node, ast.ImportFrom):
                if node.level:
                    prefix = package_parts[: len(package_parts) - node.level + 1]
                if node.module:
                    prefix += tuple(node.module.split("."))
            for alias in node.names:
                yield Import(path, node.lineno, (*prefix, *alias.name.split(".")))


def _resolve_directory(root: Path, name_parts: Sequence[str]) -> Path:
    """Return the deepest directory on the dotted name, relative to `root`."""
    directory = Path()
    for part in name_parts:
        if not (root / directory / part).is_dir() or (root / directory / f"{part}.py").exists():
            break
        directory /= part
    return directory


def _is_entry_point_import(statement: Import, target: Path) -> bool:
    return statement.path.as_posix() in ENTRY_POINTS and target.is_relative_to(statement.path.parent)


def _describe_cycles(graph: dict[Path, dict[Path, Import]]) -> list[str]:
    """Describe each cycle by one import for each edge. Removes an edge of each cycle from `graph`."""
    messages: list[str] = []
    while True:
        try:
            graphlib.TopologicalSorter(graph).prepare()
        except graphlib.CycleError as error:
            cycle = error.args[1][::-1]  # graphlib lists each directory before its importer
        else:
            return messages
        statements = [graph[cycle[index]][cycle[index + 1]] for index in range(len(cycle) - 1)]
        lines = [f"Import cycle: {' -> '.join(directory.as_posix() for directory in cycle)}"]
        lines += [f"    {statement}" for statement in statements]
        messages.append("\n".join(lines))
        del graph[cycle[0]][cycle[1]]
