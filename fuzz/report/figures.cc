#include "fuzz/report/figures.h"

#include <algorithm>

#include "core/ir/print.h"
#include "oracles/explain.h"

namespace opdrift {
namespace {

constexpr int kBoxWidth = 196;
constexpr int kBoxHeight = 46;
constexpr int kColumnPitch = 208;
constexpr int kRowPitch = 76;
constexpr std::size_t kLongestLabel = 26;

struct Box {
  int row = 0;
  std::string style;
  std::string label;
  std::string detail;
  std::string tooltip;
  std::vector<ValueId> sources;
  int x = 0;

  int y() const { return row * kRowPitch + 2; }
};

std::string shortened(const std::string& text) {
  return text.size() <= kLongestLabel ? text : text.substr(0, kLongestLabel - 1) + "…";
}

std::string describeTensor(const Input& tensor) {
  const Layout& layout = tensor.contents.layout;
  return layout == Layout{} ? "contiguous" : print(layout);
}

std::vector<Box> boxesOf(const Graph& graph, ValueId culprit) {
  const Program& program = graph.program();
  std::vector<Box> boxes;
  for (ValueId id = 0; id < graph.size(); ++id) {
    const std::string type = graph[id].isGeneric() ? "its results" : toString(graph[id].type);
    Box box{0, "tensor", strCat(program[id].name, ": ", type), "", printStatement(program, id)};
    if (const Node* node = program[id].node()) {
      box = {
          0, id == culprit ? "culprit" : "node", node->op, box.label, box.tooltip, node->operands};
      for (const ValueId operand : node->operands)
        box.row = std::max(box.row, boxes[operand].row + 1);
    } else {
      box.detail = describeTensor(*program[id].input());
    }
    boxes.push_back(std::move(box));
  }
  for (ValueId id = 0; id < graph.size(); ++id) {
    // An input sits just above its first consumer.
    if (graph[id].op == nullptr && !graph[id].uses.empty()) {
      boxes[id].row = graph.size();
      for (const Use use : graph[id].uses)
        boxes[id].row = std::min(boxes[id].row, boxes[use.node].row - 1);
    }
    if (const auto& cotangent = program[id].cotangent) {
      boxes.push_back({boxes[id].row + 1,
                       "tensor",
                       "backward",
                       describeTensor(*cotangent),
                       "The upstream gradient",
                       {id}});
    }
  }
  return boxes;
}

Markup addPicture(Markup parent, Index width, Index height, std::string_view label) {
  return parent.add("svg")
      .set("role", "img")
      .set("aria-label", label)
      .set("width", width)
      .set("viewBox", strCat("0 0 ", width, ' ', height));
}

Markup addRectangle(Markup parent, int x, int y, int width, int height) {
  return parent.add("rect").set("x", x).set("y", y).set("width", width).set("height", height);
}

std::string_view shadeOf(double distance) {
  if (std::isnan(distance)) return "unjudged";
  if (distance <= 1) return "within";
  if (distance < 10) return "over1";
  return distance < 1000 ? "over10" : "over1000";
}

}  // namespace

void drawGraph(Markup parent, const Graph& graph, ValueId culprit) {
  std::vector<Box> boxes = boxesOf(graph, culprit);
  std::vector<int> inRow(std::ranges::max(boxes, {}, &Box::row).row + 1);
  for (Box& box : boxes) box.x = inRow[box.row]++ * kColumnPitch;
  const int columns = std::ranges::max(inRow);
  for (Box& box : boxes) box.x += (columns - inRow[box.row]) * kColumnPitch / 2 + 2;

  const Markup picture = addPicture(parent, (columns - 1) * kColumnPitch + kBoxWidth + 4,
                                    (std::ssize(inRow) - 1) * kRowPitch + kBoxHeight + 4,
                                    "The graph, with the culprit marked");
  const Markup edges = picture.add("g");  // First, so that the boxes cover them.
  for (const Box& box : boxes) {
    const int centre = box.x + kBoxWidth / 2;
    for (const ValueId source : box.sources) {
      edges.add("path").style("edge").set(
          "d", strCat('M', boxes[source].x + kBoxWidth / 2, ' ', boxes[source].y() + kBoxHeight,
                      'L', centre, ' ', box.y()));
    }
    const Markup shape = picture.add("g").style(box.style);
    shape.add("title", box.tooltip);
    addRectangle(shape, box.x, box.y(), kBoxWidth, kBoxHeight).set("rx", 6);
    shape.add("text", shortened(box.label)).set("x", centre).set("y", box.y() + 19);
    shape.add("text", shortened(box.detail)).style("faint").set("x", centre).set("y", box.y() + 36);
  }
}

void drawHeatMap(Markup parent, const Evidence& evidence) {
  const std::vector<Values>& rows = evidence.heatMap;
  const int columns = static_cast<int>(rows.front().size());
  const int size = std::clamp<int>(std::min<int>(400 / columns, 200 / std::ssize(rows)), 8, 36);
  const Markup picture =
      addPicture(parent, columns * size, std::ssize(rows) * size, "A heat map of the error");
  for (int row = 0; row < std::ssize(rows); ++row) {
    for (int column = 0; column < std::ssize(rows[row]); ++column) {
      const double distance = rows[row][column];
      addRectangle(picture, column * size, row * size, size - 1, size - 1)
          .style(shadeOf(distance))
          .add("title",
               std::isnan(distance) ? "not comparable" : roughly(distance) + " × the bound");
    }
  }
}

}  // namespace opdrift
