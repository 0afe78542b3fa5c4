#include "fuzz/report/page.h"

#include <algorithm>

#include "fuzz/report/figures.h"
#include "fuzz/report/issue.h"
#include "fuzz/report/prose.h"
#include "fuzz/report/report_folder.h"
#include "oracles/crash.h"
#include "oracles/explain.h"

namespace opdrift {
namespace {

void writeWithCode(Markup parent, std::string_view text) {
  bool isCode = false;
  for (const std::string_view part : split(text, '`')) {
    isCode ? parent.add("code", part) : parent.write(part);
    isCode = !isCode;
  }
}

std::string grouped(Index number) {
  std::string digits = strCat(number);
  for (Index at = std::ssize(digits) - 3; at > 0; at -= 3) digits.insert(at, ",");
  return digits;
}

void addError(Markup figure, const Finding& finding, const Graph& graph) {
  if (!finding.worst) {
    figure.add("pre", finding.message).style("message");
    return;
  }
  const WorstElement& worst = *finding.worst;
  figure.add("figcaption", strCat("Error in ", describePart(finding, graph), ' ',
                                  worst.evidence.shape, ", against its bound"));
  drawHeatMap(figure, worst.evidence);
  const Markup legend = figure.add("p").style("legend");
  for (const auto& [shade, words] : {std::pair("within", "within"),
                                     {"over1", "over 1×"},
                                     {"over10", "10×"},
                                     {"over1000", "1,000×"}}) {
    const Markup key = legend.add("span");
    key.add("i").style(shade);
    key.write(words);
  }
  const Markup values = figure.add("dl");
  const auto row = [&](std::string_view label, std::string_view value) {
    values.add("dt", label);
    values.add("dd", value);
  };
  row("worst element", strCat(worst.position));
  for (const auto& [backend, value] : worst.values) row(backend, formatReal(value));
  row("reference", formatReal(worst.reference));
  row("bound", roughly(worst.bound));
}

void addActions(Markup actions, const BugReport& record) {
  actions.add("button", "Copy the issue").set("type", "button");
  // A folder that was renamed by hand may have any name.
  std::string path = "findings/";
  for (const unsigned char letter : record.name) {
    const bool isPlain = std::isalnum(letter) != 0 || letter == '-' || letter == '_';
    path += isPlain ? std::string(1, static_cast<char>(letter))
                    : strCat('%', "0123456789abcdef"[letter / 16], "0123456789abcdef"[letter % 16]);
  }
  for (const std::string_view file : {"issue.md", "repro.py", "repro.cpp", "program.ops"}) {
    if (record.hasCppScript() || file != "repro.cpp")
      actions.add("a", file).set("href", strCat(path, '/', file));
  }
}

void addHeading(Markup summary, const BugReport& record) {
  writeWithCode(summary.add("h3"), titleOf(record));
  const Markup badges = summary.add("span").style("badges");
  badges.add("span", record.isKnown() ? "known" : "new")
      .style(record.isKnown() ? "badge" : "badge new");
  badges.add("code", record.finding.signature());
  if (record.finding.isEmulated()) badges.add("span", "emulated").style("badge");
  if (const std::string flakiness = describeFlakiness(record); !flakiness.empty())
    badges.add("span", flakiness).style("badge");
  if (const std::size_t variants = record.variants.size(); variants > 0)
    badges.add("span", strCat(variants, variants > 1 ? " variants" : " variant")).style("badge");
}

void addCard(Markup page, const BugReport& record) {
  const Finding& finding = record.finding;
  const Graph graph = record.graph();
  const std::string script = pythonScript(record);
  const Markup card = page.add("details").style("finding");
  if (!record.isKnown()) card.set("open", "");
  addHeading(card.add("summary"), record);
  if (!record.knownCause.empty()) card.add("p", "Likely cause: " + record.knownCause);
  if (finding.isEmulated()) {
    const Markup notes = card.add("ul");
    notes.add("li", kEmulatedNotice);
    for (const auto* texts :
         {&finding.emulation->uncertainties, &finding.emulation->notes, &finding.kernels}) {
      for (const std::string& text : *texts) notes.add("li", text);
    }
  }
  const Markup figures = card.add("div").style("figures");
  drawGraph(figures.add("figure"), graph, finding.node);
  addError(figures.add("figure"), finding, graph);
  card.add("h4", "What it needs");
  const Markup needs = card.add("ul");
  for (const std::string& sentence : describeTrigger(record))
    writeWithCode(needs.add("li"), sentence);
  card.add("pre", script);
  if (const std::string trial = record.script.sentence(); !trial.empty())
    card.add("p", trial).style("faint");
  addActions(card.add("p").style("actions"), record);
  card.add("textarea", issueText(record, script))
      .set("hidden", "")
      .set("readonly", "")
      .set("aria-label", "The issue");
  page.write("\n");
}

void addOperators(Markup page, const Statistics& statistics) {
  const Markup table = page.add("div").style("scroll").add("table");
  const Markup headings = table.add("tr");
  for (const char* heading :
       {"Operator", "Programs", "Dtypes", "Layouts", "Not comparable", "Worst error / bound"}) {
    headings.add("th", heading);
  }
  for (const auto& [name, op] : statistics.operators) {
    const std::vector<std::string_view> layouts = op.layoutNames();
    const Markup row = table.write("\n").add("tr");
    row.add("td").add("code", name);
    row.add("td", grouped(op.programs));
    row.add("td", join(op.dtypeNames(), " "));
    row.add("td", layouts.size() == kLayoutNames.size() ? "all six" : join(layouts, ", "));
    row.add("td", percent(op.notComparable, op.comparisons));
    const Markup worst = row.add("td");
    worst.add("meter").set("value", op.worst);
    worst.write(strCat(' ', static_cast<int>(std::round(100 * op.worst)), '%'));
  }
  const Markup notes = page.add("ul").style("faint");
  for (const auto& [reason, count] : statistics.total().reasons)
    notes.add("li", strCat(grouped(count), " not comparable: ", reason));
  for (const auto& [reason, count] : statistics.skipped)
    notes.add("li", strCat(grouped(count), " programs not run: ", reason));
}

}  // namespace

std::string renderPage(const Summary& summary) {
  const std::vector<BugReport>& reports = summary.reports;
  const Index known = std::ranges::count(reports, true, &BugReport::isKnown);
  const Index fresh = std::ssize(reports) - known;
  pugi::xml_document document;
  const Markup page(document);
  page.add("h1", fresh == 0 ? (summary.gaps.empty() ? "No new finding" : "Not checked")
                            : strCat(fresh, fresh == 1 ? " new finding" : " new findings"));
  page.add("p", strCat("opdrift ran ", grouped(summary.statistics.programs), " programs. ",
                       summary.description, '.'))
      .style("faint");
  for (const std::string& gap : summary.gaps) page.add("p", strCat("Not checked: ", gap, '.'));
  const auto isSetApart = [&](Index k) {
    return k >= 0 && k < fresh && reports[k].finding.mayBeOfEmulation();
  };
  for (Index i = 0; i < std::ssize(reports); ++i) {
    if (isSetApart(i) && !isSetApart(i - 1)) page.add("h2", "These may come from the emulation");
    if (i == fresh) page.add("h2", strCat("Known issues (", known, ')'));
    addCard(page, reports[i]);
  }
  page.add("h2", "Operators");
  addOperators(page, summary.statistics);
  std::string html(pageTemplate());
  return html.insert(html.find("</main>"), textOf(document));
}

}  // namespace opdrift
