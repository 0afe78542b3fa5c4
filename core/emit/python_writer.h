// Writes a program as plain, eager Python.
#pragma once

#include "core/emit/writer.h"

namespace opdrift {

class PythonWriter : public Writer {
 public:
  PythonWriter(const Graph& graph, const Check& check) : Writer(graph, check, true) {}

  std::string script();
  std::string scriptAround(const BackendLines& lines);

 protected:
  virtual std::vector<std::string_view> modules() const {
    return {"torch", "torch.nn.functional as F"};
  }
  void writeImports();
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
  std::string callText(const Step& step) const override;
  std::string unpacking(const std::vector<std::string>& names) const override;
  void expectingError(const std::function<void()>& body) override;
  void differentiate(const std::vector<std::string>& outputs,
                     const std::vector<std::string>& inputs,
                     const std::vector<std::string>& cotangents) override;
  void assertType(const std::string& tensor, const TensorType& type) override;
  void assertClose() override;
  std::string drawnList(const Fill& fill, Index count) const;
  void writeLeakProbe(ValueId id, const std::string& call) override;

  std::string argumentText(const Argument::Value& given) const;
};

}  // namespace opdrift
