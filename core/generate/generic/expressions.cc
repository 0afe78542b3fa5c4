#include "core/generate/generic/expressions.h"

#include <algorithm>
#include <charconv>

#include "core/generate/tensors.h"
#include "core/ops/support/view.h"

namespace opdrift {
namespace {

bool accept(std::string_view& text, std::string_view token) {
  if (!text.starts_with(token)) return false;
  text.remove_prefix(token.size());
  return true;
}

// The text up to the bracket that closes the one with which it starts.
std::string_view takeBracketed(std::string_view& text) {
  std::size_t end = 0;
  for (int depth = 0; end == 0 || depth > 0; ++end)
    depth += (text.at(end) == '(') - (text.at(end) == ')');
  const std::string_view inside = text.substr(1, end - 2);
  text.remove_prefix(end);
  return inside;
}

}  // namespace

std::vector<std::string_view> splitOutside(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  std::size_t start = 0;
  int depth = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    depth += (letter == '(' || letter == '[' || letter == '{') -
             (letter == ')' || letter == ']' || letter == '}');
    if (letter != separator || depth > 0) continue;
    parts.push_back(text.substr(start, at - start));
    start = at + 1;
  }
  if (!text.empty()) parts.push_back(text.substr(start));
  return parts;
}

std::string_view Expressions::choose(std::string_view text) {
  return rng_.pick(splitOutside(text, '|'));
}

Index Expressions::number(std::string_view text) {
  std::string_view rest = choose(text);
  const Index value = range(rest);
  if (!rest.empty()) throw std::logic_error(strCat("this is no number: ", text));
  return value;
}

Index Expressions::range(std::string_view& text) {
  const Index low = sum(text);
  return accept(text, "..") ? rng_.between(low, std::max(low, sum(text))) : low;
}

Index Expressions::sum(std::string_view& text) {
  for (Index value = term(text);;) {
    if (accept(text, "+")) {
      value += term(text);
    } else if (accept(text, "-")) {
      value -= term(text);
    } else {
      return value;
    }
  }
}

Index Expressions::term(std::string_view& text) {
  for (Index value = atom(text);;) {
    if (accept(text, "*")) {
      value *= atom(text);
    } else if (accept(text, "/")) {
      value /= std::max<Index>(atom(text), 1);
    } else {
      return value;
    }
  }
}

Index Expressions::atom(std::string_view& text) {
  if (accept(text, "-")) return -atom(text);
  if (text.starts_with('(')) return number(takeBracketed(text));
  const auto* end =
      std::ranges::find_if_not(text, [](unsigned char c) { return std::isalnum(c) != 0; });
  const std::string_view name(text.begin(), end);
  if (name.empty()) throw std::logic_error(strCat("expected a number at: ", text));
  text.remove_prefix(name.size());
  if (name == "min") return std::ranges::min(list(strCat('[', takeBracketed(text), ']')));
  Index value = 0;
  return std::from_chars(name.begin(), name.end(), value).ec == std::errc{} ? value
                                                                            : numberNamed(name);
}

Shape Expressions::list(std::string_view text) {
  text = choose(text);
  if (!text.starts_with('[') || !text.ends_with(']'))
    throw std::logic_error(strCat("this is no list: ", text));
  Shape all;
  for (const std::string_view item : splitOutside(text.substr(1, text.size() - 2), ',')) {
    if (std::isupper(static_cast<unsigned char>(item[0])) != 0) {
      Shape part = listNamed(item.substr(0, 1));
      if (item.size() > 1 && !part.empty()) part[numberNamed("d")] = number(item.substr(2));
      all.insert(all.end(), part.begin(), part.end());
      continue;
    }
    const std::vector<std::string_view> parts = splitOutside(item, '#');
    for (Index count = parts.size() > 1 ? number(parts[1]) : 1; count > 0; --count)
      all.push_back(number(parts[0]));
  }
  return all;
}

std::optional<std::string_view> Expressions::definitionOf(std::string_view name) const {
  const auto& rules = constraints_.symbols;
  const auto found =
      std::ranges::find(rules.rbegin(), rules.rend(), name, &Constraints::Rule::name);
  return found != rules.rend() ? std::optional(found->text) : std::nullopt;
}

Index Expressions::numberNamed(std::string_view name) {
  if (const auto known = numbers_.find(name); known != numbers_.end()) return known->second;
  const auto rank = [&] { return std::max<Index>(std::ssize(listNamed("S")), 1); };
  Index value = 0;
  if (const std::optional<std::string_view> text = definitionOf(name)) {
    value = number(*text);
  } else if (name == "r") {
    value = std::ssize(listNamed("S"));
  } else if (name == "e") {
    value = product(listNamed("S"));
  } else if (name == "d") {
    value = rng_.below(rank());
  } else if (name == "d2") {
    value = (numberNamed("d") + 1 + rng_.below(std::max<Index>(rank() - 1, 1))) % rank();
  } else if (name == "axis" || name == "axis2") {
    value = numberNamed(name == "axis" ? "d" : "d2") - (rng_.chance(0.3) ? rank() : 0);
  } else if (name == "s") {
    value = listNamed("S").empty() ? 1 : listNamed("S")[numberNamed("d")];
  } else {
    value =
        rng_.chance(0.006) ? 0 : rng_.between(1, elementBudget_ > 100 && rng_.chance(0.3) ? 18 : 4);
  }
  return numbers_[std::string(name)] = value;
}

Shape Expressions::mainShape() {
  InputConstraint wanted;
  if (definitionOf("rank")) wanted.minRank = wanted.maxRank = static_cast<int>(numberNamed("rank"));
  Shape shape = drawShape(rng_, wanted, elementBudget_);
  // Kernels share out their work only from 32,768 elements on.
  if (elementBudget_ > 1 << 15 && !shape.empty())
    shape[rng_.below(std::ssize(shape))] *=
        std::max<Index>(elementBudget_ / std::max<Index>(product(shape), 1), 1);
  return shape;
}

Shape Expressions::listNamed(std::string_view name) {
  if (const auto known = lists_.find(name); known != lists_.end()) return known->second;
  if (const std::optional<std::string_view> text = definitionOf(name))
    return lists_[std::string(name)] = list(*text);
  if (name == "S") return lists_[std::string(name)] = mainShape();
  Shape shape = listNamed("S");
  const int rank = static_cast<int>(shape.size());
  if (name == "T") {  // Another at each use.
    for (Index& size : shape) size = rng_.chance(0.4) ? 1 : size;
    shape.erase(shape.begin(), shape.begin() + rng_.between(0, rank));
    return shape;
  }
  if (name == "U") {
    for (Index& size : shape)
      size = rng_.chance(0.3) ? rng_.between(std::min<Index>(size, 1), size) : size;
  } else if (name == "R") {
    if (rank > 0) shape.erase(shape.begin() + numberNamed("d"));
  } else if (name == "F") {
    shape = drawFactors(rng_, product(shape), static_cast<int>(rng_.between(1, 3)));
  } else if (name == "P" || name == "A") {
    shape = rng_.permutation(rank);
    if (name == "A" && rank > 0) shape.resize(rng_.between(1, rank));
  } else {
    throw std::logic_error(strCat("there is no list ", name));
  }
  return lists_[std::string(name)] = shape;
}

}  // namespace opdrift
