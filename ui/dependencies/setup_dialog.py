"""The set-up dialog, which lists missing and outdated packages, and installs or removes them."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

from qgis.core import QgsNetworkAccessManager
from qgis.gui import QgsCollapsibleGroupBoxBasic
from qgis.PyQt.QtCore import QUrl, pyqtSignal
from qgis.PyQt.QtNetwork import QNetworkProxy
from qgis.PyQt.QtWidgets import (
    QDialog,
    QFileDialog,
    QHBoxLayout,
    QPlainTextEdit,
    QProgressBar,
    QTreeWidget,
    QTreeWidgetItem,
    QVBoxLayout,
    QWidget,
)

from ...core import packages
from ...core.feedback import Feedback
from ...core.package_store import PRIVATE_DIRECTORY_NAME, PackageStore
from ...processing.translation import tr
from ..utils.tasks import BackgroundTask
from ..widgets.controls import create_button, create_label
from . import installation


class SetupDialog(QDialog):
    sample_requested = pyqtSignal()

    def __init__(self, store: PackageStore, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.store = store
        self.plan: installation.InstallationPlan | None = None
        self.task: BackgroundTask | None = None
        self._create_widgets()
        self._show_state()
        if packages.needs_setup():
            self.resolve_packages()

    def resolve_packages(self, wheel_directory: Path | None = None) -> None:
        """Plan the installation from the package index or `wheel_directory`, without installing."""
        self.plan = None
        proxy = get_proxy_environment()
        self._start_task(
            tr("Finding out what this QGIS lacks…"),
            lambda feedback: installation.plan_installation(
                packages.read_requirements(), self.store, wheel_directory, proxy, feedback
            ),
            self._show_plan,
        )

    def install_packages(self) -> None:
        if plan := self.plan:
            self._start_task(
                tr("Installing… You can go on working in QGIS."),
                lambda feedback: installation.install_packages(plan, self.store, feedback),
                self._show_import_failures,
            )

    def remove_packages(self) -> None:
        self.plan = None
        self.store.remove_packages()
        self._show_state(tr("The packages that the set-up installed are removed."))

    def cancel_task(self) -> None:
        if self.task:
            self.task.cancel()

    def _create_widgets(self) -> None:
        self.setWindowTitle(tr("Set up TapAtlas"))
        self.resize(640, 540)
        self.headline = create_label(bold=True)
        self.explanation = create_label()
        self.table = QTreeWidget()
        self.table.setHeaderLabels([tr("Package"), tr("Version"), tr("State")])
        self.table.setRootIsDecorated(False)
        self.table.setColumnWidth(0, 190)
        self.progress_bar = QProgressBar()
        self.command = QPlainTextEdit()
        self.log = QPlainTextEdit()
        details = QgsCollapsibleGroupBoxBasic(tr("Command and log"))
        details_layout = QVBoxLayout(details)
        for text_edit, placeholder in (
            (self.command, tr("The equivalent command")),
            (self.log, tr("The log of pip")),
        ):
            text_edit.setReadOnly(True)
            text_edit.setPlaceholderText(placeholder)
            text_edit.setMaximumHeight(110)
            details_layout.addWidget(text_edit)
        details.setCollapsed(True)

        self.remove_button = create_button(
            tr("Remove"), self.remove_packages, tr("Delete all that the set-up installed.")
        )
        self.directory_button = create_button(
            tr("From a folder…"),
            self._select_wheel_directory,
            tr("Install offline, from downloaded packages."),
        )
        self.resolve_button = create_button(
            tr("Check again"),
            self.resolve_packages,
            tr("List the packages to install. This also repairs them."),
        )
        self.install_button = create_button(tr("Install"), self.install_packages)
        self.cancel_button = create_button(tr("Cancel"), self.cancel_task)
        self.sample_button = create_button(tr("Open the sample project"), self._open_sample)
        button_layout = QHBoxLayout()
        for widget in (self.remove_button, self.directory_button, self.resolve_button):
            button_layout.addWidget(widget)
        button_layout.addStretch()
        for widget in (self.install_button, self.cancel_button, self.sample_button):
            button_layout.addWidget(widget)
        button_layout.addWidget(create_button(tr("Close"), self.close))
        layout = QVBoxLayout(self)
        for widget in (self.headline, self.explanation, self.table, self.progress_bar, details):
            layout.addWidget(widget)
        layout.addLayout(button_layout)

    def _select_wheel_directory(self) -> None:
        if directory := QFileDialog.getExistingDirectory(self, tr("Folder of downloaded packages (.whl)")):
            self.resolve_packages(Path(directory))

    def _open_sample(self) -> None:
        self.close()
        self.sample_requested.emit()

    def _start_task(
        self, status: str, function: Callable[[Feedback], Any], on_success: Callable[[Any], None]
    ) -> None:
        self.task = task = BackgroundTask(tr("Setting up TapAtlas"), function, check_versions=False)
        self._on_success = on_success
        task.message_logged.connect(self.log.appendPlainText)
        task.progressChanged.connect(self._show_progress)
        task.succeeded.connect(self._handle_success)
        task.failed.connect(self._handle_failure)
        task.cancelled.connect(self._handle_cancellation)
        self.progress_bar.setRange(0, 0)
        self._show_state(status)
        task.submit()

    def _show_progress(self, percent: float) -> None:
        self.progress_bar.setRange(0, 100)
        self.progress_bar.setValue(round(percent))

    def _handle_success(self, result: Any) -> None:
        self.task = None
        self._on_success(result)

    def _handle_failure(self, message: str) -> None:
        self.task = None
        self._show_state(tr("The set-up did not finish."), message)
        self.show()

    def _handle_cancellation(self) -> None:
        self.task = None
        self._show_state(tr("Cancelled. Nothing was changed."))

    def _show_plan(self, plan: installation.InstallationPlan) -> None:
        if plan.versions:
            self.plan = plan
            self.command.setPlainText(plan.format_commands(self.store.manual_directory))
        ready = tr("Ready to install {count} packages.").format(count=len(plan.versions))
        self._show_state(ready if self.plan else "")

    def _show_import_failures(self, failures: list[str]) -> None:
        self.plan = None
        self._show_state(tr("Installed, but not everything loads.") if failures else "", "\n".join(failures))
        self.show()

    def _show_state(self, headline: str = "", error_message: str = "") -> None:
        needs_setup = packages.needs_setup()
        default_headline = (
            tr("TapAtlas needs some Python packages.") if needs_setup else tr("TapAtlas is ready.")
        )
        self.headline.setText(headline or default_headline)
        description = tr(
            "Missing packages are downloaded with pip into your QGIS profile. Those that came with QGIS stay "
            "as they are, and Remove undoes it all."
        )
        paragraphs = [error_message or description]
        outdated = packages.find_outdated()
        paragraphs += [packages.describe_outdated(outdated, replaceable) for replaceable in (True, False)]
        if self.store.needs_restart():
            paragraphs.append(tr("Restart QGIS to finish: the earlier packages are still running."))
        self.explanation.setText("\n\n".join(filter(None, paragraphs)))
        self._list_packages()
        is_idle = self.task is None
        self.progress_bar.setVisible(not is_idle)
        self.cancel_button.setVisible(not is_idle)
        self.install_button.setVisible(is_idle and self.plan is not None)
        self.install_button.setDefault(True)
        self.sample_button.setVisible(is_idle and not (needs_setup or error_message or self.plan))
        self.remove_button.setEnabled(is_idle and self.store.get_current_directory() is not None)
        self.directory_button.setEnabled(is_idle)
        self.resolve_button.setEnabled(is_idle)

    def _list_packages(self) -> None:
        host_versions = packages.read_versions(self.store.get_host_path())
        directory = self.store.get_current_directory()
        public_versions: dict[str, str] = {}
        private_versions: dict[str, str] = {}
        if self.plan:
            for name, version in self.plan.versions.items():
                versions = private_versions if name in self.plan.private_names else public_versions
                versions[name] = version
        elif directory:
            private_versions = packages.read_versions([directory / PRIVATE_DIRECTORY_NAME])
            public_versions = packages.read_versions([directory])
        state = tr("To install") if self.plan else tr("Installed by the set-up")
        private_state = tr("{state}, for TapAtlas only").format(state=state)
        rows = {name: (private_versions[name], private_state) for name in sorted(private_versions)}
        for name in sorted(public_versions.keys() - host_versions.keys()):
            rows[name] = (public_versions[name], state)
        for requirement in packages.find_missing():
            rows.setdefault(requirement.name, ("", tr("Missing")))
        for requirement, version in packages.find_outdated().items():
            rows.setdefault(requirement.name, (version, tr("Too old")))
        for requirement in packages.read_requirements():
            rows.setdefault(requirement.name, (host_versions.get(requirement.name, ""), tr("Came with QGIS")))
        self.table.clear()
        self.table.addTopLevelItems([QTreeWidgetItem([name, *cells]) for name, cells in rows.items()])


def get_proxy_environment() -> dict[str, str]:
    """Return QGIS's proxy as a pip variable, which keeps its password out of the displayed command."""
    proxy = QgsNetworkAccessManager.instance().fallbackProxy()
    if proxy.type() not in (QNetworkProxy.ProxyType.HttpProxy, QNetworkProxy.ProxyType.HttpCachingProxy):
        return {}
    url = QUrl("http://")
    url.setHost(proxy.hostName())
    url.setPort(proxy.port())
    if proxy.user():
        url.setUserName(proxy.user())
        url.setPassword(proxy.password())
    return {"PIP_PROXY": bytes(url.toEncoded()).decode()}
