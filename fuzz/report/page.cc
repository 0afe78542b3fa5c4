#include "fuzz/report/page.h"

#include <algorithm>

#include "fuzz/report/figures.h"
#include "fuzz/report/html.h"
#include "fuzz/report/issue.h"
#include "fuzz/report/prose.h"
#include "fuzz/report/report_folder.h"
#include "fuzz/report/support.h"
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

// A file of known issues may hold anything there, and only a web address becomes a link.
Html upstreamLink(const BugReport& record) {
  const std::string& address = record.upstream;
  const bool isWeb = address.starts_with("https://") || address.starts_with("http://");
  return isWeb ? Html::fill("upstream.html", {{"address", address}}) : Html(address);
}

// Every operator and backend in which it has shown.
std::pair<std::set<std::string>, std::set<std::string>> placesOf(const BugReport& record) {
  std::set<std::string> operators{record.finding.op};
  std::set<std::string> backends(record.finding.alsoWrong.begin(), record.finding.alsoWrong.end());
  backends.insert(record.finding.backend);
  for (const Variant& variant : record.variants) {
    const std::vector<std::string_view> parts = split(variant.signature, ':');
    if (record.isKnown() || parts.size() < 3) continue;
    operators.emplace(parts[1]);
    if (!record.finding.backend.starts_with(parts[2])) backends.emplace(parts[2]);
  }
  return {operators, backends};
}

Html indexRow(const BugReport& record, std::size_t rank) {
  const auto [operators, backends] = placesOf(record);
  return Html::fill("index_row.html", {{"rank", rank},
                                       {"status", record.statusName()},
                                       {"severity", record.severityName()},
                                       {"kind", nameOf(record.finding.kind)},
                                       {"operator", join(operators, " ")},
                                       {"backend", join(backends, " ")},
                                       {"title", withCode(titleOf(record))}});
}

Html card(const BugReport& record, std::size_t rank) {
  // A closed card costs the browser no layout.
  constexpr std::size_t kMostOpen = 5;
  const Finding& finding = record.finding;
  const Graph graph = record.graph();
  const std::string script = pythonScript(record);
  pugi::xml_document picture;
  drawGraph(Markup(picture), graph, finding.node);
  std::vector<Html> needs;
  std::ranges::transform(describeTrigger(record), std::back_inserter(needs), withCode);
  return Html::fill("card.html", {{"title", withCode(titleOf(record))},
                                  {"rank", rank},
                                  {"is_open", record.isNew() && rank <= kMostOpen},
                                  {"status", record.statusName()},
                                  {"upstream", upstreamLink(record)},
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

Html supportTable(const Summary& summary) {
  Html rows;
  for (const SupportRow& row : supportRows(summary)) {
    rows += Html::fill("support_row.html", {{"backend", row.backend},
                                            {"name", row.op},
                                            {"state", row.stateName()},
                                            {"runs", join(row.runs, " ")},
                                            {"lacks", join(row.lacks, "; ")}});
  }
  return rows.markup().empty() ? rows : Html::fill("support.html", {{"rows", rows}});
}

std::vector<std::string> uncomparedOperators(const Statistics& statistics) {
  std::vector<std::string> names;
  for (const auto& [name, op] : statistics.operators) {
    if (op.comparisons == op.notComparable) names.push_back(name);
  }
  return names;
}

std::string headlineOf(const Summary& summary) {
  const Index fresh = std::ranges::count_if(summary.reports, &BugReport::isNew);
  if (fresh > 0) return strCat(fresh, fresh == 1 ? " new finding" : " new findings");
  return summary.gaps.empty() ? "No new finding" : "Not checked";
}

}  // namespace

std::string renderPage(const Summary& summary) {
  Html index;
  Html fresh;
  Html doubtful;
  Html baseline;
  Html known;
  std::size_t rank = 0;
  for (const BugReport& record : summary.reports) {
    index += indexRow(record, ++rank);
    Html& ofNew = record.finding.mayBeOfEmulation() ? doubtful : fresh;
    Html& ofOld = record.isKnown() ? known : baseline;
    (record.isNew() ? ofNew : ofOld) += card(record, rank);
  }
  const Statistics& statistics = summary.statistics;
  const OperatorStatistics total = statistics.total();
  const std::vector<std::string> uncompared = uncomparedOperators(statistics);
  const Html page = Html::fill(
      "page.html", {{"style", Html::verbatim("page.css")},
                    {"script", Html::verbatim("page.js")},
                    {"headline", headlineOf(summary)},
                    {"programs", grouped(statistics.programs)},
                    {"description", summary.description},
                    {"gaps", summary.gaps},
                    {"index", rank > 0 ? Html::fill("index.html", {{"rows", index}}) : Html()},
                    {"compared", grouped(total.comparisons - total.notComparable)},
                    {"compared_operators", statistics.operators.size() - uncompared.size()},
                    {"not_comparable", percent(total.notComparable, total.comparisons)},
                    {"uncompared", join(uncompared, ", ")},
                    {"never_run", join(summary.neverRun, ", ")},
                    {"new_cards", fresh},
                    {"doubtful_cards", doubtful},
                    {"baseline_cards", baseline},
                    {"known_cards", known},
                    {"support", supportTable(summary)},
                    {"operators", operatorRows(statistics)},
                    {"notes", notesOn(statistics)}});
  return page.markup() + '\n';
}

}  // namespace opdrift
