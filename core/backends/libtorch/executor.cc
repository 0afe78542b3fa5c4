// Runs a graph on any device.

#include <torch/csrc/autograd/autograd.h>

#include "core/backends/libtorch/device.h"
#include "core/backends/libtorch/dispatch.h"
#include "core/backends/libtorch/emulated_run.h"
#include "core/backends/libtorch/experiment.h"
#include "core/backends/libtorch/guard_allocator.h"
#include "core/backends/libtorch/libtorch.h"
#include "core/backends/libtorch/memory.h"
#include "core/backends/libtorch/schemas.h"
#include "core/backends/libtorch/transfer.h"
#include "core/graph/generic_call.h"
#include "core/lower/lower.h"

namespace opdrift::libtorch {
namespace {

const bool kHasSchemas = setSchemaSource(readSchemas);

class Run {
 public:
  Run(const Device& device, const Graph& graph, Trace trace, SyncMode syncMode, Progress& progress)
      : device_(device),
        graph_(graph),
        trace_(std::move(trace)),
        waitsAtEnd_(syncMode == SyncMode::together && device.isRealGpu()),
        progress_(progress),
        memory_(openMemory(syncMode)),
        lowered_(lower(graph)),
        tensors_(lowered_.tensors),
        slots_(graph.size()) {}

  void launch() {
    guarded([&] {
      device_.useThreads(graph_.threads());
      upload();
      if (forward()) backward();
    });
    // There is one emulator, and the next run may start before this one is collected.
    if (device_.isEmulated()) memory_.reset();
  }

  Trace finish() {
    const bool isLost = trace_.failure && trace_.failure->cause == Failure::Cause::deviceLost;
    if (waitsAtEnd_ && !isLost) {
      guarded([&] {
        progress_.enter(-1, Phase::waiting);
        fetch();
      });
    }
    shareLoneGradients(graph_, trace_);
    return std::move(trace_);
  }

 private:
  struct Slot {
    at::Tensor value;
    at::Tensor cotangent;
    at::Tensor gradient;
    std::vector<at::Tensor> operandGradients;
    std::uint64_t checksum = 0;  // Of the value, on the CPU.
  };

  std::unique_ptr<Memory> openMemory(SyncMode syncMode) {
    if (!device_.isEmulated())
      return device_.isRealGpu() ? deviceMemory(device_.handle(), syncMode) : hostMemory();
    if (!trace_.emulation) trace_.emulation.emplace();
    return std::make_unique<EmulatedRun>(graph_, *trace_.emulation, progress_);
  }

  template <class Body>
  void guarded(Body body) {
    progress_.backend = device_.name();
    reportOverrunsTo(&progress_);
    try {
      body();
    } catch (const c10::Error& error) {
      // what() would spend milliseconds on a backtrace.
      fail(error.what_without_backtrace());
    } catch (const std::exception& error) {
      fail(error.what());
    }
    // Freeing a tensor checks its canaries, and the blame for those must still be at hand.
    if (!waitsAtEnd_) {
      tensors_.clear();
      slots_.clear();
    }
    progress_.enter(-1, Phase::idle);
    reportOverrunsTo(nullptr);
  }

  void fail(std::string_view message) {
    trace_.failure = memory_->takeFault();
    if (trace_.failure) return;
    Failure::Cause cause = overran_ ? Failure::Cause::overran : Failure::Cause::unsupported;
    if (!overran_ && !declined_) cause = device_.causeOf(message);
    if (overwritten_) cause = Failure::Cause::overwrote;
    // Kernels may refuse what needs 64-bit indices, and memory may run out.
    if (cause == Failure::Cause::refused && graph_.hasLeadingZeroRows())
      cause = Failure::Cause::unsupported;
    if (device_.isLeftOut(message))
      message = "the emulator lacks this kernel; a core build gains it from --emulated-cuda=all";
    trace_.failure = {cause, progress_.node, progress_.phase, std::string(trim(message))};
    trace_.failure->operand = overwritten_.value_or(0);
    // A sticky error shows at whichever call comes next.
    if (waitsAtEnd_ && cause == Failure::Cause::deviceLost) {
      trace_.failure->node = -1;
      trace_.failure->phase = Phase::waiting;
    }
  }

  void record(const at::Tensor& tensor, SharedTensor& to) {
    if (tensor.defined()) downloads_.push_back({tensor, &to});
  }

  [[noreturn]] void decline(std::string_view what) {
    declined_ = true;
    throw std::runtime_error(strCat("opdrift does not make ", what));
  }

  [[noreturn]] void failOverrun() {
    overran_ = true;
    throw std::runtime_error("a kernel wrote to memory that is not its own");
  }

  void fetch() {
    const bool intact = memory_->download(downloads_);
    downloads_.clear();
    if (!intact) failOverrun();
  }

  // Brings out what the kernels so far have done wrong, before the blame moves to another node.
  void settle() {
    if (!waitsAtEnd_) fetch();
  }

  void settleBackward() {
    settle();
    if (inBackward_ && device_.handle().is_cpu()) checkOperandsAreUnchanged(*inBackward_);
  }

  bool isLeaf(ValueId id) const { return lowered_.reached[id] && graph_[id].op == nullptr; }

  void upload() {
    progress_.enter(0, Phase::transfer);
    std::vector<Upload> uploads;
    uploads.reserve(graph_.size());
    for (ValueId id = 0; id < graph_.size(); ++id) {
      const Statement& statement = graph_.program()[id];
      if (const Input* input = statement.input())
        uploads.push_back({*trace_[id].value, input->contents.layout, &slots_[id].value});
      if (const auto& cotangent = statement.cotangent)
        uploads.push_back(
            {*trace_[id].cotangent, cotangent->contents.layout, &slots_[id].cotangent});
    }
    memory_->upload(uploads);
  }

  // Stops at a result of the wrong type, for which later nodes would be refused and blamed.
  bool forward() {
    for (ValueId id = 0; id < graph_.size(); ++id) {
      if (const Input* input = graph_.program()[id].input()) {
        if (input->requiresGrad) slots_[id].value.set_requires_grad(true);
        tensors_[lowered_.values[id].tensor.id] = slots_[id].value;
      } else {
        if (graph_[id].isGeneric()) continue;
        if (graph_[id].isInvalid) {
          runInvalid(id);
          continue;
        }
        runNode(id);
        if (typeOf(slots_[id].value) != graph_[id].type) return false;
      }
      trace_[id].layout = layoutOf(slots_[id].value);
      if (device_.handle().is_cpu() && !graph_[id].uses.empty())
        slots_[id].checksum = checksumOf(slots_[id].value);
    }
    return true;
  }

  void backward() {
    std::vector<at::Tensor> outputs;
    std::vector<at::Tensor> cotangents;
    std::vector<at::Tensor> leaves;
    for (ValueId id = 0; id < graph_.size(); ++id) {
      if (isLeaf(id)) leaves.push_back(slots_[id].value);
      if (!graph_.program()[id].cotangent) continue;
      outputs.push_back(slots_[id].value);
      cotangents.push_back(slots_[id].cotangent);
      progress_.enter(id, Phase::backward);
    }
    if (outputs.empty()) return;
    const std::vector<at::Tensor> gradients =
        torch::autograd::grad(outputs, leaves, cotangents, /*retain_graph=*/false,
                              /*create_graph=*/false, /*allow_unused=*/true);
    auto gradient = gradients.begin();
    for (ValueId id = 0; id < graph_.size(); ++id) {
      Slot& slot = slots_[id];
      record(isLeaf(id) ? *gradient++ : slot.gradient, trace_[id].gradient);
      for (std::size_t k = 0; k < slot.operandGradients.size(); ++k)
        record(slot.operandGradients[k], trace_[id].operandGradients[k]);
    }
    settleBackward();
    for (ValueId id = 0; id < graph_.size(); ++id) {
      if (lowered_.values[id].gradOutput && slots_[id].gradient.defined()) runBackwardOperator(id);
    }
  }

  at::Tensor blank(const TensorType& type, const Layout& layout) {
    const Placement placement = place(layout, type.shape);
    return arrange(memory_->blank(type.dtype, placement.storageElements), type.shape, placement);
  }

  void run(ValueId id, const Step& step) {
    if (const auto* call = std::get_if<AtenCall>(&step.action)) {
      std::vector<at::Tensor> results = dispatch(*call, tensors_);
      for (int k = 0; k < step.results; ++k)
        tensors_[step.result.id + k] = std::move(results.at(k));
    } else if (const auto* empty = std::get_if<Step::Empty>(&step.action)) {
      const at::Tensor& tensor = tensors_[step.result.id] = blank(empty->type, empty->layout);
      if (empty->isZeroed) tensor.zero_();
    } else if (const auto* copy = std::get_if<Step::WritableCopy>(&step.action)) {
      tensors_[step.result.id] =
          writableCopy(tensors_[copy->of.id], graph_[graph_.operandIds(id)[0]].op == nullptr);
    } else if (const auto* alias = std::get_if<Step::Alias>(&step.action)) {
      const at::Tensor& tensor = tensors_[step.result.id] = tensors_[alias->of.id].alias();
      std::vector<at::Tensor>& kept = slots_[id].operandGradients;
      kept.resize(graph_.operandIds(id).size());
      if (tensor.requires_grad())
        tensor.register_hook([kept = &kept[alias->operand]](const at::Tensor& g) { *kept = g; });
    } else {
      device_.seed(std::get<Step::Seed>(step.action).seed);
    }
  }

  // Freeing a tensor checks its canaries, so each goes while its own node would get the blame.
  void release(std::span<const Step> steps) {
    for (const Step& step : steps)
      std::fill_n(tensors_.begin() + step.result.id, step.results, at::Tensor());
  }

  // Autograd has carried the gradient on. What is judged is this call's.
  void runBackwardOperator(ValueId id) {
    progress_.enter(id, Phase::backward);
    const Lowered::Value& value = lowered_.values[id];
    tensors_[value.gradOutput.id] = slots_[id].gradient;
    // After any download that autograd's own part of the gradient is waiting for.
    std::erase_if(downloads_,
                  [&](const Download& d) { return d.to == trace_[id].operandGradients.data(); });
    for (const Step& step : lowered_.backwardOf(id)) run(id, step);
    record(tensors_[value.directGradient.id], trace_[id].operandGradients[0]);
    settle();
    release(lowered_.backwardOf(id));
  }

  // Any error is right, so only the canaries are left to check.
  void runInvalid(ValueId id) {
    progress_.enter(id, Phase::forward);
    // An index or a probability that is out of range would trip a device-side assertion, which is
    // a clean error too.
    const OpDef& op = *graph_[id].op;
    const bool mayAssert =
        std::ranges::count(op.roles, Role::index) + std::ranges::count(op.roles, Role::classes) >
            0 ||
        (op.isLoss() && std::isfinite(op.self.domainEnd));
    if (device_.handle().is_cuda() && mayAssert)
      decline("an invalid call that may trip a device-side assertion");
    // A GPU's allocator has no limit to set, and would keep what it got from other workers.
    if (device_.isRealGpu() && trace_[id].exhaustsMemory)
      decline("an invalid call that may take all of the GPU's memory");
    try {
      const AllocationLimit limit(trace_[id].exhaustsMemory);
      for (const Step& step : lowered_.forwardOf(id)) {
        if (step.phase != progress_.phase) progress_.enter(id, step.phase);
        run(id, step);
      }
      trace_[id].accepted = true;
    } catch (const c10::Error& error) {
      // A kernel that was not built has refused nothing.
      if (device_.isLeftOut(error.what_without_backtrace())) throw;
      trace_[id].accepted = false;
    } catch (const std::exception&) {
      trace_[id].accepted = false;
    }
    settle();
    release(lowered_.forwardOf(id));
  }

  // A copy that an operator may overwrite. It keeps the strides and the offset, unless they
  // overlap.
  at::Tensor writableCopy(const at::Tensor& tensor, bool isInput) {
    const bool mayOverlap =
        isInput ? layoutOf(tensor) == LayoutKind::expanded : !tensor.is_non_overlapping_and_dense();
    if (tensor.numel() == 0 || mayOverlap) return tensor.clone();
    const TensorType type = typeOf(tensor);
    const auto elements = static_cast<Index>(tensor.storage().nbytes() / tensor.itemsize());
    return arrange(memory_->blank(type.dtype, elements), type.shape,
                   {tensor.strides().vec(), tensor.storage_offset()})
        .copy_(tensor);
  }

  void runNode(ValueId id) {
    progress_.enter(id, Phase::forward);
    const Lowered::Value& value = lowered_.values[id];
    for (const Step& step : lowered_.forwardOf(id)) run(id, step);
    Slot& slot = slots_[id];
    slot.value = tensors_[value.tensor.id];
    TORCH_CHECK(slot.value.defined(), "the result is undefined");
    // A view may return its operand itself, and two nodes cannot share one hook.
    if (slot.value.is_same(tensors_[value.operands[0].id])) slot.value = slot.value.alias();
    if (lowered_.reached[id] && slot.value.requires_grad()) {
      slot.value.register_hook([this, id](const at::Tensor& gradient) {
        settleBackward();
        progress_.enter(id, Phase::backward);
        inBackward_ = id;
        slots_[id].gradient = gradient;
        if (gradient.defined()) trace_[id].gradientLayout = layoutOf(gradient);
      });
    }
    record(slot.value, trace_[id].value);
    std::vector<at::Tensor> later;
    later.reserve(value.laterResults.size());
    trace_[id].laterResults.resize(value.laterResults.size());
    for (const TensorRef each : value.laterResults) {
      record(tensors_[each.id], trace_[id].laterResults[later.size()]);
      later.push_back(tensors_[each.id]);
    }
    settle();
    if (!waitsAtEnd_) checkOperandsAreUnchanged(id);
    release(lowered_.forwardOf(id));
    tensors_[value.tensor.id] = slot.value;
    for (std::size_t k = 0; k < later.size(); ++k) tensors_[value.laterResults[k].id] = later[k];
  }

  bool isUnchanged(ValueId id) {
    if (device_.handle().is_cpu()) return checksumOf(slots_[id].value) == slots_[id].checksum;
    SharedTensor now;
    record(slots_[id].value, now);
    fetch();
    return std::ranges::equal(now->values, trace_[id].value->values, sameValue);
  }

  // Else a later node would get the blame, or none.
  void checkOperandsAreUnchanged(ValueId id) {
    for (int k = 0; const ValueId operand : graph_.operandIds(id)) {
      if (!isUnchanged(operand)) {
        overwritten_ = k;
        throw std::runtime_error("a kernel wrote to its operand");
      }
      ++k;
    }
  }

  const Device& device_;
  const Graph& graph_;
  Trace trace_;
  bool waitsAtEnd_;
  Progress& progress_;
  std::unique_ptr<Memory> memory_;
  Lowered lowered_;
  std::vector<at::Tensor> tensors_;
  std::vector<Slot> slots_;
  std::vector<Download> downloads_;
  std::optional<ValueId> inBackward_;
  std::optional<int> overwritten_;
  bool overran_ = false;
  bool declined_ = false;
};

class Executor : public Backend {
 public:
  explicit Executor(std::string_view device)
      : device_(device), info_(linkedInfo(device_.name(), device_.isEmulated())) {
    installGuardAllocator();
  }

  const BackendInfo& info() const override { return info_; }

  std::function<Trace()> start(const Graph& graph, Trace trace, SyncMode syncMode,
                               Progress& progress) override {
    const auto run = std::make_shared<Run>(device_, graph, std::move(trace), syncMode, progress);
    run->launch();
    return [run] { return run->finish(); };
  }

  Observation observe(const Graph& graph, const Experiment& experiment,
                      Progress& progress) override {
    if (experiment.style == CallStyle::decomposed) return {Observation::Status::unsupported};
    const bool isOnDevice = runsOnDevice(graph, experiment) && device_.handle().is_cuda();
    progress.backend = isOnDevice ? device_.name() : "cpu";
    progress.enter(genericCallsOf(graph).last(), Phase::forward);
    reportOverrunsTo(&progress);
    Emulation log;
    std::unique_ptr<Memory> memory = hostMemory();
    if (isOnDevice && device_.isEmulated())
      memory = std::make_unique<EmulatedRun>(graph, log, progress);
    if (isOnDevice && device_.isRealGpu())
      memory = deviceMemory(device_.handle(), SyncMode::nodeByNode);
    Observation observation = libtorch::observe(graph, experiment, device_, *memory);
    memory.reset();
    progress.enter(-1, Phase::idle);
    reportOverrunsTo(nullptr);
    return observation;
  }

 private:
  Device device_;
  BackendInfo info_;
};

}  // namespace

std::unique_ptr<Backend> open(std::string_view device) {
  return std::make_unique<Executor>(device);
}

}  // namespace opdrift::libtorch
