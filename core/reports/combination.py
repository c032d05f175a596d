"""One report from the HTML files of several, led by their findings."""

from __future__ import annotations

import html
import re
from collections.abc import Sequence
from pathlib import Path

from ..exceptions import InputError
from .document import Fragment, Notice, Report, Section

# resources/report.html writes these comments. User text cannot imitate them, because its `<` is escaped.
_REPORT_PATTERN = re.compile(
    r"<h1>(?P<title>.*?)</h1>\s*<!-- finding -->(?P<finding>.*?)<!-- figures -->(?P<figures>.*?)</header>"
    r"\s*<!-- sections -->(?P<sections>.*?)<!-- appendix -->(?P<appendix>.*?)<!-- end -->",
    re.DOTALL,
)
_PARAGRAPH_PATTERN = re.compile(r"<p>(.*?)</p>", re.DOTALL)
_HEADING_PATTERN = re.compile(r"(?<=<h)[2-5](?=>)|(?<=</h)[2-5](?=>)")
_APPENDIX_HEADING = "<h2>Appendix</h2>"


def combine_reports(paths: Sequence[Path | str], title: str) -> Report:
    """Join reports into one that leads with the first one's finding and the headline of each other.

    Parameters
    ----------
    paths : sequence of str or pathlib.Path
        HTML reports that TapAtlas wrote. Each becomes a chapter.
    title : str
        The heading of the combined report.

    Returns
    -------
    Report
        Its `render_html` method returns the document.
    """
    lead: list[str | Notice] = []
    chapters = []
    appendix = []
    for index, path in enumerate(paths):
        parts = _parse_report(Path(path))
        heading = html.unescape(parts["title"])
        paragraphs = [html.unescape(text) for text in _PARAGRAPH_PATTERN.findall(parts["finding"])]
        lead += paragraphs[:1] if index else paragraphs
        # The first chapter repeats none of its finding, but keeps its notices.
        finding = parts["finding"] if index else _PARAGRAPH_PATTERN.sub("", parts["finding"])
        body = finding + parts["figures"] + _demote_headings(parts["sections"])
        chapters.append(Section(heading, [Fragment(body)]))
        details = _demote_headings(parts["appendix"].replace(_APPENDIX_HEADING, ""))
        if details.strip():
            appendix.append(Section(heading, [Fragment(details)]))
    return Report(title, lead, chapters, appendix)


def _parse_report(path: Path) -> re.Match[str]:
    match = _REPORT_PATTERN.search(path.read_text(encoding="utf-8", errors="replace"))
    if match is None:
        raise InputError(f"“{path.name}” is not a report of this version of TapAtlas. Run its tool again.")
    return match


def _demote_headings(markup: str) -> str:
    return _HEADING_PATTERN.sub(lambda level: str(int(level[0]) + 1), markup)
