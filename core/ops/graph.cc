#include "core/ops/graph.h"

#include <algorithm>
#include <map>
#include <utility>

#include "core/ops/attributes.h"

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

void checkOperands(const Operator& op, Operands operands) {
  const Index count = std::ssize(operands);
  if (count < op.leastOperands || count > op.mostOperands()) {
    refuse(op.name, " takes ", op.leastOperands,
           op.mostOperands() > op.leastOperands ? cat(" or ", op.mostOperands()) : "",
           op.mostOperands() > 1 ? " operands" : " operand", ", not ", count);
  }
  const TensorType& subject = operands[0].type;
  if (!op.subject.accepts(subject)) {
    const Subject& wanted = op.subject;
    refuse(op.name, " cannot take ", toString(subject), "; it needs a float tensor of ",
           wanted.leastRank < wanted.mostRank ? cat(wanted.leastRank, " to ") : "", wanted.mostRank,
           " axes", wanted.isImage ? ", of which only the batch may be empty" : "");
  }
  for (Index i = 1; i < count; ++i) {
    const DType dtype = operands[i].type.dtype;
    require(dtype == subject.dtype || (i == op.indexOperand && dtype == DType::i64), "operand ",
            i + 1, " is ", info(dtype).name, "; it must be ", info(subject.dtype).name,
            " like the first");
  }
}

}  // namespace

Graph::Graph(Program program) {
  program_.reserve(program.size());
  values_.reserve(program.size());
  for (Statement& statement : program) add(std::move(statement));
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
  Value value{.op = &op, .operation = bindAttributes(op, node.attributes)};
  value.type = {operands[0].type.dtype, value.operation->resultShape(operands)};
  checkShape(value.type.shape);
  value.needsGrad = std::ranges::any_of(operands, &Operand::needsGrad);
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
