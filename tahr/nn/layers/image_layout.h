#pragma once

#include <string>
#include <vector>

#include "tahr/graph/tensor.h"
#include "tahr/nn/fields.h"

namespace tahr {

/// The limit on window sizes, strides and margins, which keeps their products from overflowing.
inline constexpr double kMostWindowSize = 1 << 24;

/// The number of spatial axes that a class's name gives: 1 for "Conv1D", 2 for "Conv2DTranspose".
int spatial_rank(std::string_view class_name);

/// Lists a text option that Keras takes in any letter case.
void describe_choice(Fields& fields, std::string_view name, std::string& value,
                     const std::vector<std::string>& choices);
void describe_data_format(Fields& fields, std::string& data_format);

/// Where a layer's input has its spatial axes and its channels.
class ImageLayout {
 public:
  ImageLayout(std::string_view class_name, std::string_view data_format);

  int rank() const { return rank_; }
  int channel_axis() const { return channels_first_ ? 1 : rank_ + 1; }
  std::vector<int> spatial_axes() const;

  /// Throws unless the shape has a batch axis, the spatial axes and a channel axis.
  void expect(const Shape& shape) const;

  Tensor to_channels_last(const Tensor& x) const;
  Tensor from_channels_last(const Tensor& x) const;

 private:
  int rank_;
  bool channels_first_;
};

/// Throws if a window that isn't padded is larger than `x`, whose channels come last.
void require_room(const Tensor& x, std::string_view padding, const Ints& size, const Ints& dilation = {});

/// Keras refuses this too, so a model with both couldn't go back there.
void refuse_strides_with_dilation(std::string_view class_name, const Ints& strides, const Ints& dilation);

/// Lists strides or dilations: one for each spatial axis.
void describe_steps(Fields& fields, std::string_view name, Ints& steps);

}  // namespace tahr
