import pytest

from tapatlas.core.exceptions import InputError
from tapatlas.core.legend import Category
from tapatlas.core.reports.combination import combine_reports
from tapatlas.core.reports.document import Notice, Report, Section
from tapatlas.core.reports.maps import render_point_map
from tapatlas.tests.support.cartography import make_network


def test_combine_reports_leads_with_findings_and_keeps_chapters(tmp_path):
    point_map = render_point_map(make_network(0, 9).assign(value=1), [Category(1, "One", "#0072b2")], "Map")
    reports = [
        Report("A & B", ["<!-- end --> first", "second", Notice("Careful")], [Section("Where", [point_map])]),
        Report("C", ["third", "fourth"], [], [Section("Method", ["fifth"])], {"Stations": "9"}),
    ]
    paths = [tmp_path / "a.html", tmp_path / "b.html"]
    for report, path in zip(reports, paths, strict=True):
        path.write_text(report.render_html(), encoding="utf-8")
    combined = combine_reports(paths, "Both")
    assert combined.finding == ["<!-- end --> first", "second", "third"]
    document = combined.render_html()
    expected_parts = ["<h2>A &amp; B</h2>", "Careful", "<h3>Where</h3>", "<h2>C</h2>", "fourth", "<dd>9</dd>"]
    expected_parts += ["<h2>Appendix</h2>", "<h4>Method</h4>", "fifth", '<script type="module">']
    assert [document.count(part) for part in expected_parts] == [1] * len(expected_parts)
    assert sorted(expected_parts, key=document.index) == expected_parts


def test_combine_reports_rejects_other_file(tmp_path):
    (tmp_path / "page.html").write_bytes(b"<h1>\xff</h1>")
    with pytest.raises(InputError, match=r"“page\.html” is not a report"):
        combine_reports([tmp_path / "page.html"], "Both")
