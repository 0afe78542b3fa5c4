#include "fuzz/report/support.h"

#include <algorithm>
#include <iomanip>
#include <sstream>

#include "core/base/text.h"

namespace opdrift {
namespace {

using State = SupportRow::State;

bool isWrongOn(const BugReport& record, const SupportRow& row) {
  const Finding& finding = record.finding;
  return finding.op == row.op &&
         (finding.backend == row.backend || std::ranges::count(finding.alsoWrong, row.backend) > 0);
}

State stateOf(const SupportRow& row, const OperatorStatistics& counts) {
  if (!row.findings.empty()) return State::wrong;
  if (row.runs.empty() && !row.lacks.empty()) return State::lacking;
  if (!counts.wasComparedOn(row.backend)) return State::unchecked;
  return row.lacks.empty() ? State::right : State::partial;
}

}  // namespace

std::vector<SupportRow> supportRows(const Summary& summary) {
  std::vector<SupportRow> rows;
  for (const auto& [op, counts] : summary.statistics.operators) {
    for (const auto& [backend, support] : counts.support) {
      SupportRow row{backend, op, {}, dtypeNamesIn(support.ran)};
      if (const auto names = dtypeNamesIn(support.lacked & ~support.ran); !names.empty())
        row.lacks.push_back(join(names, " "));
      if (const auto names = dtypeNamesIn(support.lacked & support.ran); !names.empty())
        row.lacks.push_back("some calls in " + join(names, " "));
      if (support.lackedBackward != 0)
        row.lacks.push_back("backward in " + join(dtypeNamesIn(support.lackedBackward), " "));
      for (const BugReport& record : summary.reports) {
        if (isWrongOn(record, row)) row.findings.push_back(record.finding.signature());
      }
      row.state = stateOf(row, counts);
      rows.push_back(std::move(row));
    }
  }
  std::ranges::stable_sort(rows, {},
                           [](const SupportRow& row) { return std::tie(row.backend, row.state); });
  return rows;
}

std::string formatSupport(const std::vector<SupportRow>& rows) {
  std::ostringstream out;
  const auto line = [&](std::string_view op, std::string_view state, std::string_view runs,
                        std::string_view lacks) {
    std::ostringstream cells;
    cells << std::left << std::setw(34) << op << std::setw(11) << state << std::setw(43) << runs
          << lacks;
    out << "  " << printable(trim(cells.str())) << '\n';
  };
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const SupportRow& row = rows[i];
    if (i == 0 || rows[i - 1].backend != row.backend) {
      out << "\nWhat " << printable(row.backend) << " supports:\n";
      line("operator", "state", "runs in", "lacks");
    }
    line(row.op, row.stateName(), join(row.runs, " "), join(row.lacks, "; "));
  }
  return out.str();
}

}  // namespace opdrift
