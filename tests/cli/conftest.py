import shlex
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

from eprsteer.cli.main import main
from eprsteer.states.ensembles import draw_states

EXAMPLES = "resources/examples"


@pytest.fixture
def eprsteer(tmp_path, monkeypatch, capsys):
    """Run a command line in a directory that holds the examples; returns the exit code, stdout and stderr."""
    shutil.copytree(Path(__file__).parents[2] / EXAMPLES, tmp_path / EXAMPLES)
    monkeypatch.chdir(tmp_path)
    np.save("batch.npy", draw_states("rank2", 3, np.random.default_rng(5)))

    def run(arguments):
        monkeypatch.setattr(sys, "argv", ["eprsteer", *shlex.split(arguments, comments=True)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run
