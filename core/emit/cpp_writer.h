// Writes a program as C++ on LibTorch.
#pragma once

#include "core/emit/writer.h"

namespace opdrift {

class CppWriter : public Writer {
 public:
  CppWriter(const Graph& graph, const Check& check) : Writer(graph, check, false) {}

  std::string script();

 protected:
  // The lines so far as the body of main(), after these helpers.
  std::string wholeFile(std::string_view helpers = {}) const;
  std::string number(double value) const override;
  std::string numbers(const Values& values) const;
  std::string list(const Shape& sizes) const override;
  std::string function(std::string_view name) const override;
  std::string channelsLast() const override;
  static std::string scalarType(DType dtype);
  std::string options(DType dtype, bool onDevice) const override;
  std::string narrowed(DType dtype) const override;
  std::string converted(const std::string& tensor, DType dtype, bool onDevice) const;
  std::string listed(const Values& values, const Shape& shape, DType dtype,
                     bool onDevice) const override;
  std::string drawn(const Fill& fill, Index count, DType dtype) const override;
  std::string elementOf(const std::string& tensor, const Shape& position) const override;
  void declare(const std::string& name, const std::string& value) override;
  void statement(const std::string& text) override;
  void synchronize() override;
  std::string integral(Index value) const override;
  std::string argumentText(const Argument::Value& given) const;
  std::string indexListText(const TensorList& list) const;
  std::string callText(const Step& step) const override;
  std::string unpacking(const std::vector<std::string>& names) const override;
  void expectingError(const std::function<void()>& body) override;
  void differentiate(const std::vector<std::string>& outputs,
                     const std::vector<std::string>& inputs,
                     const std::vector<std::string>& cotangents) override;
  void assertType(const std::string& tensor, const TensorType& type) override;
  void assertClose() override;
};

}  // namespace opdrift
