#include "tahr/nn/loss.h"

#include "tahr/core/text.h"
#include "tahr/graph/ops.h"
#include "tahr/graph/ops/building.h"
#include "tahr/nn/targets.h"

namespace tahr {

constexpr const char* kTensorLoss = "<tensor>";

Loss::Loss(const char* name) : Loss(std::string(name)) {}

Loss::Loss(const std::string& name) : Loss(loss_registry().create(name)) {
  if (!config_.is_dict() || config_["module"] != Config("keras.losses")) return;
  // A saved model must spell it in a way that Keras knows.
  const std::vector<std::string> abbreviations{"bce", "kld", "mae", "mape", "mse", "msle"};
  const bool is_short = std::ranges::count(abbreviations, lowercase(name)) > 0;
  config_ = is_short ? lowercase(name) : snake_case(config_["class_name"].as_string());
}

Loss::Loss(Config config, std::string name, TargetFunction function, std::string reduction)
    : config_(config), name_(std::move(name)), function_(std::move(function)), reduction_(std::move(reduction)) {
  const std::vector<std::string> known{"sum_over_batch_size", "mean", "mean_with_sample_weight", "sum", "none"};
  if (std::ranges::count(known, reduction_) == 0) fail_unknown("reduction", reduction_, known);
}

Loss::Loss(const Tensor& symbolic)
    : Loss(kTensorLoss, "tensor_loss", [symbolic](const Tensor&, const Tensor&) { return symbolic; }) {
  if (!symbolic.defined() || !symbolic.is_symbolic()) {
    fail("A tensor that is given as a loss must be computed from the model's Input, and this one is fixed data.");
  }
}

bool Loss::is_tensor() const { return config_ == Config(kTensorLoss); }

Loss Loss::define(const std::string& name, TargetFunction function) {
  const Loss defined(name, name, std::move(function));
  loss_registry().add_factory(name, [defined](const Arguments&) { return defined; });
  return defined;
}

Loss Loss::from_config(const Config& config) {
  if (config.is_null()) return {};
  if (!config.is_dict()) return config.as_string();
  if (config["class_name"] == Config("function")) return config.at("config").as_string();
  return loss_registry().from_config(config);
}

Loss Loss::wrapped(const std::function<TargetFunction(TargetFunction)>& wrap) const {
  Loss changed = *this;
  changed.function_ = wrap(function_);
  if (call_) {
    changed.call_ = [wrap, call = call_](const Tensor& y_true, const Tensor& y_pred, const Tensor& weights) {
      return wrap([&](const Tensor& t, const Tensor& y) { return call(t, y, weights); })(y_true, y_pred);
    };
  }
  return changed;
}

Loss Loss::with_call(WholeCall call) const {
  Loss changed = *this;
  changed.call_ = std::move(call);
  return changed;
}

Tensor Loss::values(const Tensor& y_true, const Tensor& y_pred) const {
  if (!defined()) fail("There is no loss to compute. Give one, such as \"mse\".");
  const TargetPair pair = align_ranks(y_true, y_pred);
  const Tensor values = function_(pair.y_true, pair.y_pred);
  if (!values.defined()) fail("The loss '{}' returned no tensor.", name_);
  return as_float(values).with_mask(values.mask());
}

Tensor Loss::operator()(const Tensor& y_true, const Tensor& y_pred, const Tensor& sample_weight) const {
  if (call_) {
    const TargetPair pair = align_ranks(y_true, y_pred);
    const Tensor whole = call_(pair.y_true, pair.y_pred, sample_weight);
    if (!whole.defined()) fail("The loss '{}' returned no tensor.", name_);
    return as_float(whole);
  }
  Tensor losses = values(y_true, y_pred);
  const bool is_plain_mean = reduction_ == "sum_over_batch_size" || reduction_ == "mean";
  Tensor mask = combine_weights(name_, y_pred.mask(), losses.mask());
  // The mean is over the values that the mask lets through.
  if (mask.defined() && is_plain_mean) mask = ops::divide_no_nan(mask, ops::mean(mask));
  const Tensor weights = combine_weights(name_, sample_weight, mask);
  if (weights.defined())
    losses = losses * (losses.rank() == 0 ? weights : leading_weights(name_, weights, losses.shape()));

  if (reduction_ == "none" || losses.rank() == 0) return losses.with_mask({});
  if (reduction_ == "sum") return ops::sum(losses);
  if (is_plain_mean || !weights.defined()) return ops::mean(losses);
  return ops::divide_no_nan(ops::sum(losses), ops::sum(weights));
}

}  // namespace tahr
