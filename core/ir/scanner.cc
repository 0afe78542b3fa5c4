#include "core/ir/scanner.h"

#include <algorithm>
#include <charconv>

#include "core/base/error.h"

namespace opdrift {
namespace {

bool isLetter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; }
bool isDigit(char c) { return c >= '0' && c <= '9'; }

template <class Number>
std::optional<Number> toNumber(std::string_view token) {
  if (token.size() > 1 && token[0] == '+' && token[1] != '-') token.remove_prefix(1);
  Number number{};
  const auto [end, error] = std::from_chars(token.data(), token.data() + token.size(), number);
  if (error != std::errc{} || end != token.data() + token.size()) return std::nullopt;
  return number;
}

}  // namespace

bool Scanner::atEnd() {
  while (!rest_.empty() && (rest_[0] == ' ' || rest_[0] == '\t')) rest_.remove_prefix(1);
  return rest_.empty();
}

bool Scanner::accept(char symbol) {
  if (atEnd() || rest_[0] != symbol) return false;
  rest_.remove_prefix(1);
  return true;
}

void Scanner::expect(char symbol, std::string_view purpose) {
  if (!accept(symbol)) unexpected(strCat('\'', symbol, "' ", purpose));
}

void Scanner::unexpected(std::string_view expected) {
  refuse("expected ", expected, ", but found ", atEnd() ? "the end of the line" : quote(rest_));
}

std::string_view Scanner::peekToken() {
  if (atEnd()) return {};
  const bool isWord = isLetter(rest_[0]);
  const auto end = std::ranges::find_if_not(rest_, [&](char c) {
    return isLetter(c) || isDigit(c) || (!isWord && (c == '.' || c == '-' || c == '+'));
  });
  return rest_.substr(0, end - rest_.begin());
}

std::string_view Scanner::word(std::string_view expected) {
  const std::string_view token = peekToken();
  if (token.empty() || !isLetter(token[0])) unexpected(expected);
  rest_.remove_prefix(token.size());
  return token;
}

Index Scanner::integer(std::string_view expected) {
  const std::string_view token = peekToken();
  const std::optional<Index> number = toNumber<Index>(token);
  if (!number) unexpected(strCat(expected, " of at most 18 digits"));
  rest_.remove_prefix(token.size());
  return *number;
}

double Scanner::real(std::string_view expected) {
  const std::string_view token = peekToken();
  const std::optional<double> number = toNumber<double>(token);
  require(
      !rest_.starts_with('"') && !rest_.starts_with('\''),
      R"(words take no quotes, as in approximate=tanh, and other text takes double ones, as in equation="ij->i")");
  require(number || (token != "true" && token != "false"),
          "a tensor of bool is written with 0 and 1");
  if (!number)
    unexpected(strCat(expected, " within float64's range, such as 0.5, -1e-3, inf or nan"));
  rest_.remove_prefix(token.size());
  return *number;
}

std::optional<std::string_view> Scanner::quoted() {
  if (!accept('"')) return std::nullopt;
  const auto end = std::ranges::find_if_not(rest_, [](char c) {
    return isLetter(c) || std::string_view(",.->").find(c) != std::string_view::npos;
  });
  const std::string_view text = rest_.substr(0, end - rest_.begin());
  rest_.remove_prefix(text.size());
  expect('"', "to close the text, which holds only letters and , . - >");
  return text;
}

Literal Scanner::literal() {
  require(!accept('('), "a list goes in square brackets, as in kernel=[2,2]");
  if (!atEnd() && rest_[0] == '[') {
    Shape integers;
    Values numbers = list('[', ']', [&] {
      if (const auto integral = toNumber<Index>(peekToken())) integers.push_back(*integral);
      return real("a number");
    });
    if (integers.size() == numbers.size()) return integers;
    return numbers;
  }
  const std::string_view token = peekToken();
  if (toNumber<Index>(token)) return integer("a value");
  if (token.empty() || !isLetter(token[0]) || toNumber<double>(token)) return real("a value");
  const std::string_view text = word("a value");
  if (text == "true" || text == "True") return true;
  if (text == "false" || text == "False") return false;
  return std::string(text);
}

}  // namespace opdrift
