#include "tahr/nn/metric.h"

#include "tahr/core/text.h"
#include "tahr/graph/ops.h"
#include "tahr/graph/ops/building.h"
#include "tahr/nn/metric_impl.h"
#include "tahr/nn/metrics.h"
#include "tahr/nn/targets.h"
#include "tahr/runtime/trace.h"

namespace tahr {
namespace {

Metric accuracy_for(const Shape& targets, const Shape& predictions, bool as_crossentropy) {
  const int64_t classes = predictions.empty() ? 1 : predictions.back();
  if (classes == 1 || predictions.rank() == 1) {
    return as_crossentropy ? metrics::BinaryCrossentropy() : metrics::BinaryAccuracy();
  }
  if (targets.rank() < predictions.rank() || targets.back() == 1) {
    return as_crossentropy ? metrics::SparseCategoricalCrossentropy() : metrics::SparseCategoricalAccuracy();
  }
  return as_crossentropy ? metrics::CategoricalCrossentropy() : metrics::CategoricalAccuracy();
}

/// Whether Keras would find the class by this spelling.
bool keras_knows(const std::string& spelling, const std::string& class_name) {
  const std::vector<std::string> abbreviations{"bce", "mae", "mape", "mse", "msle"};
  return spelling == class_name || spelling == snake_case(class_name) ||
         std::ranges::count(abbreviations, spelling) > 0;
}

void give_name(MetricImpl& metric, const std::string& name) {
  metric.name = name;
  if (metric.config.is_dict() && metric.config["class_name"] == "function") {
    if (metric.config["config"] == Config(name)) return;
    metric.config = keras_object("metrics", "MeanMetricWrapper", Config::dict({{"fn", metric.config}}));
  }
  if (metric.config.is_dict()) metric.config.set("config", Config(metric.config["config"]).set("name", name));
}

/// "accuracy" or "crossentropy": the binary, categorical or sparse one, as the shapes of a batch suggest.
class ChosenByShape : public MeanMetric {
 public:
  ChosenByShape(const std::string& name, bool is_crossentropy)
      : MeanMetric(name, {}, !is_crossentropy), is_crossentropy_(is_crossentropy) {}

  void update_state(const Tensor& y_true, const Tensor& y_pred, const Tensor& sample_weight) override {
    const Metric chosen = accuracy_for(y_true.shape(), y_pred.shape(), is_crossentropy_);
    function_ = static_cast<MeanMetric&>(chosen.impl()).function();
    if (is_crossentropy_) {
      // Keras 3 no longer knows this one by name.
      config = chosen.to_config();
      give_name(*this, name);
    }
    MeanMetric::update_state(y_true, y_pred, sample_weight);
  }

 private:
  bool is_crossentropy_;
};

Metric by_name(const std::string& name) {
  const std::string lower = lowercase(name);
  if (lower == "accuracy" || lower == "acc") return ChosenByShape(name, false);
  if (lower == "crossentropy" || lower == "ce") return ChosenByShape(name, true);
  const bool is_loss = !metric_registry().contains(name) && loss_registry().contains(name);
  const Metric metric = is_loss ? Metric(Loss(name)) : metric_registry().create(name);
  MetricImpl& impl = metric.impl();
  give_name(impl, name);
  if (impl.config.is_dict() && keras_knows(name, impl.config["class_name"].as_string())) impl.config = name;
  return metric;
}

}  // namespace

void MetricImpl::add(const Tensor& /*values*/, const Tensor& /*sample_weight*/) {
  fail("The metric '{}' compares targets with predictions. Call update_state with both.", name);
}

std::shared_ptr<MetricImpl> MetricImpl::copy() const {
  if (!copy_) fail("The metric '{}' can't be copied. Override its copy().", name);
  return copy_(*this);
}

MetricImpl::Total& MetricImpl::total_of_shape(const std::string& total_name, const Shape& shape) {
  Total& total = totals_.entry(total_name);
  if (!total.sum.defined()) {
    total.sum = Variable::filled({DType::Float32, shape}, 0, total_name);
    total.remainder = Variable::filled({DType::Float32, shape}, 0, total_name + "_remainder");
  }
  if (total.sum.shape() != shape) {
    fail("The metric '{}' keeps '{}' in the shape {}, and this batch gives {}. Use a separate metric for each output.",
         name, total_name, total.sum.shape(), shape);
  }
  return total;
}

void MetricImpl::declare_total(const std::string& total_name, const Shape& shape) {
  total_of_shape(total_name, shape).declared = true;
}

void MetricImpl::accumulate(const std::string& total_name, const Tensor& amount) {
  const Total& total = total_of_shape(total_name, amount.shape());
  // Kahan's summation. An infinite sum has no remainder, or it would turn into NaN.
  const Tensor before = total.sum;
  const Tensor change = ops::cast(amount, DType::Float32) + total.remainder;
  const Tensor after = before + change;
  total.remainder.assign(ops::where(ops::isfinite(after), change - (after - before), 0));
  total.sum.assign(after);
}

Tensor MetricImpl::total(const std::string& total_name) const {
  if (totals_.contains(total_name)) return totals_[total_name].sum.value();
  missed_total_ = true;
  return ops::zeros(Shape());
}

Variables MetricImpl::total_variables() const {
  Variables variables;
  for (const auto& named : totals_) variables.insert(variables.end(), {named.second.sum, named.second.remainder});
  return variables;
}

MeanMetric::MeanMetric(const std::string& name, TargetFunction function, std::optional<bool> higher_is_better)
    : MetricImpl(name, higher_is_better), function_(std::move(function)) {
  declare_total("total");
  declare_total("count");
}

void MeanMetric::update_state(const Tensor& y_true, const Tensor& y_pred, const Tensor& sample_weight) {
  if (!function_) fail("The metric '{}' takes values, not targets and predictions. Call its add().", name);
  Tensor values = function_(as_full_float(y_true), as_full_float(y_pred).with_mask(y_pred.mask()));
  if (!values.defined()) fail("The metric '{}' returned no tensor.", name);
  // One number for the batch counts once for each row, or a short batch would weigh as much as a full one.
  if (values.rank() == 0 && y_pred.rank() > 0 && !sample_weight.defined() && !y_pred.mask().defined()) {
    values = ops::broadcast_to(values, {y_pred.size(0)});
  }
  const Tensor weights = combine_weights(name, sample_weight, y_pred.mask());
  add_rows(values, weights.defined() ? combine_weights(name, weights, values.mask()) : weights);
}

void MeanMetric::add(const Tensor& values, const Tensor& sample_weight) {
  if (function_) return MetricImpl::add(values, sample_weight);
  add_rows(values, sample_weight);
}

void MeanMetric::add_rows(const Tensor& values, const Tensor& weights) {
  if (!weights.defined()) {
    const int64_t rows = values.rank() == 0 ? 1 : values.size(0);
    accumulate("total", ops::sum(as_full_float(values)) / std::max<int64_t>(values.shape().from(1).elements(), 1));
    return accumulate("count", rows);
  }
  const Shape& shape = values.rank() == 0 ? weights.shape() : values.shape();
  const Tensor leading = leading_weights(name, weights, shape);
  const Tensor each = ops::broadcast_to(leading, shape);
  // A single weight stands for the whole batch. With a weight for each time step, each step counts once, however long
  // its batch was padded.
  const int first = weights.rank() == 0 ? 0 : 1;
  const int64_t per_row =
      std::max<int64_t>(shape.from(first).elements() / std::max<int64_t>(leading.shape().from(first).elements(), 1), 1);
  accumulate("total", ops::sum(values * each) / per_row);
  accumulate("count", ops::sum(each) / per_row);
}

Tensor MeanMetric::result() const { return ops::divide_no_nan(total("total"), total("count")); }

Metric::Metric(const char* name) : Metric(std::string(name)) {}

Metric::Metric(const std::string& name) : Metric(by_name(name)) {}

Metric::Metric(const std::string& name, TargetFunction function)
    : Metric(MeanMetric(name, [function = std::move(function)](const Tensor& y_true, const Tensor& y_pred) {
        const TargetPair pair = align_ranks(y_true, y_pred);
        return function(pair.y_true, pair.y_pred);
      })) {}

Metric::Metric(const Loss& loss)
    : Metric(MeanMetric(
          loss.name(),
          [loss](const Tensor& t, const Tensor& y) { return loss.has_own_call() ? loss(t, y) : loss.values(t, y); },
          false)) {
  const Config& stored = loss.to_config();
  const Config function = Config::dict({{"module", "keras.losses"},
                                        {"class_name", "function"},
                                        {"config", stored.is_dict() ? Config() : stored},
                                        {"registered_name", "function"}});
  impl_->config = keras_object("metrics", "MeanMetricWrapper",
                               Config::dict({{"name", loss.name()}, {"fn", stored.is_dict() ? stored : function}}));
}

Metric Metric::mean(const std::string& name) { return metrics::Mean({name}); }

Metric Metric::define(const std::string& name, TargetFunction function) {
  const Metric defined(name, std::move(function));
  metric_registry().add_factory(name, [defined](const Arguments&) { return defined.fresh(); });
  return defined.fresh();
}

Metric Metric::from_config(const Config& config) {
  if (!config.is_dict()) return config.as_string();
  const std::string& class_name = config.at("class_name").as_string();
  const Config& options = config["config"];
  if (class_name == "function") return options.as_string();
  if (class_name == "MeanMetricWrapper") {
    const Metric metric = from_config(options.at("fn"));
    if (options["name"].is_string()) give_name(metric.impl(), options["name"].as_string());
    metric.impl().config = config;
    return metric;
  }
  // Many a loss has a metric's name, but only a loss has a reduction.
  if (options.is_dict() && options.contains("reduction")) return Loss::from_config(config);
  return metric_registry().from_config(config);
}

MetricImpl& Metric::impl() const {
  if (!impl_) fail("There is no metric here. Give a name, such as \"accuracy\".");
  return *impl_;
}

Config Metric::to_config() const { return impl().config; }
const std::string& Metric::name() const { return impl().name; }
void Metric::rename(const std::string& name) const { give_name(impl(), name); }
std::optional<bool> Metric::higher_is_better() const { return impl().higher_is_better; }

Metric Metric::fresh() const {
  const std::shared_ptr<MetricImpl> copy = impl().copy();
  copy->totals_.clear();
  for (const auto& [total_name, total] : impl().totals_) {
    if (total.declared) copy->declare_total(total_name, total.sum.shape());
  }
  return Metric(copy);
}

void Metric::update_state(const Tensor& y_true, const Tensor& y_pred, const Tensor& sample_weight) const {
  Trace::assign_together([&] {
    MetricImpl& metric = impl();
    std::vector<Trace::Versions>& histories = Trace::current()->variables;
    std::vector<size_t> lengths;
    for (const Trace::Versions& history : histories) lengths.push_back(history.versions.size());
    const size_t known = metric.totals_.size();
    metric.missed_total_ = false;
    metric.update_state(y_true, y_pred, sample_weight);
    if (!metric.missed_total_ || metric.totals_.size() == known) return;
    // It read a total before making it. The step would keep that zero for every later batch, so trace it again.
    lengths.resize(histories.size(), Trace::current()->first_versions());
    for (size_t i = 0; i < histories.size(); ++i) {
      histories[i].versions.resize(
          std::min(histories[i].versions.size(), std::max(lengths[i], Trace::current()->first_versions())));
    }
    metric.update_state(y_true, y_pred, sample_weight);
  });
}

void Metric::add(const Tensor& values, const Tensor& sample_weight) const {
  Trace::assign_together([&] { impl().add(values, sample_weight); });
}

Tensor Metric::result() const { return impl().result(); }

void Metric::reset_state() const {
  impl().reset_own_state();
  for (const Variable& variable : impl().total_variables()) {
    if (Trace::current()) {
      variable.assign(ops::zeros(variable.shape()));
    } else {
      variable.reset();
    }
  }
}

Variables Metric::variables() const {
  Variables variables = impl().total_variables();
  std::ranges::copy(impl().own_variables(), std::back_inserter(variables));
  return variables;
}

Named<Array> Metric::state() const {
  Named<Array> state;
  for (const Variable& variable : impl().total_variables()) state.emplace_back(variable.name(), variable.array());
  const Variables own = impl().own_variables();
  for (size_t i = 0; i < own.size(); ++i) state.emplace_back(sprint("own_{}", i), own[i].array());
  return state;
}

void Metric::set_state(const Named<Array>& state) const {
  reset_state();
  const Variables own = impl().own_variables();
  for (size_t i = 0; i < own.size(); ++i) {
    if (state.contains(sprint("own_{}", i))) own[i].assign(state[sprint("own_{}", i)]);
  }
  for (const auto& [total_name, sum] : state) {
    if (!state.contains(total_name + "_remainder")) continue;
    const MetricImpl::Total& total = impl().total_of_shape(total_name, sum.shape());
    total.sum.assign(sum);
    total.remainder.assign(state[total_name + "_remainder"]);
  }
}

}  // namespace tahr
