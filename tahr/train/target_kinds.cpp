#include "tahr/train/target_kinds.h"

#include <cmath>

#include "tahr/core/text.h"
#include "tahr/nn/model_impl.h"

namespace tahr {
namespace {

TargetKind kind_for(const std::string& output, const Loss& loss) {
  TargetKind kind{output};
  if (!loss.defined()) return kind;
  const Config& config = loss.to_config();
  const std::string words = lowercase((config.is_dict() ? config["class_name"] : config).str() + loss.name());
  const auto has = [&](const char* word) { return words.find(word) != std::string::npos; };
  if (has("crossentropy") || has("hinge") || has("bce")) {
    kind.labels = has("sparse") || has("generalized")           ? TargetKind::Labels::Sparse
                  : has("categorical")                          ? TargetKind::Labels::Categorical
                  : has("binary") || has("bce") || has("hinge") ? TargetKind::Labels::Binary
                                                                : TargetKind::Labels::Categorical;
  }
  if (config.is_dict() && config["config"].is_dict() && config["config"]["axis"].is_number()) {
    kind.axis = static_cast<int>(config["config"]["axis"].as_int());
  }
  return kind;
}

}  // namespace

Array TargetKind::classes_of(const Array& y) const {
  const bool are_labels =
      y.rank() == 1 || labels == Labels::Sparse || (labels == Labels::Binary && scores && scores->rank() > y.rank());
  const bool has_row_axis = y.rank() > 1 && (!are_labels || y.shape().back() == 1);
  const int64_t width = has_row_axis ? y.shape().back() : 1;
  if (width == 0) fail("The targets of '{}' have the shape {}, with no classes.", output, y.shape());
  const Array classes = Array::empty(has_row_axis ? y.shape().sub(0, -1) : y.shape(), DType::Int64);
  const std::vector<float> values = y.to_vector();
  for (int64_t i = 0; i < classes.size(); ++i) {
    const float* row = &values[i * width];
    if (width > 1 && labels == Labels::Binary &&
        std::count_if(row, row + width, [](float v) { return v > 0.5; }) != 1) {
      fail(
          "class_weight needs one class for each row, and the targets of '{}' have rows with none or several. Use "
          "sample_weight.",
          output);
    }
    classes.data<int64_t>()[i] = width > 1 ? std::max_element(row, row + width) - row : std::llround(*row);
  }
  return classes;
}

TargetKinds::TargetKinds(const Model& model)
    : losses_(model.compile_options().loss), names_(model.impl().options().output_keys) {
  if (model.impl().graph()) {
    names_ = model.output_names();
    for (const Tensor& output : model.outputs()) shapes_.emplace_back(names_[shapes_.size()], output.shape());
  }
  if (!names_.empty()) objective_.emplace(model.compile_options(), names_);
}

Loss TargetKinds::loss_of(const std::string& output, size_t position) const {
  for (size_t i = 0; i < losses_.size(); ++i) {
    const bool is_its = losses_[i].output.empty() ? losses_.size() == 1 || i == position : losses_[i].output == output;
    if (is_its) return losses_[i].value;
  }
  return {};
}

std::vector<TargetKind> TargetKinds::of(size_t count, const std::vector<std::string>& keys) const {
  std::vector<TargetKind> kinds;
  if (objective_ && keys.empty()) {
    // A step of the user's own may take targets that match no outputs.
    for (const size_t place : objective_->places(count).value_or(std::vector<size_t>())) {
      kinds.push_back(kind_for(names_[place], objective_->outputs()[place].loss));
    }
  }
  for (size_t i = kinds.size(); i < count; ++i) {
    const bool has_one_name = count == 1 && losses_.size() == 1 && !losses_[0].output.empty();
    const std::string output = !keys.empty() ? keys[i] : has_one_name ? losses_[0].output : sprint("output_{}", i + 1);
    const size_t place = std::ranges::find(names_, output) - names_.begin();
    kinds.push_back(kind_for(output, loss_of(output, place < names_.size() ? place : i)));
  }
  for (TargetKind& kind : kinds) {
    if (shapes_.contains(kind.output)) kind.scores = shapes_[kind.output];
  }
  return kinds;
}

}  // namespace tahr
