#include "tahr/nn/diagram.h"

#include <unordered_map>

#include "tahr/core/display.h"
#include "tahr/core/text.h"
#include "tahr/nn/summary.h"

namespace tahr {
namespace {

/// Lines of text as a string of the DOT language, in which they stay text.
std::string dot_label(const std::vector<std::string>& lines) {
  std::string label;
  for (const std::string& line : lines) {
    if (&line != &lines.front()) label += "\\n";
    for (const char c : printable(line))
      label += c == '&' ? "&amp;" : c == '"' || c == '\\' ? std::string{'\\', c} : std::string{c};
  }
  return '"' + label + '"';
}

/// A layer is a node named by its row, and a nested model is a cluster of its layers.
class Diagram {
 public:
  explicit Diagram(const std::vector<DiagramBox>& rows) : rows_(rows) {}

  std::string text(const std::string& title, std::string_view rankdir) && {
    text_ = sprint(
        "digraph model {{\n  label={};\n  labelloc=t;\n  compound=true;\n  node [shape=box, "
        "style=\"rounded,filled\"];\n",
        dot_label({title}));
    if (rankdir == "LR") text_ += "  rankdir=LR;\n";
    write_level(0, rows_.size());
    return text_ + "}\n";
  }

 private:
  struct Span {
    size_t row;
    size_t end;

    bool is_cluster() const { return end > row + 1; }
  };

  void write_level(size_t begin, size_t end) {
    std::vector<Span> spans;
    std::unordered_map<std::string, Span> by_name;
    for (size_t row = begin; row < end; row = spans.back().end) {
      size_t next = row + 1;
      while (next < end && rows_[next].depth > rows_[row].depth) ++next;
      by_name[rows_[row].name] = spans.emplace_back(row, next);
      write_layer(spans.back());
    }
    for (const Span& to : spans) {
      for (const std::string& name : rows_[to.row].connected_to) {
        if (by_name.contains(name)) write_edge(by_name.at(name), to);
      }
    }
  }

  void write_layer(const Span& span) {
    const DiagramBox& row = rows_[span.row];
    const std::string label = dot_label(row.lines);
    if (!span.is_cluster()) {
      text_ += sprint("{}n{} [label={}, fillcolor=\"{}\"];\n", indent(row), span.row, label, row.colour);
      return;
    }
    text_ += sprint("{0}subgraph cluster{1} {{\n{0}  label={2};\n", indent(row), span.row, label);
    write_level(span.row + 1, span.end);
    text_ += indent(row) + "}\n";
  }

  /// An edge joins nodes, so for a cluster it goes to its first or from its last, and is cut at the border.
  void write_edge(const Span& from, const Span& to) {
    size_t head = to.row;
    while (head + 1 < to.end && rows_[head + 1].depth > rows_[head].depth) ++head;
    std::vector<std::string> cuts;
    if (from.is_cluster() && from.row != to.row) cuts.push_back(sprint("ltail=cluster{}", from.row));
    if (to.is_cluster() && from.row != to.row) cuts.push_back(sprint("lhead=cluster{}", to.row));
    text_ += sprint("{}n{} -> n{}{};\n", indent(rows_[to.row]), from.end - 1, head,
                    cuts.empty() ? "" : " [" + join(cuts) + "]");
  }

  static std::string indent(const DiagramBox& row) { return std::string(2 * (row.depth + 1), ' '); }

  const std::vector<DiagramBox>& rows_;
  std::string text_;
};

std::vector<std::string> lines_for(const ModelSummary::Row& row, const DiagramOptions& options) {
  std::vector<std::string> lines{options.show_layer_names ? sprint("{} ({})", row.name, row.class_name)
                                                          : row.class_name};
  if (options.show_layer_activations && !is_model(row.layer)) {
    const Config activation = row.layer.config()["activation"];
    if (activation.is_string()) lines.push_back("Activation: " + activation.as_string());
  }
  for (const Shape& shape : options.show_shapes ? row.output_shapes : std::vector<Shape>())
    lines.push_back(sprint("Output shape: {}", shape));
  if (options.show_dtype) {
    const bool is_input = row.class_name == "InputLayer";
    lines.push_back("Type: " + (is_input ? row.layer.config()["dtype"].as_string() : row.layer.dtype_policy().name()));
  }
  if (options.show_trainable && row.params > 0) lines.emplace_back(row.frozen ? "Frozen" : "Trainable");
  return lines;
}

}  // namespace

std::string diagram_text(const std::string& title, const std::vector<DiagramBox>& boxes, std::string_view rankdir) {
  if (rankdir != "TB" && rankdir != "LR") fail_unknown("rankdir", rankdir, {"TB", "LR"});
  return Diagram(boxes).text(title, rankdir);
}

std::string model_to_dot(const Model& model, const DiagramOptions& options) {
  const ModelSummary summary = summarize(model);
  if (!summary.built)
    fail("The model '{}' isn't built, so it can't be drawn. Give it an Input, or call it.", model.name());
  std::vector<DiagramBox> boxes;
  for (const ModelSummary::Row& row : summary.rows) {
    if (row.depth == 0 || options.expand_nested)
      boxes.push_back({row.name, row.depth, row.connected_to, lines_for(row, options)});
  }
  return diagram_text(summary.name, boxes, options.rankdir);
}

}  // namespace tahr
