// Writes a program as plain, eager Python.
#pragma once

#include "core/emit/writer.h"

namespace opdrift {

inline const std::vector<std::string_view> kTorchModules{"torch", "torch.nn.functional as F"};

class PythonWriter : public Writer {
 public:
  // `target` is null for the linked LibTorch.
  PythonWriter(const Graph& graph, const Check& check, const Target* target)
      : Writer(graph, check), target_(target) {}

  std::string script();

 protected:
  const Target& target() const { return *target_; }
  void writeImports(const std::vector<std::string_view>& modules);
  std::string number(double value) const override;
  std::string list(const Shape& sizes) const override;
  std::string function(std::string_view name) const override;
  std::string channelsLast() const override;
  std::string options(DType dtype, bool onDevice) const override;
  std::string nested(std::span<const double> values, std::span<const Index> shape,
                     DType dtype) const;
  std::string listed(const Values& values, const Shape& shape, DType dtype,
                     bool onDevice) const override;
  std::string drawn(const Fill& fill, Index count, DType dtype) const override;
  std::string narrowed(DType dtype) const override;
  std::string elementOf(const std::string& tensor, const Shape& position) const override;
  void declare(const std::string& name, const std::string& value) override;
  void statement(const std::string& text) override;
  void synchronize() override;
  std::string callText(const AtenCall& call, const NameOf& nameOf,
                       const std::string& out) const override;
  std::string ownSpelling(const BoundOp& boundOp,
                          std::span<const std::string> operands) const override;
  std::string pairOf(const std::string& first, const std::string& second) const override;
  std::string resultOf(const std::string& tuple, int number) const override;
  void expectingError(const std::function<void()>& body) override;
  void differentiate(const std::vector<std::string>& outputs,
                     const std::vector<std::string>& inputs,
                     const std::vector<std::string>& cotangents) override;
  void assertType(const std::string& tensor, const TensorType& type) override;
  void assertClose() override;
  std::string drawnList(const Fill& fill, Index count) const;
  void writeLeakProbe(ValueId id, const std::string& call) override;

 private:
  const Target* target_;
};

}  // namespace opdrift
