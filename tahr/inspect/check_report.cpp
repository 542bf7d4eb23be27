// A check's report as text, as JSON and as a diagram.

#include <array>
#include <unordered_map>

#include "tahr/core/display.h"
#include "tahr/core/text.h"
#include "tahr/inspect/check.h"

namespace tahr {
namespace {

using Row = CheckReport::Row;
using Place = CheckReport::Place;

std::string human_flops(double flops) {
  constexpr std::array kPrefixes{"", "k", "M", "G", "T", "P", "E"};
  size_t prefix = 0;
  for (; flops >= 999.5 && prefix + 1 < kPrefixes.size(); ++prefix) flops /= 1000;
  return sprint("{:.3g} {}FLOP", flops, kPrefixes[prefix]);
}

std::string place_name(Place place, const std::string& device) {
  return place == Place::Device ? device : place == Place::Host ? "host" : device + " and host";
}

std::string bullets(std::string_view title, const std::vector<std::string>& items) {
  return items.empty() ? "" : sprint("\n{}:\n- {}\n", title, join(items, "\n- "));
}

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
  explicit Diagram(const CheckReport& report) : report_(report), rows_(report.layers) {}

  std::string text() && {
    text_ = sprint(
        "digraph model {{\n  label={};\n  labelloc=t;\n  compound=true;\n  node [shape=box, "
        "style=\"rounded,filled\"];\n",
        dot_label({sprint("{} on {}", report_.model, report_.device)}));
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
    const Row& row = rows_[span.row];
    const std::string label =
        dot_label({sprint("{} ({})", row.name, row.class_name),
                   sprint("{}, {}", place_name(row.place, report_.device), human_flops(row.flops))});
    if (!span.is_cluster()) {
      text_ += sprint("{}n{} [label={}, fillcolor=\"{}\"];\n", indent(row), span.row, label,
                      row.place == Place::Device ? "#cfe3f7" : "#fbd6a2");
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

  static std::string indent(const Row& row) { return std::string(2 * (row.depth + 1), ' '); }

  const CheckReport& report_;
  const std::vector<Row>& rows_;
  std::string text_;
};

}  // namespace

std::string CheckReport::str() const {
  const auto size = [](double bytes) { return bytes > 0 ? human_bytes(bytes) : ""; };
  std::vector<std::vector<std::string>> table{{"Layer", "Runs on", "Work", "Weights", "Activations"}};
  for (const Row& row : layers) {
    table.push_back({sprint("{:{}}{} ({})", "", 2 * row.depth, row.name, row.class_name), place_name(row.place, device),
                     row.flops > 0 ? human_flops(row.flops) : "", size(row.weight_bytes), size(row.activation_bytes)});
  }
  return sprint(
      "A {} step of '{}' on {}, in batches of {}\n{}\n{}: {}, and about {} ({} of weights, {} of optimizer and other "
      "state, {} "
      "of activations).\n{}{}{}{}",
      training ? "training" : "prediction", printable(model), device, batch_size, text_table(table, "<<>>>"),
      device_count > 1 ? "On each device" : "In all", human_flops(flops), human_bytes(total_bytes()),
      human_bytes(weight_bytes), human_bytes(state_bytes), human_bytes(activation_bytes),
      compiled_bytes
          ? sprint("The compiler plans {} on each device, for {}.\n", human_bytes(*compiled_bytes), compiled_for)
          : "",
      bullets("Advice", advice), bullets("Problems", problems), problems.empty() ? "\nNo problems.\n" : "");
}

Config CheckReport::to_config() const {
  Config listed = Config::list();
  for (const Row& row : layers) {
    listed.push_back(Config::dict({{"path", row.path},
                                   {"class_name", row.class_name},
                                   {"depth", row.depth},
                                   {"runs_on", place_name(row.place, "device")},
                                   {"flops", row.flops},
                                   {"weight_bytes", row.weight_bytes},
                                   {"activation_bytes", row.activation_bytes}}));
  }
  return Config::dict({{"model", model},
                       {"device", device},
                       {"device_count", device_count},
                       {"batch_size", batch_size},
                       {"step", training ? "train" : "predict"},
                       {"flops", flops},
                       {"weight_bytes", weight_bytes},
                       {"state_bytes", state_bytes},
                       {"activation_bytes", activation_bytes},
                       {"total_bytes", total_bytes()},
                       {"compiled_bytes", compiled_bytes ? Config(*compiled_bytes) : Config()},
                       {"layers", listed},
                       {"advice", Config::list_of(advice)},
                       {"problems", Config::list_of(problems)}});
}

std::string CheckReport::dot() const { return Diagram(*this).text(); }

}  // namespace tahr
