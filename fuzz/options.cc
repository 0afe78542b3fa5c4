#include "fuzz/options.h"

#include <algorithm>

#include "core/backends/torch/libtorch.h"
#include "core/ir/scanner.h"
#include "fuzz/files.h"

namespace opdrift {
namespace {

double positiveNumber(std::string_view text) {
  Scanner scanner(text);
  const double value = scanner.real("a number");
  require(scanner.atEnd() && value > 0 && std::isfinite(value), quote(text),
          " is not a positive number");
  return value;
}

void setBackends(Options& options, std::string_view names) {
  options.backends.clear();
  for (const std::string_view entry : split(names, ',')) {
    const std::string_view name = trim(entry);
    if (name != "cpu" && name != "cuda" && !name.starts_with("cuda:")) {
      refuse("there is no backend ", quote(name), "; ", suggest(name, {"cpu", "cuda", "cuda:0"}));
    }
    const auto isSameKind = [&](const std::string& other) {
      return (other == "cpu") == (name == "cpu");
    };
    require(std::ranges::none_of(options.backends, isSameKind),
            "name cpu once and one CUDA device at most");
    options.backends.emplace_back(name);
  }
  // A shared fault goes under the first.
  std::ranges::sort(options.backends);
}

void setFeedback(Options& options, std::string_view name) {
  const std::vector<std::string> names{"blind", "semantic", "breakpoints"};
  const auto found = std::ranges::find(names, name);
  if (found == names.end())
    refuse("there is no feedback ", quote(name), "; ", suggest(name, names));
  options.feedback = static_cast<Feedback>(found - names.begin());
}

void setSize(Options& options, std::string_view value) {
  if (value != "giant") return options.selection.selectSize(positiveNumber(value));
  options.selection.selectGiant();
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
  if (usesBuiltInIssues) {
    for (KnownIssue& issue : parseKnownIssues(builtInKnownIssues()))
      issues.push_back(std::move(issue));
  }
  std::erase_if(issues, [](const KnownIssue& issue) {
    return !issue.kernels.empty() &&
           std::ranges::count(issue.kernels, libtorch::cpuCapability()) == 0;
  });
  return {strict, tolerance, KnownIssues(std::move(issues), libtorch::version())};
}

const std::vector<OptionSpec>& optionSpecs() {
  using Value = std::string_view;
  static const std::vector<OptionSpec> specs{
      {"--backends", "cpu,cuda", "What to run. Default: cpu, and cuda when a GPU is usable",
       setBackends},
      {"--ops", "elu,pool", "Only these operators or families, plus the views that a graph needs",
       [](Options& o, Value value) { o.selection.selectOperators(value); }},
      {"--dtypes", "f32,bf16", "Only these element types",
       [](Options& o, Value value) { o.selection.selectDTypes(value); }},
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
      {"--feedback", "semantic", "What keeps an input in the corpus: semantic or blind",
       setFeedback},
      {"--count-blocks", "", "Count the blocks of LibTorch that fuzzing reaches",
       [](Options& o, Value) { o.countsBlocks = true; }},
      {"--node-by-node", "", "Wait for the GPU after every node, not once a program",
       [](Options& o, Value) { o.pace = Pace::nodeByNode; }},
      {"--stats", "stats.json", "Write the closing statistics to this file, as JSON",
       [](Options& o, Value value) { o.statisticsFile = value; }},
  };
  return specs;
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
