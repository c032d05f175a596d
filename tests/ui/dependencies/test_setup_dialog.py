"""The set-up dialog, with real pip, a generated wheel, and a local socket as the package index."""

import os
import socket
import sys
import time

import pytest
from qgis.core import QgsApplication

from tapatlas.core import packages
from tapatlas.core.package_store import PackageStore
from tapatlas.tests.support.import_state import restore_import_state  # noqa: F401
from tapatlas.tests.support.wheels import write_wheel
from tapatlas.ui.dependencies.setup_dialog import SetupDialog


@pytest.fixture
def index_socket(qgis, monkeypatch):
    """A socket that refuses connections until `listen` is called, and never responds."""
    monkeypatch.setattr(packages, "read_requirements", lambda: [packages.Requirement("tram", "1.0")])
    for name in ("PIP_FIND_LINKS", "PIP_EXTRA_INDEX_URL", "PIP_PROXY"):
        monkeypatch.delenv(name, raising=False)
    with socket.socket() as server_socket:
        server_socket.bind(("127.0.0.1", 0))
        monkeypatch.setenv("PIP_INDEX_URL", f"http://127.0.0.1:{server_socket.getsockname()[1]}/simple")
        monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield server_socket


def wait_for_headline(dialog):
    while dialog.task:
        QgsApplication.processEvents()
        time.sleep(0.02)
    return dialog.headline.text()


def test_setup_dialog_reports_offline_then_installs_from_directory_and_removes(index_socket, tmp_path):
    store = PackageStore(tmp_path / "profile")
    dialog = SetupDialog(store)
    assert wait_for_headline(dialog) == "The set-up did not finish."
    assert "could not be reached" in dialog.explanation.text() and not dialog.install_button.isVisible()

    dialog.resolve_packages(write_wheel(tmp_path, "tram", "1.2").parent)
    assert (
        wait_for_headline(dialog).startswith("Ready to install")
        and "tram==1.2" in dialog.command.toPlainText()
    )
    assert packages.find_missing()
    dialog.install_button.click()
    assert wait_for_headline(dialog) == "TapAtlas is ready." and not packages.find_missing()

    del sys.modules["tram"]  # imported by the load check
    dialog.remove_button.click()
    assert packages.find_missing() and not list(store.root.iterdir())
    dialog.close()


def test_setup_dialog_cancels_request_to_unresponsive_index(index_socket, tmp_path):
    index_socket.listen()
    index_socket.settimeout(60)
    dialog = SetupDialog(PackageStore(tmp_path))
    QgsApplication.processEvents()
    connection, _ = index_socket.accept()
    with connection:
        dialog.cancel_button.click()
        assert wait_for_headline(dialog) == "Cancelled. Nothing was changed."
    assert not list(tmp_path.iterdir())
