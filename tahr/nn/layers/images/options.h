#pragma once

#include "tahr/nn/layer.h"

/// The last options of every image layer.
#define TAHR_IMAGE_LAYER_OPTIONS             \
  std::string data_format = "channels_last"; \
  std::string name;                          \
  bool trainable = true;                     \
  void describe(Fields& fields)

namespace tahr {

/// A range that a layer draws from: `{-0.1, 0.3}`. One number stands for the range that the layer says.
struct Span {
  static constexpr const char* kFieldType = "float | Sequence[float]";

  Span(double bound = 0) : low(bound), high(bound), is_single(true) {}
  Span(double low, double high) : low(low), high(high) {}

  /// With one number `f`, from `-f` to `f`, and from `least` to `f`.
  Span either_way() const;
  Span from(double least) const;

  Config to_config() const;
  static Span from_config(const Config& config);

  double low;
  double high;
  bool is_single = false;
};

}  // namespace tahr
