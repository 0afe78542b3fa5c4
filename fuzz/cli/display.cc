#include "fuzz/cli/display.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <cstring>

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "fuzz/engine/files.h"
#include "fuzz/engine/log.h"
#include "fuzz/report/prose.h"
#include "fuzz/report/support.h"

namespace opdrift {
namespace {

constexpr std::array<std::string_view, 3> kLabels{"  NEW    ", "  old    ", "  known  "};
constexpr std::string_view kEraseLine = "\r\033[K";

bool isTerminal() {
  const char* type = std::getenv("TERM");
  return isatty(STDERR_FILENO) == 1 && (type == nullptr || std::string_view(type) != "dumb");
}

std::string counted(Index count, std::string_view noun) {
  return strCat(count, ' ', noun, count == 1 ? "" : "s");
}

// As a shell takes it, for a command that the user may copy.
std::string shellWord(const std::string& word) {
  const std::string text = printable(word);
  const auto isPlain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::strchr("/._-+=@,:", c) != nullptr;
  };
  return std::ranges::all_of(text, isPlain)
             ? text
             : strCat('\'', join(split(text, '\''), R"('\'')"), '\'');
}

std::string nextSteps(const Summary& summary, const CampaignFolder& folder,
                      const std::vector<std::string>& arguments) {
  std::string out = strCat("Open ", printable(folder.page().string()));
  if (summary.status() == kFoundSomething) {
    const fs::path first = folder.findings() / summary.reports.front().name;
    // A finding does not store its Python, or what that needs.
    std::string backends;
    for (const std::string& each : arguments) {
      if (each.starts_with("--backends=") || each.starts_with("--command=") ||
          each.starts_with("--import="))
        backends += ' ' + shellWord(each);
    }
    out += strCat(", or start with ", printable((first / "issue.md").string()),
                  "\nAfter a fix:     opdrift recheck ", shellWord(folder.root), backends,
                  "\nTo accept one:   opdrift known add ", shellWord(first), " --to known.json");
  } else if (summary.status() == kNothingNew) {
    out += ". To search on, run the same command again.";
  } else {
    out +=
        ". To see whether a backend works here, try 'opdrift doctor' with the same --backends. "
        "'opdrift replay' gives its reason for refusing a program.";
  }
  if (const std::size_t waiting = ownEntriesOf(folder.inbox()).size(); waiting > 0)
    out +=
        strCat('\n', waiting, " more wait to be reduced: run opdrift fuzz again with this --out.");
  return out + '\n';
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

std::string closingTable(const Summary& summary, const CampaignFolder& folder,
                         const std::vector<std::string>& arguments) {
  const std::vector<BugReport>& reports = summary.reports;
  const Statistics& statistics = summary.statistics;
  const OperatorStatistics total = statistics.total();
  const Index known = std::ranges::count(reports, true, &BugReport::isKnown);
  const Index fresh = std::ranges::count_if(reports, &BugReport::isNew);
  const Index old = std::ssize(reports) - known - fresh;
  std::string out = strCat(
      formatSupport(supportRows(summary)), '\n',
      fresh == 0 ? "No new finding" : counted(fresh, "new finding"),
      old > 0 ? strCat(", ", old, " from the baseline") : "", " and ",
      counted(known, "known issue"), " in ", counted(statistics.programs, "program"),
      ".\nNot comparable: ", percent(total.notComparable, total.comparisons), " of comparisons.\n");
  std::vector<std::pair<std::string, Index>> reasons(total.reasons.begin(), total.reasons.end());
  std::ranges::stable_sort(reasons, std::greater(), [](const auto& each) { return each.second; });
  for (const auto& [reason, count] : reasons) {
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
        kLabels[static_cast<std::size_t>(record.status())], signature, "findings/",
        printable(record.name), flakiness.empty() ? "" : strCat(" (", flakiness, ')'),
        record.finding.isEmulated()
            ? (record.finding.mayBeOfEmulation() ? " (may come from the emulation)" : " (emulated)")
            : "",
        record.upstream.empty() ? "" : "  " + printable(record.upstream), '\n');
  }
  return strCat(out, reports.empty() ? "" : "\n", nextSteps(summary, folder, arguments));
}

}  // namespace opdrift
