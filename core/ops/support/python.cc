#include "core/ops/support/python.h"

#include <cmath>

#include "core/base/text.h"

namespace opdrift {
namespace {

std::string spell(bool flag) { return flag ? "True" : "False"; }
std::string spell(Index number) { return strCat(number); }

// Bytes are kept as they are, which Python reads as UTF-8.
std::string spell(const std::string& text) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string out = "\"";
  for (const unsigned char letter : text) {
    if (letter < ' ' || letter == '"' || letter == '\\') {
      out += strCat("\\x", kDigits[letter / 16], kDigits[letter % 16]);
    } else {
      out += static_cast<char>(letter);
    }
  }
  return out + '"';
}

std::string spell(double number) {
  const std::string text = formatReal(number);
  if (!std::isfinite(number)) return strCat("float(\"", text, "\")");
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

template <class Number>
std::string spell(const std::vector<Number>& numbers) {
  std::vector<std::string> items;
  items.reserve(numbers.size());
  for (const Number number : numbers) items.push_back(spell(number));
  return strCat('(', join(items, ", "), numbers.size() == 1 ? ",)" : ")");
}

}  // namespace

std::string toPython(const Literal& literal) {
  return std::visit([](const auto& value) { return spell(value); }, literal);
}

PythonCall::PythonCall(std::string_view function, std::span<const std::string> operands)
    : function_(function), arguments_(operands.begin(), operands.end()) {}

PythonCall& PythonCall::with(const Literal& value) {
  arguments_.push_back(toPython(value));
  return *this;
}

PythonCall& PythonCall::with(std::string_view keyword, const Literal& value) {
  arguments_.push_back(strCat(keyword, '=', toPython(value)));
  return *this;
}

PythonCall& PythonCall::with(std::string_view keyword, const Literal& value,
                             const Literal& fallback) {
  return value == fallback ? *this : with(keyword, value);
}

PythonCall::operator std::string() const {
  return strCat(function_, '(', join(arguments_, ", "), ')');
}

}  // namespace opdrift
