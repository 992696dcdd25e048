"""SIMD values for numba kernels: one scalar or one vector in each of 8 lanes, or of 16 in single precision.

A kernel written with them reads like scalar code and is vectorized by construction. Scalars and vectors support
+ − * / with each other and with plain numbers, and a vector can be indexed by a literal. Arrays keep the lanes on their
last axis, and a value has the precision of the array that it was loaded from.
"""

import math
import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from eprsteer.arrays import Floats

_BYTES = 64  # of one value: a cache line
LANES, SINGLE_LANES = _BYTES // 8, _BYTES // 4

type Lanes = Any
type Vector = Any


def allocate_lanes(*shape: int, single: bool = False) -> Floats:
    """Zeros of shape (*shape, lanes), aligned to cache lines."""
    buffer = np.zeros((math.prod(shape) + 1) * _BYTES, np.uint8)
    start = -buffer.__array_interface__["data"][0] % _BYTES
    lanes, precision = (SINGLE_LANES, np.float32) if single else (LANES, np.float64)
    return np.ndarray((*shape, lanes), precision, buffer, start)


def pack_lanes(rows: Floats) -> Floats:
    """Rows (count, columns) in single precision as (count / lanes, columns, lanes)."""
    packed = allocate_lanes(len(rows) // SINGLE_LANES, rows.shape[1], single=True)
    packed.mT[:] = rows.reshape(len(packed), SINGLE_LANES, -1)
    return packed


class SimdType(types.Type):  # type: ignore[misc]
    def __init__(self, dimension: int, dtype: Any) -> None:
        self.dimension, self.dtype = dimension, dtype
        super().__init__(f"simd{dimension}_{dtype}")

    @property
    def vector(self) -> Any:
        if self.dtype == types.float32:
            return ir.VectorType(ir.FloatType(), SINGLE_LANES)
        return ir.VectorType(ir.DoubleType(), LANES)


@register_model(SimdType)
class _SimdModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, value_type: SimdType) -> None:
        super().__init__(manager, value_type, ir.ArrayType(value_type.vector, value_type.dimension))


def _emit_broadcast(builder: Any, vector_type: Any, number: Any) -> Any:
    first = builder.insert_element(vector_type(ir.Undefined), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), vector_type.count)(None))


def _emit_operand(
    context: Any, builder: Any, result: SimdType, value_type: Any, value: Any, index: int
) -> Any:
    """The LLVM vector of one component of a value. Scalars and plain numbers broadcast."""
    if isinstance(value_type, SimdType):
        return builder.extract_value(value, index % value_type.dimension)
    return _emit_broadcast(builder, result.vector, context.cast(builder, value, value_type, result.dtype))


def _get_dtype(argument_types: Any) -> Any:
    (dtype,) = {value_type.dtype for value_type in argument_types if isinstance(value_type, SimdType)}
    return dtype


def _define_elementwise(emit: Callable[..., Any], *argument_types: Any) -> Any:
    """The signature and codegen of an intrinsic that applies `emit(builder, *vectors)` component by component."""
    result = SimdType(
        max(getattr(value_type, "dimension", 1) for value_type in argument_types), _get_dtype(argument_types)
    )

    def codegen(context: Any, builder: Any, _: Any, values: Any) -> Any:
        operands = [
            [
                _emit_operand(context, builder, result, *operand, index)
                for operand in zip(argument_types, values, strict=True)
            ]
            for index in range(result.dimension)
        ]
        return cgutils.pack_array(builder, [emit(builder, *vectors) for vectors in operands])

    return result(*argument_types), codegen


def _define_binary(emit: Callable[..., Any]) -> Any:
    return intrinsic(lambda _, x, y: _define_elementwise(emit, x, y))


def emit_llvm_call(builder: Any, name: str, result: Any, operands: Any, **flags: Any) -> Any:
    """Call LLVM's function of this name for the last operand's vector type."""
    count = operands[-1].type.count
    function_type = ir.FunctionType(result, [operand.type for operand in operands])
    function = cgutils.get_or_insert_function(
        builder.module, function_type, f"llvm.{name}.v{count}f{8 * _BYTES // count}"
    )
    return builder.call(function, operands, **flags)


def _define_operator(instruction: str, *operators: Any) -> None:
    apply = _define_binary(lambda builder, x, y: getattr(builder, instruction)(x, y, flags=("contract",)))
    for each in operators:
        overload(each)(lambda x, y: (lambda x, y: apply(x, y)) if SimdType in (type(x), type(y)) else None)


_define_operator("fadd", operator.add, operator.iadd)
_define_operator("fsub", operator.sub, operator.isub)
_define_operator("fmul", operator.mul)
_define_operator("fdiv", operator.truediv)


def emit_select(builder: Any, x: Any, y: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", x, y), then, otherwise)


def _define_unary(emit: Callable[..., Any]) -> Any:
    return intrinsic(lambda _, x: _define_elementwise(emit, x))


def _emit_reduction(builder: Any, name: str, vector: Any) -> Any:
    """The "fadd" or "fmax" of the lanes, in any order."""
    operands = [vector.type.element(0)] * (name == "fadd") + [vector]
    return emit_llvm_call(
        builder, f"vector.reduce.{name}", vector.type.element, operands, fastmath=("reassoc",)
    )


# Comparisons with NaN are false, so these three then give their last argument.
select_greater: Any = intrinsic(
    lambda _, x, y, then, otherwise: _define_elementwise(emit_select, x, y, then, otherwise)
)
maximum = _define_binary(lambda builder, x, y: emit_select(builder, x, y, x, y))
minimum = _define_binary(lambda builder, x, y: emit_select(builder, y, x, x, y))
sqrt = _define_unary(lambda builder, x: emit_llvm_call(builder, "sqrt", x.type, [x]))
absolute = _define_unary(lambda builder, x: emit_llvm_call(builder, "fabs", x.type, [x]))
zeros_like = _define_unary(lambda _, x: x.type(None))
# The sum over the lanes of each component, in every lane.
allreduce_sum = _define_unary(
    lambda builder, x: _emit_broadcast(builder, x.type, _emit_reduction(builder, "fadd", x))
)
copysign = _define_binary(lambda builder, x, y: emit_llvm_call(builder, "copysign", x.type, [x, y]))


def _emit_vector(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    pairs = zip(signature.args[0], cgutils.unpack_tuple(builder, values[0]), strict=True)
    return cgutils.pack_array(
        builder, [_emit_operand(context, builder, signature.return_type, *pair, 0) for pair in pairs]
    )


def _emit_scalar(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return cgutils.pack_array(
        builder, [_emit_operand(context, builder, signature.return_type, signature.args[0], values[0], 0)]
    )


# A vector from its components, of which at least one is a SIMD scalar.
make_vector: Any = intrinsic(
    lambda _, *scalars: (
        SimdType(len(scalars), _get_dtype(scalars))(types.StarArgTuple.from_types(scalars)),
        _emit_vector,
    )
)
# A number in every lane, with the precision of the array or value `like`.
broadcast: Any = intrinsic(lambda _, number, like: (SimdType(1, like.dtype)(number, like), _emit_scalar))


def _define_reduction(name: str) -> Any:
    """An intrinsic from the lanes of a scalar to a plain number."""

    def codegen(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return _emit_reduction(builder, name, builder.extract_value(values[0], 0))

    return intrinsic(lambda _, x: (x.dtype(x), codegen))


reduce_sum, reduce_max = _define_reduction("fadd"), _define_reduction("fmax")


def _emit_component_sum(context: Any, builder: Any, _: Any, values: Any) -> Any:
    components = cgutils.unpack_tuple(builder, values[0])
    return cgutils.pack_array(
        builder, [reduce(lambda x, y: builder.fadd(x, y, flags=("contract",)), components)]
    )


def _emit_component(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return cgutils.pack_array(builder, [builder.extract_value(values[0], signature.args[1].literal_value)])


sum_components: Any = intrinsic(lambda _, x: (SimdType(1, x.dtype)(x), _emit_component_sum))
_get_component: Any = intrinsic(prefer_literal=True)(
    lambda _, x, index: (SimdType(1, x.dtype)(x, index), _emit_component)
)
overload(operator.getitem, prefer_literal=True)(
    lambda x, index: (lambda x, index: _get_component(x, index)) if isinstance(x, SimdType) else None
)


def _emit_addresses(
    context: Any, builder: Any, argument_types: Any, values: Any, value_type: SimdType
) -> list[Any]:
    """Pointers to the components of a value, for the arguments (array, row, first column or array of columns)."""
    array = context.make_array(argument_types[0])(context, builder, values[0])
    start = builder.mul(
        context.cast(builder, values[1], argument_types[1], types.intp), builder.extract_value(array.shape, 1)
    )
    lanes = builder.bitcast(array.data, value_type.vector.as_pointer())
    if isinstance(argument_types[2], types.Array):
        columns = context.make_array(argument_types[2])(context, builder, values[2]).data
        offsets = [builder.load(builder.gep(columns, [start.type(i)])) for i in range(value_type.dimension)]
        return [builder.gep(lanes, [builder.add(start, offset)]) for offset in offsets]
    first = builder.gep(
        lanes, [builder.add(start, context.cast(builder, values[2], argument_types[2], types.intp))]
    )
    return [builder.gep(first, [start.type(i)]) for i in range(value_type.dimension)]


def _emit_load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    value_type = signature.return_type
    addresses = _emit_addresses(context, builder, signature.args[-3:], values[-3:], value_type)
    return cgutils.pack_array(
        builder, [builder.load(each, align=4, typ=value_type.vector) for each in addresses]
    )


def _emit_store(context: Any, builder: Any, signature: Any, values: Any) -> None:
    for index, address in enumerate(
        _emit_addresses(context, builder, signature.args, values, signature.args[3])
    ):
        builder.store(builder.extract_value(values[3], index), address, align=4)


# On contiguous arrays (rows, columns, lanes). A vector occupies consecutive columns, or is gathered from an array of
# column indices. `load_vector` takes its dimension from the type of the cone, and `load_like` from a vector.
load: Any = intrinsic(
    lambda _, array, row, column: (SimdType(1, array.dtype)(array, row, column), _emit_load)
)
load4: Any = intrinsic(
    lambda _, array, row, column: (SimdType(4, array.dtype)(array, row, column), _emit_load)
)
load_vector: Any = intrinsic(
    lambda _, cone, array, row, column: (
        SimdType(len(cone[0]), array.dtype)(cone, array, row, column),
        _emit_load,
    )
)
load_like: Any = intrinsic(lambda _, like, array, row, column: (like(like, array, row, column), _emit_load))
store: Any = intrinsic(
    lambda _, array, row, column, x: (
        (types.void(array, row, column, x), _emit_store) if array.dtype == x.dtype else None
    )
)
