#include "tahr/ops/control.h"

#include "tahr/graph/batching.h"
#include "tahr/graph/ops/building.h"
#include "tahr/graph/passes/recurrent_patterns.h"
#include "tahr/runtime/trace.h"

namespace tahr::ops {
namespace {

/// Runs `build` in a trace, which on data ends by computing what was assigned.
template <class Result>
Result in_a_trace(const std::function<Result()>& build) {
  Result result;
  Trace::assign_together([&] {
    const BuildingScope building;
    result = build();
  });
  return result;
}

Tensors settled(Tensors results) {
  for (Tensor& result : results) result = result.settled();
  return results;
}

Tensor single(const Tensor& x, std::string_view what) {
  if (x.is_symbolic()) fail("{} can't descend from an Input. Call this inside a layer's call.", what);
  if (x.shape().elements() != 1)
    fail("{} must be one value, and has the shape {}. Reduce it, as with ops.any.", what, x.shape());
  return reshape(x, Shape());
}

void require_equal_counts(size_t first, size_t other) {
  if (first != other) fail("All branches must return as many tensors, and these return {} and {}.", first, other);
}

Tensors traced_case(const Tensor& index, const std::vector<Branch>& branches) {
  const uint64_t first_id = next_node_id();
  std::vector<Tensors> results;
  std::vector<std::unordered_map<const void*, Tensor>> exits(branches.size());
  Variables assigned;
  Tensors unchanged;
  std::unordered_set<const void*> known;
  for (size_t i = 0; i < branches.size(); ++i) {
    const Trace::Body body(false);
    results.push_back(branches[i]());
    for (const Trace::Body::Use& use : body.uses()) {
      if (!use.exit.defined()) continue;
      exits[i][use.variable.identity()] = use.exit;
      if (!known.insert(use.variable.identity()).second) continue;
      assigned.push_back(use.variable);
      unchanged.push_back(use.outer);
    }
  }
  const size_t count = results.front().size();
  for (size_t i = 0; i < branches.size(); ++i) {
    require_equal_counts(count, results[i].size());
    for (size_t j = 0; j < assigned.size(); ++j) {
      results[i].push_back(exits[i].try_emplace(assigned[j].identity(), unchanged[j]).first->second);
    }
  }
  const Tensors chosen = make_case(index, results, first_id);
  for (size_t j = 0; j < assigned.size(); ++j) assigned[j].assign(chosen[count + j]);
  return part(chosen, 0, count);
}

/// A loop in which each variable that the body assigns is one more carry. `make` makes its node.
ScanResult traced_loop(const ScanBody& body, Tensors carries, const Tensors& sequences,
                       const std::function<ScanResult(const TracedBody&, const Tensors&)>& make) {
  TracedBody traced;
  std::vector<Trace::Body::Use> uses;
  {
    const Trace::Body scope(true);
    traced = TracedBody::of(body, carries, sequences);
    uses = scope.uses();
  }
  const size_t count = carries.size();
  Variables assigned;
  TensorMap<Tensor> only_read;
  for (const auto& [variable, outer, entry, exit] : uses) {
    if (!exit.defined()) {
      only_read[entry] = outer;
      continue;
    }
    assigned.push_back(variable);
    carries.push_back(outer);
    traced.carries.push_back(entry);
    traced.results.carries.push_back(exit);
  }
  const Tensors results = replaced(joined(traced.results.carries, traced.results.outputs), only_read, traced.first_id);
  traced.results = {part(results, 0, carries.size()), part(results, carries.size())};
  const ScanResult loop = make(traced, carries);
  for (size_t i = 0; i < assigned.size(); ++i) assigned[i].assign(loop.carries[count + i]);
  return {part(loop.carries, 0, count), loop.outputs};
}

/// A bare number becomes a tensor of its own type.
Tensors with_fixed_types(Tensors state) {
  for (Tensor& each : state) each = convert_to_tensor(each);
  return state;
}

void require_rows(const Tensors& xs, int axis) {
  if (xs.empty() || any_symbolic(xs))
    fail("It needs at least one tensor, and none may descend from an Input. Call it inside a layer's call.");
  for (const Tensor& x : xs) {
    if (x.size(axis) != xs[0].size(axis))
      fail("The shapes {} and {} differ along axis {}.", xs[0].shape(), x.shape(), axis);
  }
}

Tensors sliced_each(Tensors xs, int axis, int64_t start, int64_t stop, int64_t step = 1) {
  for (Tensor& x : xs) x = slice_axis(x, axis, start, stop, step);
  return xs;
}

}  // namespace

Tensors switch_case(const Tensor& index, const std::vector<Branch>& branches) {
  const Tensor number = single(index, "The index of a switch");
  if (branches.empty() || is_float(number.dtype())) fail("A switch needs a whole number, and at least one branch.");
  if (number.has_value())
    return branches[static_cast<size_t>(std::clamp(number.item(), 0.0, static_cast<double>(branches.size() - 1)))]();
  return in_a_trace<Tensors>([&] { return traced_case(number, branches); });
}

Tensors cond(const Tensor& pred, const Branch& if_true, const Branch& if_false) {
  if (pred.is_symbolic()) {
    // A model's description has no branches, and nothing in it assigns.
    Tensors results = if_true();
    const Tensors others = if_false();
    require_equal_counts(results.size(), others.size());
    for (size_t i = 0; i < results.size(); ++i) results[i] = where(pred, results[i], others[i]);
    return results;
  }
  return switch_case(!single(pred, "The condition of a cond"), {if_true, if_false});
}

Tensors remat(const Branch& function) {
  return settled(in_a_trace<Tensors>([&] { return traced_case(0, {function}); }));
}

ScanResult scan(const ScanBody& body, const Tensors& carries, const Tensors& sequences, ScanOptions options) {
  const auto make = [&](const TracedBody& traced, const Tensors& all) {
    // This also checks the sequences.
    const ScanResult plain = make_scan(traced, all, sequences, options);
    return match_recurrence(traced, all, sequences, options.reverse).value_or(plain);
  };
  const auto [last, outputs] = in_a_trace<ScanResult>([&] { return traced_loop(body, carries, sequences, make); });
  return {settled(last), settled(outputs)};
}

Tensors while_loop(const std::function<Tensor(const Tensors&)>& goes_on, const TensorsFunction& body,
                   const Tensors& state, const Tensor& maximum_iterations) {
  // The carries are (whether it goes on, the number of turns, the state).
  const auto carries_for = [&](const Tensor& turns, const Tensors& own) {
    const Tensor wants = cast(single(goes_on(own), "The condition of a while_loop"), DType::Bool);
    return joined(
        {maximum_iterations.defined() ? wants && turns < single(maximum_iterations, "maximum_iterations") : wants,
         turns},
        own);
  };
  const auto turn = [&](const Tensors& carries, const Tensors&) {
    const auto own_turn = [&](const Tensors&, const Tensors&) { return ScanResult{body(part(carries, 2))}; };
    // It checks the types before the condition meets them.
    const Tensors next = TracedBody::of(own_turn, part(carries, 2), {}).results.carries;
    return ScanResult{carries_for(carries[1] + 1, next)};
  };
  const auto make = [](const TracedBody& traced, const Tensors& all) { return ScanResult{make_while(traced, all)}; };
  return settled(in_a_trace<Tensors>([&] {
    return part(traced_loop(turn, carries_for(zeros({}, DType::Int32), with_fixed_types(state)), {}, make).carries, 2);
  }));
}

Tensors fori_loop(const Tensor& lower, const Tensor& upper,
                  const std::function<Tensors(const Tensor&, const Tensors&)>& body, const Tensors& state) {
  const Tensors bounds = promote({single(lower, "A fori_loop's bound"), single(upper, "A fori_loop's bound")});
  if (!is_integer(bounds[0].dtype()))
    fail("fori_loop needs whole numbers as its bounds, and got {}.", bounds[0].dtype());
  const Tensors start = with_fixed_types(joined({bounds[0]}, state));
  const auto turn = [&](const Tensors& carries) {
    return joined({carries[0] + 1}, body(carries[0], part(carries, 1)));
  };
  if (!lower.has_value() || !upper.has_value()) {
    return part(while_loop([&](const Tensors& carries) { return carries[0] < bounds[1]; }, turn, start), 1);
  }
  const auto length = static_cast<int64_t>(std::max(upper.item() - lower.item(), 0.0));
  return part(scan([&](const Tensors& carries, const Tensors&) { return ScanResult{turn(carries)}; }, start, {},
                   {.length = length})
                  .carries,
              1);
}

Tensors map(const TensorsFunction& function, const Tensors& xs) {
  require_rows(xs, 0);
  return scan([&](const Tensors&, const Tensors& rows) { return ScanResult{{}, function(rows)}; }, {}, xs).outputs;
}

Tensors vectorized_map(const TensorsFunction& function, const Tensors& xs) {
  require_rows(xs, 0);
  return settled(in_a_trace<Tensors>([&] {
    Tensors rows;
    for (const Tensor& x : xs) rows.push_back(parameter({x.dtype(), x.shape().from(1)}));
    return batched(function(rows), rows, xs);
  }));
}

Tensors associative_scan(const std::function<Tensors(const Tensors&, const Tensors&)>& function,
                         const Tensors& elements, bool reverse, int axis) {
  require_rows(elements, axis);
  const auto flipped = [&](Tensors xs) {
    for (Tensor& x : xs) x = flip(x, axis);
    return xs;
  };
  if (reverse) return flipped(associative_scan(function, flipped(elements), false, axis));
  const int64_t length = elements[0].size(axis);
  if (length < 2) return elements;
  // The totals of pairs give every second result, and each of the others is one step from those.
  const Tensors pairs =
      function(sliced_each(elements, axis, 0, length - 1, 2), sliced_each(elements, axis, 1, length, 2));
  if (pairs.size() != elements.size()) fail("The function must return as many tensors as each of its arguments has.");
  const Tensors odd = associative_scan(function, pairs, false, axis);
  const Tensors even = function(sliced_each(odd, axis, 0, (length - 1) / 2), sliced_each(elements, axis, 2, length, 2));
  const Tensor places = arange(length);
  const Tensor order = right_shift(places, 1) + bitwise_and(places, 1) * ((length + 1) / 2);
  Tensors results;
  for (size_t i = 0; i < elements.size(); ++i) {
    results.push_back(take(concatenate({slice_axis(elements[i], axis, 0, 1), even[i], odd[i]}, axis), order, axis));
  }
  return results;
}

Tensors custom_gradient(const std::function<WithGradient(const Tensors&)>& function, const Tensors& inputs) {
  if (any_symbolic(inputs)) fail("custom_gradient can't take an Input's descendants. Call it inside a layer's call.");
  const BuildingScope building;
  const uint64_t first_id = next_node_id();
  const Tensors own = detached(inputs);
  const WithGradient given = function(own);
  // `backward` keeps the tensors that do depend on the inputs, so that it can be differentiated in turn.
  TensorMap<Tensor> cut;
  for (const Tensor& input : own) cut[input] = stop_gradient(input);
  const Tensors results = replaced(given.results, cut, first_id);
  return results.empty() ? results : make_custom_gradient(results, inputs, given.backward);
}

}  // namespace tahr::ops
