"""Explicit SIMD for numba kernels: `Lanes` is one register of float32 values.

LLVM vectorises plain loops, but not the table look-up of linear interpolation. `pick` does that with
register permutes, several times faster than a gather. The IR is portable; only its width is chosen here.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, models, overload, register_model

_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
WIDTH = 16 if "+avx512f" in _FEATURES else 8
MAX_STEP = (2 * WIDTH - 2.01) / (WIDTH - 1)
"""Up to this distance between lanes, the values about their positions all lie in the window of `pick`."""

_INT = ir.IntType(32)
_FLOATS, _INTS = ir.VectorType(ir.FloatType(), WIDTH), ir.VectorType(_INT, WIDTH)
_FLAGS = ("contract", "nnan", "nsz")


class _Register(types.Type):
    pass


_LANES, _OFFSETS = _Register("Lanes"), _Register("Offsets")
register_model(_Register)(
    lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS if kind == _LANES else _INTS)
)


def _splat(builder: Any, value: Any) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, WIDTH)(None), value, _INT(0))
    return builder.shuffle_vector(first, first, _INTS(None))


def _operation(result: Any, emit: Callable[..., Any], arity: int) -> Any:
    """A numba function from IR. `emit` gets lanes for lanes and floats, pointers for arrays, and integers."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def lower(kind: Any, value: Any) -> Any:
            if isinstance(kind, types.Array):
                return context.make_array(kind)(context, builder, value).data
            if isinstance(kind, types.Float):
                return _splat(builder, context.cast(builder, value, kind, types.float32))
            return value

        value = emit(builder, *map(lower, signature.args, arguments))
        return context.get_dummy_value() if result is types.none else value

    typers = [
        lambda context: (result(), generate),
        lambda context, a: (result(a), generate),
        lambda context, a, b: (result(a, b), generate),
        lambda context, a, b, c: (result(a, b, c), generate),
        lambda context, a, b, c, d: (result(a, b, c, d), generate),
    ]
    return intrinsic(typers[arity])


def _address(builder: Any, array: Any, start: Any) -> Any:
    return builder.bitcast(builder.gep(array, [start]), _FLOATS.as_pointer())


def _load(builder: Any, array: Any, start: Any) -> Any:
    return builder.load(_address(builder, array, start), align=4, typ=_FLOATS)


def _call(builder: Any, name: str, *arguments: Any) -> Any:
    kind = ir.FunctionType(_FLOATS, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def _whole(builder: Any, index: Any) -> Any:
    return index if index.type == _INTS else builder.fptosi(index, _INTS)


def _store_whole(builder: Any, array: Any, start: Any, lanes: Any) -> None:
    address = builder.bitcast(builder.gep(array, [start]), _INTS.as_pointer())
    builder.store(_whole(builder, lanes), address, align=4)


def _gather(builder: Any, array: Any, start: Any, index: Any) -> Any:
    base, result, at = builder.gep(array, [start]), _FLOATS(None), _whole(builder, index)
    for lane in map(_INT, range(WIDTH)):
        value = builder.load(builder.gep(base, [builder.extract_element(at, lane)]))
        result = builder.insert_element(result, value, lane)
    return result


def _offsets(builder: Any, j: Any, j_stride: Any, k: Any, k_stride: Any) -> Any:
    terms = [
        builder.mul(builder.fptosi(index, _INTS), _splat(builder, builder.trunc(stride, _INT)))
        for index, stride in ((j, j_stride), (k, k_stride))
    ]
    return builder.add(*terms)


def _pick_between(builder: Any, array: Any, first: Any, second: Any, index: Any) -> Any:
    low, high, at = _load(builder, array, first), _load(builder, array, second), _whole(builder, index)
    if WIDTH == 16:
        return _call(builder, "llvm.x86.avx512.vpermi2var.ps.512", low, at, high)
    halves = [_permuted(builder, half, at) for half in (low, high)]
    in_first = builder.icmp_signed("==", builder.and_(at, _INTS([WIDTH] * WIDTH)), _INTS([0] * WIDTH))
    return builder.select(in_first, *halves)


def _permuted(builder: Any, lanes: Any, at: Any) -> Any:
    if "+avx2" in _FEATURES:
        return _call(builder, "llvm.x86.avx2.permps", lanes, at)
    result, at = _FLOATS(None), builder.and_(at, _INTS([WIDTH - 1] * WIDTH))
    for lane in map(_INT, range(WIDTH)):
        value = builder.extract_element(lanes, builder.extract_element(at, lane))
        result = builder.insert_element(result, value, lane)
    return result


def _pick(builder: Any, array: Any, start: Any, index: Any, shift: Any) -> Any:
    at = builder.add(_whole(builder, index), _splat(builder, builder.trunc(shift, _INT)))
    if "+avx2" not in _FEATURES:
        return _gather(builder, array, start, at)
    return _pick_between(builder, array, start, builder.add(start, start.type(WIDTH)), at)


def _pick_wide(builder: Any, array: Any, start: Any, index: Any) -> Any:
    at, starts = _whole(builder, index), [builder.add(start, start.type(n * WIDTH)) for n in range(4)]
    in_first = builder.icmp_signed("<", at, _INTS([2 * WIDTH] * WIDTH))
    halves = (_pick_between(builder, array, starts[n], starts[n + 1], at) for n in (0, 2))
    return builder.select(in_first, *halves)


def _if_negative(builder: Any, test: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", test, _FLOATS([0.0] * WIDTH)), then, otherwise)


def _prefetch(builder: Any, array: Any, start: Any) -> None:
    address = builder.bitcast(builder.gep(array, [start]), cgutils.voidptr_t)
    kind = ir.FunctionType(ir.VoidType(), [address.type, _INT, _INT, _INT])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(function, [address, _INT(0), _INT(2), _INT(1)])


def _shifted(builder: Any, low: Any, high: Any, by: int) -> Any:
    return builder.shuffle_vector(low, high, _INTS(list(range(by, by + WIDTH))))


def _unary(name: str) -> Any:
    return _operation(_LANES, lambda builder, a: _call(builder, f"llvm.{name}.v{WIDTH}f32", a), 1)


def _extreme(comparison: str) -> Any:
    return _operation(
        _LANES, lambda builder, a, b: builder.select(builder.fcmp_ordered(comparison, a, b), a, b), 2
    )


def _arithmetic(function: Any, instruction: str) -> None:
    apply = _operation(_LANES, lambda builder, a, b: getattr(builder, instruction)(a, b, flags=_FLAGS), 2)

    def implement(a: Any, b: Any) -> Any:
        if _LANES in (a, b) and all(kind == _LANES or isinstance(kind, types.Float) for kind in (a, b)):

            def combine(a: Any, b: Any) -> Any:
                return apply(a, b)

            return combine
        return None

    overload(function, inline="always")(implement)


for _function, _instruction in (
    (operator.add, "fadd"),
    (operator.sub, "fsub"),
    (operator.mul, "fmul"),
    (operator.truediv, "fdiv"),
):
    _arithmetic(_function, _instruction)

# Arrays are contiguous float32, addressed by flat index. Nothing checks bounds.
ramp = _operation(_LANES, lambda builder: _FLOATS([float(lane) for lane in range(WIDTH)]), 0)
"""ramp(): 0, 1, 2, …"""
fill = _operation(_LANES, lambda builder, value: value, 1)
"""fill(number)"""
load = _operation(_LANES, _load, 2)
"""load(array, start)"""
store = _operation(
    types.none,
    lambda builder, array, start, lanes: builder.store(lanes, _address(builder, array, start), align=4),
    3,
)
"""store(array, start, lanes)"""
store_whole = _operation(types.none, _store_whole, 3)
"""The same for whole-numbered lanes, into an array of int32."""
prefetch = _operation(types.none, _prefetch, 2)
"""prefetch(array, start): a hint to the cache. Any address will do."""
gather = _operation(_LANES, _gather, 3)
"""gather(array, start, index): array[start + index] for whole-numbered lanes, or for `offsets`."""
pick = _operation(_LANES, _pick, 4)
"""pick(array, start, index, shift): the same at index + shift, below 2·WIDTH. All of that window is read."""
pick_wide = _operation(_LANES, _pick_wide, 3)
"""pick_wide(array, start, index): from a window of 4·WIDTH."""
pick_between = _operation(_LANES, _pick_between, 4)
"""pick_between(array, first, second, index): from two registers, end to end. The index wraps round."""
if_negative = _operation(_LANES, _if_negative, 3)
"""if_negative(test, then, otherwise)"""
offsets = _operation(_OFFSETS, _offsets, 4)
"""offsets(j, j_stride, k, k_stride): flat indices, which can be too large for float32."""
before = _operation(_LANES, lambda builder, lanes, first: _shifted(builder, first, lanes, WIDTH - 1), 2)
"""before(lanes, number): each lane's left neighbour, and the number for the first."""
after = _operation(_LANES, lambda builder, lanes, last: _shifted(builder, lanes, last, 1), 2)
"""after(lanes, number): each lane's right neighbour, and the number for the last."""
floor, sqrt, absolute = _unary("floor"), _unary("sqrt"), _unary("fabs")
minimum, maximum = _extreme("<"), _extreme(">")
