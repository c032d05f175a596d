"""Generates the template resources/i18n/tapatlas.ts, and compiles the translations in its directory.

Qt's extractor would miss the algorithms' labels and help, which reach `tr` through shared builders.
"""

from __future__ import annotations

import ast
import importlib
import subprocess
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

from qgis.core import QgsApplication

ROOT = Path(__file__).parents[1]
TEMPLATE_PATH = ROOT / "resources" / "i18n" / "tapatlas.ts"


def collect_source_strings() -> list[str]:
    strings = {*_iter_tr_literals(), *_iter_algorithm_strings(), *_iter_field_aliases()}
    return sorted(filter(None, strings))


def render_template() -> str:
    from tapatlas.processing.translation import CONTEXT

    root = ElementTree.Element("TS", version="2.1", sourcelanguage="en")
    context = ElementTree.SubElement(root, "context")
    ElementTree.SubElement(context, "name").text = CONTEXT
    for source_string in collect_source_strings():
        message = ElementTree.SubElement(context, "message")
        ElementTree.SubElement(message, "source").text = source_string
        ElementTree.SubElement(message, "translation", type="unfinished")
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, encoding="unicode")}\n'


def update_translation(translation_path: Path, template_path: Path = TEMPLATE_PATH) -> None:
    """Add the template's new strings to a translation such as tapatlas_de.ts, and compile it."""
    subprocess.run(["lconvert", template_path, translation_path, "-o", translation_path], check=True)
    subprocess.run(["lrelease", "-silent", translation_path], check=True)


def _iter_tr_literals() -> Iterator[str]:
    for path in [*ROOT.glob("processing/**/*.py"), *ROOT.glob("ui/**/*.py")]:
        for node in ast.walk(ast.parse(path.read_bytes())):
            match node:
                case ast.Call(func=ast.Name(id="tr"), args=[ast.Constant(value=str(literal)), *_]):
                    yield literal


def _iter_field_aliases() -> Iterator[str]:
    """Yield the values of the dictionaries in `processing` whose names end in ALIASES or HEADINGS."""
    for path in ROOT.glob("processing/**/[!_]*.py"):
        name_parts = path.relative_to(ROOT).with_suffix("").parts
        module = importlib.import_module(".".join(["tapatlas", *name_parts]))
        for name, value in vars(module).items():
            if name.endswith(("ALIASES", "HEADINGS")) and isinstance(value, dict):
                yield from value.values()


def _iter_algorithm_strings() -> Iterator[str]:
    for algorithm in QgsApplication.processingRegistry().providerById("tapatlas").algorithms():
        yield algorithm.displayName()
        yield algorithm.group()
        yield from algorithm.get_help_paragraphs()
        for parameter in algorithm.parameterDefinitions():
            yield parameter.description()
            yield parameter.help()
            if parameter.type() == "enum":
                yield from parameter.options()


if __name__ == "__main__":
    import headless

    headless.start_qgis()
    TEMPLATE_PATH.parent.mkdir(exist_ok=True)
    TEMPLATE_PATH.write_text(render_template(), encoding="utf-8")
    for translation_path in TEMPLATE_PATH.parent.glob("tapatlas_*.ts"):
        update_translation(translation_path)
