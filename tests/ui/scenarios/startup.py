"""Records the CPU time of QGIS's start-up, and the plugin's part of it."""

import os
import sys
import time

total_seconds = time.process_time()
sys.path.append(os.environ["TAPATLAS_SCENARIOS"])

import gui_driver  # noqa: E402
import qgis.utils  # noqa: E402


def record_times():
    gui_driver.results["total"] = total_seconds
    gui_driver.results["plugin"] = float(qgis.utils.plugin_times["tapatlas"].removesuffix("s"))
    yield


gui_driver.run_scenario(record_times)
