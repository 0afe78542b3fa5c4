// The short list: one report for each fault.
#pragma once

#include <filesystem>

#include "fuzz/report/bug_report.h"

namespace opdrift {

class ReportStore {
 public:
  // Reads the reports that are already in the folder.
  explicit ReportStore(std::filesystem::path folder);

  // New reports first, and among them the most severe.
  const std::vector<BugReport>& reports() const { return reports_; }
  int countNew() const;
  bool holds(const std::string& key) const;

  // Files the report on its own, or as a variant of one that may be the same fault. Returns whether
  // the list has grown.
  bool add(BugReport record);
  // Marks the reports that the list has come to cover since they were found.
  void markKnown(const KnownIssues& known);
  void setScriptOutcome(std::size_t position, ScriptTrial trial);

 private:
  void merge(BugReport& old, BugReport record);
  void absorbConsequences(BugReport& cause);
  void setApart(BugReport& record) const;
  bool mayDiscard(const std::string& name) const;
  void discard(const std::string& name) const;
  void insert(BugReport record);

  std::filesystem::path folder_;
  std::vector<BugReport> reports_;
};

}  // namespace opdrift
