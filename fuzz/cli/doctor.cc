#include <iomanip>
#include <iostream>
#include <set>

#include "core/backends/cuda/emulator_library.h"
#include "core/backends/libtorch/libtorch.h"
#include "core/ir/parse.h"
#include "fuzz/cli/commands.h"
#include "fuzz/cli/seeds.h"
#include "fuzz/engine/sandbox.h"
#include "fuzz/triage/environment.h"

namespace opdrift {
namespace {

constexpr std::string_view kProbe = R"(opdrift 1
x = input f32[2,3] fill=uniform(-1,1) seed=1 grad
w = input f32[4,3] fill=uniform(-1,1) seed=2 grad
y = linear(x, w)
backward y f32[2,4] fill=uniform(-1,1) seed=3
end)";

void row(std::string_view label, std::string_view text) {
  std::cout << std::left << std::setw(13) << label << ' ' << text << '\n' << std::flush;
}

// Runs a small program, which is the only sure test. Throws BadInput if the backend is not usable.
bool probe(const std::string& backend, const Options& given = {}) {
  Options options{.backends = {backend}};
  if (const std::optional<python::Spec> spec = python::parseSpec(backend)) {
    options.imports = given.imports;
    for (const python::Installed& each : given.pythons) {
      if (each.spec.name == spec->name && each.offers.needsCommand) options.command = given.command;
    }
  }
  options.settle();
  Sandbox sandbox(options);
  const Graph graph(parse(kProbe));
  const Verdict verdict = sandbox.check(graph);
  const Finding* finding = verdict.firstNew();
  const Gaps gaps = gapsInProgram(graph, verdict, sandbox.statistics(), sandbox.backends());
  const bool isForwardOnly =
      !options.pythons.empty() && !options.pythons[0].info().computesGradients;
  std::string outcome = isForwardOnly
                            ? "works: a linear layer agrees with the reference, forward only"
                            : "works: a linear layer and its gradients agree with the reference";
  if (!gaps.empty())
    outcome = "starts, but a linear layer was not checked: " + printable(gaps.front());
  if (finding != nullptr) outcome = "a linear layer fails with " + finding->signature();
  row(backend.substr(0, backend.find('@')), outcome);
  if (sandbox.cudaDevices() > 0)
    row("Kernel names", sandbox.whyNoKernelNames().empty()
                            ? "come from CUPTI"
                            : "none, as " + sandbox.whyNoKernelNames());
  return finding == nullptr;
}

// Only looks for them: starting one can take minutes.
void listFrameworks() {
  for (const std::string name : {"torchscript", "onnxruntime", "jittor"}) {
    const std::string_view label = name == "torchscript" ? std::string_view("torch") : name;
    try {
      Options options{.backends = {name}};
      options.settle();
      row(label, strCat("installed in ", printable(options.pythons[0].spec.python)));
    } catch (const python::Unusable& error) {
      row(label, error.why);
    }
  }
}

// Runs every seed, which is the only sure way to tell what is missing.
void listMissingKernels() {
  const emulator::Manifest& manifest = cuda::loadEmulator().manifest();
  row("Kernels",
      strCat(split(manifest.units, ' ').size(), " files of PyTorch ", manifest.release,
             manifest.hasAllKernels
                 ? ""
                 : ", those of --ops=core; './dev build --emulated-cuda=all' adds the rest"));
  Sandbox sandbox({.backends = {strCat(cuda::kEmulatedDevice)}, .usesBuiltInIssues = false});
  std::set<std::string> missing;
  for (const OpDef& op : allOperators()) missing.emplace(op.name);
  for (const std::string_view seed : seeds()) {
    if (!sandbox.check(Graph(parse(seed))).unsupported.empty()) continue;
    for (const auto& [op, counts] : sandbox.statistics().operators) {
      if (counts.wasComparedOn("cuda")) missing.erase(op);
    }
  }
  row("Missing",
      missing.empty()
          ? strCat("nothing: the seeds of all ", allOperators().size(), " operators run")
          : strCat("kernels for ", missing.size(), " of ", allOperators().size(),
                   " operators: ", join(std::vector(missing.begin(), missing.end()), ", ")));
  row("Not emulated",
      "cuDNN, fused attention and the jiterator; cuBLAS, CUB, Thrust and cuRAND are stand-ins");
}

void listTorch(const Options& options) {
  if (!libtorch::isLinked()) {
    for (const python::Installed& python : options.pythons) {
      for (const auto& [module, version] : python.offers.versions) row(module, version);
    }
    return row("Processor", processorName());
  }
  row("LibTorch",
      strCat(libtorch::version(), libtorch::builtWithCuda() ? " with CUDA" : " without CUDA",
             ", in ", libtorch::folder()));
  row("Processor", strCat(processorName(), "; kernels use ", libtorch::cpuCapability()));
}

void listPython() {
  const std::optional<std::string> python = matchingPython();
  row("Python",
      python ? strCat(*python, " has this torch")
             : strCat("none found with this torch; fuzzing needs none, and 'pip install torch==",
                      libtorch::version(), "' gives one"));
}

// Of the user's own files.
void listInactiveIssues(Options options) {
  options.usesBuiltInIssues = false;
  const Sandbox sandbox(options);
  std::set<std::string> lines;
  for (const std::string& backend : sandbox.backends()) {
    for (const KnownIssue& issue : sandbox.known().all()) {
      const bool isFor = issue.backends.empty() || std::ranges::count(issue.backends, backend) > 0;
      if (isFor && !sandbox.known().isActive(issue, backend))
        lines.insert(strCat(printable(issue.id), ", as its program does not fail so on ", backend));
    }
  }
  for (const std::string& line : lines) row("Not active", line);
}

}  // namespace

int doctor(const Options& options) {
  // First, as LibTorch looks for its CUDA hooks only once.
  const bool findsEmulator = options.backends.empty() && exists(cuda::emulatorLibrary());
  if (findsEmulator) cuda::loadEmulator();
  row("opdrift", OPDRIFT_VERSION);
  listTorch(options);
  for (const auto& [label, text] : cudaStack().describe()) row(label, text);
  bool healthy = true;
  if (options.backends.empty()) {
    healthy = probe("cpu");
    try {
      require(!findsEmulator, "the emulator takes the place of CUDA");
      healthy = probe("cuda") && healthy;
    } catch (const BadInput&) {
      row("cuda", "not usable: " + adviceOnCuda());
    }
  }
  for (const std::string& backend : options.backends) healthy = probe(backend, options) && healthy;
  if (findsEmulator) healthy = probe(strCat(cuda::kEmulatedDevice)) && healthy;
  if (findsEmulator || options.isEmulated()) listMissingKernels();
  if (libtorch::isLinked()) listPython();
  if (!options.wasGiven("--backends=")) listFrameworks();
  // An entry is kept once for each of its operators.
  const KnownIssues known = options.knownIssues();
  std::set<std::string_view> entries;
  for (const KnownIssue& issue : known.all()) entries.insert(issue.id);
  row("Known issues",
      strCat(entries.size(),
             " are listed for this release, and each is active while its own program fails"));
  if (healthy && !options.addedIssues.empty()) listInactiveIssues(options);
  return healthy ? kNothingNew : kFoundSomething;
}

}  // namespace opdrift
