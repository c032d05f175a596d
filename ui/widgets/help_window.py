"""Displays the manual that is packaged with the plugin, offline."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from qgis.PyQt.QtCore import Qt, QUrl
from qgis.PyQt.QtGui import QDesktopServices, QImage, QTextCursor, QTextDocument
from qgis.PyQt.QtWidgets import QDialog, QHBoxLayout, QListWidget, QTextBrowser, QWidget

from ...processing.translation import tr

DOCS_DIRECTORY = Path(__file__).parents[2] / "docs"
MAX_IMAGE_WIDTH = 760


def list_pages() -> list[Path]:
    """Return the paths of the manual's pages, in the order of its index."""
    names = re.findall(r"\]\(([\w-]+\.md)\)", (DOCS_DIRECTORY / "README.md").read_text(encoding="utf-8"))
    return [DOCS_DIRECTORY / name for name in names if (DOCS_DIRECTORY / name).exists()]


class HelpWindow(QDialog):
    def __init__(self, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.setWindowTitle(tr("TapAtlas manual"))
        self.resize(1140, 760)
        self.pages = list_pages()
        self.page_list = QListWidget()
        self.page_list.setFixedWidth(280)
        self.page_list.setWordWrap(True)
        self.page_list.setSpacing(2)
        for page in self.pages:
            self.page_list.addItem(page.read_text(encoding="utf-8").partition("\n")[0].lstrip("# "))
        self.browser = _MarkdownBrowser()
        self.browser.setOpenLinks(False)
        self.browser.anchorClicked.connect(self.follow_link)
        self.page_list.currentRowChanged.connect(lambda row: self.browser.show_page(self.pages[row]))
        self.page_list.setCurrentRow(self.pages.index(DOCS_DIRECTORY / "tutorial.md"))
        layout = QHBoxLayout(self)
        layout.addWidget(self.page_list)
        layout.addWidget(self.browser)

    def follow_link(self, link: QUrl) -> None:
        if not link.isRelative():
            QDesktopServices.openUrl(link)
            return
        if DOCS_DIRECTORY / link.path() in self.pages:
            self.page_list.setCurrentRow(self.pages.index(DOCS_DIRECTORY / link.path()))
        elif link.path():
            QDesktopServices.openUrl(QUrl.fromLocalFile(str(DOCS_DIRECTORY / link.path())))
        self.browser.scroll_to_heading(link.fragment())


class _MarkdownBrowser(QTextBrowser):
    def show_page(self, page: Path) -> None:
        self.document().setDocumentMargin(16)
        self.setMarkdown(page.read_text(encoding="utf-8"))
        # Qt renders Markdown headings without a top margin.
        for block in self._get_heading_blocks():
            block_format = block.blockFormat()
            block_format.setTopMargin(18)
            block_format.setBottomMargin(6)
            QTextCursor(block).setBlockFormat(block_format)

    def scroll_to_heading(self, anchor: str) -> None:
        for block in self._get_heading_blocks():
            if _normalize_anchor(block.text()) == _normalize_anchor(anchor):
                top = self.document().documentLayout().blockBoundingRect(block).top()
                self.verticalScrollBar().setValue(round(top))

    def loadResource(self, resource_type: int, name: QUrl) -> Any:
        image = QImage(str(DOCS_DIRECTORY / name.path()))
        if image.isNull():
            return super().loadResource(resource_type, name)
        width = min(image.width(), MAX_IMAGE_WIDTH)
        return image.scaledToWidth(width, Qt.TransformationMode.SmoothTransformation)

    def _get_heading_blocks(self) -> list[Any]:
        document: QTextDocument = self.document()
        blocks = map(document.findBlockByNumber, range(document.blockCount()))
        return [block for block in blocks if block.blockFormat().headingLevel()]


def _normalize_anchor(text: str) -> str:
    return "".join(filter(str.isalnum, text.lower()))
