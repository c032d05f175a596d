import pytest

from tapatlas.core import packages


def test_read_requirements_matches_pyproject():
    tomllib = pytest.importorskip("tomllib")
    expected = tomllib.loads(packages.PYPROJECT_PATH.read_text())["project"]["dependencies"]
    assert list(map(str, packages.read_requirements())) == expected
    assert not packages.needs_setup()


@pytest.mark.parametrize(
    ("version", "expected"), [("1.9.9", False), ("1.10", True), ("1.10.0+dfsg", True), ("2.0rc1", True)]
)
def test_requirement_compares_versions_numerically(version, expected):
    assert packages.Requirement("rail", "1.10").accepts_version(version) == expected


def test_read_versions_skips_incomplete_metadata_and_prefers_first_copy(tmp_path):
    for directory, version in (("a", None), ("b", "1.0"), ("c", "2.0")):
        dist_info = tmp_path / directory / "Rail_Way-0.dist-info"
        dist_info.mkdir(parents=True)
        if version:
            (dist_info / "METADATA").write_text(f"Name: Rail_Way\nVersion: {version}\n")
    assert packages.read_versions(sorted(tmp_path.iterdir())) == {"rail-way": "1.0"}
