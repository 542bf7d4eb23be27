#pragma once

#include <tahr/tahr.h>

/// A variational autoencoder of sequences of symbols.
namespace vae {

using namespace tahr;

inline Tensor sample(const Tensors& in) {
  const Tensor& mean = in[0];
  const Tensor noise = in.size() > 2 ? in[2] : random::normal({mean.dim(0), mean.dim(1)});
  return mean + ops::exp(in[1] / 2) * noise;
}

/// The first feature holds ids of (rows, length). A second, if there is one, takes the place of the noise.
inline EstimatorSpec model_fn(const Tensors& features, const Tensors& /*labels*/, Mode mode, const Config& params) {
  const Tensor& ids = features[0];
  const int64_t length = ids.size(1);
  const int64_t symbols = params.at("symbols").as_int();
  const int64_t width = params.at("width").as_int();
  const int64_t latent = params.at("latent").as_int();

  const Tensor one_hot = ops::one_hot(ids, symbols);
  const Tensor hidden =
      Flatten()(Conv1D(width, 3, {.padding = "same", .activation = "relu", .name = "encoder"})(one_hot));
  const Tensor mean = Dense(latent, {.name = "mean"})(hidden);
  const Tensor log_var = Dense(latent, {.name = "log_var"})(hidden);
  Tensors to_sample{mean, log_var};
  if (features.size() > 1) to_sample.push_back(features[1]);
  const Tensor z = mode == Mode::Predict ? mean : Lambda(sample)(to_sample);
  const Tensor steps = Reshape({length, width})(Dense(length * width, {.activation = "relu", .name = "decoder"})(z));
  const Tensor chances = TimeDistributed(Dense(symbols, {.activation = "softmax", .name = "symbols"}))(steps);
  if (mode == Mode::Predict) return {.predictions = {{"ids", ops::argmax(chances)}}};

  const Tensor cross_entropy = losses::CategoricalCrossentropy()(one_hot, chances) * length;
  const Tensor kl = ops::mean(-0.5 * ops::sum(1 + log_var - ops::square(mean) - ops::exp(log_var), -1));
  return {.loss = cross_entropy + params.at("kl_weight").as_double() * kl,
          .optimizer = Adam(2e-3),
          .metrics = {{"kl", kl}, {"accuracy", {metrics::SparseCategoricalAccuracy(), ids, chances}}}};
}

}  // namespace vae
