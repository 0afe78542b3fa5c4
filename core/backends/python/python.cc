#include "core/backends/python/python.h"

#include <sys/wait.h>

#include <nlohmann/json.hpp>

#include "core/backends/python/interpreter.h"
#include "core/backends/python/request.h"
#include "core/graph/batch.h"
#include "core/graph/generic_call.h"
#include "core/ir/parse.h"

namespace opdrift::python {
namespace {

using Cause = Failure::Cause;

constexpr double kExitSeconds = 120;
// Compilers keep something of every graph that they have seen.
constexpr Index kMostGrowthMb = 1024;
constexpr std::size_t kLongestQuotation = 600;
// A shell adds the signal that ended its command.
constexpr int kShellSignals = 128;
constexpr std::array<std::string_view, 2> kSimplestCalls{"add(x, x)", "relu(x)"};

// Why the backend cannot be given this program. Empty if it can.
std::string_view obstacleTo(const Graph& graph, const BackendInfo& info) {
  for (ValueId id = 0; id < graph.size(); ++id) {
    if (graph[id].op == nullptr) continue;
    const CallOptions& call = graph.callOptionsOf(id);
    if (graph[id].isGeneric())
      return "here a generic call takes only inputs and other generic calls";
    if (call.isInvalid() || call.via == CallVariant::backward || call.leadingZeroRows > 0)
      return "only the linked LibTorch is called in this way";
  }
  if (!info.exposesIntermediates && needsEagerMode(graph))
    return "a compiler is given no out= tensor, random operator or tensor in parts";
  return {};
}

void store(const Reply::Tensor& tensor, const Graph& graph, Trace& trace) {
  require(tensor.node >= 0 && tensor.node < graph.size(), "a tensor is of no node");
  Trace::Entry& entry = trace[static_cast<ValueId>(tensor.node)];
  const bool isInput = graph[static_cast<ValueId>(tensor.node)].op == nullptr;
  if (tensor.role == TensorRole::totalGradient) {
    entry.gradient = tensor.host;
    entry.gradientLayout = tensor.layout;
  } else if (tensor.role == TensorRole::operandGradient) {
    require(tensor.operand >= 0 && tensor.operand < std::ssize(entry.operandGradients),
            "a gradient is of no operand");
    entry.operandGradients[tensor.operand] = tensor.host;
  } else if (tensor.role == TensorRole::laterResult) {
    const OpDef* op = graph[static_cast<ValueId>(tensor.node)].op;
    require(!isInput && tensor.operand >= 0 && tensor.operand < std::ssize(op->laterResults),
            "a node has no such result");
    entry.laterResults.resize(op->laterResults.size());
    entry.laterResults[tensor.operand] = tensor.host;
  } else {
    require(!isInput, "an input has a result");
    entry.value = tensor.host;
    entry.layout = tensor.layout;
  }
}

// Where the parts of an input's gradient are not seen, its first use stands for them all.
void attributeInputGradients(const Graph& graph, Trace& trace) {
  const std::vector<bool> reached = graph.reachedByBackward();
  for (ValueId id = 0; id < graph.size(); ++id) {
    if (graph[id].op != nullptr || !reached[id]) continue;
    const Use use = graph.firstUseWithGradient(id);
    trace[use.node].operandGradients[use.operand] = trace[id].gradient;
  }
}

// The reference must not read a tensor of another shape than it expects.
void cutAtWrongType(const Graph& graph, Trace& trace) {
  bool isCut = false;
  for (ValueId id = 0; id < graph.size(); ++id) {
    if (graph[id].op == nullptr) continue;
    if (isCut) trace[id].value.reset();
    if (isCut || (trace[id].value && trace[id].value->type == graph[id].type)) continue;
    isCut = true;
    if (trace[id].value) trace.failure.reset();
  }
}

Observation observationOf(std::string_view body, const Experiment& experiment, ValueId node) try {
  Reply reply = parseReply(body);
  if (reply.error) {
    Observation seen = Observation::ofError(plainText(reply.error->message));
    if (reply.error->cause == Cause::unsupported) seen.status = Observation::Status::unsupported;
    return seen;
  }
  const Reply::Observed& observed = reply.observed;
  require(observed.results >= 0 && observed.results <= limits::kTensorElements &&
              observed.overwritten < std::ssize(experiment.operands),
          "a number is out of range");
  Observation seen{.results = std::vector<SharedTensor>(observed.results),
                   .isDifferentiable = observed.differentiable};
  for (Reply::Tensor& tensor : reply.tensors) {
    if (tensor.role == TensorRole::laterResult) {
      seen.identities.push_back(std::move(tensor.host));
      continue;
    }
    require(tensor.node >= 0 && tensor.node < observed.results, "a tensor is no result");
    seen.results[tensor.node] = std::move(tensor.host);
  }
  const bool isDerivative =
      !experiment.transforms.empty() && experiment.transforms[0] != Transform::vmap;
  require((isDerivative || std::ranges::count(seen.results, nullptr) == 0) &&
              seen.identities.size() % 2 == 0,
          "a result is missing");
  if (observed.overwritten >= 0)
    seen.failure = {.cause = Cause::overwrote,
                    .node = node,
                    .phase = Phase::forward,
                    .operand = static_cast<int>(observed.overwritten)};
  return seen;
} catch (const BadInput& error) {
  throw WorkerDied{Cause::died, strCat("sent rubbish in place of a reply: ", error.what())};
}

class PythonBackend : public Backend {
 public:
  PythonBackend(Installed backend, double hangSeconds)
      : backend_(std::move(backend)), hangSeconds_(hangSeconds) {
    launch();
  }

  const BackendInfo& info() const override { return backend_.info(); }

  std::function<Trace()> start(const Graph& graph, Trace trace, SyncMode syncMode,
                               Progress& /*progress*/) override {
    for (ValueId id = 0; id < graph.size(); ++id) {
      if (const Input* input = graph.program()[id].input())
        trace[id].layout = classify(input->contents.layout, input->type.shape);
    }
    const auto isOwn = [](const Statement& each) {
      return each.node() != nullptr && !each.node()->isGeneric();
    };
    if (std::ranges::none_of(graph.program(), isOwn)) return [trace] { return trace; };
    if (const std::string_view obstacle = obstacleTo(graph, info()); !obstacle.empty()) {
      trace.failure = {Cause::unsupported, -1, Phase::forward, std::string(obstacle)};
      trace.failure->wasWithheld = true;
      return [trace] { return trace; };
    }
    submit(graph, trace, syncMode);
    return [this, &graph, trace = std::move(trace), syncMode] {
      Trace done = collect(graph, trace);
      // Only a kill that comes each time, as from a lack of memory, is the program's doing.
      for (int tries = 0; wasKilled_ && tries < 2; ++tries) {
        submit(graph, trace, syncMode);
        done = collect(graph, trace);
      }
      if (done.failure && done.failure->cause != Cause::unsupported) checkAnythingWorks();
      return done;
    };
  }

  Observation observe(const Graph& graph, const Experiment& experiment,
                      Progress& /*progress*/) override {
    const ValueId node = genericCallsOf(graph).last();
    if (!info().followsTorch())
      return {Observation::Status::unsupported, "it takes no generic call"};
    if (!interpreter_) launch();
    std::string buffers;
    const nlohmann::json request{
        {"observe", experimentFor(graph, experiment, backend_.offers, buffers)}};
    try {
      interpreter_->send(request, buffers);
      return observationOf(interpreter_->receive(hangSeconds_, backend_.offers.compileSlowdown),
                           experiment, node);
    } catch (const WorkerDied& died) {
      Failure failure{died.cause, node, Phase::forward, strCat("Python ", died.what),
                      interpreter_->place().stage};
      if (WIFSIGNALED(died.status)) failure.signal = WTERMSIG(died.status);
      interpreter_.reset();
      return {
          .status = Observation::Status::refused, .message = failure.message, .failure = failure};
    }
  }

  void forgetCompilation() override { compilesAnew_ = true; }

  bool isBloated() const override {
    return interpreter_ && interpreter_->residentMb() > mbAtStart_ + kMostGrowthMb;
  }

  std::optional<Failure> shutDown() override {
    const std::unique_ptr<Interpreter> leaving = std::move(interpreter_);
    try {
      if (leaving) leaving->exit(kExitSeconds);
    } catch (const WorkerDied& died) {
      if (wasKilledFromOutside(died.status)) return std::nullopt;
      return Failure{died.cause, -1, Phase::idle, strCat("Python ", died.what, " as it shut down"),
                     strCat(kExitStage)};
    }
    return std::nullopt;
  }

 private:
  void launch() {
    interpreter_ = std::make_unique<Interpreter>(backend_.spec.python);
    interpreter_->send({{"start", toJson(backend_.spec)}});
    std::string why;
    try {
      why = parseReply(interpreter_->receive(kStartSeconds)).problem;
      mbAtStart_ = interpreter_->residentMb();
      if (why.empty()) return;
    } catch (const WorkerDied& died) {
      why = strCat("it ", died.what, '\n', interpreter_->output());
    }
    interpreter_.reset();
    refuse("the backend ", quote(info().name), " does not start in ",
           printable(backend_.spec.python), ": ", printable(plainText(why)));
  }

  void submit(const Graph& graph, const Trace& start, SyncMode syncMode) {
    wasKilled_ = false;
    if (!interpreter_) launch();
    nlohmann::json request;
    request["run"]["program"] = programFor(graph, backend_.offers);
    request["run"]["witness"] = syncMode == SyncMode::nodeByNode;
    request["run"]["anew"] = std::exchange(compilesAnew_, false);
    interpreter_->send(request, buffersOf(graph, start));
  }

  // A user's command or file that fails on everything is broken, and has found nothing.
  void checkAnythingWorks() {
    const bool isCommand = backend_.offers.needsCommand;
    if ((!isCommand && backend_.spec.file.empty()) || std::exchange(hasTriedSimplest_, true))
      return;
    std::optional<Failure> failure;
    for (const std::string_view call : kSimplestCalls) {
      const Graph graph(
          parse(strCat("opdrift 1\nx = input f32[2] values=[1,2]\ny = ", call, "\nend\n")));
      const Trace start = startingTrace(graph.program());
      submit(graph, start, SyncMode::together);
      failure = collect(graph, start).failure;
      if (!failure || failure->cause == Cause::unsupported) return;
    }
    refuse(isCommand ? "--command" : "the backend " + quote(info().name),
           " fails even on a lone add and a lone relu, so it cannot be tested: ",
           printable(failure->message));
  }

  Failure failureOf(const Reply::Error& error, const Place& place) {
    Failure failure{error.cause, error.untranslated.value_or(place.node), place.phase,
                    plainText(error.message), place.stage};
    failure.wasWithheld = error.untranslated.has_value();
    if (error.cause == Cause::refused) failure.message.insert(0, "a valid program was refused: ");
    if (error.cause == Cause::died) failure.message.insert(0, "Python lost its device: ");
    if (error.cause == Cause::died || error.cause == Cause::leaked) interpreter_.reset();
    const int status = error.commandStatus;
    if (status == 0 || !interpreter_) return failure;
    const int signal = status < 0 ? -status : status - kShellSignals;
    if (signal > 0 && signal < 32) {
      failure.cause = Cause::died;
      failure.signal = signal;
    }
    // That is where a command explains itself.
    const std::string output = interpreter_->output();
    failure.message = trim(strCat(
        "the command ",
        failure.cause == Cause::died ? strCat("died of ", signalName(signal))
                                     : strCat("exited with status ", status),
        '\n',
        plainText(output.substr(output.size() - std::min(output.size(), kLongestQuotation)))));
    return failure;
  }

  // Returns whether the run goes on.
  bool follow(const Graph& graph, const Trace& start, Place& place, Trace& trace) {
    const std::string body = interpreter_->receive(hangSeconds_, backend_.offers.compileSlowdown);
    try {
      Reply reply = parseReply(body);
      Trace& filled = reply.stage ? trace.stages.emplace_back(start) : trace;
      for (const Reply::Tensor& tensor : reply.tensors) store(tensor, graph, filled);
      if (reply.stage) {
        filled.stage = *reply.stage;
        attributeInputGradients(graph, filled);
        return true;
      }
      place = interpreter_->place();
      if (reply.error) trace.failure = failureOf(*reply.error, place);
      return false;
    } catch (const BadInput& error) {
      throw WorkerDied{Cause::died, strCat("sent rubbish in place of a reply: ", error.what())};
    }
  }

  Trace collect(const Graph& graph, const Trace& start) {
    Trace trace = start;
    Place place;
    try {
      while (follow(graph, start, place, trace)) {
      }
    } catch (const WorkerDied& died) {
      place = interpreter_->place();
      const std::string output = died.cause == Cause::died ? plainText(interpreter_->output()) : "";
      trace.failure = {died.cause, place.node, place.phase,
                       strCat(trim(strCat("Python ", died.what, '\n', output))), place.stage};
      interpreter_.reset();
      if (WIFSIGNALED(died.status)) trace.failure->signal = WTERMSIG(died.status);
      wasKilled_ = wasKilledFromOutside(died.status);
    }
    if (place.isOptional) trace.failure.reset();
    if (trace.failure && (trace.failure->node < 0 || trace.failure->node >= graph.size()))
      trace.failure->node = -1;
    if (trace.failure && trace.failure->node < 0 && trace.failure->cause != Cause::unsupported)
      trace.failure->node = graph.lastNode();
    if (info().exposesIntermediates) {
      shareLoneGradients(graph, trace);
      cutAtWrongType(graph, trace);
    }
    // The first stage of the backend's own stands for it, as when training goes on from it.
    const auto own = std::ranges::find(trace.stages, RunStage::Role::judged,
                                       [](const Trace& each) { return each.stage.role; });
    if (own != trace.stages.end()) trace.entries = own->entries;
    return trace;
  }

  Installed backend_;
  double hangSeconds_;
  std::unique_ptr<Interpreter> interpreter_;
  Index mbAtStart_ = 0;
  bool compilesAnew_ = false;
  bool wasKilled_ = false;
  bool hasTriedSimplest_ = false;
};

}  // namespace

std::unique_ptr<Backend> open(const Installed& backend, double hangSeconds) {
  return std::make_unique<PythonBackend>(backend, hangSeconds);
}

}  // namespace opdrift::python
