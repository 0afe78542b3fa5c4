// What the upsampling operators share: their sizes, and where each output reads its input.
#pragma once

#include "core/ops/support/kit.h"
#include "core/ops/support/separable.h"

namespace opdrift {

// One resized axis, under one convention.
struct Stretch {
  Index fromSize;
  Index toSize;
  double ratio;  // Input pixels for each output pixel.
};

class Resize : public BoundOp {
 public:
  explicit Resize(int axes) : axes_(axes) {}

  Fields fields() override {
    return {{"size", &size_, false, axes_}, {"scale", &scale_, false, axes_}};
  }
  void draw(SampleContext& context) override;
  Shape resultShape(Operands operands) const override;
  int operandsWithRows(Operands /*operands*/) const override { return 1; }
  int conventions(const Evaluation& node) const override;
  void lower(CallBuilder& calls) const override;
  void lowerBackward(CallBuilder& calls, Operands operands,
                     const TensorType& result) const override;
  std::vector<Stretch> stretches(const TensorType& input, int convention) const;
  bool mayIgnoreScale(const TensorType& input) const;

 protected:
  // Whether kernels treat these sizes as a special case, and ignore the scale that led to them.
  virtual bool hasShortcut(Index fromSize, Index toSize) const { return fromSize == toSize; }

  int axes() const { return axes_; }
  // Between the size and the scale, an operator may take one argument of its own.
  virtual Arguments ownArguments() const { return {}; }

  PythonCall interpolate(std::string_view mode) const;

 private:
  Index resultSize(const TensorType& input, int axis) const;

  int axes_;
  Shape size_;
  Values scale_;
};

OpSchema resizeInfo(std::string_view name, int axes);

// Resizing by a weighted sum of neighbours.
class Interpolation : public Resize {
 public:
  Interpolation(int axes, std::string_view mode) : Resize(axes), mode_(mode) {}

  Fields fields() override;
  void draw(SampleContext& context) override;
  double work(Operands operands, const TensorType& result) const override;
  Arguments ownArguments() const override { return {{"align_corners", alignCorners_}}; }
  std::optional<PythonCall> python(const CallBuilder& calls) const override;

  void forward(const Evaluation& node, ExpectedTensor& out) const override;
  void backward(const Evaluation& node, int operand, ExpectedTensor& out) const override;
  double sourcePosition(const Stretch& stretch, Index to) const;

 protected:
  struct Weight {
    double value;
    double roundoffs;  // Its absolute error from the arithmetic, in the working type's roundoffs.
  };

  // Pixels further than this from the source position have no weight.
  virtual Index radius() const = 0;
  virtual Weight weightAt(double distance) const = 0;
  // A bound on the slope of weightAt().
  virtual double steepness() const = 0;
  virtual AxisMaps maps(const Evaluation& node) const;

 private:
  std::string_view mode_;
  bool alignCorners_ = false;
};

}  // namespace opdrift
