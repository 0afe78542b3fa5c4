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

std::string tag(std::string_view name, std::string_view html, std::string_view attributes = "") {
  return strCat('<', name, attributes.empty() ? "" : " ", attributes, '>', html, "</", name, '>');
}

std::string withCode(std::string_view text) {
  std::string out;
  bool isCode = false;
  for (const std::string_view part : split(text, '`')) {
    out += isCode ? tag("code", escapeHtml(part)) : escapeHtml(part);
    isCode = !isCode;
  }
  return out;
}

std::string grouped(Index number) {
  std::string digits = strCat(number);
  for (Index at = std::ssize(digits) - 3; at > 0; at -= 3) digits.insert(at, ",");
  return digits;
}

std::string badge(std::string_view style, std::string_view text) {
  return tag("span", escapeHtml(text), strCat("class=\"badge ", style, '"'));
}

std::string errorFigure(const Finding& finding, const Graph& graph) {
  if (!finding.worst)
    return tag("figure", tag("pre", escapeHtml(finding.message), "class=\"message\""));
  const WorstElement& worst = *finding.worst;
  std::string rows;
  const auto row = [&](std::string_view label, std::string_view value) {
    rows += tag("dt", escapeHtml(label)) + tag("dd", value);
  };
  row("worst element", strCat(worst.position));
  for (const auto& [backend, value] : worst.values) row(backend, formatReal(value));
  row("reference", formatReal(worst.reference));
  row("bound", roughly(worst.bound));
  std::string legend;
  for (const auto& [shade, words] : {std::pair("within", "within"),
                                     {"over1", "over 1×"},
                                     {"over10", "10×"},
                                     {"over1000", "1,000×"}}) {
    legend += tag("span", tag("i", "", strCat("class=\"", shade, '"')) + words);
  }
  const std::string caption = strCat("Error in ", describePart(finding, graph), ' ',
                                     worst.evidence.shape, ", against its bound");
  return tag("figure", strCat(tag("figcaption", escapeHtml(caption)), drawHeatMap(worst.evidence),
                              tag("p", legend, "class=\"legend\""), tag("dl", rows)));
}

std::string links(const BugReport& record) {
  // A folder that was renamed by hand may have any name.
  std::string path = "findings/";
  for (const unsigned char letter : record.name) {
    const bool isPlain = std::isalnum(letter) != 0 || letter == '-' || letter == '_';
    path += isPlain ? std::string(1, static_cast<char>(letter))
                    : strCat('%', "0123456789abcdef"[letter / 16], "0123456789abcdef"[letter % 16]);
  }
  std::string out;
  for (const char* file : {"issue.md", "repro.py", "repro.cpp", "program.ops"}) {
    if (record.target() && file == std::string_view("repro.cpp")) continue;
    out += tag("a", file, strCat("href=\"", path, '/', file, '"'));
  }
  return out;
}

std::string card(const BugReport& record) {
  const Finding& finding = record.finding;
  const Graph graph = record.graph();
  const std::string script = pythonScript(record);
  std::string badges = record.isKnown() ? badge("", "known") : badge("new", "new");
  badges += tag("code", escapeHtml(finding.signature()));
  if (finding.isEmulated()) badges += badge("", "emulated");
  if (!describeFlakiness(record).empty()) badges += badge("", describeFlakiness(record));
  if (!record.variants.empty())
    badges += badge(
        "", strCat(record.variants.size(), record.variants.size() > 1 ? " variants" : " variant"));
  std::string needs;
  for (const std::string& sentence : describeTrigger(record))
    needs += tag("li", withCode(sentence));

  std::string body =
      record.knownCause.empty() ? "" : tag("p", "Likely cause: " + escapeHtml(record.knownCause));
  if (finding.isEmulated()) {
    std::string items = tag("li", escapeHtml(kEmulatedNotice));
    for (const auto* texts :
         {&finding.emulation->uncertainties, &finding.emulation->notes, &finding.kernels}) {
      for (const std::string& text : *texts) items += tag("li", escapeHtml(text));
    }
    body += tag("ul", items);
  }
  body += tag("div", tag("figure", drawGraph(graph, finding.node)) + errorFigure(finding, graph),
              "class=\"figures\"");
  body += strCat(tag("h4", "What it needs"), tag("ul", needs), tag("pre", escapeHtml(script)));
  if (const std::string trial = record.script.sentence(); !trial.empty())
    body += tag("p", escapeHtml(trial), "class=\"faint\"");
  body += tag("p", tag("button", "Copy the issue", "type=\"button\"") + links(record),
              "class=\"actions\"");
  body += tag("textarea", escapeHtml(issueText(record, script)),
              "hidden readonly aria-label=\"The issue\"");
  const std::string summary = tag(
      "summary", tag("h3", withCode(titleOf(record))) + tag("span", badges, "class=\"badges\""));
  return tag("details", summary + body,
             record.isKnown() ? "class=\"finding\"" : "class=\"finding\" open") +
         '\n';
}

std::string operatorTable(const Statistics& statistics) {
  std::string rows;
  for (const char* heading :
       {"Operator", "Programs", "Dtypes", "Layouts", "Not comparable", "Worst error / bound"}) {
    rows += tag("th", heading);
  }
  rows = tag("tr", rows);
  for (const auto& [name, op] : statistics.operators) {
    const std::vector<std::string_view> layouts = op.layoutNames();
    const std::string meter = tag("meter", "", strCat("value=\"", op.worst, '"'));
    rows +=
        tag("tr",
            strCat(
                tag("td", tag("code", escapeHtml(name))), tag("td", grouped(op.programs)),
                tag("td", join(op.dtypeNames(), " ")),
                tag("td", layouts.size() == kLayoutNames.size() ? "all six" : join(layouts, ", ")),
                tag("td", percent(op.notComparable, op.comparisons)),
                tag("td", strCat(meter, ' ', static_cast<int>(std::round(100 * op.worst)), '%')))) +
        '\n';
  }
  std::string notes;
  for (const auto& [reason, count] : statistics.total().reasons)
    notes += tag("li", strCat(grouped(count), " not comparable: ", escapeHtml(reason)));
  for (const auto& [reason, count] : statistics.skipped)
    notes += tag("li", strCat(grouped(count), " programs not run: ", escapeHtml(reason)));
  return tag("div", tag("table", rows), "class=\"scroll\"") + tag("ul", notes, "class=\"faint\"");
}

}  // namespace

std::string renderPage(const Summary& summary) {
  const std::vector<BugReport>& reports = summary.reports;
  const Statistics& statistics = summary.statistics;
  const Index known = std::ranges::count(reports, true, &BugReport::isKnown);
  const Index fresh = std::ssize(reports) - known;
  std::string body =
      tag("h1", fresh == 0 ? (summary.gaps.empty() ? "No new finding" : "Not checked")
                           : strCat(fresh, fresh == 1 ? " new finding" : " new findings"));
  body += tag("p",
              strCat("opdrift ran ", grouped(statistics.programs), " programs. ",
                     escapeHtml(summary.description), '.'),
              "class=\"faint\"");
  for (const std::string& gap : summary.gaps)
    body += tag("p", strCat("Not checked: ", escapeHtml(gap), '.'));
  for (Index i = 0; i < std::ssize(reports); ++i) {
    const auto isSetApart = [&](Index k) {
      return k >= 0 && k < fresh && reports[k].finding.mayBeOfEmulation();
    };
    if (isSetApart(i) && !isSetApart(i - 1)) body += tag("h2", "These may come from the emulation");
    if (i == fresh) body += tag("h2", strCat("Known issues (", known, ')'));
    body += card(reports[i]);
  }
  body += tag("h2", "Operators") + operatorTable(statistics);
  std::string page(pageTemplate());
  return page.insert(page.find("</main>"), body);
}

}  // namespace opdrift
