"""Vectors for kernels: a fixed number of lanes of one type, which LLVM maps on to any processor's registers.

Numba widens small integers to 64 bits and so cannot be trusted to vectorise 16-bit loops. These vectors never
widen: integer lanes wrap round. They take the usual operators, with a scalar on either side standing for a vector
of copies; comparisons give vectors of booleans. A count of lanes is a constant, or a vector of so many. Unless it is a
power of two, use only `load`, `store`, lane-wise arithmetic, `dot_add`, `weave_pairs` and `pad_triples`.

`load`, `store` and `gather` count elements from the start of an array's memory, whatever its shape. Like Numba's
own indexing they check nothing unless NUMBA_BOUNDSCHECK=1; then any byte outside the array raises IndexError.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic as numba_intrinsic
from numba.extending import lower_builtin, models, register_model, type_callable

from classifiers.runtime import dot_products
from classifiers.runtime.dot_products import joined, resized, shuffle
from classifiers.runtime.processor import FEATURES
from classifiers.runtime.processor import REGISTER_BYTES as REGISTER_BYTES

intrinsic: Any = numba_intrinsic(prefer_literal=True)
_INDEX = ir.IntType(32)


class Vector(types.Type):
    """The Numba type of `lanes` values of `dtype`."""

    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype} x {lanes})")

    @property
    def kind(self) -> str:
        """NumPy's letter for the lanes' type: f for real, i for signed, u for unsigned or boolean."""
        return "f" if isinstance(self.dtype, types.Float) else "i" if getattr(self.dtype, "signed", False) else "u"


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        room = 1 << (vector.lanes - 1).bit_length()  # LLVM keeps only a power of two of lanes in registers
        super().__init__(manager, vector, ir.VectorType(manager.lookup(vector.dtype).get_value_type(), room))


def _lane_type(dtype: Any) -> Any:
    """That named by a type such as ``np.int16``, or by an array's `dtype`."""
    return getattr(dtype, "instance_type", None) or dtype.dtype


def _count(lanes: Any) -> int:
    """A vector stands for its own number of lanes."""
    return lanes.lanes if isinstance(lanes, Vector) else lanes.literal_value


def _as_vector(context: Any, builder: Any, value: Any, given: Any, wanted: Vector) -> Any:
    if isinstance(given, Vector):
        return value
    blank = ir.Constant(context.get_value_type(wanted), ir.Undefined)
    first = builder.insert_element(blank, context.cast(builder, value, given, wanted.dtype), _INDEX(0))
    return shuffle(builder, first, blank, [0] * blank.type.count)


def _call(builder: Any, name: str, *operands: Any, result: Any = None) -> Any:
    """Call one of LLVM's own functions, whose name ends in the type of its first operand."""
    first = operands[0].type
    signature = ir.FunctionType(result or first, [operand.type for operand in operands])
    ending = f"v{first.count}{first.element.intrinsic_name}" if isinstance(first, ir.VectorType) else first
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.{ending}"), operands)


def _address(context: Any, builder: Any, array_type: Any, array: Any, index: Any, pointee: Any) -> Any:
    fields = context.make_array(array_type)(context, builder, array)
    if context.enable_boundscheck:
        _check_range(context, builder, fields, index, pointee)
    return builder.bitcast(builder.gep(fields.data, [index]), pointee.as_pointer())


def _check_range(context: Any, builder: Any, array: Any, index: Any, pointee: Any) -> None:
    count, element = (pointee.count, pointee.element) if isinstance(pointee, ir.VectorType) else (1, pointee)
    room = builder.mul(builder.sub(array.nitems, index), array.itemsize)
    too_long = builder.icmp_signed("<", room, room.type(count * context.get_abi_sizeof(element)))
    with builder.if_then(builder.or_(too_long, cgutils.is_neg_int(builder, index)), likely=False):
        context.call_conv.return_user_exc(builder, IndexError, ("a vector reaches outside its array",))


def _common(left: Any, right: Any) -> Vector | None:
    """The type of a binary operation's operands, or None where they do not suit one."""
    vectors = {operand for operand in (left, right) if isinstance(operand, Vector)}
    usable = all(isinstance(operand, Vector | types.Number | types.Boolean) for operand in (left, right))
    return vectors.pop() if usable and len(vectors) == 1 else None


def _define_binary(function: Any, emit: Callable[..., Any], compares: bool = False) -> None:
    def typer(left: Any, right: Any) -> Vector | None:
        vector = _common(left, right)
        return Vector(types.boolean, vector.lanes) if vector and compares else vector

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = _common(*signature.args)
        assert vector is not None
        operands = [_as_vector(context, builder, *pair, vector) for pair in zip(values, signature.args, strict=True)]
        return emit(builder, vector.kind, *operands)

    type_callable(function)(lambda context: typer)
    for operands in (Vector, types.Any), (types.Number, Vector), (types.Boolean, Vector):
        lower_builtin(function, *operands)(lower)


def _instruction(**by_kind: str) -> Callable[..., Any]:
    return lambda builder, kind, left, right: getattr(builder, by_kind[kind])(left, right)


def _comparison(symbol: str) -> Callable[..., Any]:
    names = {"f": "fcmp_ordered", "i": "icmp_signed", "u": "icmp_unsigned"}
    return lambda builder, kind, left, right: getattr(builder, names[kind])(symbol, left, right)


def _choice(symbol: str) -> Callable[..., Any]:
    return lambda builder, kind, a, b: builder.select(_comparison(symbol)(builder, kind, a, b), a, b)


def minimum(left: Any, right: Any) -> Any:
    """The smaller of each pair of lanes."""


def maximum(left: Any, right: Any) -> Any:
    """The larger of each pair of lanes."""


def saturating_add(left: Any, right: Any) -> Any:
    """Integer addition that stops at the ends of the lanes' range."""


for _name, _emit in {
    "add": _instruction(f="fadd", i="add", u="add"),
    "sub": _instruction(f="fsub", i="sub", u="sub"),
    "mul": _instruction(f="fmul", i="mul", u="mul"),
    "truediv": _instruction(f="fdiv"),
    "and": _instruction(i="and_", u="and_"),
    "or": _instruction(i="or_", u="or_"),
    "xor": _instruction(i="xor", u="xor"),
    "lshift": _instruction(i="shl", u="shl"),
    "rshift": _instruction(i="ashr", u="lshr"),
}.items():
    _define_binary(getattr(operator, f"__{_name}__"), _emit)
    _define_binary(getattr(operator, f"__i{_name}__"), _emit)
for _name, _symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}.items():
    _define_binary(getattr(operator, _name), _comparison(_symbol), compares=True)
_define_binary(minimum, _choice("<"))
_define_binary(maximum, _choice(">"))
_define_binary(saturating_add, lambda builder, kind, *pair: _call(builder, f"{'us'[kind == 'i']}add.sat", *pair))


@intrinsic
def full(typing: Any, value: Any, dtype: Any, lanes: Any) -> Any:
    """`lanes` copies of `value`, as `dtype` (such as ``np.int16``, or an array's own)."""
    vector = Vector(_lane_type(dtype), _count(lanes))
    return vector(value, dtype, lanes), lambda context, builder, _, v: _as_vector(context, builder, v[0], value, vector)


@intrinsic
def arange(typing: Any, dtype: Any, lanes: Any) -> Any:
    """0, 1, 2 and so on."""
    vector = Vector(dtype.instance_type, lanes.literal_value)
    return vector(dtype, lanes), lambda context, *_: context.get_value_type(vector)(list(range(vector.lanes)))


@intrinsic
def load(typing: Any, array: Any, index: Any, lanes: Any) -> Any:
    """The `lanes` elements from `index` on."""
    vector = Vector(array.dtype, _count(lanes))

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        room = context.get_value_type(vector)
        place = _address(context, builder, array, values[0], values[1], ir.VectorType(room.element, vector.lanes))
        return resized(builder, builder.load(place, align=1), room.count)

    return vector(array, types.intp, lanes), lower


@intrinsic
def store(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write every lane, from `index` on."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        lanes = resized(builder, values[2], vector.lanes)
        builder.store(lanes, _address(context, builder, array, values[0], values[1], lanes.type), align=1)

    return (types.none(array, types.intp, vector), lower) if array.dtype == vector.dtype else None


@intrinsic
def gather(typing: Any, array: Any, indices: Any, start: Any, dtype: Any, lanes: Any) -> Any:
    """Lane i is the `dtype` stored at element ``indices[start + i]``; a wider `dtype` takes in the next elements."""
    vector = Vector(dtype.instance_type, lanes.literal_value)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        result = ir.Constant(context.get_value_type(vector), ir.Undefined)
        for lane in range(vector.lanes):
            position = builder.add(values[2], values[2].type(lane))
            index_type = context.get_value_type(indices.dtype)
            index = builder.load(_address(context, builder, indices, values[1], position, index_type))
            index = context.cast(builder, index, indices.dtype, types.intp)
            element = builder.load(_address(context, builder, array, values[0], index, result.type.element), align=1)
            result = builder.insert_element(result, element, _INDEX(lane))
        return result

    return vector(array, indices, types.intp, dtype, lanes), lower


@intrinsic
def gather_near(typing: Any, array: Any, indices: Any, choices: Any, start: Any, lanes: Any) -> Any:
    """As `gather` of uint32, where each four lanes lie within the 16 bytes at the first one's index.

    The bytes of 32-bit ``choices[start + i]`` say which of those 16 make lane i. One load and one shuffle then serve
    four lanes.
    """
    vector, block = Vector(types.uint32, lanes.literal_value), ir.VectorType(ir.IntType(8), 16)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        parts = []
        for lane in range(0, vector.lanes, 4):
            position, index_type = builder.add(values[3], values[3].type(lane)), context.get_value_type(indices.dtype)
            index = builder.load(_address(context, builder, indices, values[1], position, index_type))
            index = context.cast(builder, index, indices.dtype, types.intp)
            near = builder.load(_address(context, builder, array, values[0], index, block), align=1)
            chosen = builder.load(_address(context, builder, choices, values[2], position, block), align=1)
            parts.append(_chosen_bytes(builder, near, chosen))
        return builder.bitcast(joined(builder, parts), context.get_value_type(vector))

    return vector(array, indices, choices, types.intp, lanes), lower


@intrinsic
def choose_bytes(typing: Any, block: Any, choices: Any) -> Any:
    """Lane i is ``block[choices[i]]``, for two vectors of 16 bytes."""
    return block(block, choices), lambda context, builder, _, values: _chosen_bytes(builder, *values)


def _chosen_bytes(builder: Any, block: Any, choices: Any) -> Any:
    if "+ssse3" in FEATURES:  # LLVM does not always see this instruction in the loop below
        signature = ir.FunctionType(block.type, [block.type] * 2)
        instruction = cgutils.get_or_insert_function(builder.module, signature, "llvm.x86.ssse3.pshuf.b.128")
        return builder.call(instruction, [block, choices])
    result = block
    for byte in map(_INDEX, range(16)):
        choice = builder.extract_element(choices, byte)
        result = builder.insert_element(result, builder.extract_element(block, choice), byte)
    return result


@intrinsic
def weave_pairs(typing: Any, first: Any, second: Any, third: Any) -> Any:
    """Two lanes of each of three equal vectors in turn, then the next two of each, and so on."""
    count = first.lanes
    order = [i % 6 // 2 * count + i // 6 * 2 + i % 2 for i in range(3 * count)] + [0] * count

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return shuffle(builder, joined(builder, list(values[:2])), joined(builder, [values[2]] * 2), order)

    return Vector(first.dtype, 3 * count)(first, second, third), lower


@intrinsic
def astype(typing: Any, vector: Any, dtype: Any) -> Any:
    """Each lane converted; integers wrap round and reals are cut towards zero."""
    result = Vector(_lane_type(dtype), vector.lanes)
    wider = result.dtype.bitwidth > getattr(vector.dtype, "bitwidth", 1)
    if "f" in (vector.kind, result.kind):
        names = {"if": "sitofp", "uf": "uitofp", "fi": "fptosi", "fu": "fptoui", "ff": "fpext" if wider else "fptrunc"}
        name = names[vector.kind + result.kind]
    else:
        name = ("sext" if vector.kind == "i" else "zext") if wider else "trunc"

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        convert, wanted = getattr(builder, name), context.get_value_type(result)
        return values[0] if values[0].type == wanted else convert(values[0], wanted)

    return result(vector, dtype), lower


@intrinsic
def reinterpret(typing: Any, vector: Any, dtype: Any) -> Any:
    """The same bits as lanes of `dtype`."""
    result = Vector(dtype.instance_type, vector.lanes * vector.dtype.bitwidth // dtype.instance_type.bitwidth)
    return result(vector, dtype), lambda context, builder, _, v: builder.bitcast(v[0], context.get_value_type(result))


@intrinsic
def where(typing: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    """`chosen` in the lanes where `mask` is true and `otherwise` elsewhere. Two scalars keep the first one's type."""
    vector = _common(chosen, otherwise) or Vector(types.unliteral(chosen), mask.lanes)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first, second = (_as_vector(context, builder, values[i], signature.args[i], vector) for i in (1, 2))
        return builder.select(values[0], first, second)

    return vector(mask, chosen, otherwise), lower


@intrinsic
def absolute(typing: Any, vector: Any) -> Any:
    """The magnitude of each lane."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return (
            _call(builder, "fabs", *values) if vector.kind == "f" else _call(builder, "abs", *values, cgutils.false_bit)
        )

    return vector(vector), lower


@intrinsic
def sqrt(typing: Any, vector: Any) -> Any:
    """The correctly rounded square root of each real lane."""
    return vector(vector), lambda context, builder, _, values: _call(builder, "sqrt", *values)


@intrinsic
def rint(typing: Any, vector: Any) -> Any:
    """The whole number nearest to each real lane."""
    return vector(vector), lambda context, builder, _, values: _call(builder, "rint", *values)


@intrinsic
def high_product(typing: Any, left: Any, right: Any) -> Any:
    """``left * right >> 16`` for int16 lanes, without overflow."""
    return left(left, right), lambda context, builder, _, values: dot_products.high_product(builder, *values)


@intrinsic
def dot_add(typing: Any, words: Any, array: Any, index: Any, sums: Any) -> Any:
    """Add to each of `sums` the dot product of a lane of `words` with the four bytes of `array` at `index`.

    Those are one float32, two int16, or four uint8 under 128, whose weights are int8. Sums start from zero, and
    after a `longest_run` at most, `dot_total` gives their values.
    """

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        word = builder.load(_address(context, builder, array, values[1], values[2], values[0].type.element), align=1)
        part, parts = Vector(words.dtype, math.gcd(words.lanes, values[0].type.count)), []
        copies = _as_vector(context, builder, word, part.dtype, part)
        for first in range(0, words.lanes, part.lanes):  # LLVM knows the instructions only in a power of two of lanes
            pair = [shuffle(builder, v, v, list(range(first, first + part.lanes))) for v in (values[0], values[3])]
            if words.kind == "f":
                parts.append(_call(builder, "fmuladd", copies, *pair))
            else:
                parts.append(dot_products.dot_add(builder, array.dtype.bitwidth, copies, *pair))
        return joined(builder, parts)

    return sums(words, array, types.intp, sums), lower


@intrinsic
def dot_total(typing: Any, array: Any, sums: Any) -> Any:
    """See `dot_add`."""
    return sums(array, sums), lambda c, builder, _, v: dot_products.dot_total(builder, array.dtype.bitwidth, v[1])


@intrinsic
def longest_run(typing: Any, array: Any, safe: Any) -> Any:
    """`safe` where this processor's `dot_add` keeps the sums of this array in 16 bits; or else a huge number."""
    count = safe.literal_value if array.dtype.bitwidth == 8 and not dot_products.FOUR_BYTES else 1 << 40
    return types.intp(array, safe), lambda context, *_: context.get_constant(types.intp, count)


@intrinsic
def any_true(typing: Any, mask: Any) -> Any:
    """Whether any lane is true."""
    return types.boolean(mask), lambda c, builder, _, v: _call(builder, "vector.reduce.or", *v, result=cgutils.bool_t)


@intrinsic
def seldom(typing: Any, condition: Any) -> Any:
    """`condition`, with a hint that it is usually false, so that the code it guards is kept out of the way."""
    return types.boolean(types.boolean), lambda c, builder, _, v: _call(builder, "expect", *v, cgutils.false_bit)


@intrinsic
def lane(typing: Any, vector: Any, index: Any) -> Any:
    """One lane, as a scalar."""
    return vector.dtype(vector, types.intp), lambda context, builder, _, values: builder.extract_element(*values)


@intrinsic
def cumsum(typing: Any, vector: Any) -> Any:
    """Running totals of integer lanes, in log2(lanes) steps.

    Each step adds the last lane of every other block to the block after it, which keeps the early steps inside
    the 128-bit halves that x86 shuffles quickly.
    """

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        (total,), block = values, 1
        while block < vector.lanes:
            order = [i // block * block - 1 if i // block % 2 else vector.lanes for i in range(vector.lanes)]
            total = builder.add(total, shuffle(builder, total, total.type(None), order))
            block *= 2
        return total

    return vector(vector), lower


@intrinsic
def last(typing: Any, vector: Any) -> Any:
    """The last lane, copied to every lane."""
    order = [vector.lanes - 1] * vector.lanes
    return vector(vector), lambda context, builder, _, values: shuffle(builder, values[0], values[0], order)


@intrinsic
def pad_triples(typing: Any, vector: Any) -> Any:
    """Each three lanes made four, by repeating the third."""
    result = Vector(vector.dtype, vector.lanes // 3 * 4)
    order = [i // 4 * 3 + min(i % 4, 2) for i in range(result.lanes)]
    return result(vector), lambda context, builder, _, values: shuffle(builder, values[0], values[0], order)


@intrinsic
def bits(typing: Any, mask: Any) -> Any:
    """An integer whose bit i is set where lane i is true. `mask` has under 64 lanes."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.zext(builder.bitcast(values[0], ir.IntType(mask.lanes)), ir.IntType(64))

    return types.int64(mask), lower


@intrinsic
def count_bits(typing: Any, integer: Any) -> Any:
    """How many bits of an integer are set."""
    return types.int64(types.int64), lambda context, builder, _, values: builder.ctpop(values[0])


@intrinsic
def lowest_bit(typing: Any, integer: Any) -> Any:
    """The position of an integer's lowest set bit; 64 if there is none."""
    return types.int64(types.int64), lambda context, builder, _, values: builder.cttz(values[0], cgutils.false_bit)


@intrinsic
def gather_four(typing: Any, array: Any, indices: Any, offset: Any, lanes: Any) -> Any:
    """Four int32 vectors: lane i of vector j is the jth int32 stored from element ``indices[i] + offset`` on.

    Each lane takes one 16-byte load, and the loads are transposed in fours, within 128-bit blocks.
    """
    count = lanes.literal_value
    result = types.UniTuple(Vector(types.int32, count), 4)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def block(lane: int) -> Any:
            index_type = context.get_value_type(indices.dtype)
            index = builder.load(_address(context, builder, indices, values[1], values[2].type(lane), index_type))
            index = builder.add(context.cast(builder, index, indices.dtype, types.intp), values[2])
            return builder.load(_address(context, builder, array, values[0], index, ir.VectorType(_INDEX, 4)), align=1)

        def weave(pair: Any, pattern: list[int]) -> list[Any]:
            orders = ([start + half + i for start in range(0, count, 4) for i in pattern] for half in (0, 2))
            return [shuffle(builder, pair[0], pair[1], order) for order in orders]

        rows = [joined(builder, [block(lane) for lane in range(first, count, 4)]) for first in range(4)]
        pairs = (weave(rows[first : first + 2], [0, count, 1, count + 1]) for first in (0, 2))
        columns = [column for pair in zip(*pairs, strict=True) for column in weave(pair, [0, 1, count, count + 1])]
        return context.make_tuple(builder, result, columns)

    return result(array, indices, types.intp, lanes), lower
