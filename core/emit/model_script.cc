// A program as a Python function, and the lines that script, trace, compile or export it.

#include "core/emit/section_writer.h"
#include "core/ops/support/python.h"

namespace opdrift {
namespace {

// The profiling executor optimises on the second call, and a GPU's fuser runs on the third.
constexpr int kCalls = 4;

class ModelWriter : public SectionWriter {
 public:
  using SectionWriter::SectionWriter;

  std::string checkOf(const std::string& tensor) override {
    if (check().target != Aim::result) line(strCat("assert ", tensor, " is not None"));
    return SectionWriter::checkOf(target().isOnnx() ? strCat("torch.from_numpy(", tensor, ')')
                                                    : tensor);
  }

 private:
  void writeSections() override {
    std::vector<std::string_view> modules = kTorchModules;
    if (target().isOnnx()) {
      modules.insert(modules.begin(), {"os", "onnx"});
      if (target().framework == Framework::onnxruntime) modules.emplace_back("onnxruntime");
      if (target().framework == Framework::command)
        modules.insert(modules.end(), {"numpy", "subprocess"});
    }
    writeImports(modules);
    writeInputs();
    close({.errors = Errors::unsupported, .phase = Phase::transfer});
    writeModel();
    close({.errors = Errors::unsupported, .isKept = true});
    writeCall("model", differentiates());
    close({.stage = strCat(kEagerStage),
           .errors = Errors::unsupported,
           .readings = readingsOfEnds(differentiates())});
    if (target().framework == Framework::torchscript) writeTorchScript();
    if (target().framework == Framework::compile) writeCompile();
    if (target().isOnnx()) writeOnnx();
  }

  bool differentiates() const { return !target().isOnnx() && !leaves().empty(); }
  std::string arguments() const { return join(namesOf(inputs()), ", "); }

  // Whether a write to this value reaches only memory that nothing else reads.
  bool isPrivate(ValueId id) const {
    const OpDef* op = graph()[id].op;
    if (op == nullptr || isShared(id)) return false;
    if (graph().isInPlace(id)) return true;
    return op->isWritableView() ? isPrivate(graph().operandIds(id)[0])
                                : op->variants != kNoVariants;
  }

  std::string writableCopy(ValueId id, const std::string& x) override {
    if (graph().callOptionsOf(id).within != ControlFlow::loop &&
        isPrivate(graph().operandIds(id)[0]))
      return x;
    declare(nameOf(id) + "_in", x + ".clone()");
    return nameOf(id) + "_in";
  }

  void writeControlFlow(ValueId id) {
    const ControlFlow within = graph().callOptionsOf(id).within;
    const ValueId self = graph().operandIds(id)[0];
    if (within != ControlFlow::nothing) declare(nameOf(id), nameOf(self));
    if (within == ControlFlow::branch)
      line(strCat("if ", nameOf(self), ".numel() == ", graph()[self].type.elements(), ':'));
    if (within == ControlFlow::loop) line(strCat("for _ in range(", nameOf(self), ".dim() + 1):"));
    indented(within == ControlFlow::nothing ? "" : "    ", [&] { writeNode(id); });
  }

  void writeModel() {
    line("");
    line(strCat("def model(", arguments(), "):"));
    indented("    ", [&] {
      for (ValueId id = 0; id < graph().size(); ++id) {
        if (graph()[id].op != nullptr) writeControlFlow(id);
      }
      line(strCat("return (", join(namesOf(ends()), ", "), ends().size() > 1 ? ")" : ",)"));
    });
    line("");
  }

  void writeCall(std::string_view function, bool withGradients) {
    line(strCat("outputs = ", function, '(', arguments(), ')'));
    if (!withGradients) return;
    std::vector<std::string> outputs;
    std::vector<std::string> cotangents;
    for (int i = 0; const ValueId id : ends()) {
      ++i;
      if (!graph().program()[id].cotangent) continue;
      outputs.push_back(strCat("outputs[", i - 1, ']'));
      cotangents.push_back("grad_" + nameOf(id));
    }
    line(strCat("grads = torch.autograd.grad([", join(outputs, ", "), "], [",
                join(namesOf(leaves()), ", "), "], [", join(cotangents, ", "),
                "], allow_unused=True)"));
  }

  void writeRepeatedCalls(std::string_view function, bool withGradients) {
    line(strCat("for _ in range(", kCalls, "):"));
    indented("    ", [&] { writeCall(function, withGradients); });
  }

  void writeTorchScript() {
    line("scripted = torch.jit.script(model)");
    close({.errors = Errors::internalOnly});
    writeRepeatedCalls("scripted", differentiates());
    close({.readings = readingsOfEnds(differentiates())});
    if (differentiates()) {
      line("with torch.no_grad():");
      indented("    ", [&] { writeRepeatedCalls("scripted", false); });
      close({.stage = "no_grad", .readings = readingsOfEnds(false)});
    }
    line(strCat("traced = torch.jit.trace(model, (", arguments(), ",), check_trace=False)"));
    close({"trace", Errors::internalOnly});
    writeRepeatedCalls("traced", differentiates());
    close({.stage = "trace", .readings = readingsOfEnds(differentiates())});
  }

  void writeCompile() {
    line("torch.compiler.reset()");
    line("compiled = torch.compile(model, fullgraph=True)");
    close({.compiles = true, .isKept = true});
    writeCall("compiled", differentiates());
    close({.compiles = true, .readings = readingsOfEnds(differentiates())});
  }

  void writeOnnx() {
    const std::string exporter(kExporterStage);
    std::vector<std::string> names;
    std::vector<std::string> arrays;
    for (const std::string& name : namesOf(inputs())) {
      names.push_back(toPython(name));
      arrays.push_back(strCat(names.back(), ": ", name, ".detach().cpu().numpy().copy()"));
    }
    line(strCat("arrays = {", join(arrays, ", "), '}'));
    close({exporter, Errors::unsupported});
    line("");
    line("class Model(torch.nn.Module):");
    line(strCat("    def forward(self, ", arguments(), "):"));
    line(strCat("        return model(", arguments(), ')'));
    line("");
    line(R"(folder = os.path.dirname(os.path.abspath(globals().get("__file__", "repro.py"))))");
    line(R"(path = os.path.join(folder, "model.onnx"))");
    line(strCat("torch.onnx.export(Model().eval(), (", arguments(), ",), path, input_names=[",
                join(names, ", "), "], verbose=False)"));
    line("onnx.checker.check_model(path, full_check=True)");
    line("names = [each.name for each in onnx.load(path).graph.input]");
    close({exporter, Errors::reported, true, true});
    target().framework == Framework::command ? writeCommand() : writeRuntime();
    line("import onnx.reference");
    line("outputs = onnx.reference.ReferenceEvaluator(path).run(None, feeds)");
    close({.stage = strCat(kEvaluatorStage),
           .errors = Errors::ignored,
           .compiles = true,
           .readings = readingsOfEnds(false)});
  }

  void writeRuntime() {
    line("options = onnxruntime.SessionOptions()");
    line("options.intra_op_num_threads = 1");
    line(strCat(
        "session = onnxruntime.InferenceSession(path, options, providers=[",
        check().onCuda
            ? R"(("CUDAExecutionProvider", {"device_id": torch.cuda.current_device(), "use_tf32": 0}))"
            : R"("CPUExecutionProvider")",
        "])"));
    line("session.disable_fallback()");
    if (check().onCuda)
      line(
          R"(assert session.get_providers()[0] == "CUDAExecutionProvider", "CUDA is not supported here")");
    close({strCat(kRuntimeStage), Errors::reported, true, true});
    line("feeds = {name: arrays[name] for name in names}");
    line("outputs = session.run(None, feeds)");
    close({.stage = strCat(kRuntimeStage), .readings = readingsOfEnds(false)});
  }

  void writeCommand() {
    std::vector<std::string> words;
    for (const std::string& word : target().command) words.push_back(toPython(word));
    line("feeds = {name: arrays[name] for name in names}");
    line(
        R"(given, made = os.path.join(folder, "inputs.npz"), os.path.join(folder, "outputs.npz"))");
    line("numpy.savez(given, **feeds)");
    line("if os.path.exists(made):");
    line("    os.remove(made)");
    line(strCat("command = [", join(words, ", "), ']'));
    line(
        R"(for mark, value in {"{model}": path, "{inputs}": given, "{outputs}": made, "{dir}": folder}.items():)");
    line("    command = [word.replace(mark, value) for word in command]");
    line("subprocess.run(command, check=True)");
    line(strCat("outputs = list(numpy.load(made).values()) if os.path.exists(made) else [None] * ",
                ends().size()));
    close({.stage = strCat(kRuntimeStage), .compiles = true, .readings = readingsOfEnds(false)});
  }
};

}  // namespace

std::unique_ptr<SectionWriter> modelWriter(const Graph& graph, const Check& check,
                                           const Target& target) {
  return std::make_unique<ModelWriter>(graph, check, target);
}

}  // namespace opdrift
