"""The instructions that multiply narrow integers and add neighbouring products, for each kind of processor.

Every function takes and returns LLVM's values, and all processors give the same results. Bytes are of two kinds:
those of an image, from 0 to 127, and signed weights.
"""

from typing import Any

from llvmlite import ir
from numba.core import cgutils

from classifiers.runtime.processor import FEATURES, NAME

_ARM_WITH_DOT = ("apple-m", "neoverse", "cortex-a55", "cortex-a76", "cortex-a78", "cortex-x", "ampere1")
_BYTE, _SHORT, _WORD = (ir.IntType(bits) for bits in (8, 16, 32))


def _first_present(choices: dict[str, tuple[str, int]]) -> tuple[str, int] | None:
    """An instruction, and the bytes of its registers."""
    features = [*FEATURES.split(","), *["+dotprod"] * NAME.startswith(_ARM_WITH_DOT)]
    return next((choice for feature, choice in choices.items() if feature in features), None)


FOUR_BYTES = _first_present(
    {
        "+avx512vnni": ("x86.avx512.vpdpbusd.512", 64),
        "+avxvnni": ("x86.avx512.vpdpbusd.256", 32),
        "+dotprod": ("aarch64.neon.sdot.v4i32.v16i8", 16),
    }
)
_TWO_BYTES = _first_present({"+avx512bw": ("x86.avx512.pmaddubs.w.512", 64), "+avx2": ("x86.avx2.pmadd.ub.sw", 32)})


def shuffle(builder: Any, first: Any, second: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_WORD, len(order)), order))


def resized(builder: Any, vector: Any, count: int) -> Any:
    """The first `count` lanes, or all and then undefined ones."""
    blank = vector.type(ir.Undefined)
    return shuffle(builder, vector, blank, [min(lane, vector.type.count) for lane in range(count)])


def joined(builder: Any, parts: list[Any]) -> Any:
    """Equal vectors end to end, and then undefined ones up to a power of two."""
    parts = parts + [parts[0].type(ir.Undefined)] * ((1 << (len(parts) - 1).bit_length()) - len(parts))
    if len(parts) == 1:
        return parts[0]
    first, second = joined(builder, parts[: len(parts) // 2]), joined(builder, parts[len(parts) // 2 :])
    return shuffle(builder, first, second, list(range(2 * first.type.count)))


def dot_add(builder: Any, bits: int, image: Any, weights: Any, sums: Any) -> Any:
    """Add to each word of `sums` the dot product of two words of numbers of so many `bits`. See `dot_total`."""
    if bits == 16:
        return builder.add(sums, _pair_sums(builder, _as(builder, image, _SHORT), _as(builder, weights, _SHORT)))
    if FOUR_BYTES:
        kind = _BYTE if "neon" in FOUR_BYTES[0] else _WORD
        return _by_register(builder, *FOUR_BYTES, _WORD, sums, _as(builder, image, kind), _as(builder, weights, kind))
    pair = _as(builder, image, _BYTE), _as(builder, weights, _BYTE)
    halves = _by_register(builder, *_TWO_BYTES, _SHORT, *pair) if _TWO_BYTES else _pair_sums(builder, *pair)
    return _as(builder, builder.add(_as(builder, sums, _SHORT), halves), _WORD)


def dot_total(builder: Any, bits: int, sums: Any) -> Any:
    """Without an instruction for four bytes, `dot_add` keeps two sums of 16 bits in each word. This adds them."""
    if bits != 8 or FOUR_BYTES:
        return sums
    halves = _as(builder, sums, _SHORT)
    if not _TWO_BYTES:
        return _pair_sums(builder, halves, halves.type([1] * halves.type.count))
    name = "x86.avx2.pmadd.wd" if _TWO_BYTES[1] == 32 else "x86.avx512.pmaddw.d.512"
    return _by_register(builder, name, _TWO_BYTES[1], _WORD, halves, halves.type([1] * halves.type.count))


def high_product(builder: Any, first: Any, second: Any) -> Any:
    """The high halves of 16-bit products. LLVM misses x86's instruction once it has widened a factor outside a loop."""
    n_bytes = min(2 * first.type.count, _TWO_BYTES[1] if _TWO_BYTES else 0)
    if name := {16: "x86.sse2.pmulh.w", 32: "x86.avx2.pmulh.w", 64: "x86.avx512.pmulh.w.512"}.get(n_bytes):
        return _by_register(builder, name, n_bytes, _SHORT, first, second)
    wide = ir.VectorType(_WORD, first.type.count)
    products = builder.mul(builder.sext(first, wide), builder.sext(second, wide))
    return builder.trunc(builder.ashr(products, wide([16] * wide.count)), first.type)


def _as(builder: Any, vector: Any, lane: Any) -> Any:
    return builder.bitcast(vector, ir.VectorType(lane, vector.type.count * vector.type.element.width // lane.width))


def _pair_sums(builder: Any, first: Any, second: Any) -> Any:
    """The sum of each two neighbouring products, twice as wide. For 16 bits, LLVM knows this as one instruction."""
    wide = ir.VectorType(ir.IntType(2 * first.type.element.width), first.type.count)
    products = builder.mul(builder.sext(first, wide), builder.sext(second, wide))
    return builder.add(*(shuffle(builder, products, products, list(range(odd, wide.count, 2))) for odd in (0, 1)))


def _by_register(builder: Any, name: str, n_bytes: int, lane: Any, *operands: Any) -> Any:
    """Call an instruction on each register's worth of the `operands`, for a result with lanes of this type."""
    result, parts = ir.VectorType(lane, 8 * n_bytes // lane.width), []
    for index in range(operands[0].type.count * operands[0].type.element.width // (8 * n_bytes)):
        counts = (8 * n_bytes // operand.type.element.width for operand in operands)
        pieces = [
            shuffle(builder, operand, operand, list(range(index * count, (index + 1) * count)))
            for operand, count in zip(operands, counts, strict=True)
        ]
        signature = ir.FunctionType(result, [piece.type for piece in pieces])
        parts.append(builder.call(cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}"), pieces))
    return joined(builder, parts)
