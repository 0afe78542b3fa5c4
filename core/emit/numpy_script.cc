// The inputs and the check of a script, for a framework that is not torch.

#include "core/emit/python_writer.h"

namespace opdrift {
namespace {

class NumpyWriter : public PythonWriter {
 public:
  using PythonWriter::PythonWriter;

 private:
  std::vector<std::string_view> modules() const override { return {"numpy as np"}; }

  void writeTensor(const std::string& name, const Input& input) override {
    const Shape& shape = input.type.shape;
    const Contents& contents = input.contents;
    const Values values = materialize(contents, input.type).values;
    const std::string dtype = strCat('"', info(input.type.dtype).torchName, '"');
    const bool isPlain = contents.patches.empty() && contents.layout.expanded.empty();
    if (values.empty() || (isPlain && contents.fill.kind == FillKind::constant)) {
      declare(name, strCat("np.full(", list(shape), ", ", number(values.empty() ? 0 : values[0]),
                           ", ", dtype, ')'));
    } else if (isPlain && needsUnitsFor(input) && !isHalf(input.type.dtype)) {
      declare(name, strCat("np.array(", drawnList(contents.fill, product(shape)), ", ", dtype,
                           ").reshape(", list(shape), ')'));
    } else {
      declare(name, strCat("np.array(", nested(values, shape, input.type.dtype), ", ", dtype, ')'));
    }
  }

  void writeCheckOf(const std::string& tensor) override {
    const TensorType type = checkedType();
    if (check().expected.empty()) {
      line(strCat("assert (", tensor, ".shape, ", tensor, ".dtype) == (", list(type.shape), ", \"",
                  info(type.dtype).torchName, "\"), ", tensor));
      return;
    }
    declare("actual", elementOf(tensor, check().position.value_or(Shape{})));
    declare("expected",
            nested(check().expected, check().position ? Shape{} : type.shape, DType::f64));
    line(strCat("np.testing.assert_allclose(actual, expected, rtol=0, atol=", check().tolerance,
                ')'));
  }
};

}  // namespace

std::string emitNumpyAround(const Graph& graph, const Check& check, const BackendLines& lines) {
  return NumpyWriter(graph, check).scriptAround(lines);
}

}  // namespace opdrift
