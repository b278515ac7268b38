"""How functions are compiled by numba.

A *kernel* is called from Python, and *inlined* functions are called from kernels. Neither may allocate:
they are compiled without reference counting, which is most of the cost of passing arrays around.
"""

import contextlib
import inspect
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, lower_builtin, overload_method, register_jitable, type_callable

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_INLINED = {**_OPTIONS, "forceinline": True}
# With a numba whose internals differ, compiling only takes longer.
with contextlib.suppress(Exception):
    from laddermill.base.inlining import InliningCompiler

    _INLINED["pipeline_class"] = InliningCompiler


def kernel(function: Function) -> Function:
    dispatcher = numba.njit(nogil=True, **_OPTIONS)(function)
    # With nowhere to write a cache, or a numba whose internals differ, each process compiles for itself.
    with contextlib.suppress(Exception):
        from laddermill.base.kernel_cache import CodeKeyedCache
        from laddermill.base.uncompiled import allow_uncompiled

        dispatcher._cache = CodeKeyedCache(function, (kernel, inlined, compile_method, _prefetch))
        allow_uncompiled(dispatcher)
    return cast(Function, dispatcher)


def inlined(function: Function) -> Function:
    register_jitable(**_INLINED)(function)
    return function


def compile_method(declared: Callable[..., Any]) -> None:
    """Let kernels call a method of this name and signature on any NamedTuple whose class has it.

    The choice is made by type at compile time, so the kernel can be cached. One that is passed a
    compiled function cannot.
    """

    def choose(owner: Any, *arguments: Any) -> Any:
        return getattr(owner.instance_class, declared.__name__, None)

    choose.__signature__ = inspect.signature(declared)  # type: ignore[attr-defined]
    overload_method(types.BaseNamedTuple, declared.__name__, strict=False, jit_options=_INLINED)(choose)


def readonly(array: np.ndarray) -> np.ndarray:
    """Give an input one numba type, whether NumPy or Arrow owns it, so that a kernel is compiled once."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.gep(array.data, [arguments[1]])


def prefetch(array: np.ndarray, index: int) -> None:
    """In compiled code, start to fetch array[index] from memory, without waiting for it."""


type_callable(prefetch)(lambda typing: lambda array, index: types.void(array, types.intp))


@lower_builtin(prefetch, types.Array, types.intp)  # type: ignore[untyped-decorator]
def _prefetch(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    start = builder.bitcast(_address(context, builder, signature, arguments), cgutils.voidptr_t)
    shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
    hint = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
    size = context.get_abi_sizeof(context.get_data_type(signature.args[0].dtype))
    # A record may lie across several lines of the cache.
    for offset in (0, *range(64, size - 16, 64), size - 1) if size > 8 else (0,):
        address = builder.gep(start, [cgutils.int32_t(offset)])
        builder.call(hint, [address, *map(cgutils.int32_t, (0, 3, 1))])
    return context.get_dummy_value()


def _load_word(typing: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        return builder.load(builder.bitcast(address, ir.IntType(64).as_pointer()), align=1)

    return types.uint64(array, types.intp), generate


def _store_word(typing: Any, array: Any, index: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        builder.store(arguments[2], builder.bitcast(address, ir.IntType(64).as_pointer()), align=1)
        return context.get_dummy_value()

    return types.void(array, types.intp, types.uint64), generate


def _slot(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kind = context.get_data_type(signature.args[2])
    assert context.get_abi_sizeof(kind) <= 8 * VALUE_WORDS
    return builder.bitcast(_address(context, builder, signature, arguments), kind.as_pointer())


def _store_value(typing: Any, array: Any, index: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        context.pack_value(builder, value, arguments[2], _slot(context, builder, signature, arguments))
        return context.get_dummy_value()

    return types.void(array, types.intp, value), generate


def _load_value(typing: Any, array: Any, index: Any, like: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.unpack_value(builder, like, _slot(context, builder, signature, arguments))

    return like(array, types.intp, like), generate


# Nested tuples of numbers in an array of 64-bit words, from array[index] on. numba has no arrays of tuples.
VALUE_WORDS = 96
store_value: Callable[[np.ndarray, int, Any], None] = intrinsic(_store_value)
# The last argument only gives the type.
load_value: Callable[[np.ndarray, int, Any], Any] = intrinsic(_load_value)
# The eight bytes from array[index] on, as one number.
load_word: Callable[[np.ndarray, int], np.uint64] = intrinsic(_load_word)
store_word: Callable[[np.ndarray, int, np.uint64], None] = intrinsic(_store_word)
