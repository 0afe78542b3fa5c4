#include "oracles/known/condition.h"

#include <algorithm>
#include <charconv>
#include <numeric>

#include "oracles/known/arguments.h"
#include "oracles/known/tensor_properties.h"

namespace opdrift {
namespace {

using Type = Expression::Type;

// Both bound the depth of recursion.
constexpr int kDeepestNesting = 32;
constexpr int kMaxTerms = 2000;

std::string_view nameOf(Type type) {
  constexpr std::array<std::string_view, 5> kNames{"true or false", "a number", "a word",
                                                   "a list of numbers", "a list of words"};
  return kNames[static_cast<std::size_t>(type)];
}

Expression typed(Expression expression, Type type, std::string_view where) {
  require(expression.type == type, where, " needs ", nameOf(type), ", not ",
          nameOf(expression.type));
  return expression;
}

Expression constant(Type type, Datum datum, Words spelt = {}) {
  return {
      type, [datum = std::move(datum)](const Scene&) { return datum; }, {}, {}, std::move(spelt)};
}

template <class Kind>
bool is(const Datum& datum) {
  return std::holds_alternative<Kind>(datum);
}

// What is unknown or absent makes the result so too. Of something absent, nothing is true.
template <class Apply>
Expression combined(Type type, Expression a, Expression b, Apply apply) {
  const Scope scope = std::max(a.scope, b.scope);
  return {type,
          [=, a = std::move(a.evaluate), b = std::move(b.evaluate)](const Scene& scene) -> Datum {
            const Datum left = a(scene);
            const Datum right = b(scene);
            if (is<Absent>(left) || is<Absent>(right)) return Absent{};
            if (is<Unknown>(left) || is<Unknown>(right)) return Unknown{};
            return apply(left, right);
          },
          scope};
}

template <class Argument, class Apply>
Expression mapped(Type type, Expression a, Apply apply) {
  return combined(type, std::move(a), constant(Type::truth, true),
                  [=](const Datum& x, const Datum&) { return apply(std::get<Argument>(x)); });
}

template <class Apply>
Expression ofNumbers(Type type, std::string_view symbol, Expression a, Expression b, Apply apply) {
  return combined(type, typed(std::move(a), Type::number, quote(symbol)),
                  typed(std::move(b), Type::number, quote(symbol)),
                  [=](const Datum& x, const Datum& y) {
                    return apply(std::get<double>(x), std::get<double>(y));
                  });
}

Expression negated(Expression a) {
  return {Type::truth,
          [a = std::move(a.evaluate)](const Scene& scene) -> Datum {
            const Datum truth = a(scene);
            return is<Unknown>(truth) ? truth : Datum(truth != Datum(true));
          },
          a.scope};
}

// `decisive` is true for "or", and false for "and". The right side is asked only if need be.
Expression connected(bool decisive, Expression a, Expression b) {
  const Scope scope = std::max(a.scope, b.scope);
  return {Type::truth,
          [=, a = std::move(a.evaluate), b = std::move(b.evaluate)](const Scene& scene) -> Datum {
            bool isUnknown = false;
            for (const auto* side : {&a, &b}) {
              const Datum truth = (*side)(scene);
              isUnknown = isUnknown || is<Unknown>(truth);
              if (!is<Unknown>(truth) && (truth == Datum(true)) == decisive) return decisive;
            }
            return isUnknown ? Datum(Unknown{}) : Datum(!decisive);
          },
          scope};
}

// A misspelt word would silently widen a condition, or void it.
void checkSpelling(const Expression& a, const Expression& b) {
  for (const auto& [named, literal] : {std::pair(&a, &b), std::pair(&b, &a)}) {
    for (const std::string& word : literal->spelt) {
      if (!named->vocabulary.empty() && std::ranges::count(named->vocabulary, word) == 0)
        refuse("it is never ", quote(word), "; ", suggest(word, named->vocabulary));
    }
  }
}

Expression equality(Expression a, Expression b) {
  checkSpelling(a, b);
  Expression right = typed(std::move(b), a.type, "the other side of a comparison");
  return combined(Type::truth, std::move(a), std::move(right), std::equal_to());
}

Expression membership(Expression a, Expression b) {
  checkSpelling(a, b);
  require((a.type == Type::word && (b.type == Type::words || b.type == Type::word)) ||
              (a.type == Type::number && b.type == Type::numbers),
          "'in' cannot look for ", nameOf(a.type), " in ", nameOf(b.type));
  return combined(Type::truth, std::move(a), std::move(b), [](const Datum& x, const Datum& all) {
    if (is<Values>(all)) return std::ranges::count(std::get<Values>(all), std::get<double>(x)) > 0;
    const auto& word = std::get<std::string>(x);
    if (is<Words>(all)) return std::ranges::count(std::get<Words>(all), word) > 0;
    return std::get<std::string>(all).find(word) != std::string::npos;
  });
}

Expression indexed(Expression list, Expression position) {
  return combined(Type::number, typed(std::move(list), Type::numbers, "'['"),
                  typed(std::move(position), Type::number, "an index"),
                  [](const Datum& all, const Datum& at) -> Datum {
                    const auto& items = std::get<Values>(all);
                    const auto count = static_cast<double>(items.size());
                    const double i = std::get<double>(at);
                    if (std::isnan(i) || i < -count || i >= count) return Absent{};
                    return items[static_cast<std::size_t>(i < 0 ? i + count : i)];
                  });
}

// A lone number serves as a list of one.
Expression ofList(std::string_view name, Expression list, double (*reduce)(const Values&)) {
  if (list.type == Type::number)
    return mapped<double>(Type::number, std::move(list), [=](double x) { return reduce({x}); });
  return mapped<Values>(Type::number, typed(std::move(list), Type::numbers, name), reduce);
}

Expression called(const OpDef& op, std::string_view name, Expression a) {
  const auto ofNumber = [&](Type type, auto apply) {
    return mapped<double>(type, typed(std::move(a), Type::number, name), apply);
  };
  if (name == "abs") return ofNumber(Type::number, [](double x) { return std::abs(x); });
  if (name == "isnan") return ofNumber(Type::truth, [](double x) { return std::isnan(x); });
  if (name == "isinf") return ofNumber(Type::truth, [](double x) { return std::isinf(x); });
  if (name == "classes") return classesOf(typed(std::move(a), Type::number, name));
  if (name == "len")
    return ofList(name, std::move(a), [](const Values& x) { return 1.0 * std::ssize(x); });
  if (name == "prod") {
    return ofList(name, std::move(a), [](const Values& x) {
      return std::accumulate(x.begin(), x.end(), 1.0, std::multiplies());
    });
  }
  if (name == "largest") {
    return ofList(name, std::move(a), [](const Values& x) {
      return std::accumulate(x.begin(), x.end(), 0.0,
                             [](double most, double y) { return std::max(most, std::abs(y)); });
    });
  }
  if (name != "changed") {
    refuse("there is no function ", quote(name), "; ",
           suggest(name, {"abs", "isnan", "isinf", "classes", "len", "prod", "largest", "changed",
                          "any_between"}));
  }
  require(a.type == Type::word && a.spelt.size() == 1, "write it as changed('padding')");
  return isChanged(op, a.spelt[0]);
}

// Python's grammar and precedence.
class Parser {
 public:
  Parser(std::string_view text, const OpDef& op) : rest_(text), op_(op) {}

  Expression whole() {
    Expression expression = typed(disjunction(), Type::truth, "a condition");
    if (!trim(rest_).empty()) unexpected("'and', 'or' or the end");
    return expression;
  }

  bool asksIfInvalid() const { return asksIfInvalid_; }

 private:
  static bool isInName(char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '.';
  }

  [[noreturn]] void unexpected(std::string_view expected) const {
    refuse("expected ", expected, ", but found ",
           trim(rest_).empty() ? "the end" : quote(trim(rest_)));
  }

  bool accept(std::string_view token) {
    rest_ = trim(rest_);
    if (!rest_.starts_with(token)) return false;
    const std::string_view after = rest_.substr(token.size());
    if (isInName(token.back()) && !after.empty() && isInName(after[0])) return false;
    rest_ = after;
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) unexpected(quote(token));
  }

  Expression chain(std::string_view word, Expression (Parser::*operand)()) {
    Expression left = (this->*operand)();
    while (accept(word)) {
      Expression right = typed((this->*operand)(), Type::truth, quote(word));
      left = connected(word == "or", typed(std::move(left), Type::truth, quote(word)),
                       std::move(right));
    }
    return left;
  }

  Expression disjunction() {
    require(++depth_ <= kDeepestNesting, "the condition is nested too deeply");
    Expression expression = chain("or", &Parser::conjunction);
    --depth_;
    return expression;
  }

  Expression conjunction() { return chain("and", &Parser::negation); }

  Expression negation() {
    return accept("not") ? negated(typed(comparison(), Type::truth, "'not'")) : comparison();
  }

  Expression comparison() {
    Expression a = sum();
    if (accept("==")) return equality(std::move(a), sum());
    if (accept("!=")) return negated(equality(std::move(a), sum()));
    if (accept("in")) return membership(std::move(a), sum());
    if (accept("not")) {
      expect("in");
      return negated(membership(std::move(a), sum()));
    }
    if (accept("<=")) return ofNumbers(Type::truth, "<=", std::move(a), sum(), std::less_equal());
    if (accept(">="))
      return ofNumbers(Type::truth, ">=", std::move(a), sum(), std::greater_equal());
    if (accept("<")) return ofNumbers(Type::truth, "<", std::move(a), sum(), std::less());
    if (accept(">")) return ofNumbers(Type::truth, ">", std::move(a), sum(), std::greater());
    require(!accept("="), "compare with '==', and not '='");
    return a;
  }

  Expression sum() {
    for (Expression a = product();;) {
      if (accept("+")) {
        a = ofNumbers(Type::number, "+", std::move(a), product(), std::plus());
      } else if (accept("-")) {
        a = ofNumbers(Type::number, "-", std::move(a), product(), std::minus());
      } else {
        return a;
      }
    }
  }

  Expression product() {
    for (Expression a = subscript();;) {
      if (accept("*")) {
        a = ofNumbers(Type::number, "*", std::move(a), subscript(), std::multiplies());
      } else if (accept("/")) {
        a = ofNumbers(Type::number, "/", std::move(a), subscript(), std::divides());
      } else if (accept("%")) {
        a = ofNumbers(Type::number, "%", std::move(a), subscript(),
                      [](double x, double y) { return x - y * std::floor(x / y); });
      } else {
        return a;
      }
    }
  }

  Expression subscript() {
    Expression a = atom();
    if (!accept("[")) return a;
    a = indexed(std::move(a), disjunction());
    expect("]");
    return a;
  }

  std::optional<double> number() {
    rest_ = trim(rest_);
    double value = 0;
    const auto [end, error] = std::from_chars(rest_.begin(), rest_.end(), value);
    // "inf" is a number, and "info" is not.
    if (error != std::errc{} || (end != rest_.end() && isInName(*end))) return std::nullopt;
    rest_ = {end, rest_.end()};
    return value;
  }

  std::optional<std::string> word() {
    const char mark = accept("'") ? '\'' : (accept("\"") ? '"' : '\0');
    if (mark == '\0') return std::nullopt;
    std::string text;
    for (; !rest_.starts_with(mark); rest_.remove_prefix(1)) {
      if (rest_.starts_with('\\')) rest_.remove_prefix(1);
      require(!rest_.empty(), "a quotation mark is not closed");
      text += rest_[0];
    }
    rest_.remove_prefix(1);
    return text;
  }

  Expression list() {
    Values numbers;
    Words words;
    for (bool isFirst = true; !accept("]"); isFirst = false) {
      if (!isFirst) expect(",");
      if (const std::optional<double> value = words.empty() ? number() : std::nullopt) {
        numbers.push_back(*value);
      } else if (std::optional<std::string> text = numbers.empty() ? word() : std::nullopt) {
        words.push_back(std::move(*text));
      } else {
        unexpected("numbers, or words in quotes");
      }
    }
    return words.empty() ? constant(Type::numbers, numbers) : constant(Type::words, words, words);
  }

  Expression anyBetween() {
    Expression items = typed(disjunction(), Type::numbers, "any_between");
    std::array<double, 2> ends{};
    for (double& end : ends) {
      expect(",");
      const std::optional<double> value = number();
      if (!value) unexpected("a number");
      end = *value;
    }
    require(ends[0] <= ends[1], "the range from ", ends[0], " to ", ends[1], " is empty");
    return mapped<Values>(Type::truth, std::move(items), [ends](const Values& all) {
      return std::ranges::any_of(all, [&](double x) { return x >= ends[0] && x <= ends[1]; });
    });
  }

  Expression atom() {
    require(++terms_ <= kMaxTerms, "a condition has at most ", kMaxTerms, " terms");
    if (const std::optional<double> value = number()) return constant(Type::number, *value);
    if (const std::optional<std::string> text = word()) return constant(Type::word, *text, {*text});
    if (accept("[")) return list();
    if (accept("true") || accept("True")) return constant(Type::truth, true);
    if (accept("false") || accept("False")) return constant(Type::truth, false);
    const std::string_view name(rest_.begin(), std::ranges::find_if_not(rest_, isInName));
    rest_.remove_prefix(name.size());
    if (!accept("(")) {
      if (name.empty()) unexpected("a name, a number, or a word in straight quotes");
      asksIfInvalid_ = asksIfInvalid_ || name == "invalid";
      return propertyOf(op_, name);
    }
    Expression inner = name == "any_between" ? anyBetween() : disjunction();
    require(!name.empty() || !accept(","), "write a list in [ ], and not in ( )");
    expect(")");
    if (name.empty() || name == "any_between") return inner;
    return called(op_, name, std::move(inner));
  }

  std::string_view rest_;
  const OpDef& op_;
  int depth_ = 0;
  int terms_ = 0;
  bool asksIfInvalid_ = false;
};

}  // namespace

Condition::Condition(std::string_view text, const OpDef& op) : text_(trim(text)) {
  if (text_.empty()) return;
  Parser parser(text_, op);
  expression_ = parser.whole();
  asksIfInvalid_ = parser.asksIfInvalid();
}

bool Condition::mayHold(const Scene& scene) const {
  if (!expression_.evaluate) return true;
  const Datum truth = expression_.evaluate(scene);
  return is<Unknown>(truth) || truth == Datum(true);
}

std::string wordLiteral(std::string_view text) {
  std::string out = "'";
  for (const char letter : text)
    out += strCat(letter == '\'' || letter == '\\' ? "\\" : "", letter);
  return out + '\'';
}

std::string listLiteral(const std::vector<std::string>& words) {
  Words literals(words.size());
  std::ranges::transform(words, literals.begin(), wordLiteral);
  return strCat('[', join(literals, ", "), ']');
}

}  // namespace opdrift
