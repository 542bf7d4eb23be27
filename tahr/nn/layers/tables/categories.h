#pragma once

#include "tahr/nn/layers/configured.h"

// What the layers for tables share.
namespace tahr {

/// The type in which a tensor holds text. See `text_array`.
inline constexpr DType kTextType = DType::UInt64;

/// Categories below `count` as the `output_mode` asks. A negative one counts for nothing.
Tensor encode_categories(const Tensor& ids, std::string_view output_mode, int64_t count, const Tensor& weights = {});

/// `x` as int64. It refuses text.
Tensor whole_numbers(const Tensor& x);

/// The fingerprint of text, or that of a whole number's digits. With a `salt`, it is their keyed hash.
Tensor hash_of(const Tensor& x, const std::optional<Ints>& salt);

/// Int32: the remainders of such hashes.
Tensor bins_of(const Tensor& hashes, int64_t count);

/// A text or a whole number as `x` would hold it.
Tensor token_like(const Tensor& x, const Config& token);

void describe_output_mode(Fields& fields, std::string& mode, const std::vector<std::string>& choices);
void describe_salt(Fields& fields, std::optional<Ints>& salt);

/// Keras gives these layers the type of their results, or of their text, as "dtype". tahr passes over that.
class TableLayer : public LayerImpl {
 public:
  TableLayer(std::string class_name, std::string name, bool trainable)
      : LayerImpl(std::move(class_name), std::move(name), trainable) {
    autocast = false;
  }
};

}  // namespace tahr
