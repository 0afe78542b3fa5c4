// What the Python and the C++ script share: the two APIs differ in little but punctuation.
#pragma once

#include <utility>

#include "core/emit/script.h"
#include "core/lower/lower.h"

namespace opdrift {

inline constexpr int kHangAlarmSeconds = 10;

class Writer {
 public:
  Writer(const Graph& graph, const Check& check, bool usesPythonApi);
  virtual ~Writer() = default;

 protected:
  // Writes the inputs, the nodes, the backward pass and the check.
  void writeBody();
  // A tensor too long to spell out needs the format's random numbers.
  static bool needsUnitsFor(const Input& input);
  bool needsUnits() const;
  bool callsAttention() const;

  void line(const std::string& text) { lines_.push_back(indent_ + text); }
  void indented(std::string_view indent, const std::function<void()>& body);
  const std::vector<std::string>& lines() const { return lines_; }
  const Graph& graph() const { return graph_; }
  const Check& check() const { return check_; }

  virtual std::string number(double value) const = 0;
  virtual std::string integral(Index value) const { return strCat(value); }
  virtual std::string list(const Shape& sizes) const = 0;
  virtual std::string options(DType dtype, bool onDevice) const = 0;
  virtual std::string function(std::string_view name) const = 0;
  virtual std::string channelsLast() const = 0;
  virtual std::string listed(const Values& values, const Shape& shape, DType dtype,
                             bool onDevice) const = 0;
  // A flat tensor of `count` values by a random fill's formula.
  virtual std::string drawn(const Fill& fill, Index count, DType dtype) const = 0;
  // From float32 to a half type, and otherwise nothing. Releases differ in how they round a float64
  // to one, so scripts take the step that we take.
  virtual std::string narrowed(DType dtype) const = 0;
  virtual std::string elementOf(const std::string& tensor, const Shape& position) const = 0;

  virtual void declare(const std::string& name, const std::string& value) = 0;
  virtual void statement(const std::string& text) = 0;
  virtual std::string callText(const Step& step) const = 0;
  // What declares the several results of one call.
  virtual std::string unpacking(const std::vector<std::string>& names) const = 0;
  // Runs the statements that `body` writes, which must raise an error.
  virtual void expectingError(const std::function<void()>& body) = 0;
  // Leaves the gradient of the first of `inputs` in `grad`.
  virtual void differentiate(const std::vector<std::string>& outputs,
                             const std::vector<std::string>& inputs,
                             const std::vector<std::string>& cotangents) = 0;
  virtual void synchronize() = 0;
  virtual void assertType(const std::string& tensor, const TensorType& type) = 0;
  // Compares `actual` with `expected`.
  virtual void assertClose() = 0;

  // The tensor's name, or the expression that stands in its place.
  const std::string& textOf(TensorRef tensor) const { return texts_[tensor.id]; }
  const std::string& nameOf(ValueId id) const { return textOf(lowered_.values[id].tensor); }
  std::string takeLines() { return join(std::exchange(lines_, {}), "\n") + '\n'; }
  virtual void writeTensor(const std::string& name, const Input& input);
  virtual void writeLeakProbe(ValueId /*id*/, const std::string& /*call*/) {}
  TensorType checkedType() const;
  // Compares `tensor` with what the check expects.
  virtual void writeCheckOf(const std::string& tensor);

 private:
  ValueId watched() const { return graph_.operandIds(check_.node)[check_.operand]; }
  std::string scalar(double value, DType dtype) const {
    return isFloat(dtype) ? number(value) : integral(static_cast<Index>(value));
  }
  std::string storedElements(const Input& input) const;
  // Returns the text of the last call.
  std::string writeSteps(ValueId id, std::span<const Step> steps);
  // Returns the gradient that is checked, if one is.
  std::string writeBackward();

  const Graph& graph_;
  const Check& check_;
  Lowered lowered_;
  std::vector<std::string> texts_;
  std::string indent_;
  std::vector<std::string> lines_;
};

}  // namespace opdrift
