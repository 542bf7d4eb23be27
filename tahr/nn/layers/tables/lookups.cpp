#include "tahr/nn/layers/tables/lookups.h"

#include <charconv>
#include <cmath>
#include <map>
#include <numeric>
#include <ranges>

#include "tahr/core/text.h"
#include "tahr/data/text_hash.h"
#include "tahr/nn/late_settings.h"
#include "tahr/nn/layers/preprocessing.h"
#include "tahr/nn/layers/tables/categories.h"
#include "tahr/nn/shape_probe.h"
#include "tahr/ops/all.h"
#include "tahr/runtime/host_op.h"

namespace tahr {
namespace {

using Weights = std::optional<std::vector<double>>;

struct TokenOrder {
  bool operator()(const Config& a, const Config& b) const {
    return a.is_string() ? a.as_string() < b.as_string() : a.as_int() < b.as_int();
  }
};

/// It always saves its vocabulary in its config, as Keras does one that it was given.
class LookupLayer : public Configured<LookupOptions, TableLayer>, public Adaptable {
 public:
  LookupLayer(const std::string& class_name, const Options& options)
      : Configured(class_name, options), is_text_(class_name == "StringLookup") {
    takes_wide_integers = true;
    if (options_.pad_to_max_tokens && !options_.max_tokens) fail("{} needs 'max_tokens' to pad to.", class_name);
    if (options_.invert && options_.output_mode != "int")
      fail("An inverted {} needs the output_mode \"int\".", class_name);
    if (options_.salt && (is_text_ || options_.oov_method != "farmhash"))
      fail("A salt is for an IntegerLookup whose oov_method is \"farmhash\". tahr holds text as its unsalted hash.");
    if (!options_.mask_token.is_null()) require_token(options_.mask_token);
    if (!options_.vocabulary.is_null()) set_vocabulary(Config(options_.vocabulary), Weights(options_.idf_weights));
  }

  Tensors call(const Tensors& inputs, const Call& /*call*/) override {
    expect_input_count(inputs.size(), 1, 1);
    const Tensor& given = inputs[0];
    const bool has_vectors = options_.output_mode != "int";
    const int64_t width = (options_.pad_to_max_tokens ? options_.max_tokens : options_.vocabulary_size).value_or(0);
    if (!keys_ && (!is_probing() || (has_vectors && width == 0)))
      fail("It has no vocabulary yet. Give it one, or call its adapt first.");
    if (options_.invert) return {values_at(given)};
    // Shapes are also inferred from floats, where a model has no Input.
    if (is_text_ && given.dtype() != kTextType && !is_probing())
      fail("Expected text, and got {} numbers. Give the Input the dtype \"string\", and in C++ use text_array.",
           given.dtype());
    const Tensor x = is_text_ ? ops::cast(given, kTextType) : whole_numbers(given);
    const Tensor encoded =
        encode_categories(keys_ ? places_of(x) : ops::zeros(x.shape(), DType::Int32), options_.output_mode, width);
    return {options_.idf_weights && keys_ ? encoded * padded_weights() : encoded};
  }

  Config vocabulary(bool include_special_tokens) const {
    const Config::List all = keys_ ? options_.vocabulary.as_list() : special_tokens();
    return Config::list({all.begin() + (include_special_tokens ? 0 : std::ssize(special_tokens())), all.end()});
  }

  void set_vocabulary(const Config& given, Weights weights) {
    if (!given.is_list() || given.as_list().empty())
      fail("'{}' needs a list of values as its vocabulary, and got {}.", name(), given);
    if (weights.has_value() != (options_.output_mode == "tf_idf") ||
        (weights && weights->size() != given.as_list().size()))
      fail("'{}' needs idf_weights for each value of its vocabulary if, and only if, its output_mode is \"tf_idf\".",
           name());
    Config::List all = given.as_list();
    const Config::List special = special_tokens();
    if (all.size() < special.size() || !std::equal(special.begin(), special.end(), all.begin())) {
      all.insert(all.begin(), special.begin(), special.end());
      if (weights)
        weights->insert(weights->begin(), special.size(),
                        std::reduce(weights->begin(), weights->end()) / static_cast<double>(weights->size()));
    }
    if (std::ssize(all) > options_.max_tokens.value_or(INT32_MAX))
      fail("'{}' would have {} places, which is more than its max_tokens.", name(), all.size());
    if (built_shapes() && options_.output_mode != "int" && !options_.pad_to_max_tokens &&
        options_.vocabulary_size != std::ssize(all))
      fail("'{}' is in use, so its vectors can't change their size. Make a new layer, or set pad_to_max_tokens.",
           name());
    index(all, special.size());
    options_.vocabulary_size = std::ssize(all);
    options_.vocabulary = Config::list(std::move(all));
    options_.idf_weights = std::move(weights);
    if (built_shapes()) note_late_setting();
  }

  void adapt(const Array& data) override {
    if (is_text_) fail("'{}' adapts to text, and got numbers.", name());
    if (is_float(data.dtype()) && !(data.astype(DType::Int64).astype(data.dtype()) == data))
      fail("'{}' adapts to whole numbers, and got fractions or NaN. Use a Discretization layer.", name());
    adapt(Config::list_of(data.to_vector<int64_t>()), data.rank() > 0 ? data.shape().from(1).elements() : 1);
  }

  void adapt(const Config& values, int64_t row_size) {
    struct Seen {
      int64_t times = 0;
      int64_t rows = 0;
      int64_t last_row = -1;
    };
    std::map<Config, Seen, TokenOrder> seen;
    int64_t position = 0;
    for (const Config& value : values.as_list()) {
      require_token(value);
      const int64_t row = position++ / row_size;
      if (value == options_.mask_token || value == options_.oov_token) continue;
      Seen& counts = seen[value];
      ++counts.times;
      counts.rows += std::exchange(counts.last_row, row) != row ? 1 : 0;
    }
    if (seen.empty()) fail("'{}' found no values to adapt to.", name());
    // As in Keras, the later of two equally common values comes first.
    std::vector<std::pair<Config, Seen>> ranked(seen.rbegin(), seen.rend());
    std::ranges::stable_sort(ranked, std::greater(), [](const auto& entry) { return entry.second.times; });
    ranked.resize(std::clamp<int64_t>(options_.max_tokens.value_or(INT32_MAX) - std::ssize(special_tokens()), 1,
                                      std::ssize(ranked)));
    Config tokens;
    std::vector<double> weights;
    const int64_t rows = position / row_size;
    for (const auto& [token, counts] : ranked) {
      tokens.push_back(token);
      weights.push_back(std::log1p(static_cast<double>(rows) / static_cast<double>(1 + counts.rows)));
    }
    set_vocabulary(tokens, options_.output_mode == "tf_idf" ? Weights(weights) : std::nullopt);
  }

  std::optional<std::string> wanted_asset() const override {
    return !keys_ && options_.vocabulary_size ? std::optional<std::string>("vocabulary.txt") : std::nullopt;
  }

  /// A line for each place. The weights for "tf_idf" have been loaded by now.
  void load_asset(std::string_view contents) override {
    Config tokens = Config::list();
    for (const auto part : std::views::split(contents, '\n')) {
      std::string_view line(part.begin(), part.end());
      if (line.ends_with('\r')) line.remove_suffix(1);
      int64_t number = 0;
      if (!is_text_ && (line.empty() || std::from_chars(line.begin(), line.end(), number).ptr != line.end()))
        fail("The vocabulary of '{}' has {} where a whole number should be.", name(), Config(line));
      tokens.push_back(is_text_ ? Config(line) : Config(number));
    }
    if (std::ssize(tokens.as_list()) != options_.vocabulary_size) {
      fail("The vocabulary of '{}' has {} for {} places. Keras can't store a value with a line break.", name(),
           count_of(tokens.as_list().size(), "line"), options_.vocabulary_size.value_or(0));
    }
    Weights weights = options_.idf_weights;
    if (weights) weights->resize(std::min(weights->size(), tokens.as_list().size()));
    set_vocabulary(tokens, weights);
  }

  std::optional<Named<Array>> save_own_variables() const override {
    return options_.idf_weights ? std::optional(Named<Array>{{"idf_weights", padded_weights()}}) : std::nullopt;
  }

  bool loads_own_variables() const override { return options_.output_mode == "tf_idf" && !keys_; }
  void load_own_variables(const Named<Array>& stored) override {
    options_.idf_weights = stored["idf_weights"].to_vector<double>();
  }

 private:
  int64_t mask_places() const { return !options_.mask_token.is_null() && options_.output_mode == "int" ? 1 : 0; }

  Config::List special_tokens() const {
    Config::List tokens(mask_places(), options_.mask_token);
    tokens.insert(tokens.end(), options_.num_oov_indices, options_.oov_token);
    return tokens;
  }

  void require_token(const Config& token) const {
    if (is_text_ ? !token.is_string() : !token.is_int())
      fail("'{}' takes {}, and got {}.", name(), is_text_ ? "text" : "whole numbers", token);
  }

  /// Sorts the keys, so that the device finds one by bisection.
  void index(const Config::List& all, size_t first) {
    std::map<int64_t, int32_t> places;
    for (size_t place = first; place < all.size(); ++place) {
      const Config& token = all[place];
      require_token(token);
      const int64_t key = is_text_ ? static_cast<int64_t>(fingerprint64(token.as_string())) : token.as_int();
      if (token == options_.mask_token || !places.emplace(key, place).second)
        fail("The vocabulary of '{}' has {} twice, or as its mask_token too.", name(), token);
    }
    if (places.empty()) fail("The vocabulary of '{}' has nothing but the mask and the unknown value.", name());
    keys_ = Array::empty({std::ssize(places)}, DType::Int64);
    places_ = Array::empty({std::ssize(places)}, DType::Int32);
    std::ranges::copy(std::views::keys(places), keys_.data<int64_t>());
    std::ranges::copy(std::views::values(places), places_.data<int32_t>());
  }

  Tensor places_of(const Tensor& x) const {
    const Tensor key = is_text_ ? ops::view(x, DType::Int64) : x;
    const Tensor keys = constant(keys_);
    const Tensor nearest = ops::minimum(ops::searchsorted(keys, key), keys_.size() - 1);
    const Tensor is_known = ops::take(keys, nearest) == key;
    const Tensor is_masked = options_.mask_token.is_null() ? Tensor(false) : x == token_like(x, options_.mask_token);
    Tensor places = ops::where(is_known, ops::take(places_, nearest), mask_places() + unknown_places(x));
    if (options_.num_oov_indices == 0) places = refusing_unknown(places, is_known || is_masked);
    return ops::where(is_masked, mask_places() - 1, places);
  }

  Tensor unknown_places(const Tensor& x) const {
    const int64_t count = options_.num_oov_indices;
    if (count < 2) return 0;
    if (is_text_ || options_.oov_method == "farmhash") return bins_of(hash_of(x, options_.salt), count);
    return ops::cast(ops::mod(x, count), DType::Int32);
  }

  /// A device can't raise an error.
  Tensor refusing_unknown(const Tensor& places, const Tensor& is_allowed) const {
    const auto check = [name = name()](const Array& found) {
      const std::span<int32_t> all = found.values<int32_t>();
      if (std::ranges::count(all, -1) == 0) return found;
      fail("'{}' got a value that isn't in its vocabulary, and has no place for such. Set num_oov_indices to 1.", name);
    };
    return host_op("lookup", check, ops::where(is_allowed, places, -1));
  }

  Tensor values_at(const Tensor& places) const {
    if (is_text_)
      fail("An inverted StringLookup gives text, which no tensor can. Look the places up in its vocabulary.");
    if (!keys_) return whole_numbers(places);
    const std::vector<int64_t> values = options_.vocabulary.as_ints();
    const Tensor at = ops::cast(whole_numbers(places), DType::Int32);
    const Tensor found =
        ops::take(constant(Array({std::ssize(values)}, values)), ops::clip(at, 0, std::ssize(values) - 1));
    return ops::where(at >= 0 && at < std::ssize(values), found, token_like(found, options_.oov_token));
  }

  Array padded_weights() const {
    std::vector<double> weights = options_.idf_weights.value_or(std::vector<double>());
    if (options_.pad_to_max_tokens) weights.resize(options_.max_tokens.value_or(0));
    return Array({std::ssize(weights)}, weights).astype(DType::Float32);
  }

  bool is_text_;
  Array keys_;
  Array places_;
};

LookupLayer& lookup_in(const Layer& layer) {
  auto* lookup = dynamic_cast<LookupLayer*>(&layer.impl());
  if (!lookup) fail("'{}' is a {}, which has no vocabulary.", layer.name(), layer.class_name());
  return *lookup;
}

}  // namespace

void LookupOptions::describe(Fields& fields) {
  constexpr double kMostUnknownPlaces = 1 << 20;
  const bool is_text = fields.owner() == "StringLookup";
  if (oov_token.is_null()) oov_token = is_text ? Config("[UNK]") : Config(-1);
  fields("max_tokens", max_tokens).between(2, INT32_MAX);
  fields("num_oov_indices", num_oov_indices).between(0, kMostUnknownPlaces);
  fields("mask_token", mask_token);
  fields("oov_token", oov_token);
  fields("vocabulary", vocabulary);
  if (!is_text) fields.fixed("vocabulary_dtype", "int64");
  fields("idf_weights", idf_weights);
  fields("invert", invert);
  describe_output_mode(fields, output_mode, {"int", "one_hot", "multi_hot", "count", "tf_idf"});
  fields("pad_to_max_tokens", pad_to_max_tokens);
  if (is_text) fields.fixed("encoding", "utf-8");
  fields.ignored("has_input_vocabulary");
  fields("oov_method", oov_method).one_of({"floormod", "farmhash"});
  describe_salt(fields, salt);
  fields("vocabulary_size", vocabulary_size).between(0, INT32_MAX);
}

Config vocabulary_of(const Layer& lookup, bool include_special_tokens) {
  return lookup_in(lookup).vocabulary(include_special_tokens);
}

void set_vocabulary(const Layer& lookup, const Config& vocabulary, const Weights& idf_weights) {
  lookup_in(lookup).set_vocabulary(vocabulary, idf_weights);
}

void adapt_vocabulary(const Layer& lookup, const Config& values, int64_t row_size) {
  lookup_in(lookup).adapt(values, std::max<int64_t>(row_size, 1));
}

StringLookup::StringLookup(const LookupOptions& options) : Layer(make_layer<LookupLayer>("StringLookup", options)) {}

IntegerLookup::IntegerLookup(const LookupOptions& options) : Layer(make_layer<LookupLayer>("IntegerLookup", options)) {}

void IntegerLookup::adapt(const Array& data) const { tahr::adapt(*this, data); }

void register_lookups(Registry<Layer>& registry) {
  register_layer<LookupLayer>(registry, {"StringLookup", "IntegerLookup"});
}

}  // namespace tahr
