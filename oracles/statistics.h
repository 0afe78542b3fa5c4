// What was compared, and what could not be.
#pragma once

#include <map>
#include <nlohmann/json_fwd.hpp>

#include "core/ir/layout.h"
#include "oracles/chebyshev.h"
#include "oracles/stopwatch.h"

namespace opdrift {

// What a device made of an operator. Each has a bit for each DType.
struct Support {
  unsigned ran = 0;
  unsigned lacked = 0;
  unsigned lackedBackward = 0;
};

std::vector<std::string_view> dtypeNamesIn(unsigned bits);

struct OperatorStatistics {
  Index programs = 0;
  Index comparisons = 0;
  // A comparison counts as not comparable if even one of its elements is.
  Index notComparable = 0;
  std::map<std::string, Index> reasons;
  Index known = 0;
  double worst = 0;      // The largest distance that was within its bound.
  unsigned dtypes = 0;   // A bit for each DType reached.
  unsigned layouts = 0;  // A bit for each LayoutKind that an operand had.
  Index excusedElements = 0;
  // The backends on which a whole tensor was judged, or a finding was made.
  std::vector<std::string> comparedOn;
  std::map<std::string, Support> support;  // For each backend that is a device in Python.

  std::vector<std::string_view> dtypeNames() const;
  std::vector<std::string_view> layoutNames() const;

  bool wasComparedOn(std::string_view backend) const;
  void noteComparedOn(std::string_view backend);
  void count(const Comparison& comparison, std::string_view backend);
  void skip(const std::string& reason);
  void add(const OperatorStatistics& other);
};

struct Statistics {
  Index programs = 0;                    // Those that ran and were judged.
  std::map<std::string, Index> skipped;  // The others, by reason.
  std::map<std::string, Index> known;    // By the id.
  std::map<std::string, OperatorStatistics, std::less<>> operators;
  Stopwatch time;
  Index reruns = 0;   // The programs that are the graph before them, with other values.
  Index batched = 0;  // Those that were compiled together with others.

  OperatorStatistics& of(std::string_view op);
  OperatorStatistics total() const;
  void add(const Statistics& other);
};

std::string percent(Index part, Index whole);
std::string formatTable(const Statistics& statistics);

nlohmann::json toJson(const Statistics& statistics);
Statistics statisticsFromJson(const nlohmann::json& json);

}  // namespace opdrift
