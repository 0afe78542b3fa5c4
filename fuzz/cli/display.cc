#include "fuzz/cli/display.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "fuzz/engine/files.h"
#include "fuzz/engine/log.h"
#include "fuzz/report/prose.h"

namespace opdrift {
namespace {

constexpr std::string_view kEraseLine = "\r\033[K";

bool isTerminal() {
  const char* type = std::getenv("TERM");
  return isatty(STDERR_FILENO) == 1 && (type == nullptr || std::string_view(type) != "dumb");
}

std::string counted(Index count, std::string_view noun) {
  return strCat(count, ' ', noun, count == 1 ? "" : "s");
}

}  // namespace

Display::Display() : isLive_(isTerminal()) {}

bool Display::wantsStatus() const {
  return Clock::now() - lastStatus_ >= std::chrono::milliseconds(isLive_ ? 250 : 5000);
}

void Display::status(const std::string& text) {
  lastStatus_ = Clock::now();
  if (!isLive_) return logInfo(text);
  // A line that wraps could not be erased.
  winsize size{};
  const bool knowsWidth = ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0;
  writeAll(STDERR_FILENO, strCat(kEraseLine, text.substr(0, knowsWidth ? size.ws_col - 1 : 79)));
  showsStatus_ = true;
}

void Display::clear() {
  if (std::exchange(showsStatus_, false)) writeAll(STDERR_FILENO, kEraseLine);
}

void Display::event(std::string_view text) {
  clear();
  logInfo(text);
}

std::string closingTable(const Summary& summary, const CampaignFolder& folder) {
  const std::vector<BugReport>& reports = summary.reports;
  const Statistics& statistics = summary.statistics;
  const OperatorStatistics total = statistics.total();
  const Index known = std::ranges::count(reports, true, &BugReport::isKnown);
  const Index fresh = std::ssize(reports) - known;
  std::string out = strCat(
      '\n', fresh == 0 ? "No new finding" : counted(fresh, "new finding"), " and ",
      counted(known, "known issue"), " in ", counted(statistics.programs, "program"),
      ".\nNot comparable: ", percent(total.notComparable, total.comparisons), " of comparisons.\n");
  for (const auto& [reason, count] : total.reasons) {
    if (100 * count >= total.comparisons)
      out += strCat("  ", percent(count, total.comparisons), ": ", printable(reason), '\n');
  }
  for (const auto& [reason, count] : statistics.skipped)
    out += strCat("Not run: ", counted(count, "program"), " (", printable(reason), ").\n");
  for (const std::string& gap : summary.gaps) out += strCat("NOT CHECKED: ", printable(gap), ".\n");
  out += '\n';
  std::size_t width = 0;
  for (const BugReport& record : reports)
    width = std::max(width, record.finding.signature().size() + 2);
  for (const BugReport& record : reports) {
    std::string signature = record.finding.signature();
    signature.resize(width, ' ');
    const std::string flakiness = describeFlakiness(record);
    out += strCat(
        record.isKnown() ? "  known  " : "  NEW    ", signature, "findings/",
        printable(record.name), flakiness.empty() ? "" : strCat(" (", flakiness, ')'),
        record.finding.isEmulated()
            ? (record.finding.mayBeOfEmulation() ? " (may come from the emulation)" : " (emulated)")
            : "",
        '\n');
  }
  out += strCat(reports.empty() ? "" : "\n", "Open ", printable(folder.page().string()));
  if (fresh > 0)
    out += strCat(", or start with ",
                  printable((folder.findings() / reports.front().name / "issue.md").string()));
  const std::size_t waiting = ownEntriesOf(folder.inbox()).size();
  if (waiting > 0)
    out +=
        strCat('\n', waiting, " more wait to be reduced: run opdrift fuzz again with this --out.");
  return out + '\n';
}

}  // namespace opdrift
