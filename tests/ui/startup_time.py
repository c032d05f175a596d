"""Measure what the plugin adds to QGIS's start. Run it with `python3 tools/dev.py run python`."""

import runpy
import statistics
import tempfile
from pathlib import Path

TESTS_DIRECTORY = Path(__file__).resolve().parent
RUN_COUNT = 5

if __name__ == "__main__":
    runpy.run_path(str(TESTS_DIRECTORY.parents[1] / "tools" / "headless.py"))["import_checkout"]()
    from tapatlas.tests.support.qgis_host import QgisHost

    with tempfile.TemporaryDirectory() as directory:
        host = QgisHost(Path(directory)).create_profile()
        # The first start creates the profile and compiles the plugin.
        _, *runs = (
            host.run_desktop_scenario(TESTS_DIRECTORY / "scenarios" / "startup.py")
            for _ in range(RUN_COUNT + 1)
        )
    plugin_seconds = statistics.median(run["plugin"] for run in runs)
    qgis_seconds = statistics.median(run["total"] - run["plugin"] for run in runs)
    print(
        f"Median CPU time of {RUN_COUNT} runs: QGIS {qgis_seconds:.2f} s, the plugin {plugin_seconds:.3f} s."
    )
    print(f"The plugin adds {plugin_seconds / qgis_seconds:.1%}.")
