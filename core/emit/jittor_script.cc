// A program in Jittor, which has no layouts, no writes in place and no tensor without an axis.

#include "core/emit/section_writer.h"

namespace opdrift {
namespace {

class JittorWriter : public SectionWriter {
 public:
  using SectionWriter::SectionWriter;

  std::string checkOf(const std::string& tensor) override {
    const bool isGradient = check().target != Aim::result;
    const Shape& shape =
        graph()[isGradient ? graph().operandIds(check().node)[check().operand] : check().node]
            .type.shape;
    if (check().expected.empty()) {
      line(strCat("assert (", tensor, ".shape, ", tensor, ".dtype) == (", list(shape),
                  ", np.float32), ", tensor));
      return takeLines();
    }
    declare("actual", elementOf(tensor, check().position.value_or(Shape{})));
    declare("expected", nested(check().expected, check().position ? Shape{} : shape, DType::f64));
    line(strCat("np.testing.assert_allclose(actual, expected, rtol=0, atol=", check().tolerance,
                ')'));
    return takeLines();
  }

 private:
  void writeSections() override {
    // As in the worker. Otherwise Jittor downloads or compiles each one that the machine allows.
    line("import os");
    line(strCat(R"(os.environ.setdefault("use_mkl", "0"); os.environ.setdefault("use_mpi", "0"))",
                check().onCuda ? "" : R"(; os.environ.setdefault("nvcc_path", ""))"));
    writeImports({"jittor as jt", "numpy as np", "jittor.nn as nn"});
    if (check().onCuda) line("jt.flags.use_cuda = 1");
    for (ValueId id = 0; id < graph().size(); ++id) {
      const Statement& statement = graph().program()[id];
      if (const Input* input = statement.input()) writeArray(nameOf(id), *input);
      if (statement.cotangent) writeArray("grad_" + nameOf(id), *statement.cotangent);
    }
    close({.errors = Errors::unsupported, .phase = Phase::transfer});
    for (ValueId id = 0; id < graph().size(); ++id) {
      if (graph()[id].op != nullptr) writeCall(id);
    }
    // Jittor is lazy, so only its checks of arguments have run so far.
    close({.errors = Errors::internalOnly, .compiles = true});
    std::vector<std::string> terms;
    for (const ValueId id : ends()) {
      if (graph().program()[id].cotangent)
        terms.push_back(strCat('(', nameOf(id), " * grad_", nameOf(id), ").sum()"));
    }
    if (!terms.empty())
      line(strCat("grads = jt.grad(", join(terms, " + "), ", [", join(namesOf(leaves()), ", "),
                  "])"));
    line("jt.sync_all()");
    line("outputs = " + fetched(ends(), [&](int /*i*/, ValueId id) { return nameOf(id); }));
    if (!terms.empty())
      line("grads = " +
           fetched(leaves(), [](int i, ValueId /*id*/) { return strCat("grads[", i, ']'); }));
    close({.compiles = true, .readings = readingsOfEnds(true)});
  }

  void writeArray(const std::string& name, const Input& input) {
    const Shape shape = input.type.shape.empty() ? Shape{1} : input.type.shape;
    const Contents& contents = input.contents;
    const bool isDrawn =
        needsUnitsFor(input) && contents.patches.empty() && contents.layout.expanded.empty();
    const bool isConstant = contents.fill.kind == FillKind::constant && contents.patches.empty();
    const Values values = materialize(contents, input.type).values;
    const std::string dtype = isFloat(input.type.dtype) ? "np.float32" : "np.int32";
    std::string array =
        strCat("np.array(", nested(values, shape, input.type.dtype), ", ", dtype, ')');
    if (isConstant)
      array = strCat("np.full(", list(shape), ", ", number(values[0]), ", ", dtype, ')');
    if (isDrawn)
      array = strCat("np.array(", drawnList(contents.fill, product(shape)), ", ", dtype,
                     ").reshape(", list(shape), ')');
    declare(name, strCat("jt.array(", array, ')'));
  }

  void writeCall(ValueId id) {
    const Node& node = *graph().program()[id].node();
    const std::string text =
        graph()[id].boundOp->jittor(namesOf(node.operands), graph().operandsOf(node));
    const std::vector<std::string_view> lines = split(text, '\n');
    for (const std::string_view each : std::span(lines).first(lines.size() - 1)) line(strCat(each));
    declare(nameOf(id), strCat(lines.back()));
  }

  std::string fetched(const std::vector<ValueId>& ids,
                      const std::function<std::string(int, ValueId)>& name) const {
    std::vector<std::string> arrays;
    arrays.reserve(ids.size());
    for (int i = 0; const ValueId id : ids)
      arrays.push_back(
          strCat(name(i++, id), ".numpy()", graph()[id].type.rank() == 0 ? ".squeeze()" : ""));
    return strCat('[', join(arrays, ", "), ']');
  }
};

}  // namespace

std::unique_ptr<SectionWriter> jittorWriter(const Graph& graph, const Check& check,
                                            const Target& target) {
  return std::make_unique<JittorWriter>(graph, check, target);
}

}  // namespace opdrift
