#include "fuzz/report/markup.h"

#include <nlohmann/json.hpp>
#include <regex>

#include "oracles/finding.h"

namespace opdrift {

// JSON's writer replaces invalid UTF-8.
std::string allowedInXml(std::string_view text) {
  static const std::regex kNonCharacter("\xef\xbf[\xbe\xbf]");
  const auto valid = nlohmann::json::parse(formatJson(text)).get<std::string>();
  return std::regex_replace(printable(valid), kNonCharacter, "\xef\xbf\xbd");
}

Markup Markup::add(const char* tag, std::string_view text) const {
  return Markup(pugi::xml_node(node_).append_child(tag)).write(text);
}

Markup Markup::write(std::string_view text) const {
  if (!text.empty())
    pugi::xml_node(node_).append_child(pugi::node_pcdata).set_value(allowedInXml(text).c_str());
  return *this;
}

Markup Markup::setText(const char* attribute, std::string_view value) const {
  pugi::xml_node(node_).append_attribute(attribute).set_value(allowedInXml(value).c_str());
  return *this;
}

std::string textOf(const pugi::xml_document& document) {
  // Not a stream, whose ABI depends on LibTorch's.
  struct Writer : pugi::xml_writer {
    std::string text;
    void write(const void* data, std::size_t size) override {
      text.append(static_cast<const char*>(data), size);
    }
  } writer;
  // HTML does not close an element at "/>".
  document.print(writer, "", pugi::format_raw | pugi::format_no_empty_element_tags);
  return writer.text;
}

}  // namespace opdrift
