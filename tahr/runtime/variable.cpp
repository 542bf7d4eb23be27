#include "tahr/runtime/variable.h"

#include "tahr/core/engine_lock.h"
#include "tahr/core/text.h"
#include "tahr/graph/autodiff.h"
#include "tahr/graph/backend.h"
#include "tahr/graph/ops/creation.h"
#include "tahr/graph/ops/elementwise.h"
#include "tahr/runtime/evaluate.h"
#include "tahr/runtime/strategy.h"
#include "tahr/runtime/trace.h"

namespace tahr {

/// The value is in `buffer` if there is one, else in `host` if there is one, else still to come from `initial`.
struct Variable::State {
  std::string name;
  std::string path;
  TensorType type;
  bool trainable;
  std::function<Array()> initial;
  Constraint constraint;
  Array host;
  std::shared_ptr<Backend> backend;
  BufferPtr buffer;
  /// The constant that stands for the value outside a step. There is one, so that a gradient can find it.
  Tensor snapshot;
  Training training{Flag(trainable)};
  bool autocasts = false;
  bool keeps_initial = true;
  std::optional<VariableLayout> layout;
  std::optional<Strategy> home = Strategy::current_if_splitting();
};

Variable::Variable(const Array& value, std::string name, bool trainable)
    : Variable({graph_dtype(value.dtype()), value.shape()}, {}, std::move(name), trainable) {
  store(value);
}

Variable::Variable(TensorType type, std::function<Array()> initial, std::string name, bool trainable) {
  type.shape.elements();
  const std::string path = current_origin().layer ? sprint("{}/{}", current_origin().path(), name) : name;
  const bool can_train = trainable && is_float(type.dtype);
  state_ = std::make_shared<State>(State{std::move(name), path, std::move(type), can_train, std::move(initial)});
}

Variable Variable::starting_as(const Tensor& first, std::string name) {
  const auto initial = [first] {
    const std::optional<double> uniform = is_wide(first.dtype()) ? std::nullopt : uniform_value(first);
    return uniform ? Array::full(first.shape(), *uniform, first.dtype()) : first.array().copy();
  };
  const Variable made(first.type(), initial, std::move(name), true);
  made.state().keeps_initial = false;
  return made;
}

Variable Variable::filled(const TensorType& type, double value, std::string name) {
  return {type, [=] { return Array::full(type.shape, value, type.dtype); }, std::move(name), false};
}

Variable::State& Variable::state() const {
  if (!state_) fail("This variable doesn't exist yet. A layer makes its weights when it is built or first called.");
  return *state_;
}

const std::string& Variable::name() const { return state().name; }
const std::string& Variable::path() const { return state().path; }
const TensorType& Variable::type() const { return state().type; }
bool Variable::trainable() const { return state().trainable; }
Variable::Training& Variable::training() const { return state().training; }
const Variable::Constraint& Variable::constraint() const { return state().constraint; }
void Variable::set_constraint(Constraint constraint) const { state().constraint = std::move(constraint); }

VariableLayout Variable::layout() const { return state().layout.value_or(VariableLayout{path()}); }

void Variable::set_layout(VariableLayout layout) const { state().layout = std::move(layout); }

void Variable::keep_on(const Strategy& strategy) const {
  const EngineLock lock;
  const bool is_split = !strategy.sharding_of(layout(), shape()).empty();
  state().home = is_split ? std::optional(strategy) : std::nullopt;
}

Sharding Variable::sharding_at_home() const {
  return state().home ? state().home->sharding_of(layout(), shape()) : Sharding();
}

void Variable::set_autocast(bool autocast) const { state().autocasts = autocast && is_float(dtype()); }

Tensor Variable::stored_value() const { return Trace::current() ? Trace::current()->read(*this) : snapshot(); }

Tensor Variable::value() const {
  const std::optional<DType> wanted = TraceContext::current().call.compute_dtype;
  return state().autocasts && wanted && is_float(*wanted) ? ops::cast(stored_value(), *wanted) : stored_value();
}

Array Variable::array() const {
  const EngineLock lock;
  State& own = state();
  if (own.buffer) return own.buffer->read();
  if (own.host) return own.host.copy();
  // Initial values are a function of the seed alone, so they needn't be kept.
  const Array value = own.initial().astype(dtype());
  if (value.shape() != shape())
    fail("The initializer of '{}' gave the shape {}, not {}.", path(), value.shape(), shape());
  return value;
}

void Variable::assign(const Tensor& value) const {
  if (value.shape() != shape() || value.is_symbolic()) {
    fail("The variable '{}' has the shape {}, and can't take a value of shape {}.", path(), shape(), value.shape());
  }
  const Tensor converted = ops::cast(value, dtype());
  if (Trace::current()) return Trace::current()->write(*this, converted);
  compute({converted});
  store(converted);
}

void Variable::take(Array value) const {
  value = value.astype(dtype());
  if (Trace::current() || !value.is_sole_owner() || value.shape() != shape() || state().home) return assign(value);
  const EngineLock lock;
  adopt(nullptr);
  state().host = std::move(value);
}

void Variable::assign_add(const Tensor& change) const {
  const EngineLock lock;
  assign(stored_value() + change);
}

void Variable::assign_sub(const Tensor& change) const {
  const EngineLock lock;
  assign(stored_value() - change);
}

void Variable::reset() const {
  if (!state().initial) return;
  adopt(nullptr);
}

Tensor Variable::snapshot() const {
  const EngineLock lock;
  State& own = state();
  if (own.snapshot.defined()) return own.snapshot;
  if (const Sharding split = sharding_at_home(); !split.empty()) buffer_on(own.home->backend(), split);
  const Ancestry flags{.has_weights = is_float(dtype())};
  // The ranks of a job compare what they upload, so none may have to upload more than the others.
  const bool shares = own.buffer && !own.backend->spans_job();
  return own.snapshot = shares ? stored_constant(type(), {own.backend, {own.buffer}}, {}, flags)
                               : stored_constant(type(), {}, array(), flags);
}

void Variable::store(const Tensor& value) const {
  const EngineLock lock;
  const Resident& resident = value.node().resident;
  if (const Sharding split = sharding_at_home(); !split.empty()) {
    const std::shared_ptr<Backend>& backend = state().home->backend();
    adopt(backend->upload_split(value_of(value), split));
    state().backend = backend;
  } else if (resident.backend && resident.owns_memory && !resident.backend->spans_job()) {
    adopt(resident.buffers[value.index()]);
    state().backend = resident.backend;
  } else {
    adopt(nullptr);
    state().host = value_of(value).copy();
  }
}

void Variable::unshare() const {
  State& own = state();
  own.snapshot = {};
  if (own.buffer.use_count() > 1) own.buffer = own.backend->upload_split(own.buffer->read(), own.buffer->sharding());
}

const BufferPtr& Variable::buffer_on(const std::shared_ptr<Backend>& backend, const Sharding& sharding) const {
  State& own = state();
  if (!own.buffer || own.backend != backend || own.buffer->sharding() != sharding) {
    own.buffer = own.host ? backend->upload_split(own.host, sharding) : backend->upload_split(array(), sharding);
    if (sharding.empty()) own.home.reset();
    own.backend = backend;
    own.host = {};
    if (!own.keeps_initial) own.initial = nullptr;
  }
  return own.buffer;
}

void Variable::adopt(BufferPtr buffer) const {
  const EngineLock lock;
  state().buffer = std::move(buffer);
  state().host = {};
  state().snapshot = {};
  if (!state().keeps_initial) state().initial = nullptr;
}

Tensors grad_where_connected(const Tensor& y, const Variables& variables, const GradientTape* tape) {
  if (!is_float(y.dtype())) fail("grad needs a float tensor, and got one of {}. Cast it first.", y.type());
  // A variable that the step has assigned to has several values, and `y` may have used any of them.
  Tensors versions;
  std::vector<size_t> owners;
  for (size_t i = 0; i < variables.size(); ++i) {
    for (const Tensor& version :
         Trace::current() ? Trace::current()->versions(variables[i]) : Tensors{variables[i].stored_value()}) {
      versions.push_back(version);
      owners.push_back(i);
    }
  }
  const BuildingScope building;
  const Tensors shares = tape ? tape->vjp({y}, {ops::ones_like(y)}, versions) : vjp({y}, {ops::ones_like(y)}, versions);
  Tensors gradients(variables.size());
  for (size_t i = 0; i < shares.size(); ++i) {
    Tensor& sum = gradients[owners[i]];
    if (shares[i].defined()) sum = sum.defined() ? sum + shares[i] : shares[i];
  }
  return gradients;
}

Tensors grad(const Tensor& y, const Variables& variables) {
  Tensors gradients = grad_where_connected(y, variables);
  for (size_t i = 0; i < variables.size(); ++i) {
    if (!gradients[i].defined()) gradients[i] = ops::zeros(variables[i].shape(), variables[i].dtype());
  }
  return gradients;
}

double byte_count(const Variables& variables) {
  double total = 0;
  for (const Variable& variable : variables) total += static_cast<double>(variable.type().byte_count());
  return total;
}

}  // namespace tahr
