#include "tahr/nn/layers/dense.h"

#include "tahr/graph/ops.h"
#include "tahr/graph/ops/building.h"
#include "tahr/nn/layers/configured.h"

namespace tahr {
namespace {

Tensor projected(const Tensor& x, const Tensor& kernel, const DenseOptions& /*options*/) {
  return ops::matmul(x, kernel);
}

Tensor projected(const Tensor& x, const Tensor& kernel, const TernaryDenseOptions& options) {
  const Tensor size = ops::mean(ops::abs(kernel));
  const Tensor rounded =
      ops::where(ops::abs(kernel) > (options.threshold ? Tensor(*options.threshold) : size / 2), ops::sign(kernel), 0);
  const Tensor product = ops::matmul(x, ops::cast(kernel + stop_gradient(rounded - kernel), float_type(x)));
  return options.threshold ? product : product * ops::cast(size, product.dtype());
}

template <class Options>
class DenseLayer : public Configured<Options> {
 public:
  using Configured<Options>::Configured;

  void build(const Shape& input) override {
    this->supports_masking = true;
    expect_min_rank(input, 2);
    kernel_ = this->add_weight("kernel", {known_size(input, -1), options_.units},
                               {options_.kernel_initializer, options_.kernel_regularizer, options_.kernel_constraint});
    // Rounding is decided in the weights' own type.
    if constexpr (requires { options_.threshold; }) kernel_.set_autocast(false);
    if (!options_.use_bias) return;
    bias_ = this->add_weight("bias", {options_.units},
                             {options_.bias_initializer, options_.bias_regularizer, options_.bias_constraint});
  }

  Tensor call(const Tensor& x, const Call& /*call*/) override {
    expect_min_rank(x.shape(), 2);
    expect_size(x.shape(), -1, kernel_.shape()[0]);
    const Tensor product = projected(x, kernel_, options_);
    return options_.activation(bias_.defined() ? product + bias_ : product);
  }

 private:
  using Configured<Options>::options_;

  Variable kernel_;
  Variable bias_;
};

}  // namespace

void DenseOptions::describe(Fields& fields) {
  fields("units", units).required().at_least(1);
  describe_kernel_and_bias(fields, *this);
  fields.absent({"lora_rank", "lora_alpha", "quantization_config"});
}

void TernaryDenseOptions::describe(Fields& fields) {
  fields("units", units).required().at_least(1);
  fields("threshold", threshold).at_least(0);
  describe_kernel_and_bias(fields, *this);
}

Dense::Dense(int64_t units, const DenseOptions& options)
    : Layer(make_layer<DenseLayer<DenseOptions>>("Dense", with(options, &DenseOptions::units, units))) {}

TernaryDense::TernaryDense(int64_t units, const TernaryDenseOptions& options)
    : Layer(make_layer<DenseLayer<TernaryDenseOptions>>("TernaryDense",
                                                        with(options, &TernaryDenseOptions::units, units))) {}

void register_dense(Registry<Layer>& registry) {
  register_layer<DenseLayer<DenseOptions>>(registry, {"Dense"});
  register_layer<DenseLayer<TernaryDenseOptions>>(registry, {"TernaryDense"});
}

}  // namespace tahr
