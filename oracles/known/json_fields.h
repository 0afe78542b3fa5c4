// Reads the members of an entry. Each refusal names the key.
#pragma once

#include <algorithm>
#include <nlohmann/json.hpp>

#include "oracles/known/properties.h"

namespace opdrift::fields {

using nlohmann::json;

// A misspelt key would silently widen an entry.
inline void checkKeys(const json& object, std::string_view what, const Words& keys) {
  require(object.is_object(), what, " must be an object, in { }");
  for (const auto& item : object.items()) {
    if (std::ranges::find(keys, item.key()) == keys.end())
      refuse(what, " has no key ", quote(item.key()), "; ", suggest(item.key(), keys));
  }
}

inline std::string text(const json& object, const char* key, bool required = false) {
  if (!object.contains(key) && !required) return {};
  require(object.contains(key), '"', key, "\" must be given, as a string");
  require(object[key].is_string(), '"', key, "\" must be a string, in quotes");
  return object[key];
}

inline bool flag(const json& object, const char* key) {
  require(!object.contains(key) || object[key].is_boolean(), '"', key, "\" must be true or false");
  return object.value(key, false);
}

inline Words words(const json& object, const char* key) {
  const json list = object.value(key, json::array());
  require(list.is_array() &&
              std::ranges::all_of(list, [](const json& item) { return item.is_string(); }),
          '"', key, "\" must be a list of strings");
  // An empty list would allow everything.
  require(!list.empty() || !object.contains(key), '"', key, "\" is empty; name something");
  return list;
}

inline Words wordsAmong(const json& object, const char* key, const Words& choices) {
  Words given = words(object, key);
  for (const std::string& word : given) {
    if (std::ranges::count(choices, word) == 0)
      refuse('"', key, "\" cannot hold ", quote(word), "; ", suggest(word, choices));
  }
  return given;
}

}  // namespace opdrift::fields
