#pragma once

#include "tahr/graph/tensor.h"
#include "tahr/graph/window.h"

/// Images are (batch, height, width, channels). A sequence is an image of height one.
namespace tahr::ops {

/// `kernel` is (height, width, channels / groups, filters), and sets the window's size.
Tensor conv(const Tensor& x, const Tensor& kernel, Window window);

/// For `{}`, which would fit both a window and the strides of Keras's `conv`.
inline Tensor conv(const Tensor& x, const Tensor& kernel, std::nullptr_t) { return conv(x, kernel, Window()); }

/// The adjoint of `conv` with this kernel and window: it takes that convolution's result, and gives an image of its
/// input's `size`. So `kernel` is (height, width, filters, channels), as in Keras's Conv2DTranspose.
Tensor conv_transpose(const Tensor& x, const Tensor& kernel, Window window, Window::Pair size);

Tensor max_pool(const Tensor& x, const Window& window);
Tensor sum_pool(const Tensor& x, const Window& window);

/// Padding doesn't count in the average.
Tensor average_pool(const Tensor& x, const Window& window);

}  // namespace tahr::ops
