#include "core/ir/parse.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/ir/limits.h"
#include "core/ir/scanner.h"
#include "core/ir/source.h"

namespace opdrift {
namespace {

constexpr std::size_t kLongestName = 64;
constexpr std::size_t kMaxSettings = 32;

// Refuses a setting that a line gives twice.
class Settings {
 public:
  void add(std::string_view name) {
    if (has(name)) refuse(quote(name), " is given twice; keep one");
    require(names_.size() < kMaxSettings, "a line takes at most ", kMaxSettings, " settings");
    names_.push_back(name);
  }
  bool has(std::string_view name) const { return std::ranges::find(names_, name) != names_.end(); }

 private:
  std::vector<std::string_view> names_;
};

void readHeader(Scanner line) {
  const std::string header = "the header 'opdrift 1'";
  if (Scanner start = line; line.word(header) != "opdrift") start.unexpected(header);
  const Index version = line.integer("the format's version, a whole number");
  require(version <= kFormatVersion, "the program is in format ", version,
          ", and this opdrift reads up to format ", kFormatVersion, "; use a newer opdrift");
  require(version >= 1, "there is no format ", version, "; expected ", header);
  if (!line.atEnd()) line.unexpected("a new line after the header");
}

void readFill(Scanner& line, Fill& fill) {
  const std::string_view name = line.word("a fill such as uniform(-1,1)");
  const auto* kind = std::ranges::find(kFillNames, name);
  if (kind == kFillNames.end()) {
    refuse("there is no fill ", quote(name), "; the fills are ", join(kFillNames, ", "));
  }
  fill.kind = static_cast<FillKind>(kind - kFillNames.begin());
  fill.arguments = line.reals('(', ')');
}

Layout readLayout(Scanner& line, int rank) {
  Layout layout;
  Settings parts;
  do {
    const std::string_view name = line.word("a layout such as channels_last");
    parts.add(name);
    if (name == "channels_last") {
      require(rank > 2, "channels_last needs a tensor of 3 axes or more");
      layout.order = channelsLastOrder(rank);
    } else if (name == "permuted") {
      layout.order = line.integers('(', ')');
    } else if (name == "expanded") {
      layout.expanded = line.integers('(', ')');
    } else if (name == "sliced") {
      const Shape slice = line.integers('(', ')');
      require(slice.size() == 3, "sliced takes an axis, a step and a gap, as in sliced(1,2,0)");
      layout.slice = {slice[0], slice[1], slice[2]};
      if (layout.slice.isDense()) layout.slice = {};
    } else if (name == "offset") {
      const Shape offset = line.integers('(', ')');
      require(offset.size() == 1, "offset takes one number, as in offset(1)");
      layout.offset = offset[0];
    } else if (name != "contiguous") {
      refuse("there is no layout ", quote(name), "; the layouts are ", join(kLayoutNames, ", "));
    }
  } while (line.accept('+'));
  require(!parts.has("channels_last") || !parts.has("permuted"),
          "channels_last and permuted both order the axes; keep one");
  return layout;
}

std::vector<Patch> readPatches(Scanner& line) {
  return line.list('[', ']', [&] {
    const Index position = line.integer("an element's position, a whole number");
    line.expect(':', "between a position and its value");
    return Patch{position, line.real("a number")};
  });
}

Input readTensor(Scanner& line) {
  Input input;
  const std::string_view name = line.word("a type such as f32[2,3]");
  const std::optional<DType> dtype = findDType(name);
  if (!dtype)
    refuse("there is no dtype ", quote(name), "; the dtypes are ", join(kDTypeNames, ", "),
           name.starts_with('c') ? ". A generic call takes complex(a, b)" : "");
  input.type = {*dtype, line.integers('[', ']')};
  checkShape(input.type.shape);

  Contents& contents = input.contents;
  Settings settings;
  while (!line.atEnd()) {
    const std::string_view setting = line.word("a setting such as fill=uniform(-1,1)");
    settings.add(setting);
    const auto is = [&](std::string_view candidate) {
      if (setting == candidate) line.expect('=', "after a setting's name");
      return setting == candidate;
    };
    if (setting == "grad") {
      input.requiresGrad = true;
    } else if (is("fill")) {
      readFill(line, contents.fill);
    } else if (is("values")) {
      contents.fill.kind = FillKind::values;
      contents.fill.arguments = line.reals('[', ']');
    } else if (is("seed")) {
      contents.fill.seed = line.integer("a seed, a whole number");
    } else if (is("patch")) {
      contents.patches = readPatches(line);
    } else if (is("layout")) {
      contents.layout = readLayout(line, input.type.rank());
    } else {
      refuse("a tensor has no setting ", quote(setting), "; ",
             suggest(setting, {"fill", "values", "seed", "patch", "layout", "grad"}));
    }
  }
  require(settings.has("fill") != settings.has("values"),
          "a tensor needs either fill=uniform(-1,1) or the like, or values=[...], and not both");
  return input;
}

template <class Choice, class Names>
Choice readChoice(std::string_view setting, Scanner& line, const Names& names) {
  const std::string_view word = line.word(strCat("one of ", join(names, ", ")));
  const auto* found = std::ranges::find(names, word);
  if (found == names.end())
    refuse(setting, " cannot be ", quote(word), "; it is one of ", join(names, ", "));
  return static_cast<Choice>(found - names.begin());
}

LeakProbe readLeakProbe(Scanner& line) {
  LeakProbe query{readChoice<LeakProbe::Of>("ask", line, LeakProbe::kNames)};
  if (query.of < LeakProbe::Of::tensor) return query;
  line.expect('(', "before the name, as in ask=dtype(is_signed)");
  query.name = line.word("the name of a method or property");
  line.expect(')', "after the name");
  require(query.name.size() <= kLongestName && !query.name.starts_with('_') &&
              !query.name.ends_with('_'),
          "ask= takes a public name that changes nothing, not ", quote(query.name));
  return query;
}

// False for an attribute of the operator's own.
bool readCallOptions(std::string_view name, Scanner& line, CallOptions& callOptions) {
  if (name == "via") {
    callOptions.via = readChoice<CallVariant>(name, line, kCallVariantNames);
  } else if (name == "invalid") {
    callOptions.invalid = readChoice<Invalid>(name, line, kInvalidNames);
  } else if (name == "wrong_shape") {
    callOptions.wrongShape = line.integers('[', ']');
  } else if (name == "rows_before") {
    callOptions.leadingZeroRows = line.integer("a number of rows");
  } else if (name == "threads") {
    callOptions.threads = line.integer("a number of threads");
    require(callOptions.threads >= 1 && callOptions.threads <= limits::kThreads,
            "threads must be from 1 to ", limits::kThreads);
  } else if (name == "within") {
    callOptions.within = readChoice<ControlFlow>(name, line, kControlFlowNames);
  } else if (name == "check") {
    callOptions.check = readChoice<CrossCheck>(name, line, kCrossCheckNames);
  } else if (name == "ask") {
    callOptions.ask = readLeakProbe(line);
  } else if (name == "layout") {
    Scanner ahead = line;
    require(ahead.word("a layout") != "channels_last",
            "a result's axes are ordered with permuted(...), as in layout=permuted(0,2,3,1)");
    callOptions.layout = readLayout(line, 0);
  } else {
    return false;
  }
  return true;
}

std::string_view readName(Scanner& line, Settings& settings) {
  const std::string_view name = line.word("an attribute such as dim=1");
  settings.add(name);
  line.expect('=', "after an attribute's name");
  return name;
}

class Parser {
 public:
  // Returns false at `end`.
  bool readLine(Scanner line, int number) {
    const std::string_view first = line.word("a name, 'backward' or 'end'");
    if (line.accept('=')) {
      readDefinition(first, line, number);
    } else if (first == "backward") {
      readBackward(line, number);
    } else if (first == "train") {
      readTraining(line, number);
    } else if (first != "end" || !line.atEnd()) {
      line.unexpected(strCat("'=' after the name ", quote(first)));
    } else {
      require(nodes_ > 0, "the program has no operator; add one, such as y = relu(x)");
      return false;
    }
    return true;
  }

  Program take() { return std::move(program_); }

 private:
  auto find(std::string_view name) { return std::ranges::find(program_, name, &Statement::name); }

  ValueId readReference(Scanner& line) {
    const std::string_view name = line.word("the name of a tensor");
    const auto found = find(name);
    require(!line.accept('='),
            "attributes go after the ')', as in softmax(x) dim=1; to name operands, start the "
            "operator's name with aten.");
    if (found == program_.end())
      refuse(quote(name), " is not defined; define it on an earlier line");
    return static_cast<ValueId>(found - program_.begin());
  }

  void readDefinition(std::string_view name, Scanner& line, int number) {
    require(name.size() <= kLongestName, "a name has at most ", kLongestName, " characters");
    if (const auto earlier = find(name); earlier != program_.end()) {
      refuse(quote(name), " is already defined on line ", earlier->line, "; choose a new name");
    }
    Statement statement{.name = std::string(name), .line = number};
    if (const std::string_view what = line.word("'input' or an operator"); what == "input") {
      require(++inputs_ <= limits::kInputs, "too many inputs; the limit is ", limits::kInputs);
      statement.definition = readTensor(line);
    } else {
      require(++nodes_ <= limits::kNodes, "too many nodes; the limit is ", limits::kNodes);
      statement.definition = readNode(what, line);
    }
    program_.push_back(std::move(statement));
  }

  // Such as x, None or conj(complex(x, y)).
  void readBoundOperand(Scanner& line, Binding binding, Node& node) {
    Scanner ahead = line;
    const std::string_view word =
        ahead.word("the name of a tensor (other arguments go after the ')')");
    if (word == "None" && find(word) == program_.end()) {
      line = ahead;
      return;
    }
    if (!ahead.accept('(')) {
      require(std::ssize(node.operands) < limits::kOperands, "a call has at most ",
              limits::kOperands, " operands");
      node.operands.push_back(readReference(line));
      node.bindings.push_back(std::move(binding));
      return;
    }
    require(binding.wrappers.size() < kWrapperNames.size(), "an operand is wrapped too often");
    const auto wrapper = readChoice<Wrapper>("what wraps an operand", line, kWrapperNames);
    line.accept('(');
    binding.wrappers.insert(binding.wrappers.begin(), wrapper);
    if (wrapper == Wrapper::complex) {
      node.operands.push_back(readReference(line));
      line.expect(',', "between the real and the imaginary part");
      node.operands.push_back(readReference(line));
      node.bindings.insert(node.bindings.end(),
                           {binding, {binding.argument, binding.position, {}, true}});
    } else {
      readBoundOperand(line, std::move(binding), node);
    }
    line.expect(')', "after the operand");
  }

  void readBoundOperands(Scanner& line, Node& node) {
    Settings names;
    line.list('(', ')', [&] {
      const std::string_view name = line.word("an argument such as self=x");
      names.add(name);
      line.expect('=', "after the argument's name, as in self=x or weight=w");
      if (Scanner ahead = line; !ahead.accept('[')) {
        readBoundOperand(line, {std::string(name)}, node);
        return 0;
      }
      int position = 0;
      line.list('[', ']', [&] {
        require(position < limits::kOperands, "a list has at most ", limits::kOperands, " tensors");
        readBoundOperand(line, {std::string(name), position}, node);
        return position++;
      });
      return position;
    });
  }

  Node readNode(std::string_view op, Scanner& line) {
    Node node{std::string(op)};
    for (int parts = 0; op == "aten" && parts < 2 && line.accept('.'); ++parts)
      node.op += strCat('.', line.word("the name of an operator or of its overload"));
    if (Scanner ahead = line; !ahead.accept('(')) {
      refuse("expected 'input' or an operator with its operands, as in relu(x), but found ",
             quote(node.op));
    }
    if (node.isGeneric()) {
      readBoundOperands(line, node);
    } else {
      node.operands = line.list('(', ')', [&] { return readReference(line); });
    }
    Settings settings;
    while (!line.atEnd()) {
      const std::string_view name = readName(line, settings);
      if (readCallOptions(name, line, node.callOptions)) continue;
      const std::optional<std::string_view> text = node.isGeneric() ? line.quoted() : std::nullopt;
      node.attributes.push_back({std::string(name), text ? std::string(*text) : line.literal()});
    }
    return node;
  }

  void readBackward(Scanner& line, int number) {
    Statement& statement = program_[readReference(line)];
    require(!statement.cotangent, "backward already starts from this tensor on line ",
            statement.cotangentLine, "; keep one");
    statement.cotangent = readTensor(line);
    statement.cotangentLine = number;
    require(!statement.cotangent->requiresGrad, "a cotangent takes no 'grad'; remove it");
  }

  void readTraining(Scanner& line, int number) {
    require(nodes_ > 0, "'train' goes after the nodes that it repeats");
    require(!program_[0].training, "the program is already trained; keep one 'train' line");
    Training training{.optimizer = std::string(line.word("an optimizer such as sgd")),
                      .line = number};
    for (Settings settings; !line.atEnd();) {
      const std::string_view name = readName(line, settings);
      if (name == "steps") {
        training.steps = line.integer("a number of steps");
      } else {
        training.attributes.push_back({std::string(name), line.literal()});
      }
    }
    program_[0].training = std::make_shared<const Training>(std::move(training));
  }

  Program program_;
  int inputs_ = 0;
  int nodes_ = 0;
};

}  // namespace

Program parse(std::string_view bytes) {
  require(std::ssize(bytes) <= limits::kFileBytes, "the file is too large; the limit is ",
          limits::kFileBytes, " bytes");
  return parseAnySize(bytes);
}

Program parseAnySize(std::string_view bytes) {
  const std::vector<SourceLine> lines = sourceLines(bytes);
  require(!lines.empty(), "line 1: there is no program; expected the header 'opdrift 1'");
  onLine(lines[0].number, [&] { readHeader(Scanner(lines[0].text)); });
  // Whatever else is wrong with the last line of a cut-off file, the cut is its cause.
  if (std::ranges::find(lines, "end", &SourceLine::text) == lines.end()) {
    refuse("line ", lines.back().number,
           ": the program stops here, so it is probably cut off; its last line must be 'end'");
  }
  Parser parser;
  auto line = lines.begin() + 1;
  while (onLine(line->number, [&] { return parser.readLine(Scanner(line->text), line->number); })) {
    ++line;
  }
  if (++line != lines.end()) {
    refuse("line ", line->number, ": found ", quote(line->text),
           " after 'end'; remove it, or start it with '#'");
  }
  return parser.take();
}

}  // namespace opdrift
