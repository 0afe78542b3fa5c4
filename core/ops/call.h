// Calls as data: what an operator says to PyTorch, with no PyTorch header.
#pragma once

#include "core/ir/program.h"

namespace opdrift {

// A tensor of a lowered graph. The results of one call have consecutive numbers.
struct TensorRef {
  int id = -1;

  explicit operator bool() const { return id >= 0; }
  TensorRef later(int results) const { return {id + results}; }
  bool operator==(const TensorRef&) const = default;
};

struct TensorList {
  std::vector<TensorRef> tensors;
  int parts = 1;  // If more, the list is one dense tensor's memory in that many parts.
};

// Asks a backward operator for the first of its gradients alone.
struct OutputMask {
  int gradients;
};

// The node's operand or attribute of this name. `self` and `input` are its first operand, and
// `tensors` all of them. A backward operator also has `grad_output`, `output`, `indices` and
// `input_sizes`.
struct From {
  std::string_view name;
};

inline constexpr std::monostate kNone;

struct Argument {
  using Value = std::variant<std::monostate, TensorRef, TensorList, OutputMask, bool, Index, double,
                             std::string, DType, Shape, Values, From>;

  // A name alone takes what the node has under the same name.
  Argument(const char* name) : name(name), value(From{name}) {}
  Argument(std::string_view name, Value value) : name(name), value(std::move(value)) {}

  std::string_view name;
  Value value;
};
using Arguments = std::vector<Argument>;

// Where LibTorch's C++ has an operator: in `at`, or only on a tensor.
enum class CppApi : std::uint8_t { function, method };

// A call through the dispatcher. The arguments bear their schema's names, and are in its order.
struct AtenCall {
  AtenCall() = default;
  AtenCall(const char* name) : name(name) {}
  AtenCall(std::string name, Arguments arguments = {}, CppApi api = CppApi::function)
      : name(std::move(name)), arguments(std::move(arguments)), api(api) {}

  std::string_view base() const { return std::string_view(name).substr(0, name.find('.')); }
  std::string_view overload() const {
    return std::string_view(name).substr(std::min(base().size() + 1, name.size()));
  }
  AtenCall& with(const Arguments& more) {
    arguments.insert(arguments.end(), more.begin(), more.end());
    return *this;
  }

  std::string name;  // Such as "add.Tensor".
  Arguments arguments;
  CppApi api = CppApi::function;
};

// The same operator as people call it in Python.
struct PythonCall {
  PythonCall() = default;
  PythonCall(const char* function) : function(function) {}
  PythonCall(std::string function, Arguments positional = {}, Arguments keywords = {})
      : function(std::move(function)),
        positional(std::move(positional)),
        keywords(std::move(keywords)) {}

  PythonCall& with(Argument keyword) {
    keywords.push_back(std::move(keyword));
    return *this;
  }
  // Leaves the argument out where it has its default value.
  template <class Value>
  PythonCall& with(std::string_view keyword, const Value& value,
                   const std::type_identity_t<Value>& usual) {
    return value == usual ? *this : with({keyword, value});
  }

  std::string function;  // Such as "torch.add", "F.elu" or "Tensor.unfold".
  Arguments positional;
  Arguments keywords;  // One that is None is left out.
};

}  // namespace opdrift
