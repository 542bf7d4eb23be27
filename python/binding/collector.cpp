// What Python's collector is told of the Python objects that C++ holds, so that it can free cycles through C++.
//
// A reference is reported only if the handle is the one way to it, which use counts show. So a holder that this file
// doesn't know of can keep a cycle alive, but never has a live object freed.

#include <unordered_map>

#include "python/binding/binding.h"
#include "tahr/graph/node.h"
#include "tahr/nn/layer_call.h"
#include "tahr/nn/layer_impl.h"
#include "tahr/nn/metric_impl.h"
#include "tahr/nn/optimizer_impl.h"

namespace tahr::python {
namespace {

/// The Python object that a layer keeps alive, and that has a handle to the layer in turn; null if there is none.
PyObject* python_half(const LayerImpl& layer) {
  if (const auto* subclassed = dynamic_cast<const Subclassed*>(&layer)) return subclassed->self.get().ptr();
  const auto* companion = std::any_cast<Object>(&layer.companion);
  return companion ? companion->get().ptr() : nullptr;
}

/// Finds the Python halves of a layer and of those that only it leads to.
class SoleReferences : public ReferenceVisitor {
 public:
  explicit SoleReferences(const LayerImpl& root) {
    if (root.weak_from_this().use_count() != 1) return;
    if (PyObject* half = python_half(root)) found.push_back(half);
    root.visit_references(*this);
    while (!pending_.empty()) {
      const LayerCall& call = *pending_.back();
      pending_.pop_back();
      visit(call.layer);
      visit_all(call.inputs);
      visit_all(call.options.mask);
      visit_all(call.options.initial_state);
      visit(call.options.attention_mask);
    }
  }

  void visit(const Layer& layer) final {
    const LayerImpl& impl = layer.impl();
    PyObject* half = python_half(impl);
    if (++counts_[&impl] + (half ? 1 : 0) != impl.weak_from_this().use_count()) return;
    // Python may still refer to that half, and through it to all inside the layer.
    half ? found.push_back(half) : impl.visit_references(*this);
  }

  void visit(const Tensor& tensor) final {
    if (!tensor.is_symbolic()) return;
    const Node& node = tensor.node();
    if (++counts_[&node] == node.weak_from_this().use_count()) pending_.push_back(&LayerCall::of(tensor));
  }

  std::vector<PyObject*> found;

 private:
  std::unordered_map<const void*, int64_t> counts_;
  std::vector<const LayerCall*> pending_;
};

std::vector<PyObject*> held_only_by(const Handle& handle) {
  if (const auto* layer = std::any_cast<Layer>(&handle.value)) return SoleReferences(layer->impl()).found;
  using Shared = const std::enable_shared_from_this<Subclassed>*;
  Shared shared = nullptr;
  if (const auto* metric = std::any_cast<Metric>(&handle.value)) shared = dynamic_cast<Shared>(&metric->impl());
  if (const auto* rule = std::any_cast<Optimizer>(&handle.value)) shared = dynamic_cast<Shared>(&rule->impl());
  if (shared && shared->weak_from_this().use_count() == 1) return {shared->shared_from_this()->self.get().ptr()};
  return {};
}

}  // namespace

int traverse_handle(PyObject* object, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(object));
  if (!nb::inst_ready(object)) return 0;
  for (PyObject* held : held_only_by(*nb::inst_ptr<Handle>(object))) Py_VISIT(held);
  return 0;
}

}  // namespace tahr::python
