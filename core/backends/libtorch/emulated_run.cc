#include "core/backends/libtorch/emulated_run.h"

#include <ATen/ops/empty.h>

#include <cfenv>

#include "core/backends/cuda/emulator_library.h"
#include "core/backends/libtorch/transfer.h"
#include "core/ir/print.h"
#include "core/ops/generic/operators.h"

namespace opdrift::libtorch {
namespace {

// Some grids grow with the count, whatever the tensor's size, so a real GPU's is drawn seldom.
int drawMultiprocessors(std::uint64_t seed) {
  Rng rng(seed);
  return rng.chance(0.03) ? Emulation::kFullSize : rng.oneOf({1, 1, 2, 3, 4, 8, 16});
}

bool mayReadGaps(const Graph& graph) {
  for (ValueId id = 0; id < graph.size(); ++id) {
    if (graph[id].isGeneric() && graph[id].op->generic->constraints.has(Trait::readsStorage))
      return true;
  }
  return false;
}

unsigned char fillFor(Variation variation) {
  // Large and finite in every float type.
  constexpr unsigned char kLarge = 0x7b;
  if (variation == Variation::largeFilled) return kLarge;
  return variation == Variation::zeroFilled ? 0 : kPoison;
}

}  // namespace

EmulatedRun::EmulatedRun(const Graph& graph, Emulation& log, const Progress& progress)
    : emulator_(cuda::loadEmulator()),
      log_(log),
      progress_(progress),
      seed_(hashOf(print(graph.program()))),
      guardsGaps_(!mayReadGaps(graph)) {
  log_.multiprocessors =
      log_.variation == Variation::fullSize ? Emulation::kFullSize : drawMultiprocessors(seed_);
  emulator::Settings settings{log_.multiprocessors, fillFor(log_.variation)};
  if (log_.threadBudget > 0) settings.mostThreads = log_.threadBudget / (1 - Rng(~seed_).unit());
  emulator_.begin(settings, *this);
}

EmulatedRun::~EmulatedRun() { emulator_.end(); }

void EmulatedRun::upload(std::span<const Upload> uploads) {
  for (const auto& [host, layout, to] : uploads) {
    const Placement placement = place(layout, host.type.shape);
    at::Tensor flat = blank(host.type.dtype, placement.storageElements);
    char* storage = static_cast<char*>(flat.data_ptr());
    const Index bytes = info(host.type.dtype).bytes;
    writeElements(host, placement, storage);
    // What lies before and between the elements belongs to other tensors.
    if (guardsGaps_) emulator_.markOffLimits(storage, flat.nbytes());
    forEachRun(host.type.shape, placement.strides,
               [&](Index /*flat*/, Index offset, Index length, Index stride) {
                 char* first = storage + (placement.offset + offset) * bytes;
                 if (stride == 1) return emulator_.markWritten(first, length * bytes);
                 for (Index i = 0; i < length; ++i)
                   emulator_.markWritten(first + i * stride * bytes, bytes);
               });
    *to = arrange(std::move(flat), host.type.shape, placement);
  }
}

at::Tensor EmulatedRun::blank(DType dtype, Index elements) {
  return at::empty({elements}, at::device(at::kCUDA).dtype(scalarTypeOf(dtype)));
}

bool EmulatedRun::download(std::span<const Download> downloads) {
  if (emulator_.fault()) throw std::runtime_error(emulator_.fault()->what);
  for (const auto& [tensor, to] : downloads) *to = readElements(tensor, tensor.storage().data());
  return true;
}

std::optional<Failure> EmulatedRun::takeFault() {
  using Kind = emulator::Fault::Kind;
  const std::optional<emulator::Fault>& fault = emulator_.fault();
  if (!fault) return std::nullopt;
  note(Emulation::Event::Kind::fault, false, fault->code);
  log_.wasOverBudget = fault->kind == Kind::overBudget;
  Failure::Cause cause =
      fault->kind == Kind::assertion ? Failure::Cause::asserted : Failure::Cause::strayed;
  if (fault->kind == Kind::unsupported || log_.wasOverBudget) cause = Failure::Cause::unsupported;
  return Failure{cause, progress_.node, progress_.phase, fault->what};
}

Pass EmulatedRun::currentPass() const {
  return {progress_.node, progress_.phase == Phase::backward};
}

void EmulatedRun::note(Emulation::Event::Kind kind, bool inSharedMemory, std::uintptr_t code) {
  log_.events.push_back({kind, currentPass(), site_, inSharedMemory, code});
}

emulator::Schedule EmulatedRun::onLaunch(const emulator::LaunchSite& site) {
  site_ = site;
  note(Emulation::Event::Kind::launch);
  const Variation variation = currentPass() == log_.varied ? log_.variation : Variation::none;
  const std::uint64_t bits = variation == Variation::reversed ? ~seed_ : seed_;
  return {.reversesBlocks = (bits >> 60 & 1) != 0,
          .reversesWarps = (bits >> 61 & 1) != 0,
          .reversesLanes = (bits >> 62 & 1) != 0,
          .rotation = static_cast<std::uint32_t>(seed_ >> 63 != 0 ? seed_ >> 32 : 0),
          .interleaves = variation == Variation::interleaved,
          .rounding = variation == Variation::roundedUp
                          ? FE_UPWARD
                          : (variation == Variation::roundedDown ? FE_DOWNWARD : FE_TONEAREST)};
}

void EmulatedRun::onHazard(const emulator::Hazard& hazard) {
  using Kind = Emulation::Event::Kind;
  note(hazard.kind == emulator::Hazard::Kind::race ? Kind::race : Kind::unwrittenRead,
       hazard.inSharedMemory, hazard.code);
}

}  // namespace opdrift::libtorch
