#include <map>
#include <set>

#include "core/generate/builder.h"
#include "core/generate/decode.h"
#include "core/generate/mutate.h"
#include "core/ir/trace.h"
#include "tests/unit/support.h"

namespace opdrift {
namespace {

TEST(Decoder, AnyBytesGiveTheSameValidProgramEachTime) {
  const GeneratorConfig generator;
  for (int seed = 0; seed < 3000; ++seed) {
    Rng rng(seed);
    std::string bytes(rng.below(300), static_cast<char>(seed));
    for (char& byte : bytes) byte = seed % 4 == 0 ? byte : static_cast<char>(rng.below(256));
    const Graph graph = decode(bytes, generator);
    ASSERT_GE(graph.nodeCount(), 1);
    ASSERT_LE(graph.nodeCount(), kMaxGeneratedNodes);
    ASSERT_EQ(print(graph.program()), print(decode(bytes, generator).program()));
  }
}

TEST(Mutator, ChainsOfMutationsStayValidAndWithinTheSelection) {
  const GeneratorConfig everything;
  GeneratorConfig narrow;
  narrow.selectOperators("elu,pool,loss");
  narrow.selectDTypes("f16");
  int changed = 0;
  for (int seed = 0; seed < 400; ++seed) {
    const GeneratorConfig& generator = seed % 2 == 0 ? everything : narrow;
    Rng rng(seed);
    Graph graph(generate(everything, rng));
    for (int step = 0; step < 40; ++step) {
      const std::string before = print(graph.program());
      const Graph next = mutate(graph, generator, rng);
      graph = Graph(parse(print(next.program())));
      ASSERT_TRUE(generator.admits(graph)) << print(next.program());
      ASSERT_LE(graph.nodeCount(), kMaxGeneratedNodes);
      changed += print(next.program()) != before ? 1 : 0;
    }
  }
  EXPECT_GT(changed, 400 * 40 * 8 / 10);
}

void noteInput(const Input& input, const Values& values, std::set<std::string>& seen) {
  seen.emplace(nameOf(classify(input.contents.layout, input.type.shape)));
  seen.emplace(info(input.type.dtype).name);
  for (const Index size : input.type.shape)
    seen.insert(size > 2048 ? "past 2048" : strCat("length ", size));
  for (const double value : values) {
    if (!std::isfinite(value) || value == 0) seen.insert(formatReal(value));
    if (std::isfinite(value) && std::abs(value) > 1e30) seen.emplace("huge");
    if (value != 0 && std::abs(value) < info(input.type.dtype).smallestNormal)
      seen.emplace("subnormal");
  }
}

void noteNode(const Graph& graph, ValueId id, std::set<std::string>& seen) {
  seen.emplace(graph[id].op->name);
  seen.insert(
      strCat("via ", kCallVariantNames[static_cast<std::size_t>(graph.callOptionsOf(id).via)]));
  if (graph[id].isInvalid) seen.emplace("invalid");
  const std::vector<ValueId>& operands = graph.operandIds(id);
  if (operands.size() > 1 && graph[id].op->roleOf(1) == Role::promoted &&
      graph[operands[0]].type.dtype != graph[operands[1]].type.dtype)
    seen.emplace("mixed dtypes");
}

TEST(Generator, EveryKindOfTensorAndGraphComesUpRegularly) {
  constexpr int kPrograms = 16000;
  const GeneratorConfig generator;
  std::map<std::string, int> programsWith;
  for (int seed = 0; seed < kPrograms; ++seed) {
    Rng rng(seed);
    const Graph graph(generate(generator, rng));
    const Trace start = startingTrace(graph.program());
    std::set<std::string> seen{strCat(graph.nodeCount(), " nodes"),
                               graph.elements() < 2000 ? "tiny" : "large"};
    for (ValueId id = 0; id < graph.size(); ++id) {
      if (const Input* input = graph.program()[id].input())
        noteInput(*input, start[id].value->values, seen);
      if (graph[id].op != nullptr) noteNode(graph, id, seen);
      if (graph[id].uses.size() > 1) seen.emplace("branch");
    }
    for (const std::string& kind : seen) ++programsWith[kind];
  }
  std::vector<std::string> wanted{"nan",       "inf",    "-inf",    "0",        "-0.0",     "huge",
                                  "subnormal", "branch", "1 nodes", "12 nodes", "past 2048"};
  for (const int length :
       {0, 1, 15, 16, 17, 31, 32, 33, 64, 65, 128, 129, 256, 257, 512, 513, 1024, 1025}) {
    wanted.push_back(strCat("length ", length));
  }
  wanted.insert(wanted.end(), kLayoutNames.begin(), kLayoutNames.end());
  wanted.insert(wanted.end(), kDTypeNames.begin(), kDTypeNames.end());
  wanted.insert(wanted.end(),
                {"via inplace", "via out", "via backward", "invalid", "mixed dtypes"});
  for (const OpDef& op : allOperators())
    EXPECT_GE(programsWith[strCat(op.name)], kPrograms / 2000) << op.name;
  for (const std::string& kind : wanted) EXPECT_GE(programsWith[kind], kPrograms / 400) << kind;
  EXPECT_GT(programsWith["tiny"], kPrograms / 2);
}

}  // namespace
}  // namespace opdrift
