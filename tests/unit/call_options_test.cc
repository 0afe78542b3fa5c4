// Integers, promotion, and the ways to call an operator.

#include "core/ir/print.h"
#include "core/reference/reference.h"
#include "tests/unit/support.h"

namespace opdrift {
namespace {

Values resultOf(std::string_view body) {
  const Graph graph = graphOf(body);
  return runReference(graph, startingTrace(graph.program())).entries.back().value->values;
}

TEST(Integers, WrapRoundAndDivideAsPythonOrCDoes) {
  const std::string x = "x = input i8[3] values=[-128,-7,127]\n";
  EXPECT_EQ(resultOf(x + "y = add(x, x)"), (Values{0, -14, -2}));
  EXPECT_EQ(resultOf(x + "y = abs(x)"), (Values{-128, 7, 127}));
  EXPECT_EQ(resultOf(x + "y = div_floor(x) other=2"), (Values{-64, -4, 63}));
  EXPECT_EQ(resultOf(x + "y = div_trunc(x) other=2"), (Values{-64, -3, 63}));
  EXPECT_EQ(resultOf(x + "y = remainder(x) other=3"), (Values{1, 2, 1}));
  EXPECT_EQ(resultOf(x + "y = fmod(x) other=3"), (Values{-2, -1, 1}));
  EXPECT_EQ(resultOf(x + "y = sum(x) dim=[0]"), (Values{-8}));
}

TEST(Promotion, FollowsPyTorch) {
  const auto dtypeOf = [](std::string_view a, std::string_view b, std::string_view op) {
    return graphOf(strCat("a = input ", a, "[1] values=[1]\nb = input ", b,
                          "[1] values=[1]\ny = ", op, "(a, b)"))[2]
        .type.dtype;
  };
  EXPECT_EQ(dtypeOf("f16", "bf16", "add"), DType::f32);
  EXPECT_EQ(dtypeOf("u8", "i8", "mul"), DType::i16);
  EXPECT_EQ(dtypeOf("i64", "f16", "sub"), DType::f16);
  EXPECT_EQ(dtypeOf("bool", "u8", "add"), DType::u8);
  EXPECT_EQ(dtypeOf("i32", "i64", "div"), DType::f32);
  EXPECT_EQ(dtypeOf("f64", "i8", "lt"), DType::boolean);
}

TEST(CallOptionsTest, ReadBackAsTheyAreWritten) {
  for (const char* call :
       {"abs(x) via=inplace", "abs(x) rows_before=9",
        "abs(x) via=out layout=permuted(0,2,1)+offset(3)",
        "softmax(x) dim=1 via=backward layout=sliced(0,2,0)", "softmax(x) dim=9 invalid=attributes",
        "softmax(x) dim=1 via=backward invalid=saved wrong_shape=[2]"}) {
    const std::string body = strCat("x = input f32[2,3,4] fill=constant(1)\ny = ", call);
    EXPECT_EQ(print(graphOf(body).program()), programOf(body));
  }
}

TEST(CallOptionsTest, WhatCannotBeRunIsRefused) {
  for (const auto& [call, advice] : std::vector<std::pair<std::string, std::string>>{
           {"y = softmax(x) dim=0 via=inplace", "cannot be called via=inplace"},
           {"y = abs(x) via=ouy", "one of plain, inplace, detached, out, backward"},
           {"y = gelu(x) via=backward invalid=saved wrong_shape=[1]", "takes no saved result"},
           {"y = add(x, x) other=2", "either a second operand or other="},
           {"y = abs(x) layout=offset(1)", "needs via=out"},
           {"y = abs(x) via=out layout=expanded(0)", "cannot be expanded"},
           {"y = softmax(x) dim=0 invalid=attributes", "the call is valid"},
           {"y = sgd(x, x, x) impl=fused parts=2147483647 invalid=attributes", "parts must be"},
           {"y = softmax(x) dim=3 invalid=attributes\nz = abs(y)", "has no result"},
           {"y = sqrt(n) via=inplace", "shape and dtype"},
           {"y = floor_divide(n, n)", "must not hold a zero"},
           {"y = gather(x, n) dim=0", "it must be i64"},
           {"y = softmax(x) dim=0 rows_before=5", "each row of axis 0 apart"},
           {"y = abs(x) rows_before=-1", "must be from 0 to"},
           {"y = clamp(x) min=1e300 max=inf", "holds exactly"},
           {"b = input u8[1] values=[256]\ny = abs(b)", "within its range"}}) {
    const std::string body =
        "x = input f32[2] values=[1,2]\nn = input i32[2] values=[0,1]\n" + call;
    EXPECT_TRUE(mentions(refusalOf([&] { graphOf(body); }), advice));
  }
}

}  // namespace
}  // namespace opdrift
