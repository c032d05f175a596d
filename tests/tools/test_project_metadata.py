import re

import pytest

from tapatlas.tools.headless import ROOT
from tapatlas.tools.project_metadata import get_requirements, pin_to_minimum

CONDA_NAMES = {"matplotlib-base": "matplotlib", "python-duckdb": "duckdb"}


def test_pin_to_minimum_pins_lower_bound():
    assert pin_to_minimum("scikit-learn>=1.6") == "scikit-learn==1.6"


@pytest.mark.parametrize("requirement", ["numpy", "numpy>=1.26,<3", "numpy~=1.26"])
def test_pin_to_minimum_rejects_other_specifiers(requirement):
    with pytest.raises(ValueError, match="name>=version"):
        pin_to_minimum(requirement)


def test_environment_file_lists_every_dependency():
    names = re.findall(r"^  - ([\w-]+)", (ROOT / "environment.yml").read_text(), re.MULTILINE)
    expected = {requirement.partition(">=")[0] for requirement in get_requirements()}
    assert expected <= {CONDA_NAMES.get(name, name) for name in names}
