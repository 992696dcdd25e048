"""The decorators that compile kernels with numba."""

import sys
from collections.abc import Callable
from typing import Any, cast

import numba
from numba import types
from numba.core import event
from numba.extending import lower_builtin, type_callable

from eprsteer.kernel_cache import KernelCache

# Fused multiply-add only: the other fast-math flags would let NaN tests be optimized away.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"contract"}}
_SUBROUTINE_OPTIONS = _OPTIONS | {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that Python calls, and cache it on disk."""
    dispatcher = numba.njit(**_OPTIONS)(function)
    dispatcher._cache = KernelCache(function)
    return cast(Function, dispatcher)


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that only kernels call, and that LLVM inlines into them."""
    options = {"forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, numba.njit(**options, **_OPTIONS)(function))


def subroutine[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a part of a kernel that allocates nothing, so that it can skip reference counting."""
    return cast(Function, numba.njit(**_SUBROUTINE_OPTIONS)(function))


def inlined_subroutine[Function: Callable[..., Any]](function: Function) -> Function:
    """A subroutine that LLVM inlines, since passing the whole workspace would cost as much as its body."""
    return cast(Function, numba.njit(**_SUBROUTINE_OPTIONS, forceinline=True)(function))


def vectorized[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile an inner loop of kernels whose sums may be reassociated, so that LLVM can vectorize it.

    It is inlined. An out-of-line copy would sum in another order, and only a fresh compile would link to it.
    """
    options = _SUBROUTINE_OPTIONS | {
        "_nrt": True,
        "forceinline": True,
        "fastmath": {"contract", "reassoc", "nsz"},
    }
    return cast(Function, numba.njit(**options)(function))


def get_module(value: object) -> Any:
    """The module that defines the class of a named tuple.

    In a kernel it is resolved during type inference, so `get_module(value).function(...)` is a direct call. Cones,
    operators and losses are dispatched this way: each is a module with one named tuple and a fixed set of functions.
    The disk cache tracks the source of that module only if the kernel's own module imports it, directly or not.
    """
    return sys.modules[type(value).__module__]


type_callable(get_module)(lambda _: lambda value: types.Module(sys.modules[value.instance_class.__module__]))
lower_builtin(get_module, types.BaseNamedTuple)(lambda context, *_: context.get_dummy_value())


class _CompileNotice(event.Listener):  # type: ignore[misc]
    shown = False

    def on_start(self, compile_event: Any) -> None:
        if not self.shown and compile_event.data["dispatcher"].py_func.__module__.startswith("eprsteer."):
            self.shown = True
            print("eprsteer: compiling kernels; later runs reuse them.", file=sys.stderr)

    def on_end(self, compile_event: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
