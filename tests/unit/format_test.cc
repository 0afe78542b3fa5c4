#include <cmath>

#include "core/generate/builder.h"
#include "core/ir/source.h"
#include "fuzz/engine/files.h"
#include "tests/unit/support.h"

namespace opdrift {
namespace {

const std::string kPlain = programOf("x = input f32[2] values=[1,-2] grad\ny = elu(x) alpha=0.5");

std::string replaced(const std::string& text, char from, std::string_view to) {
  return join(split(text, from), to);
}
std::string refusalOfText(const std::string& text) {
  return refusalOf([&] { Graph(parse(text)).size(); });
}

TEST(Format, GoldenProgramKeepsItsMeaning) {
  const std::string text = readFile(OPDRIFT_SOURCE "/tests/golden/format1.ops");
  const Graph graph(parse(text));
  EXPECT_EQ(print(graph.program()), text);
  const auto valuesOf = [&](ValueId id) {
    const Input& input = *graph.program()[id].input();
    return strCat(materialize(input.contents, input.type).values);
  };
  // From the Python in docs/format.md, and torch.tensor's rounding.
  EXPECT_EQ(valuesOf(0),
            "[0.9113190768105721,0.8131516439852262,-0.4545069772279662,-0.46724106988652125,-0."
            "7231576408768399,nan]");
  EXPECT_EQ(valuesOf(1),
            "[0.4496119022369385,0.08910071104764938,0.09442760795354843,-0.040436502546072006]");
  EXPECT_EQ(valuesOf(2), "[inf,inf,inf,inf,inf,inf]");
  EXPECT_EQ(valuesOf(3), "[0.10009765625,inf,-9.183549615799121e-41]");
  EXPECT_EQ(valuesOf(4), "[0,0]");
  const Placement placement =
      place(graph.program()[1].input()->contents.layout, graph[1].type.shape);
  EXPECT_EQ(placement.strides, (Shape{10, 1, 10, 4}));
  EXPECT_EQ(placement.offset, 3);
}

TEST(Format, EditorsAndTrackersChangeNothing) {
  std::string utf16 = "\xff\xfe";
  std::string utf32("\0\0\xfe\xff", 4);
  for (const char letter : kPlain) utf16 += {letter == ' ' ? '\xa0' : letter, '\0'};
  for (const char letter : kPlain) utf32 += {'\0', '\0', '\0', letter};
  EXPECT_TRUE(mentions(refusalOf([&] { parse(utf16.substr(2)); }), "without a byte-order mark"));
  EXPECT_TRUE(mentions(refusalOf([&] { parse(utf16 + 'x'); }), "UTF-16"));
  for (const std::string& text :
       {replaced(kPlain, '\n', "\r\n"), replaced(kPlain, '\n', "\r"), "\xef\xbb\xbf" + kPlain,
        "  " + replaced(kPlain, '\n', "  \n\t"), replaced(kPlain, '\n', "\n\n"),
        "# opdrift found this\n" + replaced(kPlain, '\n', " # why\n"), "```text\n" + kPlain + "```",
        "Seen with opdrift:\n```\nopdrift replay x\n```\n~~~\n" + kPlain + "~~~\nThanks!",
        "> " + replaced(kPlain, '\n', "\n> "), std::string(trim(kPlain)),
        replaced(kPlain, ' ', "\xc2\xa0"), replaced(replaced(kPlain, '=', " = "), ',', ", "), utf16,
        utf32}) {
    EXPECT_TRUE(looksLikeProgram(text)) << text;
    EXPECT_EQ(print(parse(text)), kPlain) << text;
  }
}

TEST(Format, ANumberAsUsersTypeItIsTakenOrExplained) {
  const auto refusal = [](std::string_view dtype, std::string_view call) {
    return refusalOf([&] { graphOf(strCat("x = input ", dtype, "[2] values=[1,2]\ny = ", call)); });
  };
  for (const char* call :
       {"mul(x) other=0.1", "clamp(x) min=0.1 max=0.7", "pad(x) pad=[1,1] value=0.1"})
    EXPECT_EQ(refusal("f32", call), "accepted");
  EXPECT_TRUE(mentions(refusal("f16", "mul(x) other=0.1"), "such as 0.0999755859375"));
  EXPECT_TRUE(mentions(refusal("f32", "gelu(x) approximate=\"tanh\""), "words take no quotes"));
}

TEST(Format, EveryCutIsRefused) {
  for (std::size_t size = 2; size < trim(kPlain).size(); ++size) {
    const std::string text = kPlain.substr(0, size);
    EXPECT_TRUE(looksLikeProgram(text)) << text;
    EXPECT_TRUE(mentions(refusalOfText(text), size < 9 ? "line 1" : "cut off"));
  }
}

TEST(Format, RefusalsNameTheLineTheCauseAndTheCure) {
  EXPECT_TRUE(mentions(refusalOfText("\nopdrift 3\nend"), "line 2: the program is in format 3"));
  EXPECT_TRUE(mentions(refusalOfText(kPlain + kPlain), "line 5: found 'opdrift 1' after 'end'"));
  const std::string x = "x = input f32[1,2,4,4] fill=constant(1) grad\n";
  const std::vector<std::pair<std::string, std::string>> reports{
      {"y = rleu(x)", "did you mean 'relu'?"},
      {"y = elu(x) alpah=2", "did you mean 'alpha'?"},
      {"y = elu(x) alpha=true", "alpha must be a number"},
      {"y = elu(x) alpha=1 alpha=2", "given twice"},
      {"y = elu(x) alpha=0,5", "expected an attribute"},
      {"y = softmax(x, dim=1)", "after the ')'"},
      {"y = max_pool2d(x) kernel=(2,2)", "square brackets"},
      {"y = elu(z)", "'z' is not defined"},
      {"x = elu(x)", "already defined on line 2"},
      {"y = softmax(x)", "needs the attribute dim"},
      {"y = softmax(x) dim=4", "from -4 to 3"},
      {"y = max_pool2d(x) kernel=5", "does not fit"},
      {"y = max_pool2d(x) kernel=[1,1,1]", "each of 2 axes"},
      {"y = linear(x)", "takes 2 or 3 operands"},
      {"y = reshape(x) shape=[5,-1]", "must hold the operand's 32 elements"},
      {"y = upsample_nearest2d(x) scale=1e300", "must give one from 1 to"},
      {"y = input f33[1] fill=constant(1)", "the dtypes are"},
      {"y = input f32[2] values=[1]", "values has 1 numbers, but the tensor stores 2"},
      {"y = input f32[2] values=[1,1e999]", "within float64's range"},
      {"y = input i64[1] values=[0.5]", "whole numbers"},
      {"y = input f32[2] fill=constant(1) patch=[2:0]", "stores 2"},
      {"y = input f32[2] fill=constant(1) layout=sliced(1,2,0)", "names axis 1"},
      {"backward x f32[1] values=[1]", "not an input"}};
  for (const auto& [line, cure] : reports) {
    const std::string refusal = refusalOfText(programOf(strCat(x, line, "\nlast = relu(x)")));
    EXPECT_TRUE(refusal.starts_with("line 3: ")) << refusal;
    EXPECT_TRUE(mentions(refusal, cure));
  }
}

TEST(Format, LimitsAreCheckedBeforeAnythingIsAllocated) {
  const auto repeated = [](std::string_view shape, std::string_view node, int count) {
    std::string body = strCat("x = input f32", shape, " fill=constant(1)\n");
    for (int i = 0; i < count; ++i) body += strCat('y', i, " = ", node, '\n');
    return refusalOfText(programOf(body));
  };
  EXPECT_EQ(repeated("[1]", "relu(x)", 64), "accepted");
  EXPECT_TRUE(mentions(repeated("[1]", "relu(x)", 65), "too many nodes; the limit is 64"));
  EXPECT_TRUE(mentions(repeated("[1,1,1,1,1,1,1,1,1]", "relu(x)", 1), "the limit is 8"));
  EXPECT_TRUE(mentions(repeated("[4294967296,4294967296]", "relu(x)", 1), "the limit is 4194304"));
  EXPECT_TRUE(mentions(repeated("[0,9223372036854775807]", "relu(x)", 1), "the limit is 4194304"));
  EXPECT_TRUE(mentions(repeated("[2048,2048]", "relu(x)", 4), "too large together"));
  EXPECT_TRUE(mentions(repeated("[2048,2048]", "linear(x, x)", 1), "too much work"));
  EXPECT_TRUE(
      mentions(refusalOfText(kPlain + std::string(1 << 20, '\n')), "the file is too large"));
}

TEST(Format, DamagedTextIsRefusedOrReadsBackTheSame) {
  const GeneratorConfig generator;
  int accepted = 0;
  for (int seed = 0; seed < 20000; ++seed) {
    Rng rng(seed);
    const std::string text = damaged(print(generate(generator, rng).program()), rng);
    const std::string refusal = refusalOfText(text);
    if (refusal != "accepted") {
      ASSERT_TRUE(refusal.starts_with("line ")) << refusal << '\n' << text;
      continue;
    }
    ++accepted;
    const std::string printed = print(parse(text));
    ASSERT_EQ(print(parse(printed)), printed);
  }
  EXPECT_GT(accepted, 200);
}

TEST(Rounding, HalfTypesRoundToNearestEven) {
  EXPECT_EQ(roundTo(DType::f16, 2049), 2048);
  EXPECT_EQ(roundTo(DType::f16, 2051), 2052);
  EXPECT_EQ(roundTo(DType::f16, 65519), 65504);
  EXPECT_EQ(roundTo(DType::f16, -65520), -HUGE_VAL);
  EXPECT_EQ(roundTo(DType::f16, 0x1.8p-24), 0x1p-23);
  EXPECT_EQ(roundTo(DType::bf16, 257), 256);
  EXPECT_EQ(roundTo(DType::bf16, 259), 260);
  EXPECT_EQ(roundTo(DType::bf16, 1e300), HUGE_VAL);
  EXPECT_TRUE(std::signbit(roundTo(DType::f16, -1e-30)));
}

}  // namespace
}  // namespace opdrift
