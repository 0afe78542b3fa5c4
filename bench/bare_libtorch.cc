// Runs the programs that fuzz_ops --record wrote on LibTorch alone: its own allocator, no hooks,
// and nothing read back or judged. Prints the CPU-seconds that took, with and without making the
// inputs.

#include <ATen/Parallel.h>
#include <ATen/ops/empty.h>
#include <torch/csrc/autograd/autograd.h>

#include <ctime>
#include <fstream>
#include <iostream>

#include "core/backends/libtorch/dispatch.h"
#include "core/backends/libtorch/transfer.h"
#include "core/graph/graph.h"
#include "core/ir/parse.h"
#include "core/lower/lower.h"
#include "fuzz/engine/outputs.h"

using namespace opdrift;
using namespace opdrift::libtorch;

namespace {

constexpr std::size_t kProgramsAtATime = 16;

double cpuSeconds() {
  timespec now{};
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
  return static_cast<double>(now.tv_sec) + static_cast<double>(now.tv_nsec) * 1e-9;
}

at::Tensor tensorOf(const Input& input) {
  const Placement placement = place(input.contents.layout, input.type.shape);
  const at::Tensor flat = at::empty({placement.storageElements}, scalarTypeOf(input.type.dtype));
  writeElements(materialize(input.contents, input.type), placement, flat.data_ptr());
  return arrange(flat, input.type.shape, placement).set_requires_grad(input.requiresGrad);
}

template <class Body>
bool ignoringErrors(Body body) try {
  body();
  return true;
} catch (const std::exception&) {
  return false;
}

struct Job {
  Graph graph;
  Lowered lowered;
  std::vector<at::Tensor> values;
  std::vector<at::Tensor> cotangents;

  void makeInputs() {
    lowered = lower(graph, {.readsGradientOf = [](Use /*use*/) { return false; }});
    values.resize(lowered.tensors);
    for (ValueId id = 0; const Statement& statement : graph.program()) {
      if (statement.input()) values[lowered.values[id].tensor.id] = tensorOf(*statement.input());
      if (statement.cotangent) cotangents.push_back(tensorOf(*statement.cotangent));
      ++id;
    }
  }

  void run(std::span<const Step> steps) {
    for (const Step& step : steps) {
      if (const auto* call = std::get_if<AtenCall>(&step.action)) {
        const std::vector<at::Tensor> results = dispatch(*call, values);
        std::copy_n(results.begin(), step.results, values.begin() + step.result.id);
      } else if (const auto* copy = std::get_if<Step::WritableCopy>(&step.action)) {
        values[step.result.id] = values[copy->of.id].clone();
      } else if (const auto* empty = std::get_if<Step::Empty>(&step.action)) {
        const Placement placement = place(empty->layout, empty->type.shape);
        at::Tensor flat = at::empty({placement.storageElements}, scalarTypeOf(empty->type.dtype));
        if (empty->isZeroed) flat.zero_();
        values[step.result.id] = arrange(std::move(flat), empty->type.shape, placement);
      }
    }
  }

  void run() {
    if (at::get_num_threads() != graph.threads())
      at::set_num_threads(static_cast<int>(graph.threads()));
    // A release may lack a dtype or a gradient.
    ignoringErrors([&] {
      forward();
      backward();
    });
    values.clear();
    cotangents.clear();
  }

  void forward() {
    for (ValueId id = 0; id < graph.size(); ++id) {
      if (!graph[id].isInvalid) {
        run(lowered.forwardOf(id));
      } else if (graph.callOptionsOf(id).invalid != Invalid::attributes) {
        // Invalid attributes may ask for any amount of memory, and nothing here would stop that.
        ignoringErrors([&] { run(lowered.forwardOf(id)); });
      }
    }
  }

  void backward() {
    std::vector<at::Tensor> outputs;
    std::vector<at::Tensor> wanted;
    std::vector<ValueId> ids;
    for (ValueId id = 0; id < graph.size(); ++id) {
      const at::Tensor& tensor = values[lowered.values[id].tensor.id];
      if (graph.program()[id].cotangent) outputs.push_back(tensor);
      const bool isLeaf = graph[id].op == nullptr && graph[id].needsGrad;
      if (!isLeaf && !lowered.values[id].gradOutput) continue;
      wanted.push_back(tensor);
      ids.push_back(id);
    }
    if (outputs.empty()) return;
    const std::vector<at::Tensor> gradients =
        torch::autograd::grad(outputs, wanted, cotangents, false, false, true);
    for (std::size_t k = 0; k < ids.size(); ++k) {
      const TensorRef gradOutput = lowered.values[ids[k]].gradOutput;
      if (!gradOutput || !gradients[k].defined()) continue;
      values[gradOutput.id] = gradients[k];
      run(lowered.backwardOf(ids[k]));
    }
  }
};

std::vector<Job> readJobs(std::istream& file) {
  std::vector<Job> jobs;
  std::string text;
  for (std::string line; jobs.size() < kProgramsAtATime && std::getline(file, line);) {
    text += line + '\n';
    if (line != "end") continue;
    // It might corrupt the heap, so it counts as a program that costs nothing.
    const bool isRisky = text.find(kRecordedRisk) != std::string::npos;
    jobs.push_back({isRisky ? Graph() : Graph(parse(text))});
    text.clear();
  }
  return jobs;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  setenv("KMP_BLOCKTIME", "0", 0);  // As in fuzz_ops. Idle threads would spin.
  struct Silence : c10::WarningHandler {
    void process(const c10::Warning& /*warning*/) override {}
  } silence;
  c10::WarningUtils::set_warning_handler(&silence);
  std::ifstream file(argv[1]);
  Index programs = 0;
  Index elements = 0;
  double inputs = 0;
  double kernels = 0;
  for (std::vector<Job> jobs; !(jobs = readJobs(file)).empty(); programs += std::ssize(jobs)) {
    for (const Job& job : jobs) elements += job.graph.elements();
    const double start = cpuSeconds();
    for (Job& job : jobs) job.makeInputs();
    const double made = cpuSeconds();
    for (Job& job : jobs) job.run();
    inputs += made - start;
    kernels += cpuSeconds() - made;
  }
  std::cout << "{\"programs\": " << programs << ", \"elements\": " << elements
            << ", \"inputs\": " << inputs << ", \"kernels\": " << kernels << "}\n";
}
