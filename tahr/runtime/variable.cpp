#include "tahr/runtime/variable.h"

#include "tahr/core/engine_lock.h"
#include "tahr/core/text.h"
#include "tahr/graph/autodiff.h"
#include "tahr/graph/backend.h"
#include "tahr/graph/ops/creation.h"
#include "tahr/graph/ops/elementwise.h"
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
};

Variable::Variable(const Array& value, std::string name, bool trainable)
    : Variable({graph_dtype(value.dtype()), value.shape()}, {}, std::move(name), trainable) {
  store(Tensor(value).array());
}

Variable::Variable(TensorType type, std::function<Array()> initial, std::string name, bool trainable) {
  type.shape.elements();
  const std::string path = current_origin().layer ? sprint("{}/{}", current_origin().path(), name) : name;
  const bool can_train = trainable && is_float(type.dtype);
  state_ = std::make_shared<State>(State{std::move(name), path, std::move(type), can_train, std::move(initial)});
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

Tensor Variable::value() const { return Trace::current() ? Trace::current()->read(*this) : snapshot(); }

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
  if (Trace::current()) return Trace::current()->write(*this, ops::cast(value, dtype()));
  store(value.array());
}

void Variable::assign_add(const Tensor& change) const {
  const EngineLock lock;
  assign(value() + change);
}

void Variable::assign_sub(const Tensor& change) const {
  const EngineLock lock;
  assign(value() - change);
}

void Variable::reset() const {
  if (!state().initial) return;
  adopt(nullptr);
}

Tensor Variable::snapshot() const {
  const EngineLock lock;
  if (!state().snapshot.defined()) state().snapshot = constant(array());
  return state().snapshot;
}

void Variable::store(const Array& value) const {
  const EngineLock lock;
  adopt(nullptr);
  state().host = value.dtype() == dtype() ? value.copy() : value.astype(dtype());
}

const BufferPtr& Variable::buffer_on(const std::shared_ptr<Backend>& backend) const {
  State& own = state();
  if (!own.buffer || own.backend != backend) {
    own.buffer = backend->upload(own.host ? own.host : array(), Placement::Variable);
    own.backend = backend;
    own.host = {};
  }
  return own.buffer;
}

void Variable::adopt(BufferPtr buffer) const {
  const EngineLock lock;
  state().buffer = std::move(buffer);
  state().host = {};
  state().snapshot = {};
}

Tensors grad_where_connected(const Tensor& y, const Variables& variables) {
  if (!is_float(y.dtype())) fail("grad needs a float tensor, and got one of {}. Cast it first.", y.type());
  // A variable that the step has assigned to has several values, and `y` may have used any of them.
  Tensors versions;
  std::vector<size_t> owners;
  for (size_t i = 0; i < variables.size(); ++i) {
    for (const Tensor& version :
         Trace::current() ? Trace::current()->versions(variables[i]) : Tensors{variables[i].value()}) {
      versions.push_back(version);
      owners.push_back(i);
    }
  }
  const Tensors shares = vjp({y}, {ops::ones_like(y)}, versions);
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
