#include "tahr/nn/optimizer.h"

#include <cmath>
#include <map>
#include <regex>
#include <unordered_set>

#include "tahr/core/text.h"
#include "tahr/graph/context.h"
#include "tahr/graph/ops.h"
#include "tahr/nn/late_settings.h"
#include "tahr/nn/optimizer_impl.h"
#include "tahr/ops/all.h"
#include "tahr/runtime/trace.h"

namespace tahr {
namespace {

Tensor is_multiple(const Tensor& count, int divisor) { return ops::mod(count, divisor) == 0; }

Tensors clipped(Tensors gradients, const OptimizerOptions& options) {
  const auto shrinkage = [](const Tensor& squares, double limit) {
    return limit / ops::maximum(ops::sqrt(squares), limit);
  };
  if (const double limit = options.clipnorm.value_or(0); limit > 0) {
    for (Tensor& gradient : gradients) gradient = gradient * shrinkage(ops::sum(ops::square(gradient)), limit);
  }
  if (const double limit = options.global_clipnorm.value_or(0); limit > 0) {
    Tensor squares = 0.0F;
    for (const Tensor& gradient : gradients) squares = squares + ops::sum(ops::square(gradient));
    const Tensor factor = shrinkage(squares, limit);
    for (Tensor& gradient : gradients) gradient = gradient * factor;
  }
  if (const double limit = options.clipvalue.value_or(0); limit > 0) {
    for (Tensor& gradient : gradients) gradient = ops::clip(gradient, -limit, limit);
  }
  return gradients;
}

void require_variables(const Variables& variables) {
  if (variables.empty()) fail("The optimizer was given no variables to update. Is the model built, and not frozen?");
}

}  // namespace

void OptimizerOptions::describe(Fields& fields) {
  fields("learning_rate", learning_rate).at_least(0);
  fields("weight_decay", weight_decay).at_least(0);
  describe_shared_options(fields, *this);
}

OptimizerImpl::OptimizerImpl(std::string class_name, OptimizerOptions options, const Config& config)
    : class_name_(std::move(class_name)), options_(std::move(options)) {
  if (options_.name.empty()) options_.name = class_name_ == "SGD" ? class_name_ : lowercase(class_name_);
  config_ = Fields::write(class_name_, options_).config;
  for (const auto& [key, value] : config.as_dict()) {
    if (!config_.contains(key)) config_.set(key, value);
  }
  if (options_.clipnorm.has_value() + options_.clipvalue.has_value() + options_.global_clipnorm.has_value() > 1) {
    fail("{} takes only one of 'clipnorm', 'clipvalue' and 'global_clipnorm'.", class_name_);
  }
  const OriginScope scope("optimizer");
  batches_ = Variable::filled({DType::Int32, {}}, 0, "iteration");
  if (!options_.learning_rate.schedule()) rate_ = Variable::filled({}, options_.learning_rate.rate(), "learning_rate");
}

Variable OptimizerImpl::add_scalar(const std::string& name, double initial) {
  const OriginScope scope("optimizer");
  return scalars_.emplace_back(Variable::filled({}, initial, name));
}

Variable OptimizerImpl::slot_like(const Variable& variable, const Slot& slot) {
  std::string name = sprint("{}_{}", variable.path(), slot.name);
  std::ranges::replace(name, '/', '_');
  const Variable made = slot.initial ? Variable::filled(variable.type(), *slot.initial, name)
                                     : Variable(variable.type(), [variable] { return variable.array(); }, name, false);
  made.set_layout(variable.layout());
  return made;
}

Variable OptimizerImpl::keep(const Variable& variable, const Variable& slot, size_t group) {
  if (!variable.defined()) return scalars_.emplace_back(slot);
  const auto found = positions_.find(variable.identity());
  if (found == positions_.end()) fail("{} has a slot for '{}', which it doesn't train.", class_name_, variable.path());
  trained_[found->second].groups.push_back(group);
  return trained_[found->second].slots.emplace_back(slot);
}

void OptimizerImpl::build(const Variables& variables) {
  Variables fresh;
  for (const Variable& variable : variables) {
    if (!is_float(variable.dtype()))
      fail("Only floats can be trained, and '{}' is {}.", variable.path(), variable.type());
    if (!positions_.emplace(variable.identity(), trained_.size()).second) continue;
    Trained& trained = trained_.emplace_back(fresh.emplace_back(variable));
    for (size_t group = 0; group < groups_.size(); ++group) {
      for (const Slot& slot : groups_[group]) keep(variable, slot_like(variable, slot), group);
    }
    // The first update starts the averages. One that joins later starts from its variable instead.
    if (options_.use_ema)
      trained.average = slot_like(variable, {"average", has_updated_ ? std::nullopt : std::optional(0.0)});
    if (options_.gradient_accumulation_steps) trained.accumulator = slot_like(variable, {"gradient_accumulator"});
  }
  if (!fresh.empty()) prepare(fresh);
}

Variables OptimizerImpl::state_for(const Variables& variables) const {
  // By their place among the groups, after the averages and the accumulators.
  std::multimap<size_t, Variable> slots;
  for (const Variable& variable : variables) {
    const Trained& trained = trained_[positions_.at(variable.identity())];
    if (trained.average.defined()) slots.emplace(0, trained.average);
    if (trained.accumulator.defined()) slots.emplace(1, trained.accumulator);
    for (size_t i = 0; i < trained.slots.size(); ++i) slots.emplace(2 + trained.groups[i], trained.slots[i]);
  }
  Variables all{batches_};
  if (rate_.defined()) all.push_back(rate_);
  for (const auto& [group, slot] : slots) all.push_back(slot);
  if (!trained_.empty()) all.insert(all.end(), scalars_.begin(), scalars_.end());
  return all;
}

Tensor OptimizerImpl::learning_rate() const {
  if (rate_.defined()) return rate_;
  const Tensor rate = options_.learning_rate.schedule()(batches_.value());
  if (rate.shape().elements() != 1) fail("A schedule gives one learning rate, and this one gave {}.", rate.type());
  return ops::reshape(ops::cast(rate, DType::Float32), Shape());
}

Tensor OptimizerImpl::update_count() const {
  const std::optional<int>& batches = options_.gradient_accumulation_steps;
  return batches ? ops::floor_divide(batches_, *batches) : batches_.value();
}

bool OptimizerImpl::decays(const Variable& variable) const {
  const auto is_named = [&](const std::string& part) { return std::regex_search(variable.name(), std::regex(part)); };
  return std::ranges::count(undecayed_, variable) == 0 && std::ranges::none_of(undecayed_names_, is_named);
}

void OptimizerImpl::apply(const std::vector<size_t>& positions, const Tensors& gradients) {
  if (options_.gradient_accumulation_steps) {
    accumulate(positions, gradients, *options_.gradient_accumulation_steps);
  } else {
    descend(positions, gradients);
  }
  for (const size_t at : positions) {
    const Variable& variable = trained_[at].variable;
    if (options_.use_ema) average(trained_[at]);
    if (variable.constraint()) variable.assign(variable.constraint()(variable));
  }
  batches_.assign_add(1);
  has_updated_ = true;
}

void OptimizerImpl::accumulate(const std::vector<size_t>& positions, Tensors gradients, int batches) {
  const Tensor due = is_multiple(batches_.value() + 1, batches);
  for (size_t i = 0; i < positions.size(); ++i) {
    const Variable& accumulator = trained_[positions[i]].accumulator;
    const Tensor sum = gradients[i] + accumulator;
    accumulator.assign(ops::where(due, 0, sum));
    gradients[i] = sum / batches;
  }
  ops::when(due, [&] { descend(positions, gradients); });
}

void OptimizerImpl::descend(const std::vector<size_t>& positions, const Tensors& gradients) {
  const Tensors limited = clipped(gradients, options_);
  const Step step{learning_rate(), ops::cast(update_count() + 1, DType::Float32)};
  begin(step);
  for (size_t i = 0; i < positions.size(); ++i) {
    const Variable& variable = trained_[positions[i]].variable;
    if (const double decay = decay_of(variable); decay != 0 && decays(variable))
      variable.assign_sub(variable * (decay * step.learning_rate));
    update(variable, limited[i], trained_[positions[i]].slots, step);
  }
}

void OptimizerImpl::average(const Trained& trained) const {
  const Tensor momentum = ops::where(update_count() == 0, 0, options_.ema_momentum);
  trained.average.assign(momentum * trained.average + (1 - momentum) * trained.variable);
  if (const std::optional<int>& period = options_.ema_overwrite_frequency) {
    trained.variable.assign(ops::where(is_multiple(update_count() + 1, *period), trained.average, trained.variable));
  }
}

Optimizer::Optimizer(const char* name) : Optimizer(std::string(name)) {}

Optimizer::Optimizer(const std::string& name) : Optimizer(optimizer_registry().create(name)) {}

OptimizerImpl& Optimizer::impl() const {
  if (!impl_) fail("There is no optimizer. Give one to compile, such as Adam().");
  return *impl_;
}

const std::string& Optimizer::class_name() const { return impl().class_name_; }

Config Optimizer::config() const {
  Config config = impl().config_;
  const Config own = impl().own_config();
  for (const auto& [option, value] : own.as_dict()) config.set(option, value);
  if (impl().rate_.defined()) config.set("learning_rate", learning_rate());
  return config;
}

void Optimizer::build(const Variables& variables) const {
  const OriginScope scope("optimizer");
  impl().build(variables);
}

void Optimizer::apply_gradients(const Tensors& gradients, const Variables& variables) const {
  require_variables(variables);
  if (gradients.size() != variables.size()) {
    fail("apply_gradients needs one gradient for each variable, and got {} for {}.", gradients.size(),
         count_of(variables.size(), "variable"));
  }
  const OriginScope scope("optimizer");
  impl().build(variables);
  const std::optional<double> static_scale =
      impl().has_scaled_loss_ && !loss_scale() ? impl().options_.loss_scale_factor : std::nullopt;
  std::vector<size_t> positions;
  Tensors present;
  // Two models that share a layer both list its variables.
  std::unordered_set<const void*> seen;
  for (size_t i = 0; i < variables.size(); ++i) {
    const Variable& variable = variables[i];
    if (gradients[i].defined() && gradients[i].shape() != variable.shape()) {
      fail("The variable '{}' has the shape {}, and its gradient has {}. Are both lists in the same order?",
           variable.path(), variable.shape(), gradients[i].shape());
    }
    if (!seen.insert(variable.identity()).second) continue;
    if (!gradients[i].defined()) continue;
    positions.push_back(impl().positions_.at(variable.identity()));
    present.push_back(static_scale ? gradients[i] / *static_scale : gradients[i]);
  }
  if (present.empty()) {
    fail("apply_gradients got no gradient for any variable, such as '{}'. Compute the loss from their present values.",
         variables.front().path());
  }
  depend_on_late_settings();
  const Scoped uncast(TraceContext::current().call.compute_dtype, std::nullopt);
  const auto update = [&](const Tensors& unscaled) { impl().apply(positions, unscaled); };
  const std::optional<LossScale>& scale = loss_scale();
  Trace::assign_together([&] { scale&& impl().has_scaled_loss_ ? scale -> apply(present, update) : update(present); });
}

Tensor Optimizer::scale_loss(const Tensor& loss) const {
  impl().has_scaled_loss_ = true;
  if (const std::optional<LossScale>& scale = loss_scale()) return scale->scaled(loss);
  const std::optional<double>& factor = impl().options_.loss_scale_factor;
  return factor ? loss * *factor : loss;
}

const std::optional<LossScale>& Optimizer::loss_scale() const { return impl().loss_scale_; }

void Optimizer::set_loss_scale(const std::optional<LossScale>& scale) const {
  impl().loss_scale_ = scale;
  if (impl().has_updated_) note_late_setting();
}

void Optimizer::minimize(const Tensor& loss, const Variables& variables) const {
  require_variables(variables);
  if (loss.is_symbolic()) fail("minimize needs a loss computed from data, and this one descends from an Input.");
  // A loop of the user's own on the same optimizer may not scale its loss.
  const Scoped restored(impl().has_scaled_loss_, true);
  Tensors gradients = grad_where_connected(scale_loss(loss), variables);
  if (std::ranges::none_of(gradients, &Tensor::defined)) {
    fail(
        "The loss depends on none of the {} to be trained, such as '{}'. Compute it from their present values, with no "
        "stop_gradient in between.",
        count_of(variables.size(), "variable"), variables.front().path());
  }
  for (size_t i = 0; i < variables.size(); ++i) {
    if (!gradients[i].defined()) gradients[i] = ops::zeros(variables[i].shape(), variables[i].dtype());
  }
  apply_gradients(gradients, variables);
}

void Optimizer::minimize(const std::function<Tensor()>& loss, const Variables& variables) const {
  Trace::assign_together([&] { minimize(loss(), variables); });
}

double Optimizer::learning_rate() const {
  return impl().rate_.defined() ? impl().rate_.item() : impl().learning_rate().item();
}

void Optimizer::set_learning_rate(double rate) const {
  if (!impl().rate_.defined()) {
    fail("{}'s learning rate follows a schedule, so it can't be set. Give the optimizer a number instead.",
         class_name());
  }
  if (!std::isfinite(rate) || rate < 0) fail("A learning rate is a number of 0 or more, not {}.", rate);
  impl().rate_.assign(rate);
}

int64_t Optimizer::iterations() const {
  return static_cast<int64_t>(impl().batches_.item()) / impl().options_.gradient_accumulation_steps.value_or(1);
}

Variables Optimizer::variables() const { return state_for(trained_variables()); }

Variables Optimizer::state_for(const Variables& trained) const { return impl().state_for(trained); }

Variables Optimizer::averages() const {
  if (!impl().options_.use_ema) fail("{} keeps no moving averages. Make it with use_ema.", class_name());
  Variables found;
  // Before the first batch, they are zeros.
  if (impl().batches_.item() == 0) return found;
  for (const OptimizerImpl::Trained& trained : impl().trained_) found.push_back(trained.average);
  return found;
}

Variables Optimizer::trained_variables() const {
  Variables variables;
  for (const OptimizerImpl::Trained& trained : impl().trained_) variables.push_back(trained.variable);
  return variables;
}

void Optimizer::exclude_from_weight_decay(const Variables& variables, const std::vector<std::string>& names) const {
  if (impl().has_updated_) fail("Call exclude_from_weight_decay before the optimizer's first update.");
  for (const std::string& name : names) {
    try {
      static_cast<void>(std::regex(name));
    } catch (const std::regex_error&) {
      fail("exclude_from_weight_decay takes regular expressions as names, and '{}' isn't one.", name);
    }
  }
  impl().undecayed_ = variables;
  impl().undecayed_names_ = names;
}

bool Optimizer::decays(const Variable& variable) const { return impl().decays(variable); }

void Optimizer::finalize_variable_values() const {
  // Before the first batch, the averages are zeros.
  if (!impl().options_.use_ema || impl().batches_.item() == 0) return;
  for (const OptimizerImpl::Trained& trained : impl().trained_) trained.variable.assign(trained.average);
}

}  // namespace tahr
