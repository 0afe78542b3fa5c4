// Makes cuda:0 work on a CPU-only LibTorch, by running CPU kernels on relabelled tensors. It proves
// the plumbing, and says nothing about a real GPU's arithmetic.

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/detail/CUDAHooksInterface.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>
#include <torch/library.h>

#include <unistd.h>
#include <atomic>
#include "tests/preload/one_device_guard.h"
#include "tests/preload/simulated_cupti.h"

namespace {

const c10::Device kGpu(c10::kCUDA, 0);

// As on a real device, an error shows at the next synchronisation and then never goes away.
std::atomic<bool> errorPending = false;
std::atomic<bool> deviceLost = false;
std::atomic<bool> kernelHangs = false;

void checkDevice() {
  TORCH_CHECK(!deviceLost, "CUDA error: an illegal memory access was encountered");
}

// With OPDRIFT_COUNT_TRANSFERS set, these are printed at exit.
struct Counts {
  std::atomic<int> uploads;
  std::atomic<int> downloads;
  std::atomic<int> waits;

  ~Counts() {
    if (std::getenv("OPDRIFT_COUNT_TRANSFERS") == nullptr) return;
    std::fprintf(stderr, "simulated cuda: %d uploads, %d downloads, %d waits\n", uploads.load(),
                 downloads.load(), waits.load());
  }
} counts;

void synchronize() {
  ++counts.waits;
  while (kernelHangs) sleep(1);
  if (errorPending) deviceLost = true;
  checkDevice();
}

using Guard = OneDeviceGuard<c10::kCUDA, synchronize>;

void relabel(const at::Tensor& tensor, c10::Device device) {
  c10::TensorImpl* impl = tensor.unsafeGetTensorImpl();
  impl->storage().unsafeGetStorageImpl()->_mutable_data_ptr_no_checks().unsafe_set_device(device);
  // Setting the storage again is what updates the tensor's own idea of its device.
  const bool mayChange = impl->allow_tensor_metadata_change();
  impl->set_allow_tensor_metadata_change(true);
  impl->set_storage_keep_dtype(impl->storage());
  impl->set_allow_tensor_metadata_change(mayChange);
  impl->_change_backend_component_keys(device);
}

std::vector<at::Tensor> tensorsIn(c10::ArrayRef<c10::IValue> values) {
  std::vector<at::Tensor> tensors;
  for (const c10::IValue& value : values) {
    if (value.isTensor() && value.toTensor().defined()) tensors.push_back(value.toTensor());
    if (!value.isList()) continue;
    for (const c10::IValue& item : value.toListRef()) {
      if (item.isTensor() && item.toTensor().defined()) tensors.push_back(item.toTensor());
    }
  }
  return tensors;
}

// Makes the device's tensors CPU tensors for as long as it lives.
class OnHost {
 public:
  explicit OnHost(std::vector<at::Tensor> tensors) : tensors_(std::move(tensors)) {
    for (const at::Tensor& tensor : tensors_) relabel(tensor, c10::kCPU);
  }
  ~OnHost() {
    for (const at::Tensor& tensor : tensors_) relabel(tensor, kGpu);
  }
  OnHost(const OnHost&) = delete;
  OnHost& operator=(const OnHost&) = delete;

 private:
  std::vector<at::Tensor> tensors_;
};

void runOnHost(const c10::OperatorHandle& op, c10::DispatchKeySet /*keys*/,
               torch::jit::Stack* stack) {
  checkDevice();
  const std::size_t count = op.schema().arguments().size();
  const bool isCopy = op.schema().name() == "aten::copy_";
  std::vector<at::Tensor> tensors = tensorsIn(torch::jit::last(*stack, count));
  for (const at::Tensor& tensor : tensors) {
    TORCH_CHECK(tensor.is_cuda() || tensor.dim() == 0 || isCopy,
                "Expected all tensors to be on the same device, in ", op.schema().name());
  }
  const bool downloads = isCopy && tensors[0].is_cpu();
  const bool uploads = isCopy && tensors[1].is_cpu();
  const bool readsScalar = op.schema().name() == "aten::_local_scalar_dense";
  if (!isCopy) announceLaunch(op.schema().name().substr(std::size("aten:")));
  counts.uploads += uploads ? 1 : 0;
  counts.downloads += downloads || readsScalar ? 1 : 0;
  if (downloads || readsScalar || (uploads && !stack->back().toBool())) synchronize();
  std::erase_if(tensors, [](const at::Tensor& tensor) { return tensor.is_cpu(); });
  for (auto value = stack->end() - static_cast<std::ptrdiff_t>(count); value != stack->end();
       ++value) {
    if (value->isDevice()) *value = c10::Device(c10::kCPU);
  }
  {
    const OnHost onHost(std::move(tensors));
    op.redispatchBoxed(c10::DispatchKeySet(c10::DispatchKey::CPU), stack);
  }
  if (downloads) return;
  for (const at::Tensor& result :
       tensorsIn(torch::jit::last(*stack, op.schema().returns().size()))) {
    relabel(result, kGpu);
  }
}

}  // namespace

// For a planted fault to call.
extern "C" void opdriftSimulateIllegalAccess() { errorPending = true; }
extern "C" void opdriftSimulateEndlessKernel() { kernelHangs = true; }

namespace at {

// LibTorch looks the hooks up by this name.
struct CUDAHooks : CUDAHooksInterface {
  explicit CUDAHooks(CUDAHooksArgs /*arguments*/) {}

  void init() const override {}
  bool hasCUDA() const override { return true; }
  bool hasCUDART() const override { return true; }
  long versionCUDART() const override { return 13000; }
  std::string showConfig() const override {
    return "  - NVCC architecture flags: -gencode;arch=compute_80,code=sm_80\n";
  }
  bool isBuilt() const override { return true; }
  bool isAvailable() const override { return true; }
  int getNumGPUs() const override { return 1; }
  DeviceIndex deviceCount() const override { return 1; }
  DeviceIndex current_device() const override { return 0; }
  DeviceIndex getCurrentDevice() const override { return 0; }
  bool hasPrimaryContext(DeviceIndex /*index*/) const override { return true; }
  void deviceSynchronize(DeviceIndex /*index*/) const override { synchronize(); }
  const Generator& getDefaultGenerator(DeviceIndex /*index*/) const override {
    return detail::getDefaultCPUGenerator();
  }
};

REGISTER_CUDA_HOOKS(CUDAHooks);
C10_REGISTER_GUARD_IMPL(CUDA, Guard);

}  // namespace at

// One kernel for each operator, because a blanket fallback would rank below composite kernels.
TORCH_LIBRARY_IMPL(aten, CUDA, library) {
  // There is no cuDNN to choose.
  constexpr auto declines = [](const c10::OperatorHandle& op, torch::jit::Stack* stack) {
    torch::jit::drop(*stack, op.schema().arguments().size());
    stack->emplace_back(false);
  };
  c10::Dispatcher& dispatcher = c10::Dispatcher::singleton();
  for (const std::string name : {"_use_cudnn_ctc_loss", "_use_miopen_ctc_loss"}) {
    if (dispatcher.findSchema({"aten::" + name, ""}))
      library.impl(name.c_str(), torch::CppFunction::makeFromBoxedFunction<+declines>());
  }
  // It stands for the operators that have no kernel for the CPU.
  library.impl("_masked_scale", [](const at::Tensor& self, const at::Tensor& mask, double scale) {
    return self.mul(mask).mul(scale);
  });
  for (const c10::OperatorName& name : dispatcher.getAllOpNames()) {
    const auto op = dispatcher.findSchema(name);
    if (!op || !name.name.starts_with("aten::")) continue;
    // addr.out knows an in-place call by the addresses of its arguments, which boxing changes.
    if (op->hasKernelForDispatchKey(c10::DispatchKey::CPU) || name.name == "aten::copy_" ||
        name.name == "aten::addr_" || name.name == "aten::convolution" ||
        name.name == "aten::convolution_backward") {
      library.impl(c10::toString(name).c_str(),
                   torch::CppFunction::makeFromBoxedFunction<&runOnHost>());
    }
  }
}

// It runs the CPU's kernels, so it has the CPU's known faults.
__attribute__((constructor)) static void declareItself() {
  setenv("OPDRIFT_CUDA_IS_SIMULATED", "1", 1);
}
