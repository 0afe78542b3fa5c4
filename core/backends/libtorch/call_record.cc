#include <ATen/record_function.h>

#include <mutex>
#include <utility>

#include "core/backends/libtorch/libtorch.h"

namespace opdrift::libtorch {
namespace {

std::mutex mutex;
std::set<std::string> called;

std::unique_ptr<at::ObserverContext> note(const at::RecordFunction& call) {
  constexpr std::string_view kNamespace = "aten::";
  const std::string_view name = call.name();
  const std::lock_guard lock(mutex);
  if (name.starts_with(kNamespace)) called.emplace(name.substr(kNamespace.size()));
  return nullptr;
}

}  // namespace

std::set<std::string> takeCalledOperators() {
  [[maybe_unused]] static const auto kCallback =
      at::addGlobalCallback(at::RecordFunctionCallback(note));
  const std::lock_guard lock(mutex);
  return std::exchange(called, {});
}

}  // namespace opdrift::libtorch
