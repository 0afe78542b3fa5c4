#include "fuzz/engine/options.h"

#include <algorithm>

#include "core/backends/cuda/emulator_library.h"
#include "core/backends/libtorch/libtorch.h"
#include "core/ir/scanner.h"
#include "fuzz/engine/files.h"
#include "fuzz/engine/log.h"
#include "fuzz/engine/outputs.h"

namespace opdrift {
namespace {

double positiveNumber(std::string_view text) {
  Scanner scanner(text);
  const double value = scanner.real("a number");
  require(scanner.atEnd() && value > 0 && std::isfinite(value), quote(text),
          " is not a positive number");
  return value;
}

// With no device number and no path.
std::string plainNameOf(std::string_view backend) {
  if (const std::optional<Target> target = parseTarget(backend)) return target->name();
  const bool isNumbered = backend.starts_with("cuda:") &&
                          backend.find_first_not_of("0123456789", 5) == std::string_view::npos;
  if (backend == "cpu" || backend == "cuda" || backend == cuda::kEmulatedDevice || isNumbered)
    return strCat(backend.substr(0, 4));
  std::vector<std::string> names{"cpu", "cuda", "cuda:0", strCat(cuda::kEmulatedDevice)};
  names.insert(names.end(), kFrameworkNames.begin(), kFrameworkNames.end());
  refuse("there is no backend ", quote(backend), "; ",
         suggest(backend.substr(0, backend.find('@')), names));
}

void setBackends(Options& options, std::string_view names) {
  options.backends.clear();
  for (const std::string_view entry : split(names, ',')) {
    const std::string name = plainNameOf(trim(entry));
    require(std::ranges::count(options.backends, name, plainNameOf) == 0,
            parseTarget(name) ? "name each backend once; 'opdrift bisect' compares environments"
                              : "name cpu once and one CUDA device at most");
    options.backends.emplace_back(trim(entry));
  }
  // A shared fault goes under the first.
  std::ranges::sort(options.backends, {}, [](const std::string& backend) {
    const std::optional<Target> target = parseTarget(backend);
    return std::pair(target ? static_cast<int>(target->framework) : -1, backend);
  });
}

// The one on the PATH is the user's choice, if it has the framework.
PythonBackend inspected(Target target) {
  if (!target.python.empty()) return {target, python::inspect(target)};
  target.python = "python3";
  try {
    return {target, python::inspect(target)};
  } catch (const BadInput&) {
    const std::vector<std::string> beside = pythonsBesideLibTorch();
    if (beside.empty() || !target.usesTorch()) throw;
    target.python = beside.front();
    return {target, python::inspect(target)};
  }
}

// The issues that hold for one backend, under its name. PyTorch's own kernels are at work in every
// backend that imports it: in `torch` for all it computes, and elsewhere in the eager stage.
std::vector<KnownIssue> issuesFor(const PythonBackend& python, const std::vector<KnownIssue>& all) {
  const Target& target = python.target;
  const bool hasLinkedKernels =
      !target.cudaDevice && releaseIn(python.version()) == releaseIn(libtorch::version());
  std::vector<KnownIssue> issues;
  for (const KnownIssue& issue : all) {
    const bool isOwn =
        issue.backends.empty() || std::ranges::count(issue.backends, target.name()) > 0;
    const bool isInherited =
        target.usesTorch() && (issue.handling != Handling::run || !target.fuses()) &&
        std::ranges::count(issue.backends, target.cudaDevice ? "cuda" : "cpu") > 0;
    if (!isOwn && !isInherited) continue;
    KnownIssue& copy = issues.emplace_back(issue);
    copy.backends = {target.name()};
    copy.followsCpu = !isOwn && hasLinkedKernels;
    // Python has no guard pages, so there a stray access need not show.
    if (!isOwn && !hasLinkedKernels && issue.handling != Handling::run) copy.program.clear();
  }
  return issues;
}

// Parsed once, as each sandbox that is forked needs them.
template <std::string_view (*File)()>
const std::vector<KnownIssue>& builtIn() {
  static const auto& issues = *new std::vector(parseKnownIssues(File()));
  return issues;
}

void setFeedback(Options& options, std::string_view name) {
  const std::vector<std::string> names{"blind", "semantic", "kernels"};
  const auto found = std::ranges::find(names, name);
  if (found == names.end())
    refuse("there is no feedback ", quote(name), "; ", suggest(name, names));
  options.feedback = static_cast<Feedback>(found - names.begin());
}

void setSize(Options& options, std::string_view value) {
  if (value != "giant") return options.generator.selectSize(positiveNumber(value));
  options.generator.selectGiant();
  options.hangSeconds = kGiantHangSeconds;
}

void setKnown(Options& options, std::string_view value) {
  if (value == "off") {
    options.usesBuiltInIssues = false;
    return;
  }
  try {
    for (KnownIssue& issue : parseKnownIssues(readFile(value)))
      options.addedIssues.push_back(std::move(issue));
  } catch (const BadInput& error) {
    refuse(printable(value), ": ", error.what(),
           " (--known takes 'off' or a file of known issues)");
  }
}

}  // namespace

Rules Options::rules() const {
  std::vector<KnownIssue> issues = addedIssues;
  // The simulated device of the tests runs the CPU's kernels.
  const bool cudaIsCpu = std::getenv("OPDRIFT_CUDA_IS_SIMULATED") != nullptr;
  const auto addAll = [&](const std::vector<KnownIssue>& file) {
    for (KnownIssue issue : file) {
      if (cudaIsCpu && std::ranges::count(issue.backends, "cpu") > 0) {
        KnownIssue& simulated = issues.emplace_back(issue);
        simulated.backends = {"cuda"};
        // Its tensors share an allocation, where a witness's stray read may go unseen.
        if (issue.handling == Handling::isolate) simulated.program.clear();
      }
      issues.push_back(std::move(issue));
    }
  };
  if (usesBuiltInIssues) {
    addAll(builtIn<builtInKnownIssues>());
    addAll(builtIn<builtInCudaIssues>());
    addAll(builtIn<builtInOldIssues>());
    if (!pythons.empty()) addAll(builtIn<builtInPythonIssues>());
  }
  std::erase_if(issues, [&](const KnownIssue& issue) {
    return (onlyIssue && issue.fingerprint != *onlyIssue) ||
           (!issue.kernels.empty() &&
            std::ranges::count(issue.kernels, libtorch::cpuCapability()) == 0);
  });
  KnownIssues known;
  for (const PythonBackend& python : pythons)
    known.add(issuesFor(python, issues), python.version());
  std::erase_if(issues, [](KnownIssue& issue) {
    if (issue.backends.empty()) issue.backends = {"cpu", "cuda"};
    std::erase_if(issue.backends,
                  [](const std::string& name) { return parseTarget(name).has_value(); });
    return issue.backends.empty();
  });
  known.add(std::move(issues), libtorch::version());
  return {strict, tolerance, std::move(known)};
}

Options Options::isolatedOn(const std::string& backend) const {
  Options own = *this;
  const auto named = std::ranges::find(backends, backend, plainNameOf);
  own.backends = {named != backends.end() ? *named : backend};
  std::erase_if(own.pythons,
                [&](const PythonBackend& each) { return each.target.name() != backend; });
  own.generator = {};
  own.keepsKernelCoverage = false;
  own.isIsolated = true;
  return own;
}

void Options::settle() {
  pythons.clear();
  generator.capabilities.longRows = std::ranges::count(backends, "cuda", plainNameOf) > 0;
  if (isEmulated()) cuda::loadEmulator();
  if (isEmulated() && !wasGiven("--feedback=")) feedback = Feedback::kernels;
  require(feedback != Feedback::kernels || isEmulated(), "--feedback=kernels needs the backend ",
          cuda::kEmulatedDevice);
  require(!isEmulated() || !generator.isGiant(), "--size=giant is too large to emulate");
  for (const std::string& backend : backends) {
    std::optional<Target> target = parseTarget(backend);
    if (!target) continue;
    if (target->framework == Framework::command) target->command = command;
    require(target->framework != Framework::command || !command.empty(),
            "the backend 'command' needs --command, as in --command='my-compiler {model}'");
    const PythonBackend& python = pythons.emplace_back(inspected(*target));
    BackendCapabilities& capabilities = generator.capabilities;
    capabilities.rawCalls = false;
    capabilities.outVariants = capabilities.outVariants && !target->fuses();
    capabilities.compiles = capabilities.compiles || (target->fuses() && target->usesTorch());
    if (!target->fuses()) capabilities.leakProbes = python.offers.leakProbes;
    if (!target->usesTorch() && !wasGiven("--ops=")) generator.selectOperators("core,sgd");
    if (!target->usesTorch() && !wasGiven("--dtypes=")) generator.selectDTypes("f32");
  }
  require(
      command.empty() || findPython("command") != nullptr || findPython("command:cuda") != nullptr,
      "--command needs --backends=command");
  require(pythons.empty() || !generator.isGiant(), "--size=giant is for the backends cpu and cuda");
  // One costs as much as fifty other programs, and core is for speed.
  const bool isCore = generator.operatorNames() == std::vector<std::string>{"core"} || isEmulated();
  if (pythons.empty() && !wasGiven("--size="))
    generator.capabilities.layers = isCore ? 1.0 / 1500 : 1.0 / 150;
}

void Options::fitToEmulator() {
  keepsToCoreKernels =
      isEmulated() && !wasGiven("--ops=") && !cuda::loadEmulator().manifest().hasAllKernels;
  if (keepsToCoreKernels) generator.selectOperators("core");
}

bool Options::isEmulated() const { return std::ranges::count(backends, cuda::kEmulatedDevice) > 0; }

bool Options::wasGiven(std::string_view option) const {
  return std::ranges::any_of(arguments,
                             [&](const std::string& given) { return given.starts_with(option); });
}

const PythonBackend* Options::findPython(std::string_view backend) const {
  const auto found = std::ranges::find(
      pythons, backend, [](const PythonBackend& each) { return each.target.name(); });
  return found != pythons.end() ? &*found : nullptr;
}

std::vector<std::string> pythonsBesideLibTorch() {
  // LibTorch is a conda prefix, or PREFIX/lib/pythonX.Y/site-packages/torch.
  const std::filesystem::path folder = libtorch::folder();
  std::vector<std::string> pythons;
  for (const std::filesystem::path& path :
       {folder / "bin/python", folder / "../../../../bin/python"}) {
    if (std::error_code ignored; exists(path, ignored))
      pythons.push_back(path.lexically_normal().string());
  }
  return pythons;
}

const std::vector<OptionSpec>& optionSpecs() {
  using Value = std::string_view;
  static const std::vector<OptionSpec> specs{
      {"--backends", "cpu,cuda",
       "What to run: cpu, cuda, cuda:emulated, or NAME[:DEVICE][@PYTHON] for torch, torchscript, "
       "compile, "
       "onnxruntime, command or jittor. Default: cpu, and cuda when a GPU is usable",
       setBackends},
      {"--command", "'cc {model}'", "The ONNX compiler that the backend 'command' runs",
       [](Options& o, Value value) { o.command = parseCommand(value); }},
      {"--ops", "elu,pool", "Only these operators or families, plus the views that a graph needs",
       [](Options& o, Value value) { o.generator.selectOperators(value); }},
      {"--dtypes", "f32,bf16", "Only these element types",
       [](Options& o, Value value) { o.generator.selectDTypes(value); }},
      {"--size", "10", "Make tensors this many times the usual size, or past 2^31 elements (giant)",
       setSize},
      {"--known", "off",
       "Report known issues too (off), or add a file of them to the built-in list", setKnown},
      {"--strict", "", "Also report disputed kinds, such as overflow inside an operator",
       [](Options& o, Value) { o.strict = true; }},
      {"--tolerance", "0.1", "Also limit the plain end-to-end Chebyshev distance",
       [](Options& o, Value value) { o.tolerance = positiveNumber(value); }},
      {"--hang-seconds", "15", "How long one operator may run before it counts as a hang",
       [](Options& o, Value value) { o.hangSeconds = positiveNumber(value); }},
      {"--feedback", "semantic",
       "What keeps an input in the corpus: semantic, kernels (the default with cuda:emulated) "
       "or blind",
       setFeedback},
      {"--node-by-node", "", "Wait for the GPU after every node, not once a program",
       [](Options& o, Value) { o.syncMode = SyncMode::nodeByNode; }},
      {"--stats", "stats.json", "Write the closing statistics to this file, as JSON",
       [](Options& o, Value value) { checkOutput(o.statisticsFile = value, Output::statistics); }},
  };
  return specs;
}

void warnOfReplacedOptions(const std::vector<std::string>& arguments) {
  const auto nameOf = [](const std::string& each) { return each.substr(0, each.find('=')); };
  for (auto given = arguments.begin(); given != arguments.end(); ++given) {
    const auto later = std::ranges::find(given + 1, arguments.end(), nameOf(*given), nameOf);
    if (later != arguments.end() && *later != *given && nameOf(*given) != "--known")
      logWarning(strCat(printable(*later), " takes the place of ", printable(*given)));
  }
}

void applyOption(Options& options, std::string_view argument) {
  const std::size_t equals = argument.find('=');
  const std::string_view name = argument.substr(0, equals);
  const std::string_view value =
      equals == std::string_view::npos ? "" : argument.substr(equals + 1);
  const auto spec = std::ranges::find(optionSpecs(), name, &OptionSpec::name);
  if (spec == optionSpecs().end()) {
    std::vector<std::string> names;
    for (const OptionSpec& known : optionSpecs()) names.push_back(known.name);
    refuse("there is no option ", quote(name), "; ", suggest(name, names));
  }
  if (spec->example.empty()) {
    require(equals == std::string_view::npos, name, " takes no value");
  } else {
    require(!value.empty(), name, " needs a value, as in ", name, '=', spec->example);
  }
  try {
    spec->apply(options, value);
    options.arguments.emplace_back(argument);
  } catch (const BadInput& error) {
    refuse(name, ": ", error.what());
  }
}

}  // namespace opdrift
