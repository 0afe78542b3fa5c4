#include <algorithm>
#include <iostream>
#include <nlohmann/json.hpp>

#include "core/ir/print.h"
#include "fuzz/cli/commands.h"
#include "fuzz/engine/files.h"
#include "fuzz/engine/locate_device_error.h"
#include "fuzz/engine/log.h"
#include "fuzz/engine/sandbox.h"
#include "oracles/explain.h"

namespace opdrift {
namespace {

using nlohmann::json;

std::string_view outcomeOf(const Verdict& verdict, const Gaps& gaps) {
  if (verdict.firstNew() != nullptr) return "finding";
  if (!gaps.empty()) return "unchecked";
  return verdict.findings.empty() ? "agrees" : "known";
}

// A Python takes seconds to start, so it goes on past a known issue, as it does in fuzzing.
bool mayHaveCorruptedMemory(const Finding& finding) {
  return finding.known.empty() || isLinkedBackend(finding.backend) || !finding.alsoWrong.empty();
}

json describeAsJson(const Graph& graph, const Verdict& verdict, const Gaps& gaps,
                    const OperatorStatistics& total) {
  json findings = json::array();
  for (const Finding& finding : verdict.findings) findings.push_back(toJson(finding));
  return {{"verdict", outcomeOf(verdict, gaps)},
          {"unchecked", gaps},
          {"findings", findings},
          {"skipped", verdict.skipped},
          {"left_out", verdict.leftOut},
          {"unsupported", verdict.unsupported},
          {"comparisons", total.comparisons},
          {"not_comparable", total.reasons},
          {"excused_elements", total.excusedElements},
          {"worst_distance", total.worst},
          {"program", print(graph.program())},
          {"step", verdict.step ? print(verdict.step->program()) : ""}};
}

std::string describe(const Graph& graph, const Verdict& verdict, const Gaps& gaps,
                     const Sandbox& sandbox) {
  if (!verdict.skipped.empty()) {
    const bool isSelected = sandbox.options().generator.admits(graph);
    return strCat("unchecked; not run: ", printable(verdict.skipped),
                  isSelected ? " (--known=off runs it)" : "", '\n');
  }
  const OperatorStatistics total = sandbox.statistics().total();
  std::string out = verdict.firstNew() != nullptr ? "a new finding" : "only known issues";
  if (verdict.findings.empty()) {
    out = strCat(total.comparisons - total.notComparable, " of ", total.comparisons,
                 " comparisons agree, the worst at ", roughly(total.worst), " of its bound");
  }
  if (!gaps.empty() && verdict.firstNew() == nullptr) out = "unchecked; " + out;
  if (verdict.step && graph.training() != nullptr) out += ", after the first run of the training";
  if (verdict.step && graph.training() == nullptr)
    out += verdict.tookOtherValues ? ", on other random values" : ", on a part of the program";
  for (const auto& [reason, count] : sandbox.statistics().skipped)
    out += strCat("; not run (", reason, ')');
  for (const auto& [reason, count] : total.reasons)
    out += strCat("; ", count, " not comparable (", reason, ')');
  if (total.excusedElements > 0) out += strCat("; ", total.excusedElements, " elements excused");
  out += '\n';
  for (const std::string& gap : gaps) out += strCat("  ", printable(gap), '\n');
  for (const Finding& finding : verdict.findings) {
    out += '\n' + explain(finding, verdict.step ? *verdict.step : graph,
                          sandbox.known().find(finding.known, finding.backend));
  }
  if (const Finding* finding = verdict.firstNew()) {
    out += strCat(
        '\n',
        print((verdict.step && graph.training() == nullptr ? *verdict.step : graph).program()),
        "\nDEDUP_TOKEN: ", finding->signature(), "\n\n");
  }
  return out;
}

}  // namespace

std::vector<std::string> expandFolders(const std::vector<std::string>& paths) {
  namespace fs = std::filesystem;
  std::vector<std::string> files;
  for (const std::string& path : paths) {
    if (std::error_code ignored; !fs::is_directory(path, ignored)) {
      files.push_back(path);
      continue;
    }
    const std::size_t before = files.size();
    for (const fs::path& file : filesUnder(path)) {
      // A finding's folder stands for its reduced program.
      const fs::path folder = file.parent_path();
      const fs::path owner = folder.filename() == "variants" ? folder.parent_path() : folder;
      if (!fs::exists(owner / "finding.json") || file == owner / "program.ops")
        files.push_back(file.string());
    }
    require(files.size() > before, printable(path), ": the folder holds no program");
  }
  return files;
}

int replay(const std::vector<std::string>& paths, ReplayFlags flags, const Options& options) {
  const bool asJson = flags.asJson;
  std::optional<Sandbox> sandbox;
  Statistics statistics;
  json results = json::array();
  int status = kNothingNew;
  const std::vector<std::string> files = expandFolders(paths);
  for (const std::string& path : files) {
    std::optional<Graph> graph;
    try {
      graph = loadProgram(path, options.generator);
    } catch (const BadInput& error) {
      logError(error.what());
      results.push_back({{"file", path}, {"verdict", "malformed"}, {"error", error.what()}});
      status = kBadInput;
      continue;
    }
    if (!sandbox) logInfo(sandbox.emplace(options).description());
    require(!flags.sanitizes || sandbox->cudaDevices() > 0,
            "--sanitize needs the backend cuda, and a GPU; see 'opdrift doctor'");
    Verdict verdict =
        sandbox->check(*graph, {.exits = &path == &files.back(), .triesOtherValues = true});
    statistics.add(sandbox->statistics());
    if (flags.sanitizes && verdict.skipped.empty()) {
      if (std::optional<Finding> found = sanitize(verdict.step ? *verdict.step : *graph, options))
        verdict.findings.insert(verdict.findings.begin(), std::move(*found));
    }
    const Gaps gaps = gapsInProgram(*graph, verdict, sandbox->statistics(), sandbox->backends());
    if (!gaps.empty()) status = worseStatus(status, kUnchecked);
    if (verdict.firstNew() != nullptr) status = worseStatus(status, kFoundSomething);
    if (asJson) {
      results.push_back(describeAsJson(*graph, verdict, gaps, sandbox->statistics().total()));
      results.back()["file"] = path;
    } else {
      std::cout << printable(path) << ": " << describe(*graph, verdict, gaps, *sandbox)
                << std::flush;
    }
    if (std::ranges::any_of(verdict.findings, mayHaveCorruptedMemory)) sandbox->restart();
  }
  if (asJson) std::cout << formatJson(results);
  if (!options.statisticsFile.empty())
    writeFile(options.statisticsFile, formatJson(toJson(statistics)));
  return status;
}

}  // namespace opdrift
