import triton
import triton.language as tl


@triton.jit
def double(values, BLOCK: tl.constexpr):
    at = tl.arange(0, BLOCK)
    tl.store(values + at, 2 * tl.load(values + at))
