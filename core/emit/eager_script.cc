// Eager mode through the bindings. Every value and gradient is read, as in the linked LibTorch.

#include "core/emit/section_writer.h"

namespace opdrift {
namespace {

class EagerWriter : public SectionWriter {
 public:
  using SectionWriter::SectionWriter;

 private:
  void writeSections() override {
    writeImports(kTorchModules);
    writeInputs();
    close({.errors = Errors::unsupported, .phase = Phase::transfer});
    for (ValueId id = 0; id < graph().size(); ++id) {
      if (graph()[id].op == nullptr) continue;
      const std::string call = writeNode(id);
      Section section{.node = id, .readings = {{nameOf(id), Aim::result, id}}};
      if (graph()[id].op->returnsIndices)
        section.readings.push_back({nameOf(id) + "_indices", Aim::indices, id});
      close(std::move(section));
      const LeakProbe& query = graph().callOptionsOf(id).ask;
      if (query == LeakProbe{}) continue;
      writeLeakProbe(id, call);
      close({query.name, Errors::leak, false, false, id});
    }
    writeGradients();
  }

  std::string operandName(ValueId id, int k) override {
    const ValueId operand = graph().operandIds(id)[k];
    std::string name = SectionWriter::operandName(id, k);
    if (!reached_[id] || !reached_[operand]) return name;
    if (isShared(operand)) {
      const std::string alias = strCat(nameOf(id), "_operand", k);
      declare(alias, strCat(name, ".view_as(", name, ')'));
      name = alias;
    }
    gradients_.push_back({name, Aim::operandGradient, id, k});
    return name;
  }

  void writeGradients() {
    std::vector<std::string> outputs;
    std::vector<std::string> cotangents;
    for (ValueId id = 0; id < graph().size(); ++id) {
      if (reached_[id]) gradients_.push_back({nameOf(id), Aim::gradient, id});
      if (!graph().program()[id].cotangent) continue;
      outputs.push_back(nameOf(id));
      cotangents.push_back("grad_" + nameOf(id));
    }
    if (outputs.empty()) return;
    std::vector<std::string> wanted;
    wanted.reserve(gradients_.size());
    for (Section::Reading& reading : gradients_)
      wanted.push_back(std::exchange(reading.expression, strCat("grads[", wanted.size(), ']')));
    line(strCat("grads = torch.autograd.grad([", join(outputs, ", "), "], [", join(wanted, ", "),
                "], [", join(cotangents, ", "), "], allow_unused=True)"));
    close({.phase = Phase::backward, .readings = std::move(gradients_)});
  }

  std::vector<bool> reached_ = graph().reachedByBackward();
  std::vector<Section::Reading> gradients_;
};

}  // namespace

std::unique_ptr<SectionWriter> eagerWriter(const Graph& graph, const Check& check,
                                           const Target& target) {
  return std::make_unique<EagerWriter>(graph, check, target);
}

}  // namespace opdrift
