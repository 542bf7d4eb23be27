#include "tahr/nn/layers/tables/encodings.h"

#include <cmath>

#include "tahr/core/text.h"
#include "tahr/graph/ops/building.h"
#include "tahr/nn/late_settings.h"
#include "tahr/nn/layers/preprocessing.h"
#include "tahr/nn/layers/tables/categories.h"
#include "tahr/ops/all.h"
#include "tahr/runtime/id_check.h"

namespace tahr {
namespace {

const std::vector<std::string> kBinModes{"int", "one_hot", "multi_hot", "count"};

class CategoryEncodingLayer : public Configured<CategoryEncodingOptions, TableLayer> {
 public:
  using Configured::Configured;

  bool takes_keyword(std::string_view name) const override { return name == "count_weights"; }

  Tensors call(const Tensors& inputs, const Call& call) override {
    expect_input_count(inputs.size(), 1, 2);
    const Tensor weights = inputs.size() > 1 ? inputs[1] : call.options.keywords["count_weights"].as_tensor();
    if (weights.defined() && options_.output_mode != "count") fail("Only the output_mode \"count\" takes weights.");
    require_ids(inputs[0], {options_.num_tokens, "category", "Set num_tokens to the largest plus one."});
    return {encode_categories(ops::cast(whole_numbers(inputs[0]), DType::Int32), options_.output_mode,
                              options_.num_tokens, weights)};
  }
};

class DiscretizationLayer : public Configured<DiscretizationOptions, TableLayer>, public Adaptable {
 public:
  DiscretizationLayer(const std::string& class_name, const Options& options) : Configured(class_name, options) {
    if (!options.bin_boundaries && !options.num_bins)
      fail("Discretization needs 'bin_boundaries', or 'num_bins' and a call of adapt.");
    if (options.bin_boundaries && !std::ranges::is_sorted(*options.bin_boundaries))
      fail("Discretization's bin_boundaries must rise.");
  }

  Tensors call(const Tensors& inputs, const Call& /*call*/) override {
    expect_input_count(inputs.size(), 1, 1);
    if (inputs[0].dtype() == kTextType) fail("Expected numbers, and got text.");
    if (!options_.bin_boundaries) fail("It has no bins yet. Call its adapt first.");
    const std::vector<double>& ends = *options_.bin_boundaries;
    const Tensor bins = ops::sum(ops::expand_dims(as_full_float(inputs[0]), -1) >= Array({std::ssize(ends)}, ends), -1);
    return {encode_categories(bins, options_.output_mode, std::ssize(ends) + 1)};
  }

  void adapt(const Array& data) override {
    if (!options_.num_bins)
      fail("'{}' was given its bin_boundaries, so there is nothing to adapt. Give num_bins.", name());
    std::vector<float> values = data.to_vector<float>();
    if (values.empty() || !std::ranges::all_of(values, [](float value) { return std::isfinite(value); }))
      fail("'{}' can't adapt to data that is empty, or has NaN or infinite values.", name());
    std::ranges::sort(values);
    std::vector<double>& ends = options_.bin_boundaries.emplace();
    for (int64_t bin = 1; bin < *options_.num_bins; ++bin) {
      const double place =
          std::max(static_cast<double>(bin * std::ssize(values)) / static_cast<double>(*options_.num_bins) - 1, 0.0);
      const auto below = static_cast<size_t>(place);
      ends.push_back(std::lerp(values[below], values[std::min(below + 1, values.size() - 1)],
                               static_cast<float>(place - std::floor(place))));
    }
    note_late_setting();
  }
};

class HashingLayer : public Configured<HashingOptions, TableLayer> {
 public:
  HashingLayer(const std::string& class_name, const Options& options) : Configured(class_name, options) {
    takes_wide_integers = true;
    if (options.output_mode == "int") kept_options.set("dtype", "int64");
  }

  Tensors call(const Tensors& inputs, const Call& /*call*/) override {
    expect_input_count(inputs.size(), 1, 1);
    const Tensor x = inputs[0].dtype() == kTextType ? inputs[0] : whole_numbers(inputs[0]);
    const bool has_mask = !options_.mask_value.is_null() && options_.num_bins > 1;
    Tensor bins = bins_of(hash_of(x, options_.salt), options_.num_bins - (has_mask ? 1 : 0));
    if (has_mask) bins = ops::where(x == token_like(x, options_.mask_value), 0, bins + 1);
    return {encode_categories(bins, options_.output_mode, options_.num_bins)};
  }
};

/// TensorFlow's way to join two fingerprints.
Tensor joined(const Tensor& first, const Tensor& second) {
  const auto number = [](uint64_t value) { return constant(Array({}, {value})); };
  const Tensor factor = number(0xc6a4a7935bd1e995);
  const auto mixed = [&](const Tensor& x) { return ops::bitwise_xor(x, ops::right_shift(x, number(47))); };
  const Tensor both = ops::bitwise_xor(ops::bitwise_xor(first, factor), mixed(second * factor) * factor) * factor;
  return mixed(mixed(both) * factor);
}

class HashedCrossingLayer : public Configured<HashedCrossingOptions, TableLayer> {
 public:
  HashedCrossingLayer(const std::string& class_name, const Options& options) : Configured(class_name, options) {
    takes_wide_integers = true;
    if (options.output_mode == "int") kept_options.set("dtype", "int64");
  }

  Tensors call(const Tensors& inputs, const Call& /*call*/) override {
    expect_input_count(inputs.size(), 2, SIZE_MAX);
    Tensor hash = constant(Array({}, {uint64_t{0xdecafcaffe}}));
    for (const Tensor& x : inputs) {
      if (x.shape() != inputs[0].shape() || x.rank() > 2 || (x.rank() == 2 && x.size(1) != 1))
        fail("Expected inputs of one shape, which is (batch,) or (batch, 1).");
      hash = joined(hash, x.dtype() == kTextType ? x : bitcast(whole_numbers(x), kTextType));
    }
    return {encode_categories(bins_of(hash, options_.num_bins), options_.output_mode, options_.num_bins)};
  }
};

}  // namespace

void CategoryEncodingOptions::describe(Fields& fields) {
  fields("num_tokens", num_tokens).required().between(1, INT32_MAX);
  describe_output_mode(fields, output_mode, {"one_hot", "multi_hot", "count"});
}

void DiscretizationOptions::describe(Fields& fields) {
  fields("bin_boundaries", bin_boundaries);
  fields("num_bins", num_bins).between(1, 1 << 20);
  fields("epsilon", epsilon).above(0);
  describe_output_mode(fields, output_mode, kBinModes);
}

void HashingOptions::describe(Fields& fields) {
  fields("num_bins", num_bins).required().between(1, INT32_MAX);
  fields("mask_value", mask_value);
  describe_salt(fields, salt);
  describe_output_mode(fields, output_mode, kBinModes);
}

void HashedCrossingOptions::describe(Fields& fields) {
  fields("num_bins", num_bins).required().between(1, INT32_MAX);
  describe_output_mode(fields, output_mode, {"int", "one_hot"});
}

CategoryEncoding::CategoryEncoding(int64_t num_tokens, const CategoryEncodingOptions& options)
    : Layer(make_layer<CategoryEncodingLayer>("CategoryEncoding",
                                              with(options, &CategoryEncodingOptions::num_tokens, num_tokens))) {}

Discretization::Discretization(const DiscretizationOptions& options)
    : Layer(make_layer<DiscretizationLayer>("Discretization", options)) {}

void Discretization::adapt(const Array& data) const { tahr::adapt(*this, data); }

Hashing::Hashing(int64_t num_bins, const HashingOptions& options)
    : Layer(make_layer<HashingLayer>("Hashing", with(options, &HashingOptions::num_bins, num_bins))) {}

HashedCrossing::HashedCrossing(int64_t num_bins, const HashedCrossingOptions& options)
    : Layer(make_layer<HashedCrossingLayer>("HashedCrossing",
                                            with(options, &HashedCrossingOptions::num_bins, num_bins))) {}

void register_encodings(Registry<Layer>& registry) {
  register_layer<CategoryEncodingLayer>(registry, {"CategoryEncoding"});
  register_layer<DiscretizationLayer>(registry, {"Discretization"});
  register_layer<HashingLayer>(registry, {"Hashing"});
  register_layer<HashedCrossingLayer>(registry, {"HashedCrossing"});
}

}  // namespace tahr
