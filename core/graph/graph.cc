#include "core/graph/graph.h"

#include <algorithm>
#include <map>
#include <utility>

#include "core/graph/generic_call.h"
#include "core/ops/attributes.h"
#include "core/ops/call_builder.h"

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

constexpr std::array<std::string_view, 5> kAcceptedDTypes{"floats", "floats or integers",
                                                          "any dtype", "integers or bool", "i8"};

void checkRole(const OpDef& op, Operands operands, Index i) {
  const TensorType& self = operands[0].type;
  const TensorType& type = operands[i].type;
  const Role role = op.roleOf(i);
  if (role == Role::promoted) {
    require(op.self.accepts(type.dtype), op.name, " cannot take ", info(type.dtype).name);
    // A tensor with no axes promotes as a number does, and kernels differ on how that is rounded.
    require(type.dtype == self.dtype || (type.rank() > 0 && self.rank() > 0),
            "operands of two dtypes must each have an axis");
    return;
  }
  const bool isIndex = role == Role::index || (role == Role::classes && type.dtype == DType::i64);
  const DType wanted = isIndex ? DType::i64 : (role == Role::mask ? DType::boolean : self.dtype);
  require(type.dtype == wanted, "operand ", i + 1, " is ", info(type.dtype).name, "; it must be ",
          info(wanted).name, wanted == self.dtype ? " like the first" : "");
  // On CUDA an index out of range trips a device-side assertion.
  require(!isIndex || operands[i].input != nullptr, "the ", op.operands[i],
          " must be an input, so that its range can be checked");
  require(role != Role::constant || !operands[i].needsGrad, "the ", op.operands[i],
          " takes no gradient");
}

void checkOperands(const OpDef& op, Operands operands) {
  const Index count = std::ssize(operands);
  if (count < op.minOperands || count > op.maxOperands()) {
    refuse(op.name, " takes ", op.minOperands,
           op.maxOperands() > op.minOperands ? strCat(" or ", op.maxOperands()) : "",
           op.maxOperands() > 1 ? " operands" : " operand", ", not ", count);
  }
  const DType self = operands[0].type.dtype;
  require(op.self.accepts(self), op.name, " cannot take ", info(self).name, "; it needs ",
          kAcceptedDTypes[static_cast<std::size_t>(op.self.dtypes)]);
  for (Index i = 1; i < count; ++i) checkRole(op, operands, i);
}

void checkSelfShape(const OpDef& op, const TensorType& self) {
  const InputConstraint& wanted = op.self;
  if (wanted.accepts(self)) return;
  refuse(op.name, " cannot take ", toString(self), "; it needs a tensor of ",
         wanted.minRank < wanted.maxRank ? strCat(wanted.minRank, " to ") : "", wanted.maxRank,
         " axes",
         wanted.isImage && wanted.mayBeEmpty ? ", of which only the batch may be empty" : "",
         wanted.mayBeEmpty ? "" : ", none of them empty");
}

DType commonDType(const OpDef& op, Operands operands) {
  DType dtype = operands[0].type.dtype;
  for (Index i = 1; i < std::ssize(operands); ++i) {
    if (op.roleOf(i) == Role::promoted) dtype = promote(dtype, operands[i].type.dtype);
  }
  if (isFloat(dtype) ||
      (op.resultRule != ResultDTypeRule::floating && op.resultRule != ResultDTypeRule::widened))
    return dtype;
  return op.resultRule == ResultDTypeRule::floating ? DType::f32 : DType::i64;
}

DType resultDType(const OpDef& op, const BoundOp& boundOp) {
  if (op.resultRule == ResultDTypeRule::boolean) return DType::boolean;
  return op.resultRule == ResultDTypeRule::index ? DType::i64
                                                 : boundOp.resultDType().value_or(boundOp.dtype);
}

Shape checkedShape(const OpDef& op, const BoundOp& boundOp, Operands operands) {
  checkSelfShape(op, operands[0].type);
  Shape shape = boundOp.resultShape(operands);
  checkShape(shape);
  return shape;
}

void checkIsInvalid(const OpDef& op, const BoundOp& boundOp, Operands operands) {
  try {
    checkedShape(op, boundOp, operands);
  } catch (const BadInput&) {
    return;
  }
  refuse("the call is valid, so it takes no invalid=");
}

void checkLeadingZeroRows(const CallOptions& callOptions, const Graph::Value& value,
                          Operands operands) {
  require(callOptions == CallOptions{.leadingZeroRows = callOptions.leadingZeroRows,
                                     .threads = callOptions.threads},
          "rows_before= takes no via= and no invalid=");
  require(operands[0].type.rank() > 0 && operands[0].type.elements() > 0 &&
              !value.boundOp->inPlace() && value.boundOp->operandsWithRows(operands) > 0,
          "rows_before= needs a call that works on each row of axis 0 apart");
  const Index most = limits::kElementsBefore / longestRow(operands[0].type, value.type);
  require(callOptions.leadingZeroRows > 0 && callOptions.leadingZeroRows <= most,
          "here rows_before must be from 0 to ", most);
}

void checkCallOptions(const CallOptions& callOptions, const Graph::Value& value,
                      Operands operands) {
  const OpDef& op = *value.op;
  if (callOptions.leadingZeroRows != 0) checkLeadingZeroRows(callOptions, value, operands);
  const bool offered = callOptions.via == CallVariant::plain ||
                       (callOptions.via == CallVariant::out && (op.variants & kOut) != 0) ||
                       (callOptions.isInPlace() && (op.variants & kInPlace) != 0) ||
                       (callOptions.via == CallVariant::backward && op.hasBackwardOperator());
  require(offered && (callOptions.via == CallVariant::plain || !value.boundOp->inPlace()), op.name,
          " cannot be called via=", kCallVariantNames[static_cast<std::size_t>(callOptions.via)],
          callOptions.via == CallVariant::inPlace && op.core && op.family == "activation"
              ? "; relu and elu take inplace=true"
              : "");
  require(callOptions.via != CallVariant::detached || operands.size() == 1,
          "via=detached takes one operand");
  require(!callOptions.isInvalid() ||
              (callOptions.within == ControlFlow::nothing && callOptions.ask == LeakProbe{}),
          "an invalid call takes no within= and no ask=");
  require(!callOptions.isInPlace() || value.type == operands[0].type,
          "in place, the result must have the first operand's shape and dtype");
  require(callOptions.via >= CallVariant::out || callOptions.layout == Layout{},
          "layout= needs via=out or via=backward");
  require(callOptions.layout.expanded.empty(), "a result's layout cannot be expanded");
  checkLayout(callOptions.layout, value.type.shape);
  require(callOptions.via != CallVariant::backward || isFloat(value.type.dtype),
          "via=backward needs floats");
  require(callOptions.invalid < Invalid::gradient ? callOptions.wrongShape.empty()
                                                  : callOptions.wrongShape != value.type.shape,
          "wrong_shape= goes with invalid=gradient or saved, and must differ from the result's");
  checkShape(callOptions.wrongShape);
  require(!callOptions.isInvalid() ||
              callOptions.via ==
                  (callOptions.isInvalidForward() ? CallVariant::plain : CallVariant::backward),
          "invalid=gradient and saved need via=backward, and the others take no via=");
  require(callOptions.invalid != Invalid::saved ||
              backwardReadsSaved(*value.boundOp, operands, value.type),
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

std::string_view Graph::operandName(ValueId id, int operand) const {
  if (values_[id].isGeneric()) return program_[id].node()->bindings[operand].argument;
  return values_[id].op->operands[operand];
}

Graph::Value Graph::check(const Node& node) const {
  const std::vector<Operand> operands = operandsOf(node);
  for (const ValueId id : node.operands) {
    require(!values_[id].isInvalid, "an invalid call has no result");
    require(!values_[id].isGeneric() || node.isGeneric(),
            "only another generic call can use the result of one");
  }
  if (node.isGeneric()) {
    Value value = checkGenericCall(node, operands);
    const auto first = std::ranges::find_if(values_, &Value::isGeneric);
    if (first == values_.end()) return value;
    const Node& earlier = *program_[first - values_.begin()].node();
    checkInSequence(earlier, *first->overload, operandsOf(earlier));
    checkInSequence(node, *value.overload, operands);
    return value;
  }
  const OpDef& op = findOperator(node.op);
  if (op.generic != nullptr)
    refuse(op.name, " is called by its schema, as in aten.", op.name, '(',
           op.operands.empty() ? "dtype" : op.operands[0], "=x)");
  require(node.callOptions.check == CrossCheck::none,
          "check= is for a generic call, such as aten.sin(self=x)");
  checkOperands(op, operands);
  std::unique_ptr<BoundOp> boundOp = bindAttributes(op, node.attributes);
  boundOp->checkLimits();
  boundOp->dtype = commonDType(op, operands);
  if (boundOp->dtype == DType::f32 && !node.attributes.empty()) roundElements(*boundOp);
  const CallOptions& callOptions = node.callOptions;
  Value value{{resultDType(op, *boundOp)}, &op, std::move(boundOp)};
  value.isInvalid = callOptions.isInvalid();
  if (callOptions.isInvalidForward()) {
    checkIsInvalid(op, *value.boundOp, operands);
  } else {
    value.type.shape = checkedShape(op, *value.boundOp, operands);
  }
  if (callOptions != CallOptions{}) checkCallOptions(callOptions, value, operands);
  if (callOptions.isInvalidForward()) return value;
  value.needsGrad = (op.differentiable || callOptions.via == CallVariant::detached) &&
                    isFloat(value.type.dtype) && callOptions.via != CallVariant::out &&
                    !value.isInvalid && std::ranges::any_of(operands, &Operand::needsGrad);
  value.work = value.boundOp->work(operands, value.type);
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
    require(!value.isGeneric(), "a generic call takes check=reverse in place of this line");
    require(callOptionsOf(id).via != CallVariant::out && !value.isInvalid,
            "no gradient flows through via=out or an invalid call; remove this line");
    require(value.needsGrad,
            "backward needs an input marked 'grad' that this tensor depends on, through operators "
            "that have a gradient");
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
    const auto found = std::ranges::find(allOperators(), training->optimizer, &OpDef::name);
    require(found != allOperators().end() && found->isOptimizer(), quote(training->optimizer),
            " is not an optimizer; use sgd or adam");
    const OpDef& op = *found;
    require(training->steps >= 1 && training->steps <= limits::kSteps, "steps must be from 1 to ",
            limits::kSteps);
    require(std::ranges::count(training->attributes, "step", &Attribute::name) == 0,
            "training counts its own steps; did you mean steps=?");
    const std::unique_ptr<BoundOp> update = bindAttributes(op, training->attributes);
    const std::vector<ValueId> ids = parameters();
    require(!ids.empty(),
            "training needs an input marked 'grad', and a 'backward' line that reaches it");
    Index elements = 0;
    for (const ValueId id : ids) {
      elements += values_[id].type.elements();
      checkedShape(op, *update,
                   std::vector<Operand>(op.minOperands, {values_[id].type, false, nullptr}));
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

bool Graph::hasLeadingZeroRows() const {
  return std::ranges::any_of(program_, [](const Statement& statement) {
    return statement.node() != nullptr && statement.node()->callOptions.leadingZeroRows > 0;
  });
}

Index Graph::threads() const {
  Index most = 1;
  for (const Statement& statement : program_) {
    if (const Node* node = statement.node()) most = std::max(most, node->callOptions.threads);
  }
  return most;
}

Index longestRow(const TensorType& self, const TensorType& result) {
  return std::max(self.elements(), result.elements()) / self.size(0);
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

bool Graph::hasReference() const {
  return std::ranges::all_of(
      values_, [](const Value& value) { return value.op == nullptr || value.op->hasReference; });
}

TensorType Graph::laterResultType(ValueId id, int number) const {
  const Value& value = values_[id];
  return {value.op->laterResults[number].dtype.value_or(value.type.dtype),
          value.boundOp->laterResultShape(number, value.type.shape)};
}

bool Graph::probesForLeaks(ValueId id) const {
  const CallOptions& call = callOptionsOf(id);
  if (call.ask.of != LeakProbe::Of::call) return call.ask.of != LeakProbe::Of::nothing;
  return !isInPlace(id) && call.via != CallVariant::out;
}

void shareLoneGradients(const Graph& graph, Trace& trace) {
  for (ValueId id = 0; id < graph.size(); ++id) {
    if (graph[id].uses.empty() || graph.isShared(id)) continue;
    const Use use = graph[id].uses[0];
    if (use.operand > 0 || graph.callOptionsOf(use.node).via != CallVariant::backward)
      trace[use.node].operandGradients[use.operand] = trace[id].gradient;
  }
}

std::vector<std::string> plainNames(const Graph& graph) {
  std::vector<std::string> names(graph.size());
  std::map<std::string_view, int> taken;
  for (ValueId id = 0; id < graph.size(); ++id) {
    const std::vector<Use>& uses = graph[id].uses;
    std::string_view stem = graph[id].op != nullptr ? "y" : "x";
    if (graph[id].op == nullptr && !uses.empty() && uses[0].operand > 0 &&
        !graph[uses[0].node].isGeneric())
      stem = graph[uses[0].node].op->operands[uses[0].operand];
    const int number = ++taken[stem];
    names[id] = strCat(stem, number > 1 ? strCat(number) : "");
  }
  return names;
}

Program withPlainNames(const Graph& graph) {
  Program program = graph.program();
  for (ValueId id = 0; std::string& name : plainNames(graph)) program[id++].name = std::move(name);
  return program;
}

}  // namespace opdrift
