// Stand-ins for what ATen/cuda/cub.h declares, and PyTorch compiles apart from its callers.

#include <ATen/cuda/cub.cuh>

namespace at::cuda::cub {

// A radix sort is stable, and looks only at the given bits of a key whose sign bit is flipped.
template <class Key, int kValueBytes>
void detail::radix_sort_pairs_impl(const Key* keys, Key* sortedKeys,
                                   const OpaqueType<kValueBytes>* values,
                                   OpaqueType<kValueBytes>* sortedValues, int64_t count,
                                   bool descending, int64_t firstBit, int64_t endBit) {
  opdrift::emulator::standIn("CUB", [=] {
    constexpr int kBits = 8 * sizeof(Key);
    std::vector<std::pair<uint64_t, int64_t>> order(count);
    for (int64_t i = 0; i < count; ++i) {
      const uint64_t bits = static_cast<uint64_t>(keys[i]) ^ uint64_t { 1 } << (kBits - 1);
      order[i] = {(descending ? ~bits : bits) << (64 - endBit) >> (64 - endBit + firstBit), i};
    }
    std::sort(order.begin(), order.end());
    for (int64_t i = 0; i < count; ++i) {
      if (sortedKeys != nullptr) sortedKeys[i] = keys[order[i].second];
      sortedValues[i] = values[order[i].second];
    }
  });
}

template <class Input, class Output>
void exclusive_sum_in_common_type(const Input* input, Output* output, int64_t count) {
  exclusive_scan(input, output, std::plus<>(), std::common_type_t<Input, Output>{0}, count);
}

void mask_exclusive_sum(const uint8_t* mask, int64_t* output, int64_t count) {
  const auto countSet = [](int64_t total, uint8_t flag) { return total + (flag != 0 ? 1 : 0); };
  exclusive_scan(mask, output, countSet, int64_t{0}, count);
}

template void detail::radix_sort_pairs_impl(const int32_t*, int32_t*, const OpaqueType<4>*,
                                            OpaqueType<4>*, int64_t, bool, int64_t, int64_t);
template void detail::radix_sort_pairs_impl(const int64_t*, int64_t*, const OpaqueType<8>*,
                                            OpaqueType<8>*, int64_t, bool, int64_t, int64_t);
template void exclusive_sum_in_common_type(const int32_t*, int32_t*, int64_t);
template void exclusive_sum_in_common_type(const int64_t*, int64_t*, int64_t);

}  // namespace at::cuda::cub
