// The short list: one case for each fault.
#pragma once

#include <filesystem>

#include "fuzz/report/case.h"

namespace opdrift {

class Ledger {
 public:
  // Reads the cases that are already in the folder.
  explicit Ledger(std::filesystem::path folder);

  // New cases first.
  const std::vector<Case>& cases() const { return cases_; }
  int countNew() const;
  bool holds(const std::string& key) const;

  // Files the case on its own, or as a variant of one that may be the same fault. Returns whether
  // the list has grown.
  bool add(Case record);
  // Marks the cases that the list has come to cover since they were found.
  void markKnown(const KnownIssues& known);
  void setScriptOutcome(std::size_t position, ScriptTrial trial);

 private:
  void merge(Case& old, Case record);
  void insert(Case record);

  std::filesystem::path folder_;
  std::vector<Case> cases_;
};

}  // namespace opdrift
