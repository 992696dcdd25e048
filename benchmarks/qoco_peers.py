"""QOCO, called directly on the cone form, and the C code that qocogen generates for it: pip install ".[benchmarks]"

Each peer is set up once for m settings. It takes the c_x (n, m, 4) ready made, and returns g.
"""

import contextlib
import ctypes
import io
import subprocess
import tempfile
from itertools import product
from pathlib import Path

import numpy as np
import qoco
import qocogen
from scipy import sparse

MAX_GENERATED = 4  # settings. The code unrolls the factorization, and beyond this it compiles for minutes

DRIVER = """
#include "qoco_custom.h"
static Workspace work;
void solve_all(long count, long size, double* costs, double* values) {
    for (long n = 0; n < count; ++n) {
        set_default_settings(&work);
        work.settings.verbose = 0;
        load_data(&work);
        update_c(&work, costs + n * size);
        qoco_custom_solve(&work);
        values[n] = -work.sol.obj;
    }
}
"""


def build_cone_program(m):
    """The dual program in (y, w): minimize Σ w_x·c_x with h − G (y, w) in the cones."""
    slacks = np.kron([(1.0, *signs) for signs in product((1, -1), repeat=m)], np.eye(4))
    size, matrix = 4 * m + 3, sparse.csc_matrix(-slacks[:, 1:])
    return (
        size,
        len(slacks),
        0,
        None,
        np.ones(size),
        None,
        None,
        matrix,
        slacks[:, 0].copy(),
        0,
        2**m,
        [4] * 2**m,
    )


def build_costs(steered):
    return np.ascontiguousarray(np.pad(steered.reshape(len(steered), -1), ((0, 0), (3, 0))))


def make_direct_solver(m):
    solver = qoco.QOCO()
    solver.setup(*build_cone_program(m), verbose=False)

    def solve(cost):
        solver.update_vector_data(c=cost)
        return -solver.solve().obj

    return lambda steered: np.array([solve(cost) for cost in build_costs(steered)])


def make_generated_solver(m):
    with tempfile.TemporaryDirectory() as directory, contextlib.redirect_stdout(io.StringIO()):
        qocogen.generate_solver(*build_cone_program(m), directory, "peer")
        source = Path(directory) / "peer"
        (source / "runtest.c").write_text(DRIVER)
        flags = ["-O3", "-march=native", "-shared", "-fPIC", "-fno-semantic-interposition", "-w"]
        subprocess.run(["cc", *flags, *source.glob("*.c"), "-o", source / "peer.so", "-lm"], check=True)
        library = ctypes.CDLL(source / "peer.so")

    def solve(steered):
        data, values = build_costs(steered), np.empty(len(steered))
        library.solve_all(*map(ctypes.c_long, data.shape), data.ctypes, values.ctypes)
        return values

    return solve
