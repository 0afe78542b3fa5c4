#include <iomanip>
#include <iostream>
#include <nlohmann/json.hpp>

#include "fuzz/tool/commands.h"

namespace opdrift {

int listOperators(bool asJson, const Options& options) {
  nlohmann::json list = nlohmann::json::array();
  const auto row = [&](std::string_view name, std::string_view family,
                       std::string_view attributes) {
    if (asJson) return;
    std::cout << std::left << std::setw(34) << name << std::setw(13) << family << attributes
              << '\n';
  };
  row("operator", "family", "attributes");
  for (const Operator& op : allOperators()) {
    if (!options.selection.admits(op)) continue;
    std::vector<std::string_view> attributes;
    for (const Field& field : op.make()->fields()) attributes.push_back(field.name);
    row(op.name, op.family, join(attributes, " "));
    list.push_back({{"name", op.name},
                    {"family", op.family},
                    {"core", op.core},
                    {"attributes", attributes},
                    {"traits", op.traits}});
  }
  if (asJson) std::cout << formatJson(list);
  return kNothingNew;
}

}  // namespace opdrift
