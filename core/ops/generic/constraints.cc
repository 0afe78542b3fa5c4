#include "core/ops/generic/constraints.h"

#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <map>
#include <stdexcept>

#include "core/base/text.h"

namespace opdrift {

std::string_view constraintsText();

namespace {

constexpr std::array<std::string_view, 20> kTraitNames{
    "covered", "random",     "deterministic", "depends_on_dtype", "unwritten",
    "strided", "mutates",    "no_derivative", "singular",         "integers",
    "floats",  "real",       "lapack",        "finite",           "sparse",
    "small",   "contiguous", "accumulates",   "reads_storage",    "cuda"};

struct Entry {
  std::string_view settings;
  std::vector<std::string> patterns;
};

struct Table {
  std::vector<Entry> entries;
  std::multimap<std::string_view, std::size_t> byName;
};

std::vector<std::string_view> wordsOf(std::string_view text) {
  std::vector<std::string_view> words;
  for (const std::string_view line : split(text, '\n')) {
    for (const std::string_view word : split(line, ' ')) {
      if (!word.empty()) words.push_back(word);
    }
  }
  return words;
}

// An entry is "NAME...: SETTING...", and goes on over indented lines.
Table readTable(std::string_view text) {
  Table table;
  while (!text.empty()) {
    std::size_t end = text.find('\n');
    while (text.substr(end + 1).starts_with(' ')) end = text.find('\n', end + 1);
    const std::string_view whole = text.substr(0, end);
    text.remove_prefix(end + 1);
    if (whole.empty() || whole.starts_with('#')) continue;
    const std::size_t colon = whole.find(':');
    Entry entry{trim(whole.substr(colon + 1))};
    for (const std::string_view name : wordsOf(whole.substr(0, colon))) {
      if (name.find_first_of("*?") != std::string_view::npos) {
        entry.patterns.emplace_back(name);
      } else {
        table.byName.emplace(name, table.entries.size());
      }
    }
    table.entries.push_back(std::move(entry));
  }
  return table;
}

const Table& table() {
  static const auto* const read = new Table(readTable(constraintsText()));
  return *read;
}

void apply(std::string_view word, bool isForAll, Constraints& constraints) {
  const std::size_t equals = word.find('=');
  if (word.starts_with('+')) {
    const auto* trait = std::ranges::find(kTraitNames, word.substr(1));
    if (trait == kTraitNames.end()) throw std::logic_error(strCat("there is no trait ", word));
    constraints.traits.set(trait - kTraitNames.begin());
  } else if (word.starts_with('!')) {
    constraints.overloadsLeftOut.push_back(word.substr(1));
  } else if (word.starts_with('@')) {
    constraints.property = word.substr(1);
  } else if (equals == std::string_view::npos || equals == 0) {
    throw std::logic_error(strCat("this is no constraint: ", word));
  } else if (word[equals - 1] == ':') {
    constraints.symbols.push_back({word.substr(0, equals - 1), word.substr(equals + 1)});
  } else {
    constraints.arguments.push_back({word.substr(0, equals), word.substr(equals + 1), isForAll});
  }
}

}  // namespace

Constraints constraintsOf(std::string_view op) {
  Constraints constraints;
  const std::string name(op);
  const auto [first, last] = table().byName.equal_range(op);
  for (std::size_t number = 0; number < table().entries.size(); ++number) {
    const Entry& entry = table().entries[number];
    const bool isNamed =
        std::any_of(first, last, [&](const auto& each) { return each.second == number; });
    const auto matches = [&](const std::string& pattern) {
      return fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
    };
    if (!isNamed && std::ranges::none_of(entry.patterns, matches)) continue;
    if (entry.settings.starts_with('-')) {
      constraints.leftOut = trim(entry.settings.substr(1));
      continue;
    }
    for (const std::string_view word : wordsOf(entry.settings)) {
      if (word == "+sampled") {
        constraints.leftOut = {};
      } else {
        apply(word, !isNamed && entry.patterns[0] == "*", constraints);
      }
    }
  }
  return constraints;
}

std::vector<std::string_view> constrainedOperators() {
  std::vector<std::string_view> names;
  for (const auto& entry : table().byName) names.push_back(entry.first);
  return names;
}

}  // namespace opdrift
