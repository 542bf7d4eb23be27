#pragma once

#include <tahr/tahr.h>

/// A DCGAN for grey images of 28 by 28, with values from -1 to 1.
namespace dcgan {

using namespace tahr;

inline Model make_generator() {
  return Sequential({Input({100}), Dense(7 * 7 * 128, {.use_bias = false}), Reshape({7, 7, 128}),
                     BatchNormalization({.momentum = 0.9}), LeakyReLU(0.2),
                     Conv2DTranspose(64, 4, {.strides = 2, .padding = "same", .use_bias = false}),
                     BatchNormalization({.momentum = 0.9}), LeakyReLU(0.2),
                     Conv2DTranspose(1, 4, {.strides = 2, .padding = "same", .activation = "tanh"})},
                    {.name = "generator"});
}

inline Model make_discriminator() {
  return Sequential(
      {Input({28, 28, 1}), Conv2D(64, 4, {.strides = 2, .padding = "same"}), LeakyReLU(0.2),
       Conv2D(128, 4, {.strides = 2, .padding = "same"}), LeakyReLU(0.2), Flatten(), Dropout(0.3), Dense(1)},
      {.name = "discriminator"});
}

}  // namespace dcgan
