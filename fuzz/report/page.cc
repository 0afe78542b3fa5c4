#include "fuzz/report/page.h"

#include <algorithm>

#include "fuzz/report/figures.h"
#include "fuzz/report/html.h"
#include "fuzz/report/issue.h"
#include "fuzz/report/prose.h"
#include "fuzz/report/report_folder.h"
#include "oracles/crash.h"
#include "oracles/explain.h"

namespace opdrift {
namespace {

// What is between backticks is code.
Html withCode(std::string_view text) {
  Html html;
  bool isCode = false;
  for (const std::string_view part : split(text, '`')) {
    html += isCode ? Html::fill("code.html", {{"code", part}}) : Html(part);
    isCode = !isCode;
  }
  return html;
}

std::string grouped(Index number) {
  std::string digits = strCat(number);
  for (Index at = std::ssize(digits) - 3; at > 0; at -= 3) digits.insert(at, ",");
  return digits;
}

Html wrongValues(const Finding& finding, const Graph& graph) {
  if (!finding.worst) return {};
  const WorstElement& worst = *finding.worst;
  pugi::xml_document heatMap;
  drawHeatMap(Markup(heatMap), worst.evidence);
  Html values;
  for (const auto& [backend, value] : worst.values) {
    values +=
        Html::fill("backend_value.html", {{"backend", backend}, {"value", formatReal(value)}});
  }
  return Html::fill("wrong_values.html", {{"part", describePart(finding, graph)},
                                          {"shape", strCat(worst.evidence.shape)},
                                          {"heat_map", Html(heatMap)},
                                          {"position", strCat(worst.position)},
                                          {"values", values},
                                          {"reference", formatReal(worst.reference)},
                                          {"bound", roughly(worst.bound)}});
}

Html fileLinks(const BugReport& record) {
  // A folder that was renamed by hand may have any name.
  std::string folder;
  for (const unsigned char letter : record.name) {
    const bool isPlain = std::isalnum(letter) != 0 || letter == '-' || letter == '_';
    folder += isPlain
                  ? std::string(1, static_cast<char>(letter))
                  : strCat('%', "0123456789abcdef"[letter / 16], "0123456789abcdef"[letter % 16]);
  }
  Html links;
  for (const std::string_view file : {"issue.md", "repro.py", "repro.cpp", "program.ops"}) {
    if (record.hasCppScript() || file != "repro.cpp")
      links += Html::fill("file_link.html", {{"folder", folder}, {"file", file}});
  }
  return links;
}

std::vector<std::string> badgesOf(const BugReport& record) {
  std::vector<std::string> badges{record.finding.isEmulated() ? "emulated" : "",
                                  describeFlakiness(record)};
  if (const std::size_t variants = record.variants.size(); variants > 0)
    badges.push_back(strCat(variants, variants > 1 ? " variants" : " variant"));
  return badges;
}

std::vector<std::string> emulationNotes(const Finding& finding) {
  if (!finding.isEmulated()) return {};
  std::vector<std::string> notes{std::string(kEmulatedNotice)};
  for (const auto* texts :
       {&finding.emulation->uncertainties, &finding.emulation->notes, &finding.kernels})
    notes.insert(notes.end(), texts->begin(), texts->end());
  return notes;
}

Html card(const BugReport& record) {
  const Finding& finding = record.finding;
  const Graph graph = record.graph();
  const std::string script = pythonScript(record);
  pugi::xml_document picture;
  drawGraph(Markup(picture), graph, finding.node);
  std::vector<Html> needs;
  std::ranges::transform(describeTrigger(record), std::back_inserter(needs), withCode);
  return Html::fill("card.html", {{"title", withCode(titleOf(record))},
                                  {"is_new", !record.isKnown()},
                                  {"is_known", record.isKnown()},
                                  {"signature", finding.signature()},
                                  {"badges", badgesOf(record)},
                                  {"cause", record.knownCause},
                                  {"is_emulated", finding.isEmulated()},
                                  {"emulation_notes", emulationNotes(finding)},
                                  {"graph", Html(picture)},
                                  {"wrong_values", wrongValues(finding, graph)},
                                  {"message", finding.worst ? "" : finding.message},
                                  {"needs", needs},
                                  {"script", script},
                                  {"trial", record.script.sentence()},
                                  {"files", fileLinks(record)},
                                  {"issue", issueText(record, script)}});
}

Html operatorRows(const Statistics& statistics) {
  Html rows;
  for (const auto& [name, op] : statistics.operators) {
    const std::vector<std::string_view> layouts = op.layoutNames();
    rows += Html::fill(
        "operator.html",
        {{"name", name},
         {"programs", grouped(op.programs)},
         {"dtypes", join(op.dtypeNames(), " ")},
         {"layouts", layouts.size() == kLayoutNames.size() ? "all six" : join(layouts, ", ")},
         {"not_comparable", percent(op.notComparable, op.comparisons)},
         {"worst", op.worst},
         {"worst_percent", std::lround(100 * op.worst)}});
  }
  return rows;
}

std::vector<std::string> notesOn(const Statistics& statistics) {
  std::vector<std::string> notes;
  for (const auto& [reason, count] : statistics.total().reasons)
    notes.push_back(strCat(grouped(count), " not comparable: ", reason));
  for (const auto& [reason, count] : statistics.skipped)
    notes.push_back(strCat(grouped(count), " programs not run: ", reason));
  return notes;
}

std::string headlineOf(const Summary& summary) {
  const Index fresh = std::ranges::count(summary.reports, false, &BugReport::isKnown);
  if (fresh > 0) return strCat(fresh, fresh == 1 ? " new finding" : " new findings");
  return summary.gaps.empty() ? "No new finding" : "Not checked";
}

}  // namespace

std::string renderPage(const Summary& summary) {
  Html fresh;
  Html doubtful;
  std::vector<Html> known;
  for (const BugReport& record : summary.reports) {
    if (record.isKnown()) {
      known.push_back(card(record));
    } else {
      (record.finding.mayBeOfEmulation() ? doubtful : fresh) += card(record);
    }
  }
  const Html page =
      Html::fill("page.html", {{"style", Html::verbatim("page.css")},
                               {"script", Html::verbatim("page.js")},
                               {"headline", headlineOf(summary)},
                               {"programs", grouped(summary.statistics.programs)},
                               {"description", summary.description},
                               {"gaps", summary.gaps},
                               {"new_cards", fresh},
                               {"doubtful_cards", doubtful},
                               {"known_count", known.empty() ? "" : strCat(known.size())},
                               {"known_cards", known},
                               {"operators", operatorRows(summary.statistics)},
                               {"notes", notesOn(summary.statistics)}});
  return page.markup() + '\n';
}

}  // namespace opdrift
