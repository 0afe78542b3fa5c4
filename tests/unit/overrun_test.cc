#include <csignal>

#include "core/backends/libtorch/libtorch.h"
#include "tests/unit/support.h"

namespace opdrift {
namespace {

// A planted fault stays for the life of its process, so each test is a death test.
class OverrunDeathTest : public testing::Test {
 protected:
  OverrunDeathTest() { GTEST_FLAG_SET(death_test_style, "threadsafe"); }

  // The planted relu writes one byte past its result. Sixteen floats end at the guard page.
  static Graph reluOf(int floats) {
    return graphOf(strCat("x = input f32[", floats, "] fill=constant(1)\ny = elu(x)\nz = relu(y)"));
  }

  void run(const Graph& graph) {
    libtorch::open("cpu")->start(graph, startingTrace(graph.program()), SyncMode::nodeByNode,
                                 progress_)();
  }

  std::string survive(const Graph& graph) {
    const auto overrun = libtorch::surviveOverruns(progress_, [&] { run(graph); });
    if (!overrun) return "none;";
    return strCat(overrun->reachedGuardPage ? "guard " : "canary ", overrun->node, ';');
  }

  void surviveSeveral() {
    libtorch::plant("relu", libtorch::Effect::overruns);
    const Graph sound = graphOf("x = input f32[16] fill=constant(1)\ny = elu(x)");
    for (const Graph& graph : {reluOf(3), sound, reluOf(16), sound, reluOf(16)})
      std::fputs(survive(graph).c_str(), stderr);
  }

  Progress progress_;
};

TEST_F(OverrunDeathTest, EachIsSurvivedAndBlamedOnItsOwnNode) {
  EXPECT_EXIT((surviveSeveral(), std::_Exit(0)), testing::ExitedWithCode(0),
              "canary 2;none;guard 2;none;guard 2;");
}

TEST_F(OverrunDeathTest, TheGuardPageIsClosedAgain) {
  EXPECT_EXIT((surviveSeveral(), run(reluOf(16))), testing::KilledBySignal(SIGSEGV), "guard 2;$");
}

TEST_F(OverrunDeathTest, AnotherSegfaultIsNotSurvived) {
  EXPECT_EXIT((libtorch::plant("relu", libtorch::Effect::crashes), survive(reluOf(3))),
              testing::KilledBySignal(SIGSEGV), "");
}

}  // namespace
}  // namespace opdrift
