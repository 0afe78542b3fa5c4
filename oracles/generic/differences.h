// Central differences of a generic call, or of one of its derivatives, at one point.
#pragma once

#include "oracles/generic/generic_call.h"

namespace opdrift {

class Differences {
 public:
  // Along the direction that a forward derivative after `inner` takes.
  Differences(const GenericCall& call, HostTensors point, std::vector<Transform> inner,
              double size);

  // Of the function at the point.
  const Observation& centre() const { return centre_; }
  // Whether it has finite float64 results there and on both sides. Nothing below means anything
  // otherwise.
  bool isFinite() const { return !slopes_.empty(); }
  // For each float result.
  const std::vector<Values>& slopes() const { return slopes_; }
  double tolerance() const { return tolerance_; }
  // False at a kink, a jump or a tie, and where the slope changes too quickly to measure.
  bool isSmooth() const;

 private:
  struct Step {
    std::vector<Values> slopes;
    std::vector<Values> bends;  // The slope ahead less the slope behind.
  };

  Observation observeAt(HostTensors point) const;
  std::optional<Step> step(double size, std::initializer_list<std::size_t> depths) const;

  const GenericCall& call_;
  HostTensors point_;
  std::vector<Transform> inner_;
  double size_;
  Observation centre_;
  std::vector<Values> slopes_;
  std::vector<Values> bends_;
  double tolerance_ = 0;
};

// The point plus `size` times the sum of the directions of these depths.
HostTensors moved(const GenericCall& call, HostTensors point, double size,
                  std::initializer_list<std::size_t> depths);

}  // namespace opdrift
