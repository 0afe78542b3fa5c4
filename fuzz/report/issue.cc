#include "fuzz/report/issue.h"

#include <spdlog/fmt/fmt.h>

#include <algorithm>

#include "fuzz/report/check.h"
#include "fuzz/report/prose.h"
#include "oracles/explain.h"
#include "oracles/fixed_tolerance.h"

namespace opdrift {
namespace {

// The fence is longer than any run of backticks inside, so the text cannot close it.
std::string fenced(std::string_view language, std::string_view text) {
  std::string fence = "```";
  while (text.find(fence) != std::string_view::npos) fence += '`';
  return strCat(fence, language, '\n', printable(trim(text)), '\n', fence, "\n\n");
}

// Text from a user or a backend. A template can only put it in a fence, as {name:language}. If it
// is empty, so is its section.
struct Quoted {
  std::string_view heading;
  std::string text;
};

}  // namespace
}  // namespace opdrift

template <>
struct fmt::formatter<opdrift::Quoted> {
  std::string language;

  auto parse(format_parse_context& context) {
    const auto* end = std::find(context.begin(), context.end(), '}');
    language.assign(context.begin(), end);
    return end;
  }
  auto format(const opdrift::Quoted& quoted, format_context& context) const {
    if (quoted.text.empty()) return context.out();
    const std::string section =
        opdrift::strCat(quoted.heading, quoted.heading.empty() ? "" : "\n\n",
                        opdrift::fenced(language, quoted.text));
    return std::copy(section.begin(), section.end(), context.out());
  }
};

namespace opdrift {
namespace {

std::string valuesSection(const BugReport& record, const Graph& graph) {
  const Finding& finding = record.finding;
  const WorstElement& worst = *finding.worst;
  const Evidence& evidence = worst.evidence;
  std::string out =
      strCat("In ", describePart(finding, graph), ", ", std::max<Index>(worst.wrong, 1), " of ",
             worst.elements, worst.wrong > 1 ? " elements are" : " elements is",
             evidence.equalInputElement ? " at odds with the rest.\n\n" : " wrong.\n\n",
             "| Element | Expected | Actual | Rounding allows |\n| --- | --- | --- | --- |\n");
  int rows = 0;
  for (const Sample& sample : evidence.samples) {
    if (!(sample.distance > 1) || ++rows > 8) continue;
    out += strCat("| `", coordinatesOf(sample.index, evidence.shape), "` | ", sample.reference,
                  " | ", sample.actual, " | ",
                  sample.bound > 0 ? "±" + roughly(sample.bound) : "nothing", " |\n");
  }
  out += "\n**Why this is not rounding.** ";
  if (finding.detail == kToleranceDetail) {
    return out +
           "It may be: this is a fixed limit on the whole graph, and no single operator is out of "
           "its bound.\n\n";
  }
  if (finding.against == Against::differences) {
    return strCat(out,
                  "The expected value is a central difference in float64. The function is smooth "
                  "here: a longer step "
                  "gives the same slope, the slopes on both sides agree, and those along other "
                  "directions add up.",
                  finding.isRightNearby
                      ? " A little way from this point, the derivative is right.\n\n"
                      : "\n\n");
  }
  if (finding.against != Against::reference) {
    return strCat(out, "The expected values are ",
                  finding.against == Against::definition ? "" : "those of ",
                  describeWitness(finding),
                  ". The allowance covers the dtype's rounding, and how far the results move when "
                  "each operand moves by several roundoffs.\n\n");
  }
  if (evidence.equalInputElement) {
    return strCat(out, "Element `", coordinatesOf(*evidence.equalInputElement, evidence.shape),
                  "` has the same input and the same upstream "
                  "gradient, and gets the expected value. Either convention would be fine, but not "
                  "both in one tensor.\n\n");
  }
  out +=
      finding.isInBackward()
          ? (!record.backend().exposesIntermediates
                 ? "The expected values are computed in float64 from the same inputs, with no "
                   "framework. "
                 : "The expected values are computed in float64 without PyTorch, as the gradient "
                   "of the "
                   "forward pass that PyTorch ran. ")
          : "The expected values are computed in float64 from the same inputs, without PyTorch. ";
  if (std::isfinite(worst.distance) && worst.bound > 0) {
    const std::string times = worst.distance < 1e6 ? roughly(worst.distance) : "over a million";
    return strCat(out, "The error is ", times, " times the most that rounding in ",
                  info(graph[finding.node].type.dtype).torchName,
                  " can cause here, in any order of summation.\n\n");
  }
  const bool bothFinite = std::isfinite(worst.reference) && std::isfinite(finding.actual());
  if (!isFloat(graph[finding.node].type.dtype))
    return out + "The result is made of integers, so nothing is rounded.\n\n";
  return out + (bothFinite
                    ? "The operator only selects or copies values, so nothing is rounded.\n\n"
                    : "Rounding neither makes nor removes a NaN or an infinity here, as nothing "
                      "overflows.\n\n");
}

std::string outcomeSection(const BugReport& record, const Graph& graph) {
  const Finding& finding = record.finding;
  if (finding.worst && record.script.needsGuardPages) {
    return valuesSection(record, graph) +
           "**The result depends on memory outside the tensors.** So the script compiles a few "
           "lines with `c++` that give each tensor fresh pages of its own." +
           (record.script.diesOfSignal
                ? " It then dies at the stray access, before it compares any value.\n\n"
                : "\n\n");
  }
  if (finding.worst && !finding.isEmulated() && checkFor(record, graph).mayBeUnwritten) {
    if (graph[finding.node].op != nullptr &&
        graph.callOptionsOf(finding.node).via == CallVariant::out)
      return valuesSection(record, graph) +
             "**The value comes from memory that nothing wrote.** The `out=` tensor starts as "
             "NaN.\n\n";
    return valuesSection(record, graph) +
           "**The value comes from memory that nothing wrote.** It changes with what new memory "
           "holds. "
           "The script has glibc fill new memory instead (`M_PERTURB`), so it shows another wrong "
           "value. `valgrind python repro.py` reports the use of an uninitialised one.\n\n";
  }
  if (finding.worst) return valuesSection(record, graph);
  if (!finding.endsRun()) {
    return strCat("For ", describePart(finding, graph), ", ", finding.message, ".\n\n");
  }
  if (finding.kind == FindingKind::leak) {
    return "Repeating the call should leave every reference count as it was. Instead one changes "
           "by the same amount each time. A count that falls frees an object that is still in use, "
           "and one that rises never frees it.\n\n";
  }
  if (record.overwrote())
    return strCat("A call should leave its operands as they were. Here ", finding.message, ".\n\n");
  std::string out =
      finding.node >= 0 && graph[finding.node].isInvalid
          ? "The arguments are invalid, so the call should raise an error.\n\n"
          : "The arguments are valid, so the call should succeed. No rounding is involved.\n\n";
  if (record.isGeneric(graph) && finding.isCrashOrHang())
    out = "The call should succeed or, if its arguments are invalid, raise an error.\n\n";
  if (record.script.needsGuardPages) {
    out +=
        "Instead it touches memory outside a tensor. Whether that crashes depends on what lies "
        "there, so the script compiles a few lines with `c++` that end every tensor at a guard "
        "page. The tensors keep their usual alignment.\n\n";
  } else if (record.strayed() && finding.backend == "cuda") {
    out += strCat(
        "Instead it makes an invalid memory access. That need not raise an error, so run the "
        "script as `",
        kMemcheckCommand, " python repro.py`.\n\n");
  } else if (record.overran()) {
    out +=
        "Instead it writes outside a tensor's memory. That need not crash, so the script turns on "
        "glibc's heap checks, "
        "which notice a write just past the end. `valgrind python repro.py` shows a write anywhere "
        "outside.\n\n";
  }
  return out;
}

std::string sideSection(const BugReport& record) {
  const Finding& finding = record.finding;
  std::string out = deviceOf(record) + '.';
  if (finding.isEmulated())
    out = strCat("The emulated CUDA device",
                 finding.mayBeOfEmulation() ? ", which need not mean PyTorch." : ".");
  const BackendInfo own = record.backend();
  const bool hasWitness =
      !own.exposesIntermediates && own.usesTorch && finding.detail != kEagerStage;
  if (hasWitness) out += " Eager mode gets the same function right.";
  if (own.exportsModel && !finding.endsRun() && finding.detail == kExporterStage)
    out += " ONNX's reference evaluator is wrong on the exported model too.";
  if (own.exportsModel) out += " The script writes that model beside itself, as `model.onnx`.";
  for (const std::string& backend : finding.right)
    out += strCat(" The same program is right on ", record.backend(backend).label, '.');
  if (!hasWitness && finding.right.empty() && finding.alsoWrong.empty())
    out += " No other device was shown to be right.";
  return out;
}

std::string emulationSection(const Finding& finding) {
  std::string out =
      "**This was found by emulation, and the script has not been run on a GPU.** opdrift compiled "
      "PyTorch's CUDA sources for the CPU. Run the script on a GPU before you file this.\n\n";
  if (finding.mayBeOfEmulation())
    out += strCat("**It may come from the emulation, and not from PyTorch.** ",
                  join(finding.emulation->uncertainties, " "), "\n\n");
  if (!finding.emulation->notes.empty())
    out += fenced("text", join(finding.emulation->notes, "\n"));
  if (finding.kind == FindingKind::race) {
    out +=
        "The values below come from a schedule that CUDA allows. A GPU may take it only now and "
        "then, or never. `compute-sanitizer --tool racecheck` shows a race in shared memory.\n\n";
  }
  return out;
}

std::string caveatsOf(const BugReport& record) {
  const Finding& finding = record.finding;
  std::string out;
  if (finding.isEmulated()) out += emulationSection(finding);
  if (const std::string flakiness = describeFlakiness(record); !flakiness.empty()) {
    out += strCat("**This does not happen every time:** after it was first seen, it ", flakiness,
                  ".\n\n");
  }
  if (record.script.outcome == ScriptTrial::Outcome::passes)
    out += "**The script above passed when it was tried.** Check it before you file this.\n\n";
  if (record.script.outcome == ScriptTrial::Outcome::fails && !record.script.failsEachTime()) {
    out += strCat("**The script above failed in ", record.script.failures, " of ",
                  record.script.runs, " runs,** so run it several times.\n\n");
  }
  return out;
}

std::string upstreamSection(const std::string& link) {
  if (!link.starts_with("https://") || link.find_first_of("<> \n") != std::string::npos) return {};
  return strCat("Related, so check whether it covers this: <", printable(link), ">\n\n");
}

}  // namespace

std::string issueText(const BugReport& record, const std::string& script) {
  const Finding& finding = record.finding;
  std::string needs;
  for (const std::string& sentence : describeTrigger(record)) needs += strCat("- ", sentence, '\n');
  std::string versions;
  for (const auto& [label, text] : record.environment) versions += strCat(label, ": ", text, '\n');
  const std::string text = fmt::format(
      fmt::runtime(issueTemplate()), fmt::arg("title", titleOf(record)),
      fmt::arg("script", Quoted{"", script}), fmt::arg("caveats", caveatsOf(record)),
      fmt::arg("outcome", outcomeSection(record, record.graph())),
      fmt::arg("side", sideSection(record)), fmt::arg("needs", needs),
      fmt::arg("log", Quoted{"### Error logs", finding.endsRun() ? finding.message : ""}),
      fmt::arg("kernels", Quoted{"### Kernels launched", join(finding.kernels, "\n")}),
      fmt::arg("cause", Quoted{"### Likely cause\n\nopdrift lists this as a known issue.",
                               record.knownCause}),
      fmt::arg("upstream", upstreamSection(record.upstream)),
      fmt::arg("releases", record.bisection),
      fmt::arg("versions", Quoted{"### Versions", versions}));
  return strCat(trim(text), '\n');
}

}  // namespace opdrift
