#include "tahr/nn/summary.h"

#include <cstdio>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "tahr/core/display.h"
#include "tahr/core/text.h"
#include "tahr/nn/model_graph.h"
#include "tahr/nn/model_impl.h"

namespace tahr {
namespace {

using Row = ModelSummary::Row;
using Cells = std::vector<std::string>;

class Lister {
 public:
  explicit Lister(const Model& model) {
    for (const Variable& variable : model.trained_variables()) trained_.insert(variable.identity());
  }

  Row count(const Layer& layer) const {
    Row row{layer.name(), layer.class_name()};
    bool could_train = false;
    for (const Variable& weight : layer.weights()) {
      row.params += weight.shape().elements();
      if (trained_.contains(weight.identity())) row.trained_params += weight.shape().elements();
      could_train = could_train || weight.trainable();
    }
    row.frozen = could_train && row.trained_params == 0;
    return row;
  }

  void list(const Layer& parent, int depth, std::vector<Row>& rows) {
    const auto calls = calls_in(parent);
    for (const Layer& layer : parent.layers()) {
      // A built-in layer's parts, such as a recurrent cell, would be noise. A model inside a wrapper is not.
      if (!is_model(parent) && !is_model(layer)) continue;
      Row row = count(layer);
      row.layer = layer;
      row.depth = depth;
      row.shared = !listed_.insert(&layer.impl()).second;
      if (layer.class_name() == "InputLayer") row.output_shapes = {layer.output().shape()};
      if (calls.contains(&layer.impl())) connect(calls.at(&layer.impl()), row);
      rows.push_back(row);
      if (!row.shared) list(layer, depth + 1, rows);
    }
  }

 private:
  using Calls = std::vector<const LayerCall*>;

  static std::unordered_map<const LayerImpl*, Calls> calls_in(const Layer& parent) {
    std::unordered_map<const LayerImpl*, Calls> calls;
    if (!is_model(parent) || !Model(parent).impl().graph()) return calls;
    for (const LayerCall* call : Model(parent).impl().graph()->calls) calls[&call->layer.impl()].push_back(call);
    return calls;
  }

  static void connect(const Calls& calls, Row& row) {
    for (const Tensor& output : calls.front()->outputs()) row.output_shapes.push_back(output.shape());
    for (const LayerCall* call : calls) {
      for (const Tensor& operand : symbolic_operands(call->inputs, call->options)) {
        row.connected_to.push_back(LayerCall::of(operand).layer.name());
      }
    }
  }

  std::unordered_set<const void*> trained_;
  std::unordered_set<const LayerImpl*> listed_;
};

Cells cells_of(const Row& row) {
  Cells shapes;
  for (const Shape& shape : row.output_shapes) shapes.push_back(shape.str());
  const std::string trained = row.frozen ? "frozen" : row.params > 0 ? with_commas(row.trained_params) : "";
  return {sprint("{:{}}{} ({})", "", 2 * row.depth, row.name, row.class_name), shapes.empty() ? "?" : join(shapes),
          row.shared && row.params > 0 ? "shared" : with_commas(row.params), row.shared ? "" : trained,
          join(row.connected_to)};
}

/// Whether each layer takes just the one before it, so that the connections needn't be shown.
bool is_chain(const std::vector<Row>& rows) {
  std::vector<const Row*> previous;
  for (const Row& row : rows) {
    previous.resize(row.depth + 1);
    const Row* before = std::exchange(previous.back(), &row);
    if (row.connected_to.size() > 1) return false;
    if (before && !row.connected_to.empty() && row.connected_to[0] != before->name) return false;
  }
  return true;
}

}  // namespace

ModelSummary summarize(const Model& model) {
  Lister lister(model);
  const Row whole = lister.count(model);
  ModelSummary summary{
      model.name(), {}, model.built(), whole.params, whole.trained_params, byte_count(model.weights())};
  lister.list(model, 0, summary.rows);
  return summary;
}

std::string ModelSummary::str() const {
  std::vector<Cells> table{{"Layer", "Output shape", "Params", "Trained", "Connected to"}};
  for (const Row& row : rows) table.push_back(cells_of(row));
  return sprint("Model '{}'\n{}\nParams: {} ({}). A training step updates {}.\n{}", printable(name),
                text_table(table, is_chain(rows) ? "<<>>" : "<<>><"), with_commas(params), human_bytes(bytes),
                with_commas(trained_params),
                built ? "" : "The model isn't built yet, so weights are missing: give it an Input, or call it once.\n");
}

Config ModelSummary::to_config() const {
  Config layers = Config::list();
  for (const Row& row : rows) {
    Config shapes = Config::list();
    for (const Shape& shape : row.output_shapes) {
      Config sizes = Config::list();
      for (const int64_t size : shape) sizes.push_back(size == kAnySize ? Config() : Config(size));
      shapes.push_back(sizes);
    }
    layers.push_back(Config::dict({{"name", row.name},
                                   {"class_name", row.class_name},
                                   {"depth", row.depth},
                                   {"output_shapes", shapes},
                                   {"connected_to", Config::list_of(row.connected_to)},
                                   {"params", row.params},
                                   {"trained_params", row.trained_params},
                                   {"frozen", row.frozen},
                                   {"shared", row.shared}}));
  }
  return Config::dict({{"name", name}, {"params", params}, {"trained_params", trained_params}, {"layers", layers}});
}

void Model::summary() const {
  std::fputs(summarize(*this).str().c_str(), stdout);
  std::fflush(stdout);
}

}  // namespace tahr
