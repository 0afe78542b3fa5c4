// Builds SVG and XML as a tree, so that text can only ever go in as text.
#pragma once

#include <pugixml.hpp>
#include <string>

#include "core/base/text.h"

namespace opdrift {

class Markup {
 public:
  explicit Markup(pugi::xml_node node) : node_(node) {}

  // Returns the new child.
  Markup add(const char* tag, std::string_view text = {}) const;
  // These return this element.
  Markup write(std::string_view text) const;
  Markup set(const char* attribute, const auto& value) const {
    return setText(attribute, strCat(value));
  }
  Markup style(std::string_view name) const { return setText("class", name); }

 private:
  Markup setText(const char* attribute, std::string_view value) const;

  pugi::xml_node node_;
};

// Replaces what XML has no way to hold: control characters, invalid UTF-8, U+FFFE and U+FFFF.
std::string allowedInXml(std::string_view text);

// With no declaration, and no space added.
std::string textOf(const pugi::xml_document& document);

}  // namespace opdrift
