#include "tahr/nn/layers/tables/categories.h"

#include "tahr/core/text.h"
#include "tahr/data/text_hash.h"
#include "tahr/graph/ops/building.h"
#include "tahr/ops/all.h"
#include "tahr/runtime/host_op.h"

namespace tahr {

Tensor encode_categories(const Tensor& ids, std::string_view output_mode, int64_t count, const Tensor& weights) {
  if (output_mode == "int") return ids;
  if (output_mode == "one_hot")
    return ops::one_hot(ids.rank() > 1 && ids.size(-1) == 1 ? ops::squeeze(ids, -1) : ids, count);
  const Tensor hot = ops::one_hot(ids.rank() == 0 ? ops::ravel(ids) : ids, count);
  const int axis = ids.rank() > 1 ? 1 : 0;
  if (output_mode == "multi_hot") return ops::max(hot, axis);
  return ops::sum(weights.defined() ? hot * ops::expand_dims(weights, -1) : hot, axis);
}

Tensor whole_numbers(const Tensor& x) {
  if (x.dtype() == kTextType) fail("Expected numbers, and got text. Use a StringLookup or a Hashing layer first.");
  return ops::cast(x, DType::Int64);
}

Tensor hash_of(const Tensor& x, const std::optional<Ints>& salt) {
  if (x.dtype() == kTextType) {
    if (salt) fail("tahr holds text as its unsalted hash, so it takes no salt for text. Leave that out.");
    return x;
  }
  const auto of_digits = [salt](const Arrays& inputs) {
    const Array hashes = Array::empty(inputs[0].shape(), kTextType);
    std::ranges::transform(inputs[0].values<int64_t>(), hashes.data<uint64_t>(), [&](int64_t number) {
      const std::string digits = std::to_string(number);
      if (!salt) return fingerprint64(digits);
      return keyed_hash(digits, {static_cast<uint64_t>(salt->front()), static_cast<uint64_t>(salt->back())});
    });
    return Arrays{hashes};
  };
  return host_op("hash", of_digits, {whole_numbers(x)}, {{kTextType, x.shape()}}).front();
}

Tensor bins_of(const Tensor& hashes, int64_t count) {
  return ops::cast(ops::fmod(hashes, constant(Array({}, {static_cast<uint64_t>(count)}))), DType::Int32);
}

Tensor token_like(const Tensor& x, const Config& token) {
  if (token.is_string() != (x.dtype() == kTextType))
    fail("The value {} isn't of its input's kind, text or numbers.", token);
  return constant(token.is_string() ? Array({}, {fingerprint64(token.as_string())}) : Array({}, {token.as_int()}));
}

void describe_output_mode(Fields& fields, std::string& mode, const std::vector<std::string>& choices) {
  const Fields::Rules rules = fields("output_mode", mode);
  if (mode == "binary") mode = "multi_hot";
  if (mode == "tf-idf") mode = "tf_idf";
  if (std::ranges::count(choices, mode) == 0) rules.one_of(choices);
  fields.absent({"sparse"});
}

void describe_salt(Fields& fields, std::optional<Ints>& salt) {
  fields("salt", salt);
  if (salt && salt->size() == 1) salt->push_back(int64_t{salt->front()});
  if (salt && salt->size() != 2) fail("{}'s option 'salt': Expected one whole number or two.", fields.owner());
}

}  // namespace tahr
