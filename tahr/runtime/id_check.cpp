#include "tahr/runtime/id_check.h"

#include "tahr/core/text.h"
#include "tahr/graph/node.h"
#include "tahr/runtime/devices.h"
#include "tahr/runtime/trace.h"

namespace tahr {
namespace {

struct Offender {
  double value;
  int64_t row;
};

/// The first element that `allowed` refuses. It converts a block at a time, since `data` may be a mapped file.
template <class Allowed>
std::optional<Offender> first_offender(const Array& data, Allowed allowed) {
  constexpr int64_t kBlock = 1 << 14;
  const Array flat = data.reshape({data.size()});
  for (int64_t start = 0; start < flat.size(); start += kBlock) {
    const Array block = flat.rows(start, std::min(start + kBlock, flat.size())).astype(DType::Float64);
    const double* values = block.data<double>();
    for (int64_t i = 0, count = block.size(); i < count; ++i) {
      if (!allowed(values[i])) return Offender{values[i], (start + i) / data.shape().from(1).elements()};
    }
  }
  return std::nullopt;
}

bool is_cheap(const Node* node) {
  const Family family = family_of(node->op);
  return family == Family::Source || family == Family::Elementwise || family == Family::Movement ||
         family == Family::Reduction;
}

Array derived(const Tensor& ids, TensorMap<Array> values) {
  for (const Node* node : ordered_nodes({ids})) {
    if (node->op == Op::Parameter) continue;
    Arrays inputs;
    for (const Tensor& input : node->inputs) inputs.push_back(values.at(input));
    values[node->output()] = evaluate_on_host(*node, inputs).front();
  }
  return values.at(ids);
}

}  // namespace

void IdCheck::apply(const Array& data, std::string_view place, int64_t first_row) const {
  const auto end = static_cast<double>(limit);
  const double start = wraps ? -end : 0;
  const double also = ignored ? static_cast<double>(*ignored) : 0;
  const auto offender = first_offender(data, [=](double id) {
    return (id >= start && id < end && id == static_cast<double>(static_cast<int64_t>(id))) || id == also;
  });
  if (!offender) return;
  InputError error(sprint("Expected each {} to be a whole number from 0 to {}, but row {} has {}. {}", noun, limit - 1,
                          first_row + offender->row, offender->value, advice));
  if (!place.empty()) error.locate(place);
  throw InputError(error);
}

void require_ids(const Tensor& ids, const IdCheck& check) {
  Tensor data = ids;
  const Node* source = &ids.node();
  while (source->op == Op::Reshape || source->op == Op::Transpose || source->op == Op::Convert ||
         source->op == Op::Identity || source->op == Op::StopGradient || source->op == Op::Reverse) {
    // A cast to bool changes the numbers.
    if (source->type().dtype == DType::Bool) return;
    data = Tensor(source->inputs.front());
    source = &data.node();
  }
  // While shapes are inferred, positions run to a length that only stands in for the real one.
  if (TraceContext::current().probe) return;
  if (source->op == Op::Constant || (data.has_value() && !Trace::is_staging())) {
    check.apply(data.array(), current_origin().path());
  } else if (Trace::current()) {
    Trace::current()->id_checks.push_back({data, check, std::string(current_origin().path())});
  }
}

std::optional<ArgumentCheck> ArgumentCheck::of(const Tensor& ids, const Tensors& arguments, IdCheck check,
                                               std::string place) {
  for (const Node* node : ordered_nodes({ids})) {
    const auto is_this = [&](const Tensor& argument) { return &argument.node() == node; };
    if (!is_cheap(node) || (node->op == Op::Parameter && std::ranges::none_of(arguments, is_this))) return std::nullopt;
  }
  return ArgumentCheck{{arguments, {ids}}, std::move(check), std::move(place)};
}

std::vector<size_t> ArgumentCheck::sources() const {
  const std::vector<const Node*> nodes = ordered_nodes(derivation.results);
  std::vector<size_t> positions;
  for (size_t i = 0; i < derivation.parameters.size(); ++i) {
    if (std::ranges::count(nodes, &derivation.parameters[i].node()) > 0) positions.push_back(i);
  }
  return positions;
}

void ArgumentCheck::apply(const std::function<Array(size_t)>& argument, bool may_be_padded) const {
  const Tensor& ids = derivation.results.front();
  const std::vector<const Node*> nodes = ordered_nodes({ids});
  const auto computes = [](const Node* node) {
    return !node->inputs.empty() && !is_movement(node->op) && node->op != Op::Convert;
  };
  if (may_be_padded && std::ranges::any_of(nodes, computes)) return;
  TensorMap<Array> data;
  int64_t batches = 1;
  for (size_t i = 0; i < derivation.parameters.size(); ++i) {
    const Tensor& parameter = derivation.parameters[i];
    if (parameter.same_as(ids)) return check.apply(argument(i), place);
    if (std::ranges::count(nodes, &parameter.node()) == 0) continue;
    const Array& given = data[parameter] = argument(i);
    if (given.shape() != parameter.shape()) batches = given.shape()[0] / std::max<int64_t>(parameter.size(0), 1);
  }
  // The derivation is for one size of batch. Rows that are left over are checked when their turn comes.
  for (int64_t batch = 0; batch < batches; ++batch) {
    TensorMap<Array> values = data;
    int64_t first_row = 0;
    for (auto& [parameter, value] : values) {
      if (value.shape() != parameter.shape())
        value = value.rows(first_row = batch * parameter.size(0), (batch + 1) * parameter.size(0));
      value = value.astype(parameter.dtype());
    }
    check.apply(derived(ids, values), place, first_row);
  }
}

Array narrow(const Array& data, DType dtype) {
  if (dtype == DType::Int32 && data.dtype() >= DType::UInt32) {
    const auto offender = first_offender(data, [](double value) { return value >= INT32_MIN && value <= INT32_MAX; });
    if (offender) fail("Expected numbers that fit in int32, but row {} has {}.", offender->row, offender->value);
  }
  return data.astype(dtype);
}

}  // namespace tahr
