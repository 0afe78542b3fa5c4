#include "fuzz/engine/options.h"

#include <algorithm>
#include <filesystem>

#include "core/backends/cuda/emulator_library.h"
#include "core/backends/cuda/stack.h"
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
  if (const std::optional<python::Spec> spec = python::parseSpec(backend))
    return spec->nameInSignatures();
  const bool isNumbered = backend.starts_with("cuda:") &&
                          backend.find_first_not_of("0123456789", 5) == std::string_view::npos;
  if (backend == "cpu" || backend == "cuda" || backend == cuda::kEmulatedDevice || isNumbered)
    return strCat(backend.substr(0, 4));
  std::vector<std::string> names{"cpu", "cuda", "cuda:0", strCat(cuda::kEmulatedDevice)};
  names.insert(names.end(), python::builtInBackends().begin(), python::builtInBackends().end());
  const std::string_view name = backend.substr(0, backend.find('@'));
  const std::string file = strCat(name, ".py");
  if (std::error_code ignored; std::filesystem::exists(file, ignored)) names = {file};
  refuse("there is no backend ", quote(backend), " (a file's name must end in .py); ",
         suggest(name, names));
}

void setBackends(Options& options, std::string_view names) {
  options.backends.clear();
  for (const std::string_view entry : split(names, ',')) {
    const std::string name = plainNameOf(trim(entry));
    require(std::ranges::count(options.backends, name, plainNameOf) == 0,
            !isLinkedBackend(name)
                ? "name each backend once; 'opdrift bisect' compares environments"
                : "name cpu once and one CUDA device at most");
    options.backends.emplace_back(trim(entry));
  }
  // A shared fault goes under the first.
  std::ranges::sort(options.backends, {}, [](const std::string& backend) {
    const std::optional<python::Spec> spec = python::parseSpec(backend);
    const std::vector<std::string>& order = python::builtInBackends();
    return std::pair(spec ? std::ranges::find(order, spec->name) - order.begin() : -1, backend);
  });
}

// The one on the PATH is the user's choice, if it has the framework.
python::Installed inspected(python::Spec spec) {
  if (!spec.python.empty()) return python::inspect(spec);
  // The wheel's command names the Python that it is installed in.
  const char* own = std::getenv("OPDRIFT_PYTHON");
  spec.python = own != nullptr ? own : "python3";
  try {
    return python::inspect(spec);
  } catch (const python::Unusable& error) {
    const std::vector<std::string> beside = pythonsBesideLibTorch();
    if (beside.empty() || !error.lacksTorch) throw;
    spec.python = beside.front();
    return python::inspect(spec);
  }
}

void addImport(Options& options, std::string_view module) {
  // The name goes into scripts.
  const auto isName = [](std::string_view part) {
    return !part.empty() && std::isdigit(static_cast<unsigned char>(part[0])) == 0 &&
           std::ranges::all_of(part,
                               [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; });
  };
  require(std::ranges::all_of(split(module, '.'), isName), quote(module),
          " is not the name of a module, such as torch_npu; give the option once for each");
  options.imports.emplace_back(module);
}

// An entry may name a backend's file that this run lacks, as NAME.py. Any other name that is not
// known here is a slip.
void checkBackendNames(const KnownIssue& issue, const std::vector<python::Installed>& pythons) {
  std::vector<std::string> known{"cpu", "cuda"};
  known.insert(known.end(), python::builtInBackends().begin(), python::builtInBackends().end());
  for (const python::Installed& each : pythons) known.push_back(each.spec.name);
  for (const std::string& name : issue.backends) {
    const std::string head = name.substr(0, name.find(':'));
    require(head.ends_with(".py") ||
                (std::ranges::count(known, head) > 0 && (head == name || !isLinkedBackend(head))),
            "--known: ", quote(issue.id), ": \"backends\" cannot hold ", quote(name), "; ",
            suggest(name, known));
  }
}

void applyDefaults(const python::Installed& backend, const Options& options,
                   GeneratorConfig& generator) {
  const python::Description& offers = backend.offers;
  try {
    if (!offers.operators.empty() && !options.wasGiven("--ops="))
      generator.selectOperators(offers.operators);
    if (!offers.dtypes.empty() && !options.wasGiven("--dtypes=")) {
      generator.selectDTypes(offers.dtypes);
      generator.capabilities.lackOtherFloats = true;
    }
  } catch (const BadInput& error) {
    refuse("in the backend ", quote(backend.info().name), ": ", error.what());
  }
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
           std::filesystem::is_regular_file(value)
               ? ""
               : " (--known takes 'off' or a file of known issues)");
  }
}

}  // namespace

Options Options::isolatedOn(const std::string& backend) const {
  Options own = *this;
  const auto named = std::ranges::find(backends, backend, plainNameOf);
  own.backends = {named != backends.end() ? *named : backend};
  std::erase_if(own.pythons,
                [&](const python::Installed& each) { return each.info().name != backend; });
  own.generator = {};
  own.keepsKernelCoverage = false;
  own.isIsolated = true;
  return own;
}

void Options::addPython(python::Spec spec) {
  spec.command = command;
  spec.imports = imports;
  const python::Description& offers = pythons.emplace_back(inspected(std::move(spec))).offers;
  const BackendInfo& backend = offers.info;
  BackendCapabilities& capabilities = generator.capabilities;
  capabilities.rawCalls = capabilities.genericCalls = false;
  capabilities.outVariants = capabilities.outVariants && backend.exposesIntermediates;
  capabilities.compiles =
      capabilities.compiles || (!backend.exposesIntermediates && backend.usesTorch);
  if (!backend.exposesIntermediates) capabilities.hidesIntermediates = true;
  if (!backend.followsTorch()) capabilities.definesNonFinite = false;
  if (backend.exposesIntermediates) capabilities.leakProbes = offers.leakProbes;
  capabilities.decompositions = capabilities.decompositions || backend.exposesIntermediates;
  // Only to refuse a slip in the file at once.
  GeneratorConfig unused;
  applyDefaults(pythons.back(), *this, unused);
}

void Options::settle() {
  pythons.clear();
  if (backends.empty() && !libtorch::isLinked()) {
    backends = {"torch"};
    if (!cuda::listGpus().empty()) backends.emplace_back("torch:cuda");
  }
  generator.capabilities.genericCalls = !isEmulated();
  const bool namesCuda = std::ranges::count(backends, "cuda", plainNameOf) > 0;
  generator.capabilities.longRows = namesCuda;
  // LibTorch must not be asked: it would settle on its CUDA hooks before an emulator has loaded.
  const bool mayUseGpu =
      backends.empty() &&
      exists(std::filesystem::path(libtorch::folder()) / "lib/libtorch_cuda.so") &&
      cuda::driverVersion() > 0;
  if (!namesCuda && !mayUseGpu) generator.leaveOutCudaOperators();
  if (isEmulated()) cuda::loadEmulator();
  if (isEmulated() && !wasGiven("--feedback=")) feedback = Feedback::kernels;
  require(feedback != Feedback::kernels || isEmulated(), "--feedback=kernels needs the backend ",
          cuda::kEmulatedDevice);
  require(!isEmulated() || !generator.isGiant(), "--size=giant is too large to emulate");
  for (const std::string& backend : backends) {
    if (std::optional<python::Spec> spec = python::parseSpec(backend)) addPython(std::move(*spec));
  }
  generator.capabilities.gradients =
      pythons.empty() || pythons.size() < backends.size() ||
      std::ranges::any_of(pythons, [](const auto& each) { return each.info().computesGradients; });
  const auto needsCommand = [](const python::Installed& each) { return each.offers.needsCommand; };
  require(command.empty() || std::ranges::any_of(pythons, needsCommand),
          "--command needs --backends=command");
  require(imports.empty() || !pythons.empty(),
          "--import is for a backend in Python, as in --backends=torch:DEVICE");
  for (const KnownIssue& issue : addedIssues) checkBackendNames(issue, pythons);
  require(pythons.empty() || !generator.isGiant(), "--size=giant is for the backends cpu and cuda");
  // One costs as much as fifty other programs, and core is for speed.
  const bool isCore = generator.operatorNames() == std::vector<std::string>{"core"} || isEmulated();
  if (pythons.empty() && !wasGiven("--size="))
    generator.capabilities.layers = isCore ? 1.0 / 1500 : 1.0 / 150;
  // Every model runs them, and an even share would leave them a twentieth of the programs.
  const bool isOverAll =
      generator.operatorNames() == std::vector<std::string>{"all"} && !wasGiven("--dtypes=");
  if (isOverAll && generator.capabilities.genericCalls) generator.capabilities.core = 0.4;
}

void Options::fitForFuzzing() {
  for (const python::Installed& each : pythons) applyDefaults(each, *this, generator);
  keepsToCoreKernels =
      isEmulated() && !wasGiven("--ops=") && !cuda::loadEmulator().manifest().hasAllKernels;
  if (keepsToCoreKernels) generator.selectOperators("core");
}

bool Options::isEmulated() const { return std::ranges::count(backends, cuda::kEmulatedDevice) > 0; }

bool Options::wasGiven(std::string_view option) const {
  return std::ranges::any_of(arguments,
                             [&](const std::string& given) { return given.starts_with(option); });
}

const python::Installed* Options::findPython(std::string_view backend) const {
  const auto found = std::ranges::find(
      pythons, backend, [](const python::Installed& each) { return each.info().name; });
  return found != pythons.end() ? &*found : nullptr;
}

std::vector<std::string> pythonsBesideLibTorch() {
  // LibTorch is a conda prefix, or PREFIX/lib/pythonX.Y/site-packages/torch.
  const std::filesystem::path folder = libtorch::folder();
  std::vector<std::string> pythons;
  if (!libtorch::isLinked()) return pythons;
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
       "compile, onnxruntime, onnxruntime_direct, iree_direct, command, jittor or your own "
       "NAME.py. Default: "
       "cpu, and cuda when a GPU is usable",
       setBackends},
      {"--command", "'cc {model}'", "The ONNX compiler that the backend 'command' runs",
       [](Options& o, Value value) { o.command = python::parseCommand(value); }},
      {"--import", "torch_npu",
       "A module for each Python backend to import, such as one that registers a device",
       addImport},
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
    if (later != arguments.end() && *later != *given && nameOf(*given) != "--known" &&
        nameOf(*given) != "--import")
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
