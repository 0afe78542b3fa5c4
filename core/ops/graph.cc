#include "core/ops/graph.h"

#include <algorithm>
#include <map>
#include <utility>

#include "core/ops/attributes.h"
#include "core/ops/spelling.h"

namespace opdrift {
namespace {

Index checkedStorage(const Input& input) {
  checkContents(input.contents, input.type);
  require(!input.requiresGrad || isFloat(input.type.dtype), "only a float tensor takes 'grad'");
  if (input.contents.layout.slice.isDense() && input.contents.layout.offset == 0)
    return input.type.elements();
  return std::max(input.type.elements(),
                  place(input.contents.layout, input.type.shape).storageElements);
}

constexpr std::array<std::string_view, 5> kTakes{"floats", "floats or integers", "any dtype",
                                                 "integers or bool", "i8"};

void checkRole(const Operator& op, Operands operands, Index i) {
  const TensorType& subject = operands[0].type;
  const TensorType& type = operands[i].type;
  const char role = op.roleOf(i);
  if (role == 'p') {
    require(op.subject.accepts(type.dtype), op.name, " cannot take ", info(type.dtype).name);
    // A tensor with no axes promotes as a number does, and kernels differ on how that is rounded.
    require(type.dtype == subject.dtype || (type.rank() > 0 && subject.rank() > 0),
            "operands of two dtypes must each have an axis");
    return;
  }
  const bool isIndex = role == 'i' || (role == 'c' && type.dtype == DType::i64);
  const DType wanted = isIndex ? DType::i64 : (role == 'm' ? DType::boolean : subject.dtype);
  require(type.dtype == wanted, "operand ", i + 1, " is ", info(type.dtype).name, "; it must be ",
          info(wanted).name, wanted == subject.dtype ? " like the first" : "");
  // On CUDA an index out of range trips a device-side assertion.
  require(!isIndex || operands[i].input != nullptr, "the ", op.operands[i],
          " must be an input, so that its range can be checked");
  require(role != 'w' || !operands[i].needsGrad, "the ", op.operands[i], " takes no gradient");
}

void checkOperands(const Operator& op, Operands operands) {
  const Index count = std::ssize(operands);
  if (count < op.leastOperands || count > op.mostOperands()) {
    refuse(op.name, " takes ", op.leastOperands,
           op.mostOperands() > op.leastOperands ? cat(" or ", op.mostOperands()) : "",
           op.mostOperands() > 1 ? " operands" : " operand", ", not ", count);
  }
  const DType subject = operands[0].type.dtype;
  require(op.subject.accepts(subject), op.name, " cannot take ", info(subject).name, "; it needs ",
          kTakes[static_cast<std::size_t>(op.subject.takes)]);
  for (Index i = 1; i < count; ++i) checkRole(op, operands, i);
}

void checkSubjectShape(const Operator& op, const TensorType& subject) {
  const Subject& wanted = op.subject;
  if (wanted.accepts(subject)) return;
  refuse(op.name, " cannot take ", toString(subject), "; it needs a tensor of ",
         wanted.leastRank < wanted.mostRank ? cat(wanted.leastRank, " to ") : "", wanted.mostRank,
         " axes",
         wanted.isImage && wanted.mayBeEmpty ? ", of which only the batch may be empty" : "",
         wanted.mayBeEmpty ? "" : ", none of them empty");
}

DType commonDType(const Operator& op, Operands operands) {
  DType dtype = operands[0].type.dtype;
  for (Index i = 1; i < std::ssize(operands); ++i) {
    if (op.roleOf(i) == 'p') dtype = promote(dtype, operands[i].type.dtype);
  }
  if (isFloat(dtype) || (op.gives != Gives::floating && op.gives != Gives::widened)) return dtype;
  return op.gives == Gives::floating ? DType::f32 : DType::i64;
}

DType resultDType(const Operator& op, const Operation& operation) {
  if (op.gives == Gives::boolean) return DType::boolean;
  return op.gives == Gives::index ? DType::i64 : operation.resultDType().value_or(operation.dtype);
}

Shape checkedShape(const Operator& op, const Operation& operation, Operands operands) {
  checkSubjectShape(op, operands[0].type);
  Shape shape = operation.resultShape(operands);
  checkShape(shape);
  return shape;
}

void checkIsInvalid(const Operator& op, const Operation& operation, Operands operands) {
  try {
    checkedShape(op, operation, operands);
  } catch (const BadInput&) {
    return;
  }
  refuse("the call is valid, so it takes no invalid=");
}

void checkRowsBefore(const Way& way, const Graph::Value& value, Operands operands) {
  require(way == Way{.rowsBefore = way.rowsBefore, .threads = way.threads},
          "rows_before= takes no via= and no invalid=");
  require(operands[0].type.rank() > 0 && operands[0].type.elements() > 0 &&
              !value.operation->inPlace() && value.operation->operandsWithRows(operands) > 0,
          "rows_before= needs a call that works on each row of axis 0 apart");
  const Index most = limits::kElementsBefore / longestRow(operands[0].type, value.type);
  require(way.rowsBefore > 0 && way.rowsBefore <= most, "here rows_before must be from 0 to ",
          most);
}

void checkWay(const Way& way, const Graph::Value& value, Operands operands) {
  const Operator& op = *value.op;
  if (way.rowsBefore != 0) checkRowsBefore(way, value, operands);
  const bool offered = way.via == Via::plain || (way.via == Via::out && (op.forms & kOut) != 0) ||
                       (way.isInPlace() && (op.forms & kInPlace) != 0) ||
                       (way.via == Via::backward && !op.backward.empty());
  require(offered && (way.via == Via::plain || !value.operation->inPlace()), op.name,
          " cannot be called via=", kViaNames[static_cast<std::size_t>(way.via)],
          way.via == Via::inPlace && op.core && op.family == "activation"
              ? "; relu and elu take inplace=true"
              : "");
  require(way.via != Via::detached || operands.size() == 1, "via=detached takes one operand");
  require(!way.isInvalid() || (way.within == Within::nothing && way.ask == Query{}),
          "an invalid call takes no within= and no ask=");
  require(!way.isInPlace() || value.type == operands[0].type,
          "in place, the result must have the first operand's shape and dtype");
  require(way.via >= Via::out || way.layout == Layout{}, "layout= needs via=out or via=backward");
  require(way.layout.expanded.empty(), "a result's layout cannot be expanded");
  checkLayout(way.layout, value.type.shape);
  require(way.via != Via::backward || isFloat(value.type.dtype), "via=backward needs floats");
  require(
      way.invalid < Invalid::gradient ? way.wrongShape.empty() : way.wrongShape != value.type.shape,
      "wrong_shape= goes with invalid=gradient or saved, and must differ from the result's");
  checkShape(way.wrongShape);
  require(!way.isInvalid() || way.via == (way.isInvalidForward() ? Via::plain : Via::backward),
          "invalid=gradient and saved need via=backward, and the others take no via=");
  require(way.invalid != Invalid::saved ||
              readsSaved(value.operation->atenBackward(operands, value.type)),
          "the backward operator of ", op.name, " takes no saved result; use invalid=gradient");
}

}  // namespace

Graph::Graph(Program program) {
  program_.reserve(program.size());
  values_.reserve(program.size());
  auto training = program.empty() ? nullptr : std::move(program[0].training);
  for (Statement& statement : program) add(std::move(statement));
  if (training) setTraining(std::move(training));
}

std::vector<Operand> Graph::operandsOf(const Node& node) const {
  std::vector<Operand> operands;
  operands.reserve(node.operands.size());
  for (const ValueId id : node.operands) {
    operands.push_back({values_[id].type, values_[id].needsGrad, program_[id].input()});
  }
  return operands;
}

Graph::Value Graph::check(const Node& node) const {
  const Operator& op = findOperator(node.op);
  const std::vector<Operand> operands = operandsOf(node);
  checkOperands(op, operands);
  for (const ValueId id : node.operands)
    require(!values_[id].isInvalid, "an invalid call has no result");
  std::unique_ptr<Operation> operation = bindAttributes(op, node.attributes);
  operation->checkLimits();
  operation->dtype = commonDType(op, operands);
  if (operation->dtype == DType::f32 && !node.attributes.empty()) roundElements(*operation);
  const Way& way = node.way;
  Value value{{resultDType(op, *operation)}, &op, std::move(operation)};
  value.isInvalid = way.isInvalid();
  if (way.isInvalidForward()) {
    checkIsInvalid(op, *value.operation, operands);
  } else {
    value.type.shape = checkedShape(op, *value.operation, operands);
  }
  if (way != Way{}) checkWay(way, value, operands);
  if (way.isInvalidForward()) return value;
  value.needsGrad = (op.differentiable || way.via == Via::detached) && isFloat(value.type.dtype) &&
                    way.via != Via::out && !value.isInvalid &&
                    std::ranges::any_of(operands, &Operand::needsGrad);
  value.work = value.operation->work(operands, value.type);
  require(work_ + value.work <= limits::kProgramWork, "the program is too much work; the limit is ",
          limits::kProgramWork, " terms");
  return value;
}

void Graph::checkRoomFor(Index elements) const {
  require(elements_ + elements <= limits::kProgramElements,
          "the program's tensors are too large together; the limit is ", limits::kProgramElements,
          " elements");
}

ValueId Graph::add(Statement statement) {
  Value value = onLine(statement.line, [&] {
    const Input* input = statement.input();
    return input != nullptr ? Value{.type = input->type, .needsGrad = input->requiresGrad}
                            : check(*statement.node());
  });
  return add(std::move(statement), std::move(value));
}

ValueId Graph::add(Statement statement, Value checked) {
  constexpr std::size_t kUsualSize = 8;
  const ValueId id = size();
  onLine(statement.line, [&] {
    const Input* input = statement.input();
    const Index elements = input != nullptr ? checkedStorage(*input) : checked.type.elements();
    checkRoomFor(elements);
    elements_ += elements;
  });
  work_ += checked.work;
  values_.reserve(kUsualSize);
  program_.reserve(kUsualSize);
  values_.push_back(std::move(checked));
  if (const Node* node = statement.node()) {
    for (int i = 0; i < std::ssize(node->operands); ++i) {
      values_[node->operands[i]].uses.push_back({id, i});
    }
  }
  std::optional<Input> cotangent = std::exchange(statement.cotangent, std::nullopt);
  program_.push_back(std::move(statement));
  if (cotangent) setCotangent(id, std::move(*cotangent));
  return id;
}

void Graph::setCotangent(ValueId id, Input cotangent) {
  onLine(program_[id].cotangentLine, [&] {
    const Value& value = values_[id];
    require(value.op != nullptr, "backward starts from the result of an operator, not an input");
    require(wayOf(id).via != Via::out && !value.isInvalid,
            "no gradient flows through via=out or an invalid call; remove this line");
    require(value.needsGrad, "backward needs an input marked 'grad' that this tensor depends on");
    if (cotangent.type != value.type) {
      refuse("the cotangent is ", toString(cotangent.type), "; it must be ", toString(value.type),
             " like its tensor");
    }
    const Index elements = checkedStorage(cotangent);
    checkRoomFor(elements);
    elements_ += elements;
  });
  program_[id].cotangent = std::move(cotangent);
}

void Graph::setTraining(std::shared_ptr<const Training> training) {
  onLine(training->line, [&] {
    const auto found = std::ranges::find(allOperators(), training->optimizer, &Operator::name);
    require(found != allOperators().end() && found->isOptimizer(), quote(training->optimizer),
            " is not an optimizer; use sgd or adam");
    const Operator& op = *found;
    require(training->steps >= 1 && training->steps <= limits::kSteps, "steps must be from 1 to ",
            limits::kSteps);
    require(std::ranges::count(training->attributes, "step", &Attribute::name) == 0,
            "training counts its own steps; did you mean steps=?");
    const std::unique_ptr<Operation> update = bindAttributes(op, training->attributes);
    const std::vector<ValueId> ids = parameters();
    require(!ids.empty(),
            "training needs an input marked 'grad', and a 'backward' line that reaches it");
    Index elements = 0;
    for (const ValueId id : ids) {
      elements += values_[id].type.elements();
      checkedShape(op, *update,
                   std::vector<Operand>(op.leastOperands, {values_[id].type, false, nullptr}));
    }
    require(std::ssize(ids) <= limits::kTrainedInputs && elements <= limits::kTrainedElements,
            "too much is trained; the limits are ", limits::kTrainedInputs, " inputs and ",
            limits::kTrainedElements, " elements");
  });
  program_[0].training = std::move(training);
}

std::vector<ValueId> Graph::parameters() const {
  const std::vector<bool> reached = reachedByBackward();
  std::vector<ValueId> ids;
  for (ValueId id = 0; id < size(); ++id) {
    if (reached[id] && values_[id].op == nullptr && values_[id].type.elements() > 0)
      ids.push_back(id);
  }
  return ids;
}

bool Graph::hasRowsBefore() const {
  return std::ranges::any_of(program_, [](const Statement& statement) {
    return statement.node() != nullptr && statement.node()->way.rowsBefore > 0;
  });
}

Index Graph::threads() const {
  Index most = 1;
  for (const Statement& statement : program_) {
    if (const Node* node = statement.node()) most = std::max(most, node->way.threads);
  }
  return most;
}

Index longestRow(const TensorType& subject, const TensorType& result) {
  return std::max(subject.elements(), result.elements()) / subject.size(0);
}

Use Graph::firstUseWithGradient(ValueId id) const {
  const std::vector<bool> reached = reachedByBackward();
  return *std::ranges::find_if(values_[id].uses,
                               [&](Use use) -> bool { return reached[use.node]; });
}

ValueId Graph::lastNode() const {
  ValueId id = size() - 1;
  while (id >= 0 && values_[id].op == nullptr) --id;
  return id;
}

int Graph::nodeCount() const {
  return static_cast<int>(std::ranges::count_if(values_, [](const Value& v) { return v.op; }));
}

std::vector<bool> Graph::reachedByBackward() const {
  std::vector<bool> reached(size());
  for (ValueId id = size() - 1; id >= 0; --id) {
    const bool feedsOne =
        std::ranges::any_of(values_[id].uses, [&](Use use) -> bool { return reached[use.node]; });
    reached[id] = values_[id].needsGrad && (feedsOne || program_[id].cotangent);
  }
  return reached;
}

Input outTensorOf(const Graph& graph, ValueId id) {
  const TensorType& type = graph[id].type;
  const double unwritten = isFloat(type.dtype) ? NAN : std::min(info(type.dtype).largest, 111.0);
  return {type, {{FillKind::constant, {unwritten}}, {}, graph.wayOf(id).layout}};
}

Program withPlainNames(const Graph& graph) {
  Program program = graph.program();
  std::map<std::string_view, int> taken;
  for (ValueId id = 0; id < graph.size(); ++id) {
    const std::vector<Use>& uses = graph[id].uses;
    std::string_view stem = graph[id].op != nullptr ? "y" : "x";
    if (graph[id].op == nullptr && !uses.empty() && uses[0].operand > 0)
      stem = graph[uses[0].node].op->operands[uses[0].operand];
    const int number = ++taken[stem];
    program[id].name = cat(stem, number > 1 ? cat(number) : "");
  }
  return program;
}

}  // namespace opdrift
