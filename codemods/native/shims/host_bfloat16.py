"""The bfloat16 type for the host compiler on ROCm, which cannot read HIP's header."""

FILE = "rocm_host_bf16.h"
STANDS_FOR = ("cuda_bf16.h", "hip/hip_bf16.h")
NAMES = ("__nv_bfloat16", "__hip_bfloat16")
# A macro guards it, as a compile may reach the copies of two extensions.
TEXT = """\
// HIP's bfloat16 for the host compiler, which cannot read hip_bf16.h. It has the same name and layout, so functions
// that take it link with those that hipcc compiles.
#ifndef ROCM_HOST_BF16_H
#define ROCM_HOST_BF16_H

#include <cmath>
#include <cstdint>
#include <cstring>

struct __hip_bfloat16 {
  __hip_bfloat16() = default;

  __hip_bfloat16(double value) {
    const float narrow = value;
    uint32_t word;
    std::memcpy(&word, &narrow, sizeof word);
    // Rounding to odd first makes the two roundings as good as one.
    if (narrow != value) word = (word - (std::fabs(narrow) > std::fabs(value))) | 1;
    bits = std::isnan(value) ? 0x7fff : (word + 0x7fff + (word >> 16 & 1)) >> 16;
  }

  operator float() const {
    const uint32_t word = uint32_t(bits) << 16;
    float value;
    std::memcpy(&value, &word, sizeof value);
    return value;
  }

  friend __hip_bfloat16 operator+(__hip_bfloat16 a, __hip_bfloat16 b) { return float(a) + float(b); }
  friend __hip_bfloat16 operator-(__hip_bfloat16 a, __hip_bfloat16 b) { return float(a) - float(b); }
  friend __hip_bfloat16 operator*(__hip_bfloat16 a, __hip_bfloat16 b) { return float(a) * float(b); }
  friend __hip_bfloat16 operator/(__hip_bfloat16 a, __hip_bfloat16 b) { return float(a) / float(b); }

 private:
  uint16_t bits;
};

#endif
"""
