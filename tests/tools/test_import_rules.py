import pytest

from tapatlas.tools.import_rules import find_import_violations, find_package_list_violations

VALID_TREE = {
    "core/__init__.py": "from .stations.model import fit",
    "core/flows.py": "import pandas",
    "core/stations/model.py": "from ..flows import load\nfrom ..clustering import kmeans",
    "core/clustering/kmeans.py": "from .. import flows",
    "core/reports/maps.py": "from ..stations import model",
    "processing/provider.py": "from . import algorithms",
    "processing/base.py": "from ..core.flows import load\nimport processing",
    "processing/algorithms/cluster.py": "from ..base import Algorithm",
    "ui/menu.py": "from ..processing import base\nfrom qgis.core import Qgis",
}


def write_tree(root, sources):
    for name, source in sources.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(source)
    return root


def test_find_import_violations_accepts_layered_tree_with_entry_points(tmp_path):
    assert find_import_violations(write_tree(tmp_path, VALID_TREE)) == []


@pytest.mark.parametrize(
    ("name", "source", "expected"),
    [
        ("core/a.py", "from qgis.core import Qgis", "core must not import QGIS"),
        ("core/a.py", "import PyQt5.QtCore", "core must not import QGIS"),
        ("core/a.py", "from ..processing.base import Algorithm", "core may import only"),
        ("processing/a.py", "def f():\n    import tapatlas.ui.menu", "processing may import only"),
        ("ui/a.py", "from .. import plugin", "ui may import only"),
        ("core/clustering/a.py", "from ..stations import model", "Import cycle"),
        ("core/clustering/a.py", "if TYPE_CHECKING:\n    from ..reports.maps import Map", "Import cycle"),
        ("core/a.py", "from .reports import maps", "Import cycle"),
        ("processing/a.py", "from .algorithms.cluster import Cluster", "Import cycle"),
    ],
)
def test_find_import_violations_names_rule_and_file(name, source, expected, tmp_path):
    message = "\n".join(find_import_violations(write_tree(tmp_path, VALID_TREE | {name: source})))
    assert expected in message
    assert f"{name}:{len(source.splitlines())} imports" in message


def test_find_package_list_violations_reports_missing_and_obsolete_packages(tmp_path):
    write_tree(tmp_path, VALID_TREE)
    names = ["", ".core", ".core.stations", ".core.clustering", ".core.removed", ".resources"]
    assert find_package_list_violations(tmp_path, [f"tapatlas{name}" for name in names]) == [
        "pyproject.toml: add tapatlas.core.reports to tool.setuptools.packages.",
        "pyproject.toml: remove tapatlas.core.removed from tool.setuptools.packages.",
    ]
