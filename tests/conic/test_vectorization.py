"""The kernels compile to SIMD instructions. That relies on private interfaces of numba and on LLVM's passes.

Code that is loaded from the disk cache has no assembly to inspect, so these tests compile subroutines of the solver,
which are never cached on their own.
"""

import platform
import re

import numba
import numpy as np
import pytest

from eprsteer.compiled import subroutine, vectorized
from eprsteer.conic.cholesky import dot_prefix
from eprsteer.conic.marginals import add_rows
from eprsteer.conic.simd import allocate_lanes

# Additions and fused multiply-adds on packed doubles: SSE2 to AVX-512; NEON in both syntaxes, and SVE.
X86 = r"\bv?(add|fmadd\d*)pd\b"
ARM = r"\bf(add|mla|mad)(\.2d\b|\s+v\d+\.2d|\s+z\d+\.d)"
PACKED_ADDITION = {"x86_64": X86, "amd64": X86, "aarch64": ARM, "arm64": ARM}.get(platform.machine().lower())

pytestmark = pytest.mark.skipif(PACKED_ADDITION is None, reason="the patterns cover x86-64 and ARM64")


def has_packed_additions(function, *arguments):
    signature = tuple(map(numba.typeof, arguments))
    function.compile(signature)
    return re.search(PACKED_ADDITION, function.inspect_asm(signature)) is not None


def test_explicit_lanes_compile_to_packed_instructions():
    assert has_packed_additions(add_rows, allocate_lanes(2, 4), allocate_lanes(2, 4), np.array([[0, 1]]), 4)


def test_llvm_vectorizes_a_dot_product():
    assert has_packed_additions(dot_prefix, np.ones(64), np.ones(64), 64)


@pytest.mark.parametrize("decorator", [subroutine, vectorized])
def test_a_loop_carried_dependency_is_recognized_as_scalar(decorator):
    def iterate_quadratic_map(values):
        total = 0.0
        for value in values:
            total = total * total + value
        return total

    assert not has_packed_additions(decorator(iterate_quadratic_map), np.ones(64))
