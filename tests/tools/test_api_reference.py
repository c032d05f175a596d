import inspect

import pytest

from tapatlas.tools import api_reference

MEMBERS = api_reference.get_public_members()


class ExampleResult:
    """The result of `fit_example`.

    Attributes
    ----------
    labels : ndarray of shape (n_samples,)
        The cluster of each sample.
    """

    __module__ = "tapatlas.core.example"


def fit_example(table: str, *, method: str = "ward", feedback: object = sum) -> ExampleResult:
    """Fit an example.

    Parameters
    ----------
    table : str | Path
        The input,
        on two lines.

    method : {"ward", "average"}
        The ``linkage``.

    Returns
    -------
    ExampleResult
        The labels.
    """


def test_render_page_converts_numpydoc_to_markdown():
    lines = api_reference.render_page({"fit_example": fit_example}).splitlines()
    expected_lines = [
        "| [`fit_example`](#fit_example) | Fit an example. |",
        "## fit_example",
        "fit_example(table, *, method='ward', feedback=...)",
        "| `table` | str \\| Path | The input, on two lines. |",
        '| `method` | {"ward", "average"} | The `linkage`. |',
        "| `ExampleResult` | The labels. |",
        "### ExampleResult",
        "| `labels` | ndarray of shape (n_samples,) | The cluster of each sample. |",
    ]
    assert [line for line in lines if line in expected_lines] == expected_lines


@pytest.mark.parametrize("name", [name for name, member in MEMBERS.items() if inspect.isfunction(member)])
def test_public_function_documents_each_parameter(name):
    _, sections = api_reference.parse_docstring(MEMBERS[name])
    text = "\n".join(sections[title] for title in sections if title.endswith("Parameters"))
    field_names = [field.name for field in api_reference.parse_fields(text)]
    documented = {part.strip("* ") for field_name in field_names for part in field_name.split(",")}
    assert documented == set(inspect.signature(MEMBERS[name]).parameters)
