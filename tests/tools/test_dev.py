"""The task runner, as a subprocess."""

import configparser
import subprocess
import sys
import zipfile

from tapatlas.tools.headless import ROOT

ADDRESSES = {
    "email": "maintainer@example.org",
    "homepage": "https://example.org/tap%20atlas",
    "repository": "https://example.org/source",
    "tracker": "https://example.org/issues",
}


def run_task(*arguments):
    command = [sys.executable, ROOT / "tools" / "dev.py", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def parse_metadata(text):
    parser = configparser.ConfigParser(interpolation=None)
    parser.optionxform = str
    parser.read_string(text)
    return dict(parser["general"])


def read_zip_metadata(process):
    assert process.returncode == 0, process.stderr
    with zipfile.ZipFile(process.stdout.strip()) as archive:
        return parse_metadata(archive.read("tapatlas/metadata.txt").decode())


def test_zip_adds_addresses_to_metadata(tmp_path):
    process = run_task("zip", tmp_path, *(f"--{key}={value}" for key, value in ADDRESSES.items()))
    assert read_zip_metadata(process) == parse_metadata((ROOT / "metadata.txt").read_text()) | ADDRESSES
    assert process.stderr == ""


def test_zip_without_addresses_adds_none_and_names_missing_options(tmp_path):
    process = run_task("zip", tmp_path)
    assert not read_zip_metadata(process).keys() & ADDRESSES.keys()
    assert "--email, --homepage, --repository, --tracker" in process.stderr


def test_matrix_rejects_unknown_target():
    process = run_task("matrix", "newest", "bookworm")
    assert process.returncode == 2
    assert "got 'bookworm'" in process.stderr
