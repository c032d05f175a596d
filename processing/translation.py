"""Translation of the interface's text, which `tools/dev.py translations` extracts."""

from __future__ import annotations

from pathlib import Path

from qgis.PyQt.QtCore import QCoreApplication, QTranslator

CONTEXT = "TapAtlas"
TRANSLATIONS_DIRECTORY = Path(__file__).parents[1] / "resources" / "i18n"


def tr(text: str) -> str:
    return str(QCoreApplication.translate(CONTEXT, text))


def load_translator(locale: str, directory: Path = TRANSLATIONS_DIRECTORY) -> QTranslator | None:
    """Install the translation for `locale`, such as `pt_BR`, if any. The caller must keep a reference."""
    translator = QTranslator()
    if not translator.load(f"tapatlas_{locale}", str(directory)):
        return None
    QCoreApplication.installTranslator(translator)
    return translator
