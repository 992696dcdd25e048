"""Compile plain Python arithmetic to straight-line SIMD code, by running it on values that emit LLVM instructions.

Loops over matrix entries then unroll for any size, the entries stay in registers, and numba has no types to infer.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from eprsteer.conic.simd import SimdType, emit_llvm_call, emit_select

type Real = Traced | float


class Traced:
    """A SIMD scalar during code generation. Operations with the constants 0 and 1 emit nothing."""

    def __init__(self, builder: Any, value: Any) -> None:
        self.builder, self.value = builder, value

    def _to_value(self, operand: Real) -> Any:
        return operand.value if isinstance(operand, Traced) else self.value.type(float(operand))

    def _emit(self, instruction: str, *operands: Real) -> Traced:
        emit = getattr(self.builder, instruction)
        return Traced(self.builder, emit(*map(self._to_value, operands), flags=("contract",)))

    def __add__(self, other: Real) -> Traced:
        return self if other == 0 else self._emit("fadd", self, other)

    def __sub__(self, other: Real) -> Traced:
        return self if other == 0 else self._emit("fsub", self, other)

    def __rsub__(self, other: Real) -> Traced:
        return -self + other

    def __neg__(self) -> Traced:
        return self._emit("fneg", self)

    def __mul__(self, other: Real) -> Any:
        if other in (0, 1, -1):
            return 0.0 if other == 0 else self if other == 1 else -self
        return self._emit("fmul", self, other)

    def __truediv__(self, other: Real) -> Traced:
        return self._emit("fdiv", self, other)

    def __rtruediv__(self, other: Real) -> Traced:
        return self._emit("fdiv", other, self)

    __radd__, __rmul__ = __add__, __mul__

    def sqrt(self) -> Traced:
        return Traced(self.builder, emit_llvm_call(self.builder, "sqrt", self.value.type, [self.value]))

    def select_greater(self, other: Real, then: Real, otherwise: Real) -> Traced:
        """`then` where self > other. A comparison with NaN gives `otherwise`."""
        operands = map(self._to_value, (self, other, then, otherwise))
        return Traced(self.builder, emit_select(self.builder, *operands))


class Complex(NamedTuple):
    real: Any
    imag: Any = 0.0

    def conjugate(self) -> Complex:
        return Complex(self.real, -self.imag)

    def scale(self, factor: Real) -> Complex:
        return Complex(self.real * factor, self.imag * factor)


def sum_products(pairs: Iterable[tuple[Complex, Complex]]) -> Complex:
    """Σ xy, as one chain of fused multiply-adds for each part. LLVM removes a part that is not used."""
    real = imag = 0.0
    for x, y in pairs:
        real, imag = real + x.real * y.real - x.imag * y.imag, imag + x.real * y.imag + x.imag * y.real
    return Complex(real, imag)


def trace_function(
    function: Callable[..., Sequence[Traced]], count_results: Callable[[int], int] = lambda count: count
) -> Any:
    """An intrinsic that calls `function` with the components of each SIMD argument, and returns a SIMD vector.

    `count_results` gives the dimension of the result from that of the first argument.
    """

    def generate_code(context: Any, builder: Any, _: Any, values: Any) -> Any:
        vectors = (cgutils.unpack_tuple(builder, each) for each in cgutils.unpack_tuple(builder, values[0]))
        results = function(*([Traced(builder, component) for component in vector] for vector in vectors))
        return cgutils.pack_array(builder, [result.value for result in results])

    def infer_type(_: Any, *arguments: Any) -> Any:
        result = SimdType(count_results(arguments[0].dimension), arguments[0].dtype)
        return result(types.StarArgTuple.from_types(arguments)), generate_code

    return intrinsic(infer_type)
