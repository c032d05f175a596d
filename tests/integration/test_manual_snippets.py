"""The Python snippets of the manual run unchanged, and so do those of release 0.2.0."""

import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from osgeo import gdal

from tapatlas.core.simulation import sample
from tapatlas.tests.support.qgis_helpers import run_algorithm
from tapatlas.tools.headless import ROOT

SNIPPET_PATTERN = re.compile(r"^```python\n(.*?)^```$", re.MULTILINE | re.DOTALL)
RELEASED_PAGE_PATH = ROOT / "tests" / "data" / "release_0_2_0" / "manual_snippets.md"
PAGE_PATHS = [
    path
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if SNIPPET_PATTERN.search(path.read_text(encoding="utf-8"))
]


@pytest.fixture(scope="module")
def input_directory(qgis, sample_directory, tmp_path_factory):
    """The sample city under the file names that the snippets read."""
    directory = tmp_path_factory.mktemp("snippet_inputs")
    stations_path = sample_directory / sample.STATIONS_FILE
    shutil.copy(stations_path, directory / "stations.geojson")
    shutil.copy(sample_directory / sample.MARCH_COUNTS_FILE, directory / "counts.csv")
    shutil.copy(sample_directory / sample.TAPS_FILE, directory / "taps.csv")
    features = json.loads(stations_path.read_text(encoding="utf-8"))["features"]
    stations = pd.DataFrame([feature["properties"] for feature in features])
    stations[["lon", "lat"]] = [feature["geometry"]["coordinates"] for feature in features]
    stations.to_csv(directory / "stations.csv", index=False)
    for name, source_name, columns in [
        ("stations.gpkg", sample.STATIONS_FILE, "*"),
        ("pois.gpkg", sample.PLACES_FILE, "category AS amenity"),
        ("wards.gpkg", sample.POPULATION_FILE, "population"),
    ]:
        source_path = sample_directory / source_name
        query = f"SELECT {columns} FROM {source_path.stem}"
        gdal.VectorTranslate(str(directory / name), str(source_path), SQLStatement=query)
    run_algorithm(
        "typesfromcounts",
        STATIONS=stations_path,
        INPUT=directory / "counts.csv",
        station_types=directory / "types.gpkg",
    )
    run_algorithm(
        "importrecords",
        INPUT=directory / "taps.csv",
        TAPS=directory / "taps.parquet",
        FLOWS=directory / "flows.csv",
    )
    return directory


@pytest.fixture
def working_directory(input_directory, tmp_path, monkeypatch):
    shutil.copytree(input_directory, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def run_snippets(page_path, **variables):
    """Run a page's snippets in order, in a namespace that has `processing`, as the QGIS console does."""
    import processing

    namespace = {"processing": processing, **variables}
    text = page_path.read_text(encoding="utf-8")
    for match in SNIPPET_PATTERN.finditer(text):
        # With this padding, a traceback has the page's line numbers.
        padding = "\n" * text.count("\n", 0, match.start(1))
        exec(compile(padding + match[1], page_path, "exec"), namespace)
    return namespace


@pytest.mark.parametrize("page_path", PAGE_PATHS, ids=lambda path: path.name)
def test_manual_snippets_run(page_path, working_directory):
    run_snippets(page_path)


def test_released_snippets_run(working_directory):
    # Four separate groups of 50 samples, for the snippet that leaves `matrix` to the reader.
    rng = np.random.default_rng(0)
    matrix = np.repeat(rng.normal(scale=10, size=(4, 12)), 50, axis=0) + rng.normal(size=(200, 12))
    namespace = run_snippets(RELEASED_PAGE_PATH, matrix=matrix)
    labels_by_group = namespace["model"].labels_.reshape(4, 50)
    assert (labels_by_group == labels_by_group[:, :1]).all()
    assert len(set(labels_by_group[:, 0])) > 1
    assert namespace["result"].stations["type"].str.startswith("Residential").any()
    assert len(namespace["taps"]) == pytest.approx(1_000_000, rel=0.1)
    assert (working_directory / "regression.html").stat().st_size > 0
