import sys

from tapatlas.tools import matrix


def test_run_targets_continues_after_failures_and_returns_nonzero(monkeypatch, capsys):
    targets = {
        "failing": lambda arguments: 1,
        "broken": lambda arguments: sys.exit("Cannot install."),
        "passing": lambda arguments: 0 if arguments == ["-q"] else 1,
    }
    monkeypatch.setattr(matrix, "TARGETS", targets)
    assert matrix.run_targets(list(targets), ["-q"]) == 1
    summary = [line.split()[:2] for line in capsys.readouterr().out.splitlines()[-3:]]
    assert summary == [["failing", "FAILED"], ["broken", "FAILED"], ["passing", "passed"]]
    assert matrix.run_targets(["passing"], ["-q"]) == 0
