#include "fuzz/report/report_store.h"

#include <algorithm>
#include <csignal>
#include <regex>
#include <utility>

#include "fuzz/campaign/skip_list.h"
#include "fuzz/engine/files.h"
#include "fuzz/report/report_folder.h"
#include "oracles/crash.h"

namespace opdrift {
namespace {

// The aspect that sets `record` apart from a report and from every variant of it. A variant under a
// third signature says too little to join two faults: a derivative is checked in one dtype only.
std::optional<std::string> conflictBetween(const BugReport& record, const BugReport& old) {
  const bool withAll = std::ranges::all_of(old.variants, [&](const Variant& variant) {
    return (variant.signature != old.key && variant.signature != record.key) ||
           record.trigger.conflictWith(variant.trigger).has_value();
  });
  return withAll ? record.trigger.conflictWith(old.trigger) : std::nullopt;
}

bool isMemoryError(const BugReport& record) {
  return record.strayed() || record.finding.ending.isSignal(SIGSEGV);
}

bool covers(const BugReport& record, const BugReport& other) {
  const Graph graph = other.graph();
  const ValueId node = other.finding.node;
  return record.isMinimal && node >= 0 && graph[node].op != nullptr &&
         graph[node].op->name == record.finding.op && record.when().mayHold({graph, node});
}

bool hasKey(const BugReport& record, const std::string& key) {
  return record.key == key || std::ranges::count(record.variants, key, &Variant::signature) > 0;
}

// A crash that was filed under a wrong value stands only for crashes that meet its own trigger.
bool isAnotherCrash(const BugReport& record, const BugReport& old) {
  if (!record.finding.isCrashOrHang() || old.finding.isCrashOrHang() || record.isKnown() ||
      !record.isMinimal)
    return false;
  return std::ranges::none_of(old.variants, [&](const Variant& variant) {
    if (variant.signature != record.key) return false;
    BugReport earlier{.finding = record.finding,
                      .program = variant.program,
                      .trigger = variant.trigger,
                      .isMinimal = true};
    earlier.finding.node = earlier.graph().lastNode();
    return covers(earlier, record);
  });
}

bool isOfCrossCheck(const BugReport& record) {
  return record.finding.node >= 0 &&
         record.graph().callOptionsOf(record.finding.node).check != CrossCheck::none;
}

// A kernel's wrong values also spoil finite differences, and the batches that it serves.
bool followsFrom(const BugReport& record, const BugReport& cause) {
  const Finding& a = record.finding;
  const Finding& b = cause.finding;
  if (!a.worst || !b.worst || a.backend != b.backend || !isOfCrossCheck(record) ||
      isOfCrossCheck(cause) || conflictBetween(record, cause))
    return false;
  // A batching rule often calls a sibling, as that of addmm calls mm.
  const OpDef* own = findOwnOperator(a.op);
  const OpDef* other = findOwnOperator(b.op);
  return a.op == b.op || (record.graph().callOptionsOf(a.node).check == CrossCheck::vmap &&
                          own != nullptr && other != nullptr && own->family == other->family);
}

// Two runs, or two hosts, may each have met it on a backend that the other lacked.
bool isSameOnOtherBackend(const BugReport& record, const BugReport& old) {
  const Finding& a = record.finding;
  const Finding& b = old.finding;
  return a.backend != b.backend && a.op == b.op && a.kind == b.kind && a.worst && b.worst &&
         record.program == old.program && a.worst->position == b.worst->position &&
         sameValue(a.actual(), b.actual());
}

// The operators of a family share kernels, and any may run into one assertion.
bool raisesSameError(const Finding& a, const Finding& b) {
  if (a.kind != FindingKind::error || b.kind != a.kind || a.backend != b.backend || a.op == b.op)
    return false;
  static const std::regex kPlace(R"(INTERNAL ASSERT FAILED at \S{1,300}:\d+,)");
  if (std::smatch place; std::regex_search(a.message, place, kPlace))
    return b.message.find(place.str()) != std::string::npos;
  const auto wordsOf = [](const Finding& finding) {
    std::string line = backendsWordsIn(finding.message);
    std::erase_if(line, [](unsigned char c) { return std::isalpha(c) == 0; });
    return line;
  };
  const OpDef* own = findOwnOperator(a.op);
  const OpDef* other = findOwnOperator(b.op);
  return own != nullptr && other != nullptr && own->family == other->family &&
         a.detail == b.detail && !wordsOf(a).empty() && wordsOf(a) == wordsOf(b);
}

// The wrong result of a loss function is a `loss`, but that of a generic call of it is an `output`.
bool isSameLoss(const BugReport& record, const BugReport& old) {
  Finding other = record.finding;
  if (other.kind != FindingKind::loss && other.kind != FindingKind::output) return false;
  other.kind = other.kind == FindingKind::loss ? FindingKind::output : FindingKind::loss;
  return hasKey(old, keyOf(other)) && !conflictBetween(record, old);
}

bool mayBeSameFault(const BugReport& record, const BugReport& old) {
  if (hasKey(old, record.key) && !isAnotherCrash(record, old))
    return record.isKnown() || !conflictBetween(record, old);
  if (record.isKnown() || old.isKnown()) return false;
  if (isSameLoss(record, old)) return true;
  if (isSameOnOtherBackend(record, old) || raisesSameError(record.finding, old.finding))
    return true;
  if (followsFrom(record, old) || followsFrom(old, record)) return true;
  // A leak is in what was asked, and an error that needs several nodes is in the compiler.
  const bool isOfNoOperator = record.finding.kind == FindingKind::leak
                                  ? !record.finding.detail.empty()
                                  : record.finding.endsRun() && record.graph().nodeCount() > 1 &&
                                        old.graph().nodeCount() > 1;
  // A compiler's stages, such as scripting and tracing, end in the same executor.
  const BackendInfo backend = record.backend();
  Finding staged = record.finding;
  if (!backend.exposesIntermediates && !backend.exportsModel && staged.kind == FindingKind::error)
    staged.detail = old.finding.detail;
  if (!backend.isLinked && isOfNoOperator && hasSameSymptom(staged, old.finding)) return true;
  if (std::ranges::count(record.innerKeys, old.key) +
          std::ranges::count(old.innerKeys, record.key) >
      0)
    return true;
  // A stray write is a wrong value where it lands inside the tensor, and a crash where it does not.
  const Finding& a = record.finding;
  const Finding& b = old.finding;
  return a.op == b.op && a.backend == b.backend && a.isInBackward() == b.isInBackward() &&
         (isMemoryError(record) || isMemoryError(old)) && covers(record, old) &&
         covers(old, record);
}

// Which of two reports makes the better report.
auto meritOf(const BugReport& record) {
  return std::tuple(record.reproduced > 0, record.reproduced == record.attempts, record.isMinimal,
                    !isOfCrossCheck(record), record.innerKeys.empty(), !record.overran(),
                    record.finding.kind == FindingKind::loss, -record.graph().nodeCount());
}

// A word for the signature, such as float16, channels_last or ceil_mode.
std::string detailFor(const BugReport& record, const std::string& aspect) {
  const std::string& value = record.trigger.needs.at(aspect).value;
  if (value == "true" || value == "false") return value == "true" ? aspect : "no_" + aspect;
  return value;
}

}  // namespace

ReportStore::ReportStore(fs::path folder) : folder_(std::move(folder)) {
  for (const fs::path& entry : entriesOf(folder_)) {
    if (fs::exists(entry / "finding.json")) insert(readReport(entry));
  }
}

int ReportStore::countNew() const {
  return static_cast<int>(std::ranges::count_if(reports_, &BugReport::isNew));
}

bool ReportStore::holds(const std::string& key) const {
  return std::ranges::any_of(reports_,
                             [&](const BugReport& record) { return hasKey(record, key); });
}

void ReportStore::insert(BugReport record) {
  record.severity = severityOf(record);
  const auto rankOf = [](const BugReport& each) {
    return std::tuple(each.status(), each.finding.mayBeOfEmulation(), each.severity,
                      std::string_view(each.name));
  };
  const auto place = std::ranges::upper_bound(reports_, rankOf(record), {}, rankOf);
  reports_.insert(place, std::move(record));
}

bool ReportStore::add(BugReport record) {
  const auto same = std::ranges::find_if(
      reports_, [&](const BugReport& old) { return mayBeSameFault(record, old); });
  if (same != reports_.end()) {
    BugReport old = std::move(*same);
    reports_.erase(same);
    merge(old, std::move(record));
    absorbConsequences(old);
    insert(std::move(old));
    return false;
  }
  setApart(record);
  record.name = freeFolderName(record.finding, folder_);
  writeReportFolder(record, folder_);
  insert(std::move(record));
  return true;
}

// Two faults with one key must not share a signature.
void ReportStore::setApart(BugReport& record) const {
  for (const BugReport& rival : reports_) {
    if (!record.finding.detail.empty() || !hasKey(rival, record.key)) continue;
    if (const std::optional<std::string> aspect = conflictBetween(record, rival))
      record.finding.detail = detailFor(record, *aspect);
  }
}

// Several cross-checks may each have been reported before their cause was.
void ReportStore::absorbConsequences(BugReport& cause) {
  for (BugReport& other : std::exchange(reports_, {})) {
    const std::string name = other.name;
    if (other.isKnown() || cause.isKnown() || !followsFrom(other, cause) ||
        meritOf(other) > meritOf(cause) || !mayDiscard(name)) {
      reports_.push_back(std::move(other));
      continue;
    }
    merge(cause, std::move(other));
    discard(name);
  }
}

// The user may be at work in the folder.
bool ReportStore::mayDiscard(const std::string& name) const {
  return fs::exists(folder_ / name) && filesOf(folder_ / name).isUntouched();
}

void ReportStore::discard(const std::string& name) const {
  const fs::path discarded = folder_ / strCat('.', name, kDraftSuffix);
  fs::rename(folder_ / name, discarded);
  fs::remove_all(discarded);
}

void ReportStore::merge(BugReport& old, BugReport record) {
  const std::string oldName = old.name;
  const bool isBetter = meritOf(record) > meritOf(old);
  const bool joinsBaseline = record.isInBaseline && !old.isInBaseline;
  old.isInBaseline = record.isInBaseline = old.isInBaseline || record.isInBaseline;
  if (isBetter) {
    const bool keepsName = record.key == old.key;
    if (keepsName)
      record.finding.detail = old.finding.detail;
    else
      setApart(record);
    const bool staysPut = keepsName || !mayDiscard(oldName);
    record.name = staysPut ? oldName : freeFolderName(record.finding, folder_);
    std::swap(old, record);
  }
  const std::size_t variants = old.variants.size();
  record.variants.push_back({record.key, record.program, record.trigger});
  for (Variant& variant : record.variants) {
    const auto isSame = [&](const Variant& other) {
      return other.program == variant.program && other.signature == variant.signature;
    };
    if (!isSame({old.key, old.program}) && std::ranges::none_of(old.variants, isSame))
      old.variants.push_back(std::move(variant));
  }
  if (!isBetter && !joinsBaseline && old.variants.size() == variants) return;
  writeReportFolder(old, folder_);
  if (old.name != oldName) discard(oldName);
}

void ReportStore::markKnown(const KnownIssues& known) {
  for (BugReport& record : std::exchange(reports_, {})) {
    const KnownIssue* issue =
        record.isKnown() ? nullptr : matchStored(known, record.finding, record.graph());
    if (issue != nullptr) {
      record.finding.known = issue->id;
      record.key = keyOf(record.finding);
      record.knownCause = issue->cause;
      record.upstream = issue->upstream;
      writeReportFolder(record, folder_);
    }
    insert(std::move(record));
  }
}

void ReportStore::setScriptOutcome(std::size_t position, ScriptTrial trial) {
  BugReport& record = reports_[position];
  record.script = std::move(trial);
  writeReportFolder(record, folder_);
}

}  // namespace opdrift
