#include "core/backends/python/python.h"

#include <nlohmann/json.hpp>

#include "core/backends/python/errors.h"
#include "core/backends/python/interpreter.h"
#include "core/ir/parse.h"
#include "core/ir/print.h"
#include "core/ops/support/python.h"

namespace opdrift::python {
namespace {

using nlohmann::json;
using Cause = Failure::Cause;

// Jittor compiles itself on its first start.
constexpr double kStartSeconds = 1800;
constexpr double kInspectionSeconds = 120;
constexpr double kCompileSlowdown = 20;
constexpr std::string_view kSeesGpu =
    "assert torch.cuda.is_available(), 'this torch sees no GPU'\n";
constexpr std::string_view kSimplestProgram =
    "opdrift 1\nx = input f32[2] values=[1,2]\ny = add(x, x)\nend\n";

std::vector<std::string> modulesOf(const Target& target) {
  if (!target.usesTorch()) return {"jittor"};
  if (target.framework == Framework::onnxruntime) return {"torch", "onnx", "onnxruntime"};
  if (target.framework == Framework::command) return {"torch", "onnx"};
  return {"torch"};
}

// Imports take seconds, which must not count as a hang. The rest fails early what would fail
// always.
std::string startingCode(const Target& target) {
  std::string code = "import os, shutil\n";
  if (!target.usesTorch()) {
    code += target.cudaDevice ? strCat("os.environ.setdefault('CUDA_VISIBLE_DEVICES', '",
                                       *target.cudaDevice, "')\n")
                              : "os.environ.setdefault('nvcc_path', '')\n";
  }
  code += strCat("import ", join(modulesOf(target), ", "), '\n');
  if (target.framework == Framework::compile) {
    code += "assert hasattr(torch, 'compiler'), 'it needs torch 2.1 or later'\n";
    if (target.cudaDevice) code += kSeesGpu;
    // A C++ compiler or a Triton that does not work is no fault of a program's.
    code += strCat("torch.compile(lambda x: x + 1)(torch.ones(64, device='",
                   target.cudaDevice ? strCat("cuda:", *target.cudaDevice) : "cpu", "'))\n");
  }
  if (target.isOnnx())
    code += "if tuple(map(int, torch.__version__.split('.')[:2])) >= (2, 9): import onnxscript\n";
  if (target.framework == Framework::command)
    code += strCat(
        "assert shutil.which(", toPython(target.command.at(0)), "), ",
        toPython(strCat("the program of --command, ", target.command[0], ", was not found")), '\n');
  if (!target.cudaDevice) return code;
  if (!target.usesTorch()) return code + "jittor.flags.use_cuda = 1\n";
  if (target.framework == Framework::onnxruntime) code += "require_onnxruntime_on_gpu()\n";
  return strCat(code, kSeesGpu, "torch.cuda.set_device(", *target.cudaDevice, ")\n",
                kFullPrecisionInPython, "\ntorch.ones(1, device='cuda')\n");
}

// Equal for programs that compile to the same thing.
std::string compilationKey(const Graph& graph) {
  Program program = graph.program();
  program[0].training.reset();
  for (Statement& statement : program) {
    if (Input* input = statement.input()) input->contents = {.layout = input->contents.layout};
    if (statement.cotangent) statement.cotangent->contents = {};
  }
  return print(program);
}

json requestFor(const std::vector<Section>& sections, const std::string& key) {
  json request{{"key", key}, {"sections", json::array()}};
  for (const Section& section : sections) {
    json readings = json::array();
    for (const Section::Reading& reading : section.readings) readings.push_back(reading.expression);
    request["sections"].push_back(
        {{"code", section.code}, {"kept", section.isKept}, {"readings", readings}});
  }
  return request;
}

void store(const Section::Reading& reading, const Reply::Tensor& tensor, Trace& trace) {
  using Aim = Check::Target;
  Trace::Entry& entry = trace[reading.node];
  if (reading.target == Aim::indices) entry.indices = tensor.host;
  if (reading.target == Aim::operandGradient) entry.operandGradients[reading.operand] = tensor.host;
  if (reading.target == Aim::result) {
    entry.value = tensor.host;
    entry.layout = tensor.layout;
  } else if (reading.target == Aim::gradient) {
    entry.gradient = tensor.host;
    entry.gradientLayout = tensor.layout;
  }
}

class PythonBackend : public Backend {
 public:
  PythonBackend(Target target, double hangSeconds)
      : target_(std::move(target)), name_(target_.name()), hangSeconds_(hangSeconds) {
    launch();
  }

  const char* name() const override { return name_.c_str(); }
  bool isCuda() const override { return target_.cudaDevice.has_value(); }

  std::function<Trace()> start(const Graph& graph, Trace trace, SyncMode syncMode,
                               Progress& /*progress*/) override {
    for (ValueId id = 0; id < graph.size(); ++id) {
      if (const Input* input = graph.program()[id].input())
        trace[id].layout = classify(input->contents.layout, input->type.shape);
    }
    if (std::string obstacle = obstacleTo(graph, target_); !obstacle.empty()) {
      trace.failure = {Cause::unsupported, -1, Phase::forward, std::move(obstacle)};
      return [trace] { return trace; };
    }
    std::vector<Section> sections = emitSections(graph, target_, syncMode == SyncMode::nodeByNode);
    submit(graph, sections);
    return [this, &graph, trace = std::move(trace), sections = std::move(sections)] {
      Trace done = collect(graph, sections, trace);
      // Only a kill that comes each time, as from a lack of memory, is the program's doing.
      for (int tries = 0; wasKilled_ && tries < 2; ++tries) {
        submit(graph, sections);
        done = collect(graph, sections, trace);
      }
      if (done.failure && done.failure->cause != Cause::unsupported) checkCommandWorks();
      return done;
    };
  }

  std::optional<Failure> shutDown() override {
    const std::unique_ptr<Interpreter> leaving = std::move(interpreter_);
    try {
      if (leaving) leaving->exit(kInspectionSeconds);
    } catch (const WorkerDied& lost) {
      if (wasKilledFromOutside(lost.status)) return std::nullopt;
      return Failure{lost.cause, -1, Phase::idle, lost.what + " as Python shut down",
                     strCat(kExitStage)};
    }
    return std::nullopt;
  }

 private:
  void submit(const Graph& graph, const std::vector<Section>& sections) {
    wasKilled_ = false;
    if (!interpreter_) launch();
    interpreter_->send(requestFor(sections, target_.compilesSlowly() ? compilationKey(graph) : ""));
  }

  // A command that fails on everything is mistyped or broken, and has found nothing.
  void checkCommandWorks() {
    if (target_.framework != Framework::command || std::exchange(hasTriedCommand_, true)) return;
    const Graph graph(parse(kSimplestProgram));
    const std::vector<Section> sections = emitSections(graph, target_, false);
    submit(graph, sections);
    const std::optional<Failure> failure =
        collect(graph, sections, startingTrace(graph.program())).failure;
    if (failure && failure->cause != Cause::unsupported)
      refuse("--command fails even on a model that only adds: it ", printable(failure->message));
  }

  void launch() {
    interpreter_ = std::make_unique<Interpreter>(target_.python);
    const Section section{.code = startingCode(target_)};
    interpreter_->send(requestFor({section}, ""));
    std::string why;
    try {
      const std::optional<PythonError> error = receive(0, section, kStartSeconds).error;
      if (!error) return;
      why = error->kinds.back() == "ModuleNotFoundError" ? error->message + "; install it with pip"
                                                         : error->message;
    } catch (const WorkerDied& lost) {
      why = strCat("it ", lost.what, '\n', interpreter_->output());
    }
    interpreter_.reset();
    refuse("the backend ", quote(name_), " does not start in ", printable(target_.python), ": ",
           printable(plainText(why)));
  }

  Reply receive(Index number, const Section& section, double seconds) {
    const std::string body = interpreter_->receive(seconds);
    try {
      Reply reply = parseReply(body);
      require(reply.section == number &&
                  (reply.error || reply.tensors.size() == section.readings.size()),
              "it answers another question");
      return reply;
    } catch (const BadInput& error) {
      throw WorkerDied{Cause::died, strCat("sent rubbish in place of a reply: ", error.what())};
    }
  }

  // Returns whether the section ran.
  bool follow(Index number, const Section& section, Trace& trace, const Trace& start) {
    const Reply reply =
        receive(number, section, hangSeconds_ * (section.compiles ? kCompileSlowdown : 1));
    if (reply.error) {
      trace.failure = failureOf(*reply.error, section, interpreter_->output());
      const Cause cause = trace.failure->cause;
      if (cause == Cause::leaked || (cause == Cause::died && reply.error->status == 0))
        interpreter_.reset();
      return false;
    }
    if (section.readings.empty()) return true;
    Trace& filled = target_.fuses() ? trace.stages.emplace_back(start) : trace;
    filled.stage = section.stage;
    for (std::size_t i = 0; i < reply.tensors.size(); ++i)
      store(section.readings[i], reply.tensors[i], filled);
    return true;
  }

  Trace collect(const Graph& graph, const std::vector<Section>& sections, const Trace& start) {
    Trace trace = start;
    for (Index number = 0; const Section& section : sections) {
      try {
        if (follow(number++, section, trace, start)) continue;
      } catch (const WorkerDied& lost) {
        const std::string output =
            lost.cause == Cause::died ? plainText(interpreter_->output()) : "";
        trace.failure = {lost.cause, section.node, section.phase,
                         strCat(trim(strCat(lost.what, '\n', output))), section.stage};
        interpreter_.reset();
        wasKilled_ = wasKilledFromOutside(lost.status);
      }
      if (section.errors == Section::Errors::ignored) trace.failure.reset();
      break;
    }
    if (trace.failure && trace.failure->node < 0 && trace.failure->cause != Cause::unsupported)
      trace.failure->node = graph.lastNode();
    if (!target_.fuses()) cutAtWrongType(graph, trace);
    // The first stage of the backend's own stands for it, as when training goes on from it.
    const std::size_t first = target_.usesTorch() ? 1 : 0;
    if (trace.stages.size() > first) trace.entries = trace.stages[first].entries;
    return trace;
  }

  // The reference must not read a tensor of another shape than it expects.
  static void cutAtWrongType(const Graph& graph, Trace& trace) {
    bool isCut = false;
    for (ValueId id = 0; id < graph.size(); ++id) {
      if (graph[id].op == nullptr) continue;
      if (isCut) trace[id].value.reset();
      if (isCut || (trace[id].value && trace[id].value->type == graph[id].type)) continue;
      isCut = true;
      if (trace[id].value) trace.failure.reset();
    }
  }

  Target target_;
  std::string name_;
  double hangSeconds_;
  std::unique_ptr<Interpreter> interpreter_;
  bool wasKilled_ = false;
  bool hasTriedCommand_ = false;
};

}  // namespace

Inspection inspect(const Target& target) {
  const std::string python = printable(target.python);
  Interpreter interpreter(target.python);
  interpreter.send({{"modules", modulesOf(target)}, {"queries", !target.fuses()}});
  Inspection inspection;
  try {
    inspection = parseInspection(interpreter.receive(kInspectionSeconds));
  } catch (const WorkerDied& lost) {
    refuse("the backend ", quote(target.name()), " needs Python 3.8 or later, and '", python, "' ",
           wasNotFound(lost.status) ? "was not found" : lost.what, "; name another as ",
           target.name(), "@PYTHON", interpreter.output().empty() ? "" : "\n",
           printable(plainText(interpreter.output())));
  }
  std::vector<std::string> missing;
  for (const auto& [module, version] : inspection.versions) {
    if (version.empty()) missing.push_back(module == "onnx" ? "onnx onnxscript" : module);
  }
  require(missing.empty(), "the backend ", quote(target.name()), " is not installed; run '", python,
          " -m pip install ", join(missing, " "), "', or name another Python as ", target.name(),
          "@PYTHON");
  return inspection;
}

std::unique_ptr<Backend> open(const Target& target, double hangSeconds) {
  return std::make_unique<PythonBackend>(target, hangSeconds);
}

}  // namespace opdrift::python
