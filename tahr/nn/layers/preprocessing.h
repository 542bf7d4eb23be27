#pragma once

#include "tahr/nn/fields.h"
#include "tahr/nn/layer.h"

// Layers that bring raw data to a scale that suits training, and are saved with the model.
namespace tahr {

/// An option that is a number, a list of numbers or an array: `0.5`, `{0.485, 0.456, 0.406}`.
struct Numbers {
  static constexpr const char* kFieldType = "float | Sequence[float]";

  Numbers(double value = 0) : values(Array::full({}, value, DType::Float64)) {}
  Numbers(std::initializer_list<double> list) : values({std::ssize(list)}, list) {}
  Numbers(const Array& array) : values(array) {}

  Config to_config() const;
  static Numbers from_config(const Config& config);

  Array values;
};

struct RescalingOptions {
  Numbers scale = 1;
  Numbers offset = 0;
  std::string name;
  bool trainable = true;
  void describe(Fields& fields);
};

/// `x * scale + offset`: `Rescaling(1.0 / 255)`.
struct Rescaling : Layer {
  explicit Rescaling(const Numbers& scale, const RescalingOptions& options = {});
};

struct NormalizationOptions {
  /// The axes along which each position has statistics of its own. With none, one mean serves all.
  std::optional<Ints> axis = -1;
  /// Give both or neither. Without them, they are weights, which `adapt` sets.
  std::optional<Numbers> mean;
  std::optional<Numbers> variance;
  /// Goes the other way, from standard scores to the data's scale.
  bool invert = false;
  std::string name;
  bool trainable = true;
  void describe(Fields& fields);
};

/// A base of the layers that learn from data before training.
class Adaptable {
 public:
  virtual ~Adaptable() = default;
  virtual void adapt(const Array& data) = 0;
};

/// Has a Normalization, a Discretization or an IntegerLookup learn from `data`, whose first axis is the batch.
void adapt(const Layer& layer, const Array& data);

/// `(x - mean) / sqrt(variance)`, with statistics that training doesn't change.
struct Normalization : Layer {
  explicit Normalization(const NormalizationOptions& options = {});
  void adapt(const Array& data) const { tahr::adapt(*this, data); }
};

}  // namespace tahr
