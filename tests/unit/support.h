#pragma once

#include <gtest/gtest.h>

#include "core/graph/graph.h"
#include "core/ir/parse.h"
#include "core/ir/print.h"

namespace opdrift {

inline std::string programOf(std::string_view body) {
  return strCat("opdrift 1\n", body, "\nend\n");
}
inline Graph graphOf(std::string_view body) { return Graph(parse(programOf(body))); }

// The message with which `action` is refused, or "accepted".
template <class Action>
std::string refusalOf(Action action) {
  try {
    action();
  } catch (const BadInput& error) {
    return error.what();
  }
  return "accepted";
}

inline testing::AssertionResult mentions(const std::string& text, std::string_view part) {
  if (text.find(part) != std::string::npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << '"' << text << "\" does not mention \"" << part << '"';
}

// The text with a few bytes or words changed, as a parser's fuzzer would have it.
inline std::string damaged(std::string text, Rng& rng) {
  for (Index edits = rng.between(1, 3); edits > 0 && !text.empty(); --edits) {
    const auto at = static_cast<std::size_t>(rng.below(std::ssize(text)));
    const std::string piece = rng.oneOf<std::string>(
        {"", "", "-", "0", "-1", "9223372036854775807", "-9223372036854775808", "4194304", "1e308",
         "nan", "[", "]", ",", "\n", "=", "\"", "null",
         std::string(1, static_cast<char>(rng.below(256))),
         text.substr(rng.below(std::ssize(text)), 12)});
    text.replace(at, rng.below(3), piece);
  }
  return text;
}

}  // namespace opdrift
