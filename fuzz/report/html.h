// Fills the page's templates, in which text can only ever go in as text.
//
// A template is a file in templates/, in fmt's syntax. {name} stands for a slot. {name:<li>%</li>}
// repeats what follows the colon for each of the slot's items, with the item in place of any %.
#pragma once

#include <initializer_list>

#include "fuzz/report/markup.h"

namespace opdrift {

// Safe to put in a page as it is. It comes from a template, from a tree or from escaping, and in no
// other way.
class Html {
 public:
  Html() = default;
  // Escapes it, for an element's content or an attribute in quotes.
  explicit Html(std::string_view text);
  explicit Html(const pugi::xml_document& tree) : markup_(textOf(tree)) {}

  // A file with no slots, such as the style sheet.
  static Html verbatim(std::string_view file) { return trusted(std::string(templateNamed(file))); }
  struct Slot;
  static Html fill(std::string_view file, std::initializer_list<Slot> slots);

  Html& operator+=(const Html& more) {
    markup_ += more.markup_;
    return *this;
  }
  const std::string& markup() const { return markup_; }

 private:
  static std::string_view templateNamed(std::string_view file);
  static Html trusted(std::string markup);

  std::string markup_;
};

// Any value but an Html is escaped. A list has an item for each element, `false` and empty text
// have none, and anything else has one.
struct Html::Slot {
  template <class Value>
  Slot(const char* name, const Value& value) : name(name) {
    add(value);
  }

  std::string expand(std::string_view pattern) const;

  const char* name;

 private:
  void add(const Html& html) {
    if (!html.markup().empty()) items_.push_back(html);
  }
  void add(bool isShown) { items_.resize(isShown ? 1 : 0); }
  void add(const auto& text) { add(Html(strCat(text))); }
  template <class Item>
  void add(const std::vector<Item>& list) {
    for (const Item& item : list) add(item);
  }

  std::vector<Html> items_;
};

}  // namespace opdrift
