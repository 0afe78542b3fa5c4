#include "core/backends/libtorch/experiment.h"

#include <ATen/ops/empty.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/view_as_real.h>
#include <ATen/ops/zeros_like.h>

#include "core/backends/libtorch/dispatch.h"
#include "core/backends/libtorch/guard_allocator.h"
#include "core/backends/libtorch/transfer.h"
#include "core/backends/libtorch/transforms.h"
#include "core/graph/generic_call.h"
#include "core/lower/generic_call.h"
#include "core/ops/generic/operators.h"

namespace opdrift::libtorch {
namespace {

using Status = Observation::Status;

// A call may make tensors of so many bytes, besides a multiple of its operands'.
constexpr std::size_t kSpareBytes = 1 << 23;
constexpr std::size_t kMostResults = 2000;
constexpr std::size_t kTiledBytes = 2 * kTiledLength * sizeof(double);

// python/opdrift/cross_checks.py does the same for a script.
at::Tensor denseAndReal(at::Tensor tensor) {
  if (tensor.is_nested()) tensor = tensor.contiguous().to_padded_tensor(111);
  if (tensor.layout() != at::kStrided) tensor = tensor.to_dense();
  if (tensor.is_quantized()) tensor = tensor.dequantize();
  if (tensor.is_conj() || tensor.is_neg()) tensor = tensor.resolve_conj().resolve_neg();
  return tensor.is_complex() ? at::view_as_real(tensor) : tensor;
}

class Call {
 public:
  Call(const Graph& graph, const Experiment& experiment, const Device& device, Memory& memory)
      : graph_(graph),
        experiment_(experiment),
        device_(device),
        memory_(memory),
        calls_(genericCallsOf(graph)),
        isAsWritten_(experiment.style == CallStyle::asWritten),
        where_(experiment.style == CallStyle::meta
                   ? "meta"
                   : (runsOnDevice(graph, experiment) ? device.handle().str() : "cpu")),
        lowered_(lowerGenericCalls(graph, experiment.style, where_)) {}

  Observation observe() && {
    try {
      run();
    } catch (const c10::NotImplementedError& error) {
      fail(error.what_without_backtrace(), true);
    } catch (const c10::Error& error) {
      fail(error.what_without_backtrace(), false);
    } catch (const std::exception& error) {
      fail(error.what(), false);
    }
    return std::move(seen_);
  }

 private:
  void run() {
    device_.useThreads(isAsWritten_ ? graph_.threads() : 1);
    upload();
    std::size_t bytes = 0;
    std::vector<std::uint64_t> checksums;
    for (const at::Tensor& operand : operands_) {
      bytes += operand.numel() * sizeof(double);
      if (operand.is_cpu()) checksums.push_back(checksumOf(operand));
    }
    if (lowered_.isRandom) device_.seed(1);

    Tensors results;
    {
      const AllocationLimit limit(isTooLarge_,
                                  hasTiledOperand(graph_) ? kTiledBytes : kSpareBytes + 64 * bytes);
      const ZeroedMemory zeroed(experiment_.zeroesNewMemory);
      results = experiment_.transforms.empty() ? evaluate(operands_) : transformed();
    }
    download(results, seen_.results);
    download(identities_, seen_.identities);
    for (int k = 0; k < std::ssize(checksums); ++k) {
      if (!lowered_.isWritten[k] && checksumOf(operands_[k]) != checksums[k])
        seen_.failure = {.cause = Failure::Cause::overwrote,
                         .node = calls_.last(),
                         .phase = Phase::forward,
                         .operand = k};
    }
  }

  void upload() {
    const std::vector<OperandPlacement> places = placeOperands(graph_, experiment_);
    operands_.resize(places.size());
    std::vector<Upload> uploads;
    for (std::size_t k = 0; k < places.size(); ++k) {
      const HostTensor& host = *experiment_.operands[k];
      if (experiment_.style == CallStyle::meta) {
        operands_[k] =
            at::empty(host.type.shape, at::device(at::kMeta).dtype(scalarTypeOf(host.type.dtype)));
      } else {
        uploads.push_back({host, places[k].layout, &operands_[k]});
      }
    }
    memory_.upload(uploads);
    for (std::size_t k = 0; k < places.size(); ++k) operands_[k] = operands_[places[k].sameAs];
  }

  Tensors evaluate(Tensors tensors) {
    Tensors results;
    for (const LoweredCall::Line& line : lowered_.lines) {
      Tensors made = dispatch(line.call, tensors);
      for (int k = 0; k < line.results; ++k) tensors.push_back(std::move(made.at(k)));
      if (line.results == 0) results = std::move(made);
    }
    for (const TensorRef each : lowered_.results) results.push_back(tensors[each.id]);
    std::erase_if(results, [](const at::Tensor& result) { return !result.defined(); });
    std::ranges::transform(results, results.begin(), denseAndReal);
    for (std::size_t k = 0; k < lowered_.identities.size() && experiment_.transforms.empty(); ++k)
      identities_.push_back(denseAndReal(tensors[lowered_.identities[k].id]));
    return results;
  }

  at::Tensor directionLike(const at::Tensor& tensor, Index salt) {
    const HostTensor host{{DType::f64, tensor.sizes().vec()}, direction(tensor.numel(), salt)};
    at::Tensor made;
    {
      // It is a constant at every level.
      const c10::impl::ExcludeDispatchKeyGuard plain(
          c10::DispatchKeySet({c10::DispatchKey::FuncTorchDynamicLayerFrontMode,
                               c10::DispatchKey::FuncTorchDynamicLayerBackMode}));
      memory_.upload(std::array{Upload{host, Layout{}, &made}});
    }
    return made.to(tensor.scalar_type());
  }

  Tensors derivative(std::size_t depth, const Function& inner, const Tensors& primals) {
    const bool isOutermost = depth + 1 == experiment_.transforms.size();
    Tensors shapes = primals;
    Tensors results;
    if (experiment_.transforms[depth] == Transform::forward) {
      Tensors tangents;
      for (const at::Tensor& primal : primals)
        tangents.push_back(directionLike(primal, saltOf(depth, tangents.size())));
      results = jvp([&](const Tensors& duals) { return shapes = inner(duals); }, primals, tangents);
    } else {
      const auto pullBack = experiment_.transforms.size() == 1 ? backward : vjp;
      results = pullBack(inner, primals, [&](const at::Tensor& result, std::size_t k) {
        if (isOutermost) {
          seen_.isDifferentiable.resize(k + 1);
          seen_.isDifferentiable[k] = true;
        }
        return directionLike(result, saltOf(depth, k));
      });
    }
    for (std::size_t k = 0; k < results.size() && !isOutermost; ++k) {
      if (!results[k].defined()) results[k] = primals[0].new_zeros(shapes[k].sizes());
      results[k] = denseAndReal(results[k]);
    }
    return results;
  }

  Tensors transformed() {
    const bool isBatched = experiment_.transforms[0] == Transform::vmap;
    const std::vector<std::size_t> varied = calls_.varied;
    Function function = [&](const Tensors& given) {
      Tensors all = operands_;
      for (std::size_t k = 0; k < varied.size(); ++k) all[varied[k]] = given[k];
      Tensors results = evaluate(std::move(all));
      if (!isBatched)
        std::erase_if(results, [](const at::Tensor& each) { return !each.is_floating_point(); });
      return results;
    };
    Tensors primals;
    for (const std::size_t k : varied) {
      const at::Tensor& x = operands_[k];
      // Other integers might be out of range.
      const at::Tensor other =
          isBatched && x.is_floating_point() ? x.flatten().flip(0).view(x.sizes()) : x;
      primals.push_back(isBatched ? at::stack({other, x, other}) : x);
    }
    if (isBatched) return vmap(function, primals, 1);
    for (std::size_t depth = 0; depth < experiment_.transforms.size(); ++depth)
      function = [this, depth, inner = function](const Tensors& x) {
        return derivative(depth, inner, x);
      };
    return function(primals);
  }

  void download(const Tensors& tensors, std::vector<SharedTensor>& to) {
    TORCH_CHECK_NOT_IMPLEMENTED(tensors.size() <= kMostResults, "there are too many results");
    to.resize(tensors.size());
    std::vector<Download> downloads;
    for (std::size_t k = 0; k < tensors.size(); ++k) {
      if (!tensors[k].defined()) continue;
      at::Tensor tensor = denseAndReal(tensors[k]);
      if (!hasKnownDType(tensor))
        tensor = tensor.to(tensor.is_floating_point() ? at::kHalf : at::kLong);
      TORCH_CHECK_NOT_IMPLEMENTED(
          tensor.numel() <= limits::kTensorElements && tensor.dim() <= 2 * limits::kRank,
          "a result is too large");
      if (tensor.is_meta()) {
        to[k] = std::make_shared<HostTensor>(HostTensor{typeOf(tensor)});
      } else if (tensor.is_cpu() && where_ != "cpu") {
        to[k] = readElements(tensor, tensor.storage().data());
      } else {
        downloads.push_back({std::move(tensor), &to[k]});
      }
    }
    if (!memory_.download(downloads))
      seen_.failure = {Failure::Cause::overran, calls_.last(), Phase::forward};
  }

  void fail(const std::string& message, bool isNotImplemented) {
    seen_ = Observation::ofError(message);
    seen_.failure = memory_.takeFault();
    const Failure::Cause cause =
        where_.starts_with("cuda") ? device_.causeOf(message) : Failure::Cause::refused;
    if (cause == Failure::Cause::deviceLost && !seen_.failure)
      seen_.failure = {cause, calls_.last(), Phase::forward, seen_.message};
    if (isNotImplemented || cause == Failure::Cause::unsupported ||
        (seen_.failure && seen_.failure->cause == Failure::Cause::unsupported))
      seen_.status = Status::unsupported;
    if (isTooLarge_) seen_.status = Status::tooLarge;
  }

  const Graph& graph_;
  const Experiment& experiment_;
  const Device& device_;
  Memory& memory_;
  GenericCalls calls_;
  bool isAsWritten_;
  std::string where_;
  LoweredCall lowered_;
  Tensors operands_;
  Tensors identities_;
  bool isTooLarge_ = false;
  Observation seen_;
};

}  // namespace

bool runsOnDevice(const Graph& graph, const Experiment& experiment) {
  return experiment.style == CallStyle::asWritten ||
         (experiment.style != CallStyle::meta && needsCuda(graph));
}

Observation observe(const Graph& graph, const Experiment& experiment, const Device& device,
                    Memory& memory) {
  return Call(graph, experiment, device, memory).observe();
}

}  // namespace opdrift::libtorch
