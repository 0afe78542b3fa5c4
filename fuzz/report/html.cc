#include "fuzz/report/html.h"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <stdexcept>

// spdlog has no header of its own for this part of fmt.
#ifdef SPDLOG_FMT_EXTERNAL
#include <fmt/args.h>
#else
#include <spdlog/fmt/bundled/args.h>
#endif

template <>
struct fmt::formatter<opdrift::Html::Slot> {
  std::string pattern;

  auto parse(format_parse_context& context) {
    const auto* end = std::find(context.begin(), context.end(), '}');
    pattern.assign(context.begin(), end);
    return end;
  }
  auto format(const opdrift::Html::Slot& slot, format_context& context) const {
    const std::string markup = slot.expand(pattern.empty() ? "%" : pattern);
    return std::copy(markup.begin(), markup.end(), context.out());
  }
};

namespace opdrift {

// The files of templates/ that make the page, which are compiled in.
const std::vector<std::pair<std::string_view, std::string_view>>& pageTemplates();

Html::Html(std::string_view text) {
  for (const char letter : allowedInXml(text)) {
    switch (letter) {
      case '&':
        markup_ += "&amp;";
        break;
      case '<':
        markup_ += "&lt;";
        break;
      case '>':
        markup_ += "&gt;";
        break;
      case '"':
        markup_ += "&quot;";
        break;
      case '\'':
        markup_ += "&#39;";
        break;
      default:
        markup_ += letter;
    }
  }
}

std::string_view Html::templateNamed(std::string_view file) {
  for (const auto& [name, text] : pageTemplates()) {
    // The last line's end would be a space in running text.
    if (name == file) return trim(text);
  }
  throw std::logic_error(strCat("there is no template ", file));
}

Html Html::fill(std::string_view file, std::initializer_list<Slot> slots) {
  fmt::dynamic_format_arg_store<fmt::format_context> arguments;
  for (const Slot& slot : slots) arguments.push_back(fmt::arg(slot.name, slot));
  return trusted(fmt::vformat(templateNamed(file), arguments));
}

Html Html::trusted(std::string markup) {
  Html html;
  html.markup_ = std::move(markup);
  return html;
}

std::string Html::Slot::expand(std::string_view pattern) const {
  const std::vector<std::string_view> around = split(pattern, '%');
  std::string markup;
  for (const Html& item : items_) markup += join(around, item.markup());
  return markup;
}

}  // namespace opdrift
