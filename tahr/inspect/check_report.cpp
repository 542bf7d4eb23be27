// A check's report as text, as JSON and as a diagram.

#include <array>

#include "tahr/core/display.h"
#include "tahr/core/text.h"
#include "tahr/inspect/check.h"
#include "tahr/nn/diagram.h"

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

std::string CheckReport::dot() const {
  std::vector<DiagramBox> boxes;
  for (const Row& row : layers) {
    boxes.push_back({row.name,
                     row.depth,
                     row.connected_to,
                     {sprint("{} ({})", row.name, row.class_name),
                      sprint("{}, {}", place_name(row.place, device), human_flops(row.flops))},
                     row.place == Place::Device ? "#cfe3f7" : "#fbd6a2"});
  }
  return diagram_text(sprint("{} on {}", model, device), boxes);
}

}  // namespace tahr
