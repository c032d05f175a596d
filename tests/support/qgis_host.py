"""A QGIS in a separate process, with its own profile and the plugin installed from its zip."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from tapatlas.tools import debian, environments, plugin_zip
from tapatlas.tools.headless import ROOT

RESULTS_FILE_NAME = "results.json"  # written into the host's directory by a script or a scenario
DRIVER_VARIABLES = {"TAPATLAS_SCENARIOS": str(ROOT / "tests" / "ui" / "scenarios")}
TIMEOUT_SECONDS = 1200

# QGIS from conda-forge without the plugin's packages. 3.40 has the oldest supported NumPy.
CONDA_PACKAGES = {
    "conda-3.40": ("python=3.11", "qgis=3.40", "numpy=1.26", "sqlite>=3.46", "pip"),
    "conda-3.44": ("python=3.12", "qgis=3.44", "sqlite>=3.46", "pip"),
}

# With these settings, the desktop makes no network request at start-up.
SETTINGS_TEMPLATE = r"""
[PythonPlugins]
processing=true
MetaSearch=false
db_manager=false
grassprovider=false
{plugin_setting}
[fonts]
downloadMissingFonts=false
[core]
NewsFeed\httpsfeedqgisorg\disabled=true
httpsfeedqgisorg\disabled=true
[app]
news-feed\items\httpsfeedqgisorg\disabled=true
[plugin-manager]
automatically-check-for-updates=false
[qgis]
checkVersion=false
"""


@dataclass(frozen=True)
class QgisInstallation:
    """The environment variables and the command prefix that select one QGIS."""

    variables: dict[str, str]
    launcher: list[str] = field(default_factory=list)


def get_current_installation():
    """Return the QGIS that runs the tests, which has the plugin's packages."""
    return QgisInstallation(environments.get_qgis_variables(Path(sys.prefix)))


def ensure_stock_installation(name):
    """Return a QGIS without the plugin's packages. `name` is a key of `CONDA_PACKAGES` or a Debian suite."""
    if name in CONDA_PACKAGES:
        prefix = environments.ensure_conda_packages(name, CONDA_PACKAGES[name])
        return QgisInstallation(environments.get_qgis_variables(prefix))
    root = debian.ensure_root(f"debian-{name}", name, debian.QGIS_PACKAGES)
    variables = {"QT_QPA_PLATFORM": "offscreen", "PYTHONNOUSERSITE": "1"}
    return QgisInstallation(variables, debian.build_launcher(root))


@contextmanager
def open_virtual_display():
    """Run conda-forge's Xvfb, which needs no system package, and yield the value for `DISPLAY`."""
    prefix = environments.ensure_conda_packages("xvfb", ["xorg-xvfb-server"])
    options = ["-displayfd", "1", "-nolisten", "tcp", "-noreset", "-screen", "0", "1600x1000x24"]
    command = [prefix / "bin" / "Xvfb", *options, "-dpi", "96"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as server:
        try:
            display_number = server.stdout.readline().strip()
            assert display_number, f"Xvfb did not start: {server.stderr.read()}"
            yield f":{display_number}"
        finally:
            server.terminate()


@dataclass(frozen=True)
class QgisHost:
    """One QGIS installation with a profile in `directory`, which is also the working directory."""

    directory: Path
    installation: QgisInstallation = field(default_factory=get_current_installation)

    @property
    def profile_directory(self):
        return self.directory / "profiles" / "default"

    def create_profile(self, install_plugin=True):
        """Write the settings and build the plugin zip into `directory`. Returns `self`."""
        settings = SETTINGS_TEMPLATE.format(plugin_setting="tapatlas=true" if install_plugin else "")
        (self.profile_directory / "QGIS").mkdir(parents=True)
        (self.profile_directory / "QGIS" / "QGIS3.ini").write_text(settings)
        zip_path = plugin_zip.build_zip(ROOT, self.directory)
        if install_plugin:
            shutil.unpack_archive(zip_path, self.profile_directory / "python" / "plugins")
        return self

    def run_command(self, *command, **extra_variables):
        variables = environments.get_variables_without_qgis() | self.installation.variables
        variables |= {
            "QGIS_CUSTOM_CONFIG_PATH": str(self.directory),
            "XDG_DATA_HOME": str(self.directory),
            "PYTHONDONTWRITEBYTECODE": "",  # as on a user's computer
            **extra_variables,
        }
        # Unlike the timeout of `subprocess.run`, `timeout` also ends the command's child processes.
        timeout = ["timeout", "--kill-after", "5", str(TIMEOUT_SECONDS)]
        return subprocess.run(
            [*self.installation.launcher, *timeout, *command],
            env=variables,
            cwd=self.directory,
            capture_output=True,
            text=True,
        )

    def run_script(self, script_path, **variables):
        """Run a script in this QGIS's Python, and return the JSON that it wrote to `sys.argv[1]`."""
        return self._read_results(self.run_command("python3", script_path, RESULTS_FILE_NAME, **variables))

    def run_desktop_scenario(self, scenario_path, **variables):
        """Run a scenario in the QGIS desktop on a virtual display, and return the results that it wrote."""
        options = ["--nologo", "--noversioncheck", "--profiles-path", self.directory]
        with open_virtual_display() as display:
            variables |= DRIVER_VARIABLES | {"QT_QPA_PLATFORM": "xcb", "DISPLAY": display}
            process = self.run_command("qgis", *options, "--code", scenario_path, **variables)
        return self._read_results(process)

    def _read_results(self, process):
        results_path = self.directory / RESULTS_FILE_NAME
        results = {"failure": f"The process exited without writing {RESULTS_FILE_NAME}."}
        if results_path.exists():
            results = json.loads(results_path.read_text())
            results_path.unlink()
        (self.directory / "output.txt").write_text(process.stdout + process.stderr)
        details = [results.get("failure", ""), process.stdout[-3000:], process.stderr[-3000:]]
        message = os.linesep.join([f"Exit status {process.returncode}.", *details])
        assert "failure" not in results and process.returncode == 0, message
        return results
