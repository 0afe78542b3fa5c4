// Element types, and how each of them rounds.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace opdrift {

enum class DType : std::uint8_t { f64, f32, f16, bf16, i64, i32, i16, i8, u8, boolean };

inline constexpr std::array kFloatTypes{DType::f64, DType::f32, DType::f16, DType::bf16};
inline constexpr std::array kIntegralTypes{DType::i64, DType::i32, DType::i16,
                                           DType::i8,  DType::u8,  DType::boolean};
inline constexpr std::array<std::string_view, 10> kDTypeNames{"f64", "f32", "f16", "bf16", "i64",
                                                              "i32", "i16", "i8",  "u8",   "bool"};
// Host tensors hold doubles, in which every whole number up to this is exact.
inline constexpr double kLargestExact = 0x1p53;

struct DTypeInfo {
  std::string_view name;
  std::string_view torchName;
  int bytes;
  double roundoff;
  double largest;
  double smallestNormal;
  double smallest;
};

const DTypeInfo& info(DType dtype);
std::optional<DType> findDType(std::string_view name);

inline bool isFloat(DType dtype) { return dtype < DType::i64; }
inline bool isHalf(DType dtype) { return dtype == DType::f16 || dtype == DType::bf16; }

double lowest(DType dtype);

// The type of a result whose operands have these two.
DType promote(DType a, DType b);

// The type that kernels compute in.
inline DType workingType(DType dtype) { return isHalf(dtype) ? DType::f32 : dtype; }

// Rounds to nearest, ties to even. Half types go through float32, as in torch.tensor. Integer types
// cut off the fraction, and wrap round.
void roundAll(DType dtype, std::span<double> values);

inline double roundTo(DType dtype, double value) {
  if (dtype == DType::f32) return static_cast<float>(value);
  if (dtype != DType::f64) roundAll(dtype, {&value, 1});
  return value;
}

}  // namespace opdrift
