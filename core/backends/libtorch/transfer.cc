#include "core/backends/libtorch/transfer.h"

#include "core/base/hash.h"
#include "core/base/simd.h"

namespace opdrift::libtorch {
namespace {

constexpr std::array kScalarTypes{at::kDouble, at::kFloat, at::kHalf, at::kBFloat16, at::kLong,
                                  at::kInt,    at::kShort, at::kChar, at::kByte,     at::kBool};

// Calls `body` with a null pointer to the C++ type of `dtype`.
template <class Body>
void withElementType(DType dtype, Body body) {
  switch (dtype) {
    case DType::f64:
      return body(static_cast<double*>(nullptr));
    case DType::f32:
      return body(static_cast<float*>(nullptr));
    case DType::f16:
      return body(static_cast<at::Half*>(nullptr));
    case DType::bf16:
      return body(static_cast<at::BFloat16*>(nullptr));
    case DType::i64:
      return body(static_cast<std::int64_t*>(nullptr));
    case DType::i32:
      return body(static_cast<std::int32_t*>(nullptr));
    case DType::i16:
      return body(static_cast<std::int16_t*>(nullptr));
    case DType::i8:
      return body(static_cast<std::int8_t*>(nullptr));
    case DType::u8:
    case DType::boolean:  // As a byte, so that poison does not pass for true.
      return body(static_cast<std::uint8_t*>(nullptr));
  }
}

std::span<const Index> spanOf(at::IntArrayRef list) { return {list.data(), list.size()}; }

template <class To, class From>
void convert(To* __restrict to, Index toStride, const From* __restrict from, Index fromStride,
             Index count) {
  const auto each = [=](Index toStep, Index fromStep) __attribute__((always_inline)) {
    for (Index i = 0; i < count; ++i) to[i * toStep] = static_cast<To>(from[i * fromStep]);
  };
  constexpr Index kShortRun = 8;
  if (toStride != 1 || fromStride != 1 || count < kShortRun) return each(toStride, fromStride);
  vectorized([&] { each(1, 1); });
}

}  // namespace

at::ScalarType scalarTypeOf(DType dtype) { return kScalarTypes[static_cast<std::size_t>(dtype)]; }

bool hasKnownDType(const at::Tensor& tensor) {
  return std::ranges::count(kScalarTypes, tensor.scalar_type()) > 0;
}

TensorType typeOf(const at::Tensor& tensor) {
  const auto* found = std::ranges::find(kScalarTypes, tensor.scalar_type());
  TORCH_CHECK(found != kScalarTypes.end(), "the result has the unexpected dtype ",
              tensor.scalar_type());
  return {static_cast<DType>(found - kScalarTypes.begin()), tensor.sizes().vec()};
}

LayoutKind layoutOf(const at::Tensor& tensor) {
  if (tensor.is_contiguous() && tensor.storage_offset() == 0 && tensor.numel() > 0)
    return LayoutKind::contiguous;
  return classify(spanOf(tensor.sizes()), spanOf(tensor.strides()), tensor.storage_offset());
}

void writeElements(const HostTensor& host, const Placement& placement, void* storage) {
  withElementType(host.type.dtype, [&]<class Element>(Element*) {
    auto* elements = static_cast<Element*>(storage) + placement.offset;
    forEachRun(host.type.shape, placement.strides,
               [&](Index flat, Index offset, Index length, Index stride) {
                 convert(elements + offset, stride, &host.values[flat], 1, length);
               });
  });
}

SharedTensor readElements(const at::Tensor& tensor, const void* storage) {
  auto host = std::make_shared<HostTensor>(HostTensor{typeOf(tensor)});
  Values& values = host->values;
  // Autograd stands in for some gradients with zeros that have no memory.
  if (tensor._is_zerotensor() || tensor.numel() == 0) {
    values.resize(tensor.numel());
    return host;
  }
  withElementType(host->type.dtype, [&]<class Element>(Element*) {
    const auto* elements = static_cast<const Element*>(storage) + tensor.storage_offset();
    // The usual tensor needs no zeros first.
    if (tensor.is_contiguous())
      return vectorized([&] { values = Values(elements, elements + tensor.numel()); });
    values.resize(tensor.numel());
    forEachRun(host->type.shape, spanOf(tensor.strides()),
               [&](Index flat, Index offset, Index length, Index stride) {
                 convert(&values[flat], 1, elements + offset, stride, length);
               });
  });
  return host;
}

at::Tensor arrange(at::Tensor flat, const Shape& shape, const Placement& placement) {
  flat.unsafeGetTensorImpl()->set_sizes_and_strides(shape, placement.strides, placement.offset);
  return flat;
}

std::uint64_t checksumOf(const at::Tensor& tensor) {
  const auto* bytes = static_cast<const unsigned char*>(tensor.storage().data());
  const std::size_t size = tensor.storage().nbytes();
  return vectorized([=] {
    // Fletcher's, which notices a change of order too, in several lanes at once.
    using Lanes [[gnu::vector_size(32)]] = std::uint64_t;
    Lanes sums{};
    Lanes sumsOfSums{};
    std::size_t at = 0;
    for (Lanes words; at + sizeof(words) <= size; at += sizeof(words)) {
      std::memcpy(&words, bytes + at, sizeof(words));
      // Two changes of sign would cancel in the top bit.
      sumsOfSums += sums += words ^ (words >> 29U);
    }
    std::uint64_t checksum = 0;
    for (int k = 0; k < 4; ++k) checksum = mix(checksum ^ sums[k]) + sumsOfSums[k];
    for (; at < size; ++at) checksum = checksum * 257 + bytes[at];
    return checksum;
  });
}

}  // namespace opdrift::libtorch
