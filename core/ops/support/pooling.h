// The maximum and the average over windows, for any number of pooled axes.
#pragma once

#include <functional>

#include "core/ops/support/window.h"

namespace opdrift {

// Forward and backward share their work, so the windows are laid out only on demand.
using WindowsOf = std::function<Windows()>;

inline OpSchema poolInfo(std::string_view name, int axes) {
  return {.name = name, .family = "pool", .core = axes == 2, .self = {axes + 1, axes + 2, true}};
}

// The rules that follow from the window alone.
template <class Window>
class Pooling : public BoundOp {
 public:
  explicit Pooling(Window window) : window_(std::move(window)) {}

  Fields fields() override { return window_.fields(); }
  void draw(SampleContext& context) override { window_.draw(context); }
  Shape resultShape(Operands operands) const override {
    return window_.resultShape(operands[0].type);
  }
  double work(Operands operands, const TensorType& result) const override {
    return window_.work(operands[0].type, result);
  }
  int operandsWithRows(Operands /*operands*/) const override { return 1; }
  const Window& window() const { return window_; }

 protected:
  WindowsOf windowsOf(const Evaluation& node) const {
    return [this, &node] { return window_.windows(node.type()); };
  }

 private:
  Window window_;
};

void windowMaxima(const WindowsOf& windows, const Evaluation& node, ExpectedTensor& out);
void windowMaximaSelection(const WindowsOf& windows, const Evaluation& node, ExpectedTensor& out);
void windowMaximaGradient(const WindowsOf& windows, const Evaluation& node, ExpectedTensor& out);

template <class Window>
class MaxPooling : public Pooling<Window> {
 public:
  using Pooling<Window>::Pooling;

  void forward(const Evaluation& node, ExpectedTensor& out) const override {
    windowMaxima(this->windowsOf(node), node, out);
  }
  void laterResult(const Evaluation& node, int /*number*/, ExpectedTensor& out) const override {
    windowMaximaSelection(this->windowsOf(node), node, out);
  }
  void backward(const Evaluation& node, int /*operand*/, ExpectedTensor& out) const override {
    windowMaximaGradient(this->windowsOf(node), node, out);
  }
};

struct Divisor {
  bool countsPadding = true;
  Index fixed = 0;  // 0 for the window's own size.
  bool adaptive = false;
};

void windowAverages(const WindowsOf& windows, Divisor divisor, const Evaluation& node,
                    ExpectedTensor& out);
void windowAveragesGradient(const WindowsOf& windows, Divisor divisor, const Evaluation& node,
                            ExpectedTensor& out);

}  // namespace opdrift
