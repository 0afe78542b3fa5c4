#include "core/graph/trainer.h"
#include "core/reference/reference.h"
#include "tests/unit/support.h"

namespace opdrift {
namespace {

// The gradient of w is 2w.
const std::string kSquare =
    "w = input f64[1] values=[1] grad\ny = mul(w, w)\nbackward y f64[1] values=[1]\n";

// The parameter after each update.
Values trajectory(std::string_view training) {
  const Graph graph = graphOf(strCat(kSquare, training));
  Trainer trainer(graph);
  Values parameters;
  for (std::optional<Graph> step = graph; step;) {
    const Trace trace = runReference(*step, startingTrace(step->program()));
    if ((*step)[step->size() - 1].op->isOptimizer())
      parameters.push_back(trace.entries.back().value->values[0]);
    step = trainer.after(trace);
  }
  return parameters;
}

TEST(Training, EachStepStartsFromTheLast) {
  EXPECT_EQ(trajectory("train sgd steps=3 lr=0.25"), (Values{0.5, 0.25, 0.125}));
  EXPECT_EQ(trajectory("train sgd steps=3 lr=0.25 momentum=0.5"), (Values{0.5, 0, -0.25}));
  // What torch.optim.Adam gives.
  const Values adam = trajectory("train adam steps=3 lr=0.1");
  ASSERT_EQ(adam.size(), 3);
  EXPECT_NEAR(adam[2], 0.7015862729460302, 1e-12);
}

TEST(Training, ReadsBackAsItIsWritten) {
  const std::string body = kSquare + "train adam steps=2 lr=0.5 impl=fused";
  EXPECT_EQ(print(graphOf(body).program()), programOf(body));
}

TEST(Training, WhatCannotBeRunIsRefused) {
  for (const auto& [line, advice] : std::vector<std::pair<std::string, std::string>>{
           {"train relu", "line 5: 'relu' is not an optimizer"},
           {"train sgd steps=0", "steps must be from 1"},
           {"train sgd step=2", "did you mean steps="},
           {"train sgd lr=-1", "lr must be from 0 to 1"},
           {"train adam momentum=1", "has no attribute"},
           {"train adam impl=fast", "single, foreach, fused"},
           {"train sgd\ntrain sgd", "keep one"}}) {
    const std::string body = kSquare + line;
    EXPECT_TRUE(mentions(refusalOf([&] { graphOf(body); }), advice));
  }
  EXPECT_TRUE(
      mentions(refusalOf([] { graphOf("x = input f32[1] values=[1]\ny = abs(x)\ntrain sgd"); }),
               "needs an input marked 'grad'"));
}

}  // namespace
}  // namespace opdrift
