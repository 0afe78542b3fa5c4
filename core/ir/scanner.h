// Reads the words, numbers and punctuation of one line. Every refusal says what was expected.
#pragma once

#include "core/ir/program.h"

namespace opdrift {

class Scanner {
 public:
  explicit Scanner(std::string_view line) : rest_(line) {}

  bool atEnd();
  bool accept(char symbol);
  void expect(char symbol, std::string_view purpose);
  std::string_view word(std::string_view expected);
  Index integer(std::string_view expected);
  double real(std::string_view expected);
  Literal literal();
  // An equation such as "ij,jk->ik", if one comes next.
  std::optional<std::string_view> quoted();
  [[noreturn]] void unexpected(std::string_view expected);

  // Reads `open item, item... close`.
  template <class ReadItem>
  auto list(char open, char close, ReadItem readItem) {
    std::vector<decltype(readItem())> items;
    expect(open, "to open a list");
    if (accept(close)) return items;
    do {
      items.push_back(readItem());
    } while (accept(','));
    expect(close, "to close the list, or ',' to go on");
    return items;
  }

  Shape integers(char open, char close) {
    return list(open, close, [&] { return integer("a whole number"); });
  }
  Values reals(char open, char close) {
    return list(open, close, [&] { return real("a number"); });
  }

 private:
  // The word or number that comes next, which is not consumed.
  std::string_view peekToken();

  std::string_view rest_;
};

}  // namespace opdrift
