#include "tahr/nn/shape_probe.h"

#include <array>
#include <cctype>
#include <map>
#include <optional>
#include <utility>

#include "tahr/core/text.h"
#include "tahr/runtime/trace.h"

namespace tahr {

struct ProbedCall {
  std::string class_name;
  std::vector<Shape> shapes;
  /// Known once the other trace has come as far.
  std::optional<std::vector<Shape>> open;
};

/// The latest trace with one of the two sizes.
struct ProbePass {
  int64_t size = 0;
  std::vector<ProbedCall> calls;
  /// What each shape has turned out to be. Taking it to be so again spares a deep model a new trace for each layer.
  std::map<Shape, Shape> known;
  std::optional<Tensors> outputs;
  bool size_is_also_real = false;
};

namespace {

Shape open_where_unequal(Shape shape, const Shape& other) {
  for (int axis = 0; axis < std::min(shape.rank(), other.rank()); ++axis) {
    if (shape[axis] != other[axis]) shape[axis] = kAnySize;
  }
  return shape;
}

}  // namespace

/// One trace, while it runs.
class ShapeProbe {
 public:
  ShapeProbe(ProbePass& own, ProbePass& other) : own(own), other(other) { own.calls.clear(); }

  /// Null within a build.
  static ShapeProbe* listening() {
    ShapeProbe* innermost = TraceContext::current().probe;
    return innermost && !innermost->is_building ? innermost : nullptr;
  }

  /// Whether the other trace has yet to reach the latest call.
  bool is_ahead() const { return !other.outputs && own.calls.size() > other.calls.size(); }

  [[noreturn]] void stop() {
    has_stopped = true;
    fail("This trace has ended, so that another can show which sizes are open.");
  }

  void compare(ProbedCall& call, const ProbedCall& twin) {
    if (call.class_name != twin.class_name ||
        !std::ranges::equal(call.shapes, twin.shapes, {}, &Shape::rank, &Shape::rank))
      return;
    call.open.emplace();
    for (size_t i = 0; i < call.shapes.size(); ++i) {
      const Shape& open = call.open->emplace_back(open_where_unequal(call.shapes[i], twin.shapes[i]));
      own.known[call.shapes[i]] = other.known[twin.shapes[i]] = open;
      for (ProbePass* pass : {&own, &other}) pass->size_is_also_real |= std::ranges::count(open, pass->size) > 0;
    }
  }

  ProbePass& own;
  ProbePass& other;
  Scoped<ShapeProbe*> watching{TraceContext::current().probe, this};
  bool is_building = false;
  bool has_stopped = false;
  Trace trace;
};

namespace {

/// Sizes that stand in for open ones: `first`, and then steps of `step`.
struct StandIns {
  int64_t first;
  int64_t step;
};

/// Large multiples of 192 divide by the usual strides and reshapes. A layer that has a limit, such as the length of a
/// table of positions, gets smaller ones.
constexpr StandIns kStandIns[] = {{10176, 1152}, {48, 16}, {8, 4}, {2, 1}};

/// The sizes are two that no input has.
std::array<ProbePass, 2> plan_passes(const std::vector<Shape>& inputs, StandIns sizes) {
  std::array<ProbePass, 2> passes;
  int64_t next = sizes.first;
  for (ProbePass& pass : passes) {
    do {
      pass.size = std::exchange(next, next + sizes.step);
    } while (std::ranges::any_of(inputs, [&](const Shape& shape) { return std::ranges::count(shape, pass.size) > 0; }));
    for (const Shape& open : inputs) {
      Shape filled = open;
      std::ranges::replace(filled, kAnySize, pass.size);
      pass.known[filled] = open;
    }
  }
  return passes;
}

std::vector<TensorType> run_passes(std::array<ProbePass, 2> passes, const std::function<Tensors(int64_t)>& trace) {
  for (size_t turn = 0; !passes[turn].outputs; turn = 1 - turn) {
    ShapeProbe probe(passes[turn], passes[1 - turn]);
    try {
      const Tensors outputs = trace(probe.own.size);
      if (!probe.has_stopped) probe.own.outputs = outputs;
    } catch (...) {
      // On its way through a layer's own code, the exception may have become another.
      if (!probe.has_stopped) throw;
    }
  }
  const Tensors& first = *passes[0].outputs;
  const Tensors& second = *passes[1].outputs;
  std::vector<TensorType> types;
  for (size_t i = 0; i < first.size(); ++i) {
    types.push_back(first[i].type());
    if (i < second.size()) types[i].shape = open_where_unequal(types[i].shape, second[i].shape());
  }
  return types;
}

}  // namespace

std::vector<TensorType> probe_types(const std::vector<Shape>& inputs, const std::function<Tensors(int64_t)>& trace) {
  const bool has_open_length = std::ranges::any_of(
      inputs, [](const Shape& shape) { return shape.rank() > 1 && std::ranges::count(shape.from(1), kAnySize) > 0; });
  if (std::ranges::all_of(inputs, [](const Shape& shape) { return std::ranges::count(shape, kAnySize) == 0; })) {
    // One trace will do, which has no other to wait for.
    std::array<ProbePass, 2> passes = plan_passes(inputs, kStandIns[0]);
    passes[1].outputs.emplace();
    return run_passes(std::move(passes), trace);
  }
  std::exception_ptr first_error;
  for (const StandIns sizes : kStandIns) {
    try {
      return run_passes(plan_passes(inputs, sizes), trace);
    } catch (const std::exception&) {
      if (!has_open_length) throw;
      if (!first_error) first_error = std::current_exception();
    }
  }
  std::rethrow_exception(first_error);
}

bool is_probing() { return TraceContext::current().probe != nullptr; }

void note_probed_call(const std::string& class_name, const std::vector<Shape>& shapes) {
  ShapeProbe* probe = ShapeProbe::listening();
  if (!probe) return;
  if (probe->has_stopped) probe->stop();
  const size_t position = probe->own.calls.size();
  probe->own.calls.push_back({class_name, shapes});
  if (position < probe->other.calls.size()) probe->compare(probe->own.calls.back(), probe->other.calls[position]);
}

std::vector<Shape> open_shapes(const std::vector<Shape>& shapes) {
  ShapeProbe* probe = ShapeProbe::listening();
  if (!probe) return shapes;
  const ProbePass& own = probe->own;
  const bool is_latest = !own.calls.empty() && own.calls.back().shapes == shapes;
  if (is_latest && own.calls.back().open) return *own.calls.back().open;
  std::vector<Shape> open;
  for (const Shape& shape : shapes) {
    const auto known = own.known.find(shape);
    if (known == own.known.end() && is_latest && probe->is_ahead()) probe->stop();
    open.push_back(known == own.known.end() ? shape : known->second);
  }
  return open;
}

void build_while_probing(const std::function<void()>& build) {
  ShapeProbe* probe = ShapeProbe::listening();
  if (!probe) return build();
  probe->is_building = true;
  try {
    build();
  } catch (...) {
    probe->is_building = false;
    // Its shapes were only taken to be as open as some before them. The next try compares them.
    if (probe->own.calls.size() > 1 && probe->is_ahead()) probe->has_stopped = true;
    throw;
  }
  probe->is_building = false;
}

std::string with_none_for_open(std::string message) {
  if (!is_probing() || TraceContext::current().probe->own.size_is_also_real) return message;
  const std::string digits = std::to_string(TraceContext::current().probe->own.size);
  const auto is_digit = [&](size_t at) {
    return at < message.size() && std::isdigit(static_cast<uint8_t>(message[at]));
  };
  for (size_t at = 0; (at = message.find(digits, at)) != std::string::npos; ++at) {
    if (!is_digit(at - 1) && !is_digit(at + digits.size())) message.replace(at, digits.size(), "None");
  }
  return message;
}

}  // namespace tahr
