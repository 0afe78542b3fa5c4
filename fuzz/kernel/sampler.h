// Draws the calls of a user's kernel. It turns towards what is accepted, and away from what is
// slow.
#pragma once

#include "core/ops/rng.h"
#include "fuzz/kernel/signature.h"

namespace opdrift::kernel {

// One of a few choices, each weighted by how often calls that made it were compared.
class Dial {
 public:
  explicit Dial(const Values& weights);
  int turn(Rng& rng);
  void observe(bool wasCompared);

 private:
  struct Choice {
    double weight;
    double tried = 0;
    double compared = 0;
  };

  std::vector<Choice> choices_;
  int last_ = 0;
};

class Sampler {
 public:
  Sampler(Signature signature, std::uint64_t seed, double exampleSeconds);

  const Signature& signature() const { return signature_; }
  // A call that should take no longer than this. Throws BadInput if none is within the limits.
  Call draw(double seconds);
  // Of the call that was drawn last.
  void observe(bool wasCompared, double seconds);
  // From above, if time grows no faster than this power of the sizes, or than the largest tensor.
  double predictedSeconds(const Shape& sizes, double power = 1) const;

 private:
  struct Timing {
    Shape sizes;
    double footprint;
    double seconds;
  };

  Shape drawSizes(double elements);
  void drawContents(Call& call);

  Signature signature_;
  Rng rng_;
  Dial dtypes_;
  Dial layouts_;
  Dial values_;
  std::vector<Dial> sizes_;
  std::vector<Timing> timings_;
  Shape lastSizes_;
  Index drawn_ = 0;
};

}  // namespace opdrift::kernel
