// Building a layer and running it on tensors with complete shapes.

#include "tahr/nn/layer_impl.h"

#include <mutex>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "tahr/core/engine_lock.h"
#include "tahr/core/text.h"
#include "tahr/graph/context.h"
#include "tahr/graph/ops/building.h"
#include "tahr/graph/ops/elementwise.h"
#include "tahr/graph/ops/reductions.h"
#include "tahr/nn/late_settings.h"
#include "tahr/nn/layer_call.h"
#include "tahr/nn/layer_names.h"
#include "tahr/nn/layer_reuse.h"
#include "tahr/nn/layers/registry.h"
#include "tahr/nn/replay.h"
#include "tahr/nn/untracked.h"
#include "tahr/runtime/trace.h"

namespace tahr {
namespace {

constexpr int kMostCallDepth = 200;

struct Names {
  std::mutex mutex;
  std::unordered_map<std::string, int> counts;
  std::unordered_set<std::string> given;
} names;

/// Automatic names avoid given ones, so that a new head on a loaded model doesn't clash with it.
std::string claim_name(const LayerImpl& layer, std::string name, const std::string& class_name) {
  if (LayerReuse* reuse = LayerReuse::current()) return reuse->claim_name(layer, std::move(name), class_name);
  const std::scoped_lock lock(names.mutex);
  if (!name.empty()) return *names.given.insert(std::move(name)).first;
  const std::string stem = snake_case(class_name);
  do {
    const int count = names.counts[stem]++;
    name = count == 0 ? stem : sprint("{}_{}", stem, count);
  } while (names.given.contains(name));
  return name;
}

Tensor cast_floats(const Tensor& x, DType dtype) {
  return is_float(x.dtype()) && is_float(dtype) && x.dtype() != dtype ? ops::cast(x, dtype).with_mask(x.mask()) : x;
}

/// Whether its values follow from the seed alone, so that they can be drawn when they are needed.
bool is_built_in_initializer(const Initializer& initializer) {
  const Config& config = initializer.to_config();
  return config.is_dict() && config["module"] == Config("keras.initializers");
}

/// Runs `action` in the layer's name, and puts the layer's path before any error.
void within(const LayerImpl& layer, const std::vector<Shape>& shapes, const std::function<void()>& action) {
  const OriginScope scope(layer.name());
  try {
    action();
  } catch (Error& error) {
    std::vector<std::string> listed;
    for (const Shape& shape : shapes) listed.push_back(shape.str());
    const std::string place = sprint("In '{}' ({}), called on {}", current_origin().path(), layer.class_name(),
                                     listed.empty() ? "nothing" : join(listed, " and "));
    if (const std::string text = with_none_for_open(error.what()); text != error.what()) error = Error(text);
    error.locate(with_none_for_open(place));
    throw;
  }
}

}  // namespace

std::function<void()> remember_layer_names() {
  const std::scoped_lock lock(names.mutex);
  return [counts = names.counts, given = names.given] {
    const std::scoped_lock again(names.mutex);
    names.counts = counts;
    names.given = given;
  };
}

void reset_layer_names() {
  const std::scoped_lock lock(names.mutex);
  names.counts.clear();
  names.given.clear();
}

LayerImpl::LayerImpl(std::string class_name, std::string name, bool trainable)
    : class_name_(std::move(class_name)),
      name_(claim_name(*this, std::move(name), class_name_)),
      trainable_(trainable) {}

LayerImpl::~LayerImpl() = default;

Variables LayerImpl::own_weights() const {
  Variables found;
  for (const bool trainable : {true, false}) {
    for (const auto& weight : weights_) {
      if (weight.first.trainable() == trainable) found.push_back(weight.first);
    }
  }
  return found;
}

Variable LayerImpl::add_weight(const std::string& name, const Shape& shape, const WeightOptions& options) {
  if (std::ranges::any_of(shape, [](int64_t size) { return size < 0; })) {
    fail("The weight '{}' would have the shape {}. Give the input's size along that axis.", name, shape);
  }
  const Initializer initializer = options.initializer ? options.initializer : Initializer("glorot_uniform");
  Variable fresh(
      {options.dtype.value_or(dtype_policy_.variable), shape},
      [=, seed = next_seed()] { return initializer(shape, seed); }, name, options.trainable);
  if (!is_built_in_initializer(initializer)) {
    // It may give something else each time, or read an array that changes later.
    const Trace::Pause pause;
    try {
      fresh = Variable(fresh.type(), [value = fresh.array().copy()] { return value.copy(); }, name, options.trainable);
    } catch (const FileError&) {  // NOLINT(bugprone-empty-catch): a file only named it, and has the values too.
    }
  }
  const Variable weight = track_weight(fresh, options.regularizer);
  weight.set_autocast(options.autocast && is_float(weight.dtype()));
  if (options.constraint) weight.set_constraint(options.constraint);
  return weight;
}

Variable LayerImpl::track_weight(const Variable& variable, const Regularizer& regularizer) {
  const Variable weight = LayerReuse::reuse(*this, variable);
  weight.training().layer = trainable_;
  weights_.emplace_back(weight, regularizer);
  return weight;
}

void LayerImpl::untrack_weight(const Variable& variable) {
  std::erase_if(weights_, [&](const auto& weight) { return weight.first == variable; });
}

Regularizer LayerImpl::regularizer_of(const Variable& weight) const {
  return std::ranges::find(weights_, weight, &std::pair<Variable, Regularizer>::first)->second;
}

void LayerImpl::visit_references(ReferenceVisitor& visitor) const {
  for (const auto& inner : tracked_) visitor.visit(inner.second);
}

Variable LayerImpl::add_state(const Variable& state) { return states_.emplace_back(LayerReuse::reuse(*this, state)); }

SeedGenerator LayerImpl::add_seed_generator(std::optional<int64_t> seed) {
  const SeedGenerator generator = LayerReuse::reuse(*this, SeedGenerator(seed));
  states_.push_back(generator.state());
  return generator;
}

Layer LayerImpl::track(const Layer& layer, const std::string& attribute) {
  if (!trainable_.peek()) layer.set_trainable(false);
  return tracked_.entry(attribute) = layer;
}

void LayerImpl::track_all(const Layers& layers, const std::string& attribute) {
  std::unordered_map<std::string, int> counts;
  for (const Layer& layer : layers) {
    const std::string stem = sprint("{}/{}", attribute, snake_case(layer.class_name()));
    const int count = counts[stem]++;
    track(layer, count == 0 ? stem : sprint("{}_{}", stem, count));
  }
}

Layer LayerImpl::remade() const {
  Arguments given = arguments();
  given.config.set("name", name_);
  for (auto& [option, object] : given.objects) {
    if (auto* inner = std::any_cast<Layer>(&object); inner && inner->defined()) *inner = inner->impl().remade();
    if (auto* list = std::any_cast<Layers>(&object)) {
      for (Layer& inner : *list) inner = inner.impl().remade();
    }
  }
  if (!layer_registry().contains(class_name_))
    fail("'{}' must be copied, and its class {} isn't registered. Add it to layer_registry().", name_, class_name_);
  const Layer made = layer_registry().create(class_name_, given);
  if (!trainable_.peek()) made.set_trainable(false);
  return made.set_dtype_policy(dtype_policy_);
}

void LayerImpl::add_loss(const Tensor& loss) {
  if (!is_probing()) added_losses_.push_back(ops::sum(as_full_float(loss)));
}

void LayerImpl::add_metric(const Tensor& value, const std::string& name) {
  if (!is_probing()) added_metrics_.emplace_back(name, value);
}

Tensors LayerImpl::added_losses() {
  Tensors found;
  for (const Layer& layer : handle().flatten())
    std::ranges::copy(layer.impl().added_losses_, std::back_inserter(found));
  return found;
}

Logs LayerImpl::added_metrics() {
  Logs found;
  for (const Layer& layer : handle().flatten()) {
    found.insert(found.end(), layer.impl().added_metrics_.begin(), layer.impl().added_metrics_.end());
  }
  return found;
}

void LayerImpl::clear_additions() {
  for (const Layer& layer : handle().flatten()) {
    layer.impl().added_losses_.clear();
    layer.impl().added_metrics_.clear();
  }
}

void LayerImpl::ensure_built(const std::vector<Shape>& input_shapes, const CallOptions& options) {
  if (built_shapes_) return;
  const auto plain = [](const Tree& leaf) {
    return leaf.is_open_size() || (leaf.is_tensor() && leaf.as_tensor().defined()) ? Tree() : leaf;
  };
  built_for_ = {options.positional.map(plain), options.keywords.map(plain)};
  // Here, weights are read in their own types.
  const Scoped uncast(TraceContext::current().call.compute_dtype, std::nullopt);
  const LayerReuse::Building building(*this);
  const size_t weight_count = weights_.size();
  // What a build assigns is assigned once, whatever is being traced. A function that makes its layers anew each time
  // would undo their training so, and its trace has to show that.
  std::optional<Trace::Pause> pause;
  if (!LayerReuse::current()) pause.emplace();
  try {
    build_while_probing([&] { build(input_shapes); });
  } catch (...) {
    // A second try, with inputs that fit, must not find half of the weights there.
    weights_.resize(weight_count);
    throw;
  }
  built_shapes_ = input_shapes;
}

TraceContext::LayerFrame LayerImpl::frame_for(const CallOptions& options) const {
  const TraceContext::LayerFrame& outer = TraceContext::current().call;
  return {outer.depth + 1, options.training ? options.training : outer.training,
          needs_full_precision ? widened(dtype_policy_.compute) : dtype_policy_.compute};
}

Tensors LayerImpl::autocast_inputs(Tensors inputs) const {
  for (Tensor& input : inputs) input = autocast ? cast_floats(input, *frame_for({}).compute_dtype) : input;
  return inputs;
}

Tensors LayerImpl::call_in_frame(const Tensors& inputs, const CallOptions& options) {
  const TraceContext::LayerFrame frame = TraceContext::current().call;
  for (const auto& [keyword, value] : options.keywords.is_none() ? Tree::Dict() : options.keywords.as_dict()) {
    if (!takes_keyword(keyword)) fail("It is called with the argument '{}', which it doesn't take.", keyword);
  }
  if (!options.positional.is_none() && !takes_positional())
    fail("It takes its inputs alone, and got the arguments {}.", options.positional);
  Tensors outputs =
      call(autocast_inputs(inputs), {frame.training.value_or(false), options, frame.training.has_value()});
  // A built-in layer's constants and noise are float32, which would otherwise spread to its outputs.
  if (dtype_policy_ != DTypePolicy() && dynamic_cast<const BuiltInLayer*>(this)) {
    for (Tensor& output : outputs) output = cast_floats(output, dtype_policy_.compute);
  }
  return outputs;
}

Tensors LayerImpl::run(Tensors inputs, const CallOptions& options) {
  const int depth = TraceContext::current().call.depth;
  const Scoped frame(TraceContext::current().call, frame_for(options));
  if (depth == 0 && !is_probing()) clear_additions();
  if (LayerReuse* reuse = LayerReuse::current()) reuse->note_call(*this);
  depend_on_late_settings();
  std::vector<Shape> shapes;
  for (const Tensor& input : inputs) shapes.push_back(input.shape());
  note_probed_call(class_name_, shapes);
  const size_t known_variables = Trace::current() ? Trace::current()->variables.size() : 0;
  Tensors outputs;
  within(*this, shapes, [&] {
    if (depth > kMostCallDepth) fail("Layers call each other more than {} deep.", kMostCallDepth);
    if (options.mask.size() > inputs.size()) {
      fail("Expected at most one mask for each input, and got {}.", options.mask.size());
    }
    for (size_t i = 0; i < options.mask.size(); ++i) {
      if (options.mask[i].defined()) inputs[i] = inputs[i].with_mask(ops::cast(options.mask[i], DType::Bool));
    }
    if (!built_shapes_) ensure_built(open_shapes(shapes), options);
    if (CallWatch* watch = TraceContext::current().call_watch) watch->note(*this, inputs, options);
    // Outside a step, a layer that updates its state does so in one program.
    Trace::assign_together([&] { outputs = call_in_frame(inputs, options); });
    if (outputs.empty()) fail("Its call gave no tensor.");
    for (Tensor& output : outputs) {
      if (!output.defined() || output.is_symbolic()) {
        fail("Its call gave {}. Compute the outputs from the call's inputs.",
             output.defined() ? "a tensor of a model's description" : "an undefined tensor");
      }
      if (supports_masking && !inputs.empty() && !output.mask().defined()) output = output.with_mask(inputs[0].mask());
      if (activity_regularizer)
        add_loss(activity_regularizer(as_full_float(output)) / (output.rank() > 0 ? output.size(0) : 1));
    }
  });
  if (depth == 0) note_outermost_call(inputs, options);
  UntrackedWeights::note_call(*this, known_variables, outputs, depth == 0);
  for (Tensor& output : outputs) output = depth == 0 ? output.settled().with_mask(output.mask()) : output;
  return outputs;
}

Tensors LayerImpl::call_as_part(const Tensors& inputs, const CallOptions& options) {
  const Scoped frame(TraceContext::current().call, frame_for(options));
  return call_in_frame(inputs, options);
}

void LayerImpl::build_alone(const std::vector<Shape>& input_shapes) {
  within(*this, input_shapes, [&] { ensure_built(input_shapes); });
}

void Layer::build(const std::vector<Shape>& input_shapes) const {
  const EngineLock lock;
  impl().build_alone(input_shapes);
  // Sublayers may wait for a call to build them.
  if (std::ranges::all_of(flatten(), &Layer::built)) return;
  Tensors inputs;
  for (const Shape& shape : input_shapes) inputs.push_back(LayerCall::placeholder({DType::Float32, shape}));
  LayerCall::infer_types(*this, inputs, {});
}

Tensors Layer::call(const OneOrMany<Tensor>& inputs, const CallOptions& options) const {
  const EngineLock lock;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i].defined()) fail("Input {} of '{}' is an undefined tensor.", i, name());
  }
  if (symbolic_operands(inputs, options).empty()) return impl().run(inputs, options);
  if (InnerTensors* inner = InnerTensors::resolving()) {
    const auto resolve = [&](const Tensor& tensor) { return inner->value_of(tensor); };
    return impl().run(substitute(inputs, resolve), substitute(options, resolve));
  }
  return LayerCall::record(*this, inputs, options);
}

Tensor Layer::operator()(const OneOrMany<Tensor>& inputs, const CallOptions& options) const {
  const Tensors outputs = call(inputs, options);
  if (outputs.size() != 1)
    fail("'{}' gives {} tensors. Use its call(), which returns them all.", name(), outputs.size());
  return outputs.front();
}

Tensors Layer::losses() const {
  const EngineLock lock;
  if (LayerReuse* reuse = LayerReuse::current()) reuse->losses_were_read = true;
  const Scoped uncast(TraceContext::current().call.compute_dtype, std::nullopt);
  Tensors found;
  for (const Layer& layer : flatten()) {
    const LayerImpl& own = layer.impl();
    found.insert(found.end(), own.added_losses_.begin(), own.added_losses_.end());
    const OriginScope scope(layer.name());
    for (const auto& [weight, regularizer] : own.weights_) {
      if (regularizer && weight.training().own.get() && own.trainable())
        found.push_back(regularizer(as_full_float(weight)));
    }
  }
  return found;
}

void UnaryLayer::build(const std::vector<Shape>& input_shapes) {
  expect_input_count(input_shapes.size(), 1, 1);
  build(input_shapes.front());
}

Tensors UnaryLayer::call(const Tensors& inputs, const Call& context) {
  expect_input_count(inputs.size(), 1, 1);
  return {call(inputs.front(), context)};
}

void expect_input_count(size_t count, size_t least, size_t most) {
  if (count >= least && count <= most) return;
  const char* bound = least == most ? "" : count < least ? "at least " : "at most ";
  fail("Expected {}{}, and got {}.", bound, count_of(count < least ? least : most, "input"), count);
}

void expect_rank(const Shape& shape, int rank, std::string_view axes) {
  if (shape.rank() == rank) return;
  fail("Expected an input with the {} axes {}, and got {}. Reshape it{}.", rank, axes, shape.rank(),
       shape.rank() + 1 == rank ? ", or add the missing axis with a size of 1" : "");
}

void expect_min_rank(const Shape& shape, int rank) {
  if (shape.rank() < rank)
    fail("Expected an input with {} or more axes, the first for the batch, and got {}.", rank, shape.rank());
}

void expect_size(const Shape& shape, int axis, int64_t size) {
  if (shape[shape.axis(axis)] == size) return;
  fail("Expected axis {} to have the size {}, which the weights were made for, and got {}.", axis, size,
       shape[shape.axis(axis)]);
}

int64_t known_size(const Shape& shape, int axis) {
  const int64_t size = shape[shape.axis(axis)];
  if (size == kAnySize) fail("The weights depend on the size of axis {}, which is None. Give it in the Input.", axis);
  return size;
}

}  // namespace tahr
