#include "fuzz/report/html.h"

#include <gtest/gtest.h>

namespace opdrift {
namespace {

using Slot = Html::Slot;

TEST(Html, TextIsEscapedInContentAndInAttributes) {
  EXPECT_EQ(Html::fill("file_link.html", {{"folder", "\"'{file}%"}, {"file", "<b>&"}}).markup(),
            "<a href=\"findings/&quot;&#39;{file}%/&lt;b&gt;&amp;\">&lt;b&gt;&amp;</a>");
}

TEST(Html, MarkupIsNotEscapedAgain) {
  const Html inner = Html::fill("code.html", {{"code", "a < b"}});
  EXPECT_EQ(Html::fill("code.html", {{"code", inner}}).markup(),
            "<code><code>a &lt; b</code></code>");
}

TEST(Html, APatternIsRepeatedForEachItem) {
  const std::vector<std::string> items{"<", "", "%"};
  EXPECT_EQ(Slot("a", items).expand("<li>%</li>"), "<li>&lt;</li><li>%</li>");
  EXPECT_EQ(Slot("a", true).expand(" open"), " open");
  EXPECT_EQ(Slot("a", false).expand(" open"), "");
}

}  // namespace
}  // namespace opdrift
