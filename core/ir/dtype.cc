#include "core/ir/dtype.h"

#include <bit>
#include <cfloat>
#include <cmath>

#include "core/base/simd.h"

namespace opdrift {
namespace {

constexpr std::array<DTypeInfo, 10> kInfo{{
    {"f64", "float64", 8, 0x1p-53, DBL_MAX, DBL_MIN, DBL_TRUE_MIN},
    {"f32", "float32", 4, 0x1p-24, FLT_MAX, FLT_MIN, FLT_TRUE_MIN},
    {"f16", "float16", 2, 0x1p-11, 65504, 0x1p-14, 0x1p-24},
    {"bf16", "bfloat16", 2, 0x1p-8, 0x1.fep127, FLT_MIN, 0x1p-133},
    {"i64", "int64", 8, 0, 0x1.fffffffffffffp62, 0, 0},
    {"i32", "int32", 4, 0, INT32_MAX, 0, 0},
    {"i16", "int16", 2, 0, INT16_MAX, 0, 0},
    {"i8", "int8", 1, 0, INT8_MAX, 0, 0},
    {"u8", "uint8", 1, 0, UINT8_MAX, 0, 0},
    {"bool", "bool", 1, 0, 1, 0, 0},
}};

float dropBits(float value, unsigned count) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  const std::uint32_t halfway = (1U << (count - 1)) - 1 + ((bits >> count) & 1U);
  const auto rounded = std::bit_cast<float>((bits + halfway) >> count << count);
  return std::isnan(value) ? value : rounded;
}

float roundToFloat16(float value) {
  const float size = std::abs(value);
  // The spacing of floats from a half up is that of float16's subnormals.
  const float rounded = size < 0x1p-14F ? (size + 0.5F) - 0.5F : dropBits(size, 13);
  return std::copysign(rounded > 65504 ? HUGE_VALF : rounded, value);
}

}  // namespace

const DTypeInfo& info(DType dtype) { return kInfo[static_cast<std::size_t>(dtype)]; }

std::optional<DType> findDType(std::string_view name) {
  for (std::size_t i = 0; i < kInfo.size(); ++i) {
    if (kInfo[i].name == name || kInfo[i].torchName == name) return static_cast<DType>(i);
  }
  return std::nullopt;
}

void roundAll(DType dtype, std::span<double> values) {
  const auto each = [&](auto round) {
    vectorized([&] {
      for (double& value : values) value = round(value);
    });
  };
  switch (dtype) {
    case DType::f32:
      return each([](double x) { return static_cast<float>(x); });
    case DType::f16:
      return each([](double x) { return roundToFloat16(static_cast<float>(x)); });
    case DType::bf16:
      return each([](double x) { return dropBits(static_cast<float>(x), 16); });
    case DType::f64:
      return;
    case DType::i64:
      return each([](double x) { return std::trunc(x) + 0; });
    case DType::boolean:
      return each([](double x) { return x != 0; });
    default:
      return each([low = lowest(dtype), count = info(dtype).largest - lowest(dtype) + 1](double x) {
        return std::trunc(x) - count * std::floor((std::trunc(x) - low) / count) + 0;
      });
  }
}

double lowest(DType dtype) {
  if (dtype >= DType::u8) return 0;
  return isFloat(dtype) ? -info(dtype).largest : -std::ldexp(1, 8 * info(dtype).bytes - 1);
}

DType promote(DType a, DType b) {
  if (a > b) std::swap(a, b);
  if (a == DType::f16 && b == DType::bf16) return DType::f32;
  return a == DType::i8 && b == DType::u8 ? DType::i16 : a;
}

}  // namespace opdrift
