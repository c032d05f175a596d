"""The installer, with real pip on generated wheels. No test reaches a package index."""

import os
import socket
import sys
import zipfile

import pytest

from tapatlas.core import packages
from tapatlas.core.exceptions import Cancelled, InputError
from tapatlas.core.feedback import NullFeedback
from tapatlas.core.package_store import PackageStore
from tapatlas.core.packages import Requirement
from tapatlas.tests.support.import_state import import_as, restore_import_state  # noqa: F401
from tapatlas.tests.support.wheels import write_wheel
from tapatlas.ui.dependencies.installation import install_packages, parse_pip_report, plan_installation

REQUIREMENTS = [Requirement("tram", "1.0"), Requirement("rail", "1.0")]


@pytest.fixture
def wheel_directory(tmp_path, monkeypatch):
    """The host has rail 1.5. The latest tram requires rail 2.0, which the directory also contains."""
    directory = tmp_path / "my wheels"
    directory.mkdir()
    sys.path.append(str(tmp_path / "host"))
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    for name in ("PIP_FIND_LINKS", "PIP_EXTRA_INDEX_URL", "PIP_PROXY"):
        monkeypatch.delenv(name, raising=False)
    with zipfile.ZipFile(write_wheel(directory, "rail", "1.5")) as archive:
        archive.extractall(tmp_path / "host")
    write_wheel(directory, "rail", "2.0")
    write_wheel(directory, "tram", "1.0", ["rail>=1", "bell"])
    write_wheel(directory, "tram", "2.0", ["rail>=2", "bell"], "import rail")
    write_wheel(directory, "bell", "3.0")
    return directory


@pytest.fixture
def store(tmp_path):
    return PackageStore(tmp_path / "a profile")


def test_install_packages_adds_only_missing_packages_and_is_reversible(wheel_directory, store, tmp_path):
    plan = plan_installation(REQUIREMENTS, store, wheel_directory)
    assert plan.versions == {"bell": "3.0", "tram": "1.0"}
    assert not store.root.exists()

    assert install_packages(plan, store) == []
    directory = store.get_current_directory()
    assert sys.path[-1] == str(directory)
    assert __import__("tram").VERSION == "1.0"
    assert __import__("rail").__file__ == str(tmp_path / "host" / "rail.py")
    assert sorted(path.name for path in directory.glob("*.py")) == ["bell.py", "tram.py"]
    assert directory.stat().st_mode == store.root.stat().st_mode  # not owner-only

    store.create_directory()  # left by a killed installation
    store.remove_packages()
    assert store.get_current_directory() is None
    assert store.needs_restart() and directory.exists()
    del sys.modules["tram"]
    store.activate_packages()
    assert not list(store.root.iterdir()) and str(directory) not in sys.path


@pytest.mark.parametrize("is_manual", [False, True])
def test_outdated_package_and_dependents_become_private(wheel_directory, store, monkeypatch, is_manual):
    requirements = [Requirement("rail", "1.10"), Requirement("tram", "1.0")]
    monkeypatch.setattr(packages, "read_requirements", lambda: requirements)
    assert packages.find_outdated() == {requirements[0]: "1.5"}
    plan = plan_installation(requirements, store, wheel_directory)
    assert plan.versions == {"bell": "3.0", "rail": "2.0", "tram": "2.0"}
    assert plan.private_names == {"rail", "tram"}

    if is_manual:
        assert os.system(plan.format_commands(store.manual_directory)) == 0
        store.activate_packages()
    else:
        assert install_packages(plan, store) == []
    assert not packages.needs_setup()
    assert import_as("tapatlas.core", "tram").rail.VERSION == "2.0"
    assert import_as("other_plugin", "rail").VERSION == "1.5"
    assert import_as("other_plugin", "bell").VERSION == "3.0"

    store.remove_packages()
    assert store.needs_restart()


def test_plan_installation_pins_shared_package(wheel_directory, store, monkeypatch):
    monkeypatch.setattr(packages, "SHARED_PACKAGES", {"rail"})
    requirements = [Requirement("rail", "1.10"), Requirement("bell", "1")]
    assert plan_installation(requirements, store, wheel_directory).versions == {"bell": "3.0"}
    with pytest.raises(InputError, match="fits those that this QGIS has"):
        plan_installation([Requirement("tram", "2.0")], store, wheel_directory)


def test_install_packages_keeps_previous_installation_on_cancel_or_failure(wheel_directory, store):
    class CancelAtFirstMessage(NullFeedback):
        def info(self, message):
            raise Cancelled

    plan = plan_installation(REQUIREMENTS, store, wheel_directory)
    install_packages(plan, store)
    expected = sorted(store.root.iterdir())
    with pytest.raises(Cancelled):
        install_packages(plan, store, CancelAtFirstMessage())
    next(wheel_directory.glob("bell*")).unlink()
    with pytest.raises(InputError, match=r"folder has no bell==3\.0"):
        install_packages(plan, store)
    assert sorted(store.root.iterdir()) == expected and store.get_current_directory() in expected


def test_install_packages_reports_import_failure(wheel_directory, store):
    write_wheel(wheel_directory, "tram", "1.1", code="raise OSError('DLL load failed')")
    failures = install_packages(plan_installation(REQUIREMENTS, store, wheel_directory), store)
    assert failures == ["Cannot load tram: OSError: DLL load failed"]


def test_plan_installation_explains_network_failure(wheel_directory, store):
    with socket.socket() as closed_port:  # bound but not listening
        closed_port.bind(("127.0.0.1", 0))
        index_url = f"http://127.0.0.1:{closed_port.getsockname()[1]}/simple"
        environment = {"PIP_INDEX_URL": index_url, "no_proxy": "127.0.0.1"}
        with pytest.raises(InputError, match=r"could not be reached.*from a folder.*Nothing was changed"):
            plan_installation(REQUIREMENTS, store, environment=environment)


def test_parse_pip_report_rejects_unknown_version():
    with pytest.raises(InputError, match="report version 2"):
        parse_pip_report('{"version": "2", "install": []}')
