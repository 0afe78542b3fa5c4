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
  return escapeHtml(text.size() <= kLongestLabel ? text : text.substr(0, kLongestLabel - 1) + "…");
}

std::string describeTensor(const Input& tensor) {
  const Layout& layout = tensor.contents.layout;
  return layout == Layout{} ? "contiguous" : print(layout);
}

std::vector<Box> boxesOf(const Graph& graph, ValueId culprit) {
  const Program& program = graph.program();
  std::vector<Box> boxes;
  for (ValueId id = 0; id < graph.size(); ++id) {
    const std::string type = toString(graph[id].type);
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

std::string svg(int width, int height, std::string_view label, std::string_view body) {
  return strCat("<svg role=\"img\" aria-label=\"", label, "\" width=\"", width, "\" viewBox=\"0 0 ",
                width, ' ', height, "\">", body, "</svg>");
}

std::string_view shadeOf(double distance) {
  if (std::isnan(distance)) return "unjudged";
  if (distance <= 1) return "within";
  if (distance < 10) return "over1";
  return distance < 1000 ? "over10" : "over1000";
}

}  // namespace

std::string escapeHtml(std::string_view text) {
  std::string out;
  for (const char letter : printable(text)) {
    const bool isSpecial = std::string_view("&<>\"'").find(letter) != std::string_view::npos;
    out += isSpecial ? strCat("&#", static_cast<int>(letter), ';') : std::string(1, letter);
  }
  return out;
}

std::string drawGraph(const Graph& graph, ValueId culprit) {
  std::vector<Box> boxes = boxesOf(graph, culprit);
  std::vector<int> inRow(std::ranges::max(boxes, {}, &Box::row).row + 1);
  for (Box& box : boxes) box.x = inRow[box.row]++ * kColumnPitch;
  const int columns = std::ranges::max(inRow);
  for (Box& box : boxes) box.x += (columns - inRow[box.row]) * kColumnPitch / 2 + 2;

  std::string edges;
  std::string shapes;
  for (const Box& box : boxes) {
    const int centre = box.x + kBoxWidth / 2;
    for (const ValueId source : box.sources) {
      edges += strCat("<path class=\"edge\" d=\"M", boxes[source].x + kBoxWidth / 2, ' ',
                      boxes[source].y() + kBoxHeight, 'L', centre, ' ', box.y(), "\"/>");
    }
    shapes += strCat("<g class=\"", box.style, "\"><title>", escapeHtml(box.tooltip),
                     "</title><rect rx=\"6\" x=\"", box.x, "\" y=\"", box.y(), "\" width=\"",
                     kBoxWidth, "\" height=\"", kBoxHeight, "\"/><text x=\"", centre, "\" y=\"",
                     box.y() + 19, "\">", shortened(box.label), "</text><text class=\"faint\" x=\"",
                     centre, "\" y=\"", box.y() + 36, "\">", shortened(box.detail), "</text></g>");
  }
  return svg((columns - 1) * kColumnPitch + kBoxWidth + 4,
             (std::ssize(inRow) - 1) * kRowPitch + kBoxHeight + 4,
             "The graph, with the culprit marked", edges + shapes);
}

std::string drawHeatMap(const Evidence& evidence) {
  const std::vector<Values>& rows = evidence.heatMap;
  const int columns = static_cast<int>(rows.front().size());
  const int size = std::clamp<int>(std::min<int>(400 / columns, 200 / std::ssize(rows)), 8, 36);
  std::string cells;
  for (int row = 0; row < std::ssize(rows); ++row) {
    for (int column = 0; column < std::ssize(rows[row]); ++column) {
      const double distance = rows[row][column];
      cells += strCat("<rect class=\"", shadeOf(distance), "\" x=\"", column * size, "\" y=\"",
                      row * size, "\" width=\"", size - 1, "\" height=\"", size - 1, "\"><title>",
                      std::isnan(distance) ? "not comparable" : roughly(distance) + " × the bound",
                      "</title></rect>");
    }
  }
  return svg(columns * size, std::ssize(rows) * size, "A heat map of the error", cells);
}

}  // namespace opdrift
