"""Start one job of the workflow, from its JSON specification on standard input.

This file is run by path and imports the package that contains it. So a job runs exactly the code that was digested,
also in a conda environment that holds only the dependencies.
"""

import importlib.util
import json
import os
import sys
from pathlib import Path


def main() -> None:
    spec = json.load(sys.stdin)
    for library in ("NUMBA", "OMP", "OPENBLAS", "MKL", "RAYON"):
        os.environ[f"{library}_NUM_THREADS"] = str(spec["threads"])
    os.environ["HDF5_USE_FILE_LOCKING"] = (
        "FALSE"  # some network mounts have no locks, and outputs are immutable
    )
    if not spec["gpu"]:
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    module_spec = importlib.util.spec_from_file_location(
        "eprsteer", Path(__file__).parents[1] / "__init__.py"
    )
    assert module_spec and module_spec.loader
    sys.modules["eprsteer"] = importlib.util.module_from_spec(module_spec)
    module_spec.loader.exec_module(sys.modules["eprsteer"])

    from eprsteer.startup import collect_garbage_rarely

    collect_garbage_rarely()
    from eprsteer.runtime.job import run_job

    run_job(spec)


if __name__ == "__main__":
    main()
