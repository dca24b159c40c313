"""The inner loop of Gaussian scoring: one state's mixture, for a few frames side by side.

As in `tile.py`, LLVM is given portable vector code, since numba would keep the sums in memory.
After a change here, touch `mixtures.py`: numba's cache does not notice.
"""

import math
from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from streamkws.acoustic.cepstra import FEATURES

LANES = 16  # frames
_SUMS = 3  # independent ones, so that no addition waits for the one before
# log(1 + exp(-gap)) is taken as log(2) * (1 - gap / _FAR)^4, and as 0 further off. That errs by under 0.02.
_FAR = 5.75


def _generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    means, precisions, log_weights, frames, result = (
        context.make_array(t)(context, builder, a) for t, a in zip(signature.args, arguments, strict=True)
    )
    int32, vector, fused = ir.IntType(32), ir.VectorType(ir.FloatType(), LANES), ("contract",)

    def constant(value: float) -> Any:
        return ir.Constant(vector, [value] * LANES)

    def spread(array: Any, index: Any) -> Any:
        one = builder.insert_element(vector(None), builder.load(builder.gep(array.data, [index])), int32(0))
        return builder.shuffle_vector(one, one, ir.VectorType(int32, LANES)(None))

    def row(array: Any, index: int) -> Any:
        return builder.gep(builder.bitcast(array.data, vector.as_pointer()), [int32(index)])

    def larger(a: Any, b: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", a, b), a, b)

    def times_plus(a: Any, b: Any, c: Any) -> Any:
        return builder.fadd(builder.fmul(a, b, flags=fused), c, flags=fused)

    total = cgutils.alloca_once_value(builder, constant(-1e30))  # type: ignore[no-untyped-call]
    with cgutils.for_range(builder, builder.extract_value(means.shape, 0)) as loop:
        first, sums = builder.mul(loop.index, loop.index.type(FEATURES)), [constant(0)] * _SUMS
        for i in range(FEATURES):
            at = builder.add(first, first.type(i))
            gap = builder.fsub(builder.load(row(frames, i), align=4), spread(means, at))
            sums[i % _SUMS] = times_plus(builder.fmul(gap, gap), spread(precisions, at), sums[i % _SUMS])
        distance = builder.fadd(builder.fadd(sums[0], sums[1]), sums[2])
        new, old = times_plus(distance, constant(-0.5), spread(log_weights, loop.index)), builder.load(total)
        apart = larger(builder.fsub(new, old), builder.fsub(old, new))
        near = larger(times_plus(apart, constant(-1 / _FAR), constant(1)), constant(0))
        squared = builder.fmul(near, near)
        added = times_plus(builder.fmul(squared, squared), constant(math.log(2)), larger(new, old))
        builder.store(added, total)
    builder.store(builder.load(total), row(result, 0), align=4)


def _score_lanes(_: Any, means: Any, precisions: Any, log_weights: Any, frames: Any, result: Any) -> Any:
    """Writes the log likelihoods of `frames` (FEATURES, LANES). All are contiguous float32 arrays."""
    arrays = means, precisions, log_weights, frames, result
    fit = all(array.dtype == types.float32 and array.layout == "C" for array in arrays)
    return (types.void(*arrays), _generate) if fit else None


score_lanes = cast(Callable[..., None], intrinsic(_score_lanes))
