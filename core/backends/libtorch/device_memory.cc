// On a GPU each transfer costs more than most kernels, so tensors travel together.

#include <ATen/ops/cat.h>
#include <ATen/ops/empty.h>

#include <cstring>

#include "core/backends/libtorch/memory.h"
#include "core/backends/libtorch/transfer.h"

namespace opdrift::libtorch {
namespace {

// What LibTorch's CUDA allocator promises. It is also the least width of a canary.
constexpr Index kAlignment = 512;

at::Tensor flatOver(c10::Storage storage, at::ScalarType type) {
  const auto elements = static_cast<Index>(storage.nbytes() / c10::elementSize(type));
  at::Tensor flat = at::detail::make_tensor<c10::TensorImpl>(
      std::move(storage), c10::DispatchKeySet(c10::DispatchKey::CUDA),
      c10::scalarTypeToTypeMeta(type));
  flat.unsafeGetTensorImpl()->set_sizes_contiguous({elements});
  return flat;
}

// One allocation that holds several tensors, with canaries before, between and after them.
struct Arena {
  struct Region {
    Index start;
    Index size;
  };

  std::vector<Region> regions;
  Index size = kAlignment;
  at::Tensor bytes;

  void reserve(DType dtype, Index elements) {
    regions.push_back({size, elements * info(dtype).bytes});
    size += (regions.back().size + kAlignment - 1) / kAlignment * kAlignment + kAlignment;
  }

  // With a storage of its own, so that its offset is the one that the program asks for.
  at::Tensor tensor(std::size_t region, DType dtype) const {
    void* data = static_cast<char*>(bytes.data_ptr()) + regions[region].start;
    return flatOver(
        {c10::Storage::use_byte_size_t(), static_cast<std::size_t>(regions[region].size),
         c10::DataPtr(data, bytes.device()), bytes.storage().allocator(), true},
        scalarTypeOf(dtype));
  }

  bool isIntact(const unsigned char* copy) const {
    Index from = 0;
    const auto holdsUpTo = [&](Index to) {
      return std::count(copy + from, copy + to, kCanary) == to - from;
    };
    for (const Region& region : regions) {
      if (!holdsUpTo(region.start)) return false;
      from = region.start + region.size;
    }
    return holdsUpTo(size);
  }
};

class DeviceMemory final : public Memory {
 public:
  DeviceMemory(c10::Device device, SyncMode syncMode) : device_(device), syncMode_(syncMode) {}

  void upload(std::span<const Upload> uploads) override {
    if (isBare_) return uploadApart(uploads);
    Arena arena;
    std::vector<Placement> placements;
    for (const Upload& upload : uploads) {
      placements.push_back(place(upload.layout, upload.values.type.shape));
      arena.reserve(upload.values.type.dtype, placements.back().storageElements);
    }
    staged_ = at::empty({arena.size}, at::kByte);
    auto* image = staged_.data_ptr<unsigned char>();
    std::memset(image, kCanary, arena.size);
    for (std::size_t i = 0; i < uploads.size(); ++i) {
      std::memset(image + arena.regions[i].start, kPoison, arena.regions[i].size);
      writeElements(uploads[i].values, placements[i], image + arena.regions[i].start);
    }
    arena.bytes = staged_.to(device_, at::kByte, /*non_blocking=*/true);
    for (std::size_t i = 0; i < uploads.size(); ++i) {
      const TensorType& type = uploads[i].values.type;
      *uploads[i].to = arrange(arena.tensor(i, type.dtype), type.shape, placements[i]);
    }
    arenas_.push_back(std::move(arena));
  }

  at::Tensor blank(DType dtype, Index elements) override {
    if (isBare_) {
      const at::Tensor bytes =
          at::empty({elements * info(dtype).bytes}, at::device(device_).dtype(at::kByte));
      return flatOver(bytes.fill_(kPoison).storage(), scalarTypeOf(dtype));
    }
    // It is kept only once it has its memory, which an invalid call may be refused.
    Arena arena;
    arena.reserve(dtype, elements);
    arena.bytes = at::empty({arena.size}, at::device(device_).dtype(at::kByte)).fill_(kCanary);
    arena.bytes.narrow(0, arena.regions[0].start, arena.regions[0].size).fill_(kPoison);
    return arenas_.emplace_back(std::move(arena)).tensor(0, dtype);
  }

  bool download(std::span<const Download> downloads) override {
    // The widest elements go first, so that each storage stays aligned when they are joined.
    std::vector<Download> sorted(downloads.begin(), downloads.end());
    std::ranges::sort(sorted, std::greater{},
                      [](const Download& d) { return d.tensor.itemsize(); });
    std::vector<at::Tensor> parts;
    parts.reserve(arenas_.size() + sorted.size());
    for (const Arena& arena : arenas_) parts.push_back(arena.bytes);
    for (const Download& download : sorted) {
      const at::Tensor& tensor = download.tensor;
      parts.push_back(tensor._is_zerotensor() ? at::empty({0}, at::device(device_).dtype(at::kByte))
                                              : flatOver(tensor.storage(), at::kByte));
    }
    const at::Tensor joined = joinOnHost(parts);
    const auto* next = joined.data_ptr<unsigned char>();
    bool intact = true;
    for (std::size_t i = 0; i < parts.size(); next += parts[i++].numel()) {
      if (i < arenas_.size()) {
        intact = intact && arenas_[i].isIntact(next);
      } else {
        const Download& download = sorted[i - arenas_.size()];
        *download.to = readElements(download.tensor, next);
      }
    }
    return intact;
  }

 private:
  void uploadApart(std::span<const Upload> uploads) const {
    for (const auto& [host, layout, to] : uploads) {
      const Placement placement = place(layout, host.type.shape);
      const Index size = placement.storageElements * info(host.type.dtype).bytes;
      const at::Tensor image = at::empty({size}, at::kByte).fill_(kPoison);
      writeElements(host, placement, image.data_ptr());
      *to = arrange(flatOver(image.to(device_).storage(), scalarTypeOf(host.type.dtype)),
                    host.type.shape, placement);
    }
  }

  at::Tensor joinOnHost(const std::vector<at::Tensor>& parts) const {
    if (syncMode_ == SyncMode::together) return at::cat(parts).cpu();
    // Plain copies, which need no kernel and so cannot share a kernel's fault.
    Index size = 0;
    for (const at::Tensor& part : parts) size += part.numel();
    at::Tensor joined = at::empty({size}, at::kByte);
    for (Index start = 0; const at::Tensor& part : parts) {
      joined.narrow(0, start, part.numel()).copy_(part);
      start += part.numel();
    }
    return joined;
  }

  c10::Device device_;
  SyncMode syncMode_;
  // compute-sanitizer sees only the ends of an allocation, so under it each tensor gets its own.
  bool isBare_ =
      std::getenv("PYTORCH_NO_CUDA_MEMORY_CACHING") != nullptr && syncMode_ == SyncMode::nodeByNode;
  at::Tensor staged_;  // The upload may still be reading it.
  std::vector<Arena> arenas_;
};

}  // namespace

std::unique_ptr<Memory> deviceMemory(c10::Device device, SyncMode syncMode) {
  return std::make_unique<DeviceMemory>(device, syncMode);
}

}  // namespace opdrift::libtorch
