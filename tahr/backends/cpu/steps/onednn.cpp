// Matrix products and convolutions by oneDNN.

#include <functional>
#include <oneapi/dnnl/dnnl.hpp>

#include "tahr/backends/cpu/simd/level.h"
#include "tahr/backends/cpu/steps/products.h"
#include "tahr/backends/cpu/threads.h"
#include "tahr/core/memory.h"
#include "tahr/core/text.h"

namespace tahr::cpu {
namespace {

using dnnl::memory;
using Type = memory::data_type;
using Tag = memory::format_tag;

/// Below this, converting the operands to bfloat16 costs more than it saves.
constexpr double kLeastBFloat16Multiplications = 1e7;

/// Converting an element is a trip to memory. Where bfloat16 at best halves a multiplication's time, it takes about so
/// many of them for each element to pay for that.
constexpr double kLeastBFloat16Reuse = 128;

const dnnl::engine& engine() {
  // Never destroyed, because programs in static objects may outlive it.
  static const dnnl::engine& cpu = *[] {
    if (simd::is_limited()) {
      dnnl_set_max_cpu_isa(simd::level() == simd::Level::Avx2 ? dnnl_cpu_isa_avx2 : dnnl_cpu_isa_sse41);
    }
    return new dnnl::engine(dnnl::engine::kind::cpu, 0);
  }();
  return cpu;
}

bool has_instructions(dnnl::cpu_isa wanted) {
  engine();
  const auto bits = static_cast<unsigned>(wanted);
  return (static_cast<unsigned>(dnnl::get_effective_cpu_isa()) & bits) == bits;
}

dnnl::primitive_attr own_scratchpad() {
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  return attributes;
}

/// One primitive, with a reorder for each operand that it wants in another layout or type.
class PrimitiveStep : public PlanStep {
 public:
  struct Operand {
    int role;
    View view;
    memory::desc layout;
  };

  /// `describe` makes the primitive's descriptor. The last operand is the output.
  PrimitiveStep(double multiplications, const std::function<dnnl::primitive_desc()>& describe,
                const std::vector<Operand>& operands)
      : threads_(threads_to_multiply(multiplications)) {
    // oneDNN divides the work among the threads that it finds when a primitive is made.
    Team::lend(threads_);
    const dnnl::primitive_desc description = describe();
    Invocation call = call_of(description);
    std::vector<Invocation> after;
    for (const auto& [role, view, layout] : operands) {
      const memory own = in_place(view, layout);
      const memory::desc wanted = description.query_md(dnnl::query::exec_arg_md, role);
      const memory used = wanted == layout ? own : in_scratch(wanted);
      call.arguments.push_back({role, used.get()});
      if (wanted == layout) continue;
      if (role == operands.back().role) {
        after.push_back(reorder(used, own));
      } else {
        calls_.push_back(reorder(own, used));
      }
    }
    calls_.push_back(call);
    calls_.insert(calls_.end(), after.begin(), after.end());
  }

  void run(const Addresses& frame) override {
    Team::lend(threads_);
    Team::count_job(threads_, threads_);
    for (const auto& [handle, view] : views_) handle.set_data_handle(frame.at(view));
    for (const auto& [handle, offset] : temporaries_) handle.set_data_handle(frame.scratch + offset);
    for (const auto& [primitive, arguments] : calls_) {
      const int count = static_cast<int>(arguments.size());
      const dnnl_status_t status = dnnl_primitive_execute(primitive.get(), stream_.get(), count, arguments.data());
      if (status != dnnl_success) fail<Error>("oneDNN failed with status {}.", static_cast<int>(status));
    }
  }

 private:
  struct Invocation {
    dnnl::primitive primitive;
    std::vector<dnnl_exec_arg_t> arguments;
  };

  memory in_place(const View& view, const memory::desc& layout) {
    return views_.emplace_back(memory(layout, engine(), nullptr), view).first;
  }

  memory in_scratch(const memory::desc& layout) {
    return temporaries_.emplace_back(memory(layout, engine(), nullptr), reserve(layout.get_size())).first;
  }

  Invocation call_of(const dnnl::primitive_desc_base& description) {
    return {dnnl::primitive(description.get()),
            {{DNNL_ARG_SCRATCHPAD, in_scratch(description.scratchpad_desc()).get()}}};
  }

  Invocation reorder(const memory& from, const memory& to) {
    Invocation call = call_of(dnnl::reorder::primitive_desc(from, to, own_scratchpad()));
    call.arguments.insert(call.arguments.end(), {{DNNL_ARG_FROM, from.get()}, {DNNL_ARG_TO, to.get()}});
    return call;
  }

  const int threads_;
  const dnnl::stream stream_{engine()};
  std::vector<std::pair<memory, View>> views_;
  std::vector<std::pair<memory, size_t>> temporaries_;
  std::vector<Invocation> calls_;
};

StepPtr primitive_step(const Operation& operation, double multiplications,
                       const std::function<dnnl::primitive_desc()>& describe,
                       const std::vector<PrimitiveStep::Operand>& operands) {
  const std::string what =
      sprint("The op '{}'{}", op_name(operation.op),
             operation.node->origin.layer ? sprint(" in '{}'", operation.node->origin.path()) : "");
  // oneDNN has limits of its own, whose messages would hide that the sizes are absurd.
  double bytes = 0;
  for (const auto& operand : operands) bytes += static_cast<double>(operand.view.layout.size()) * operand.view.width;
  require_host_memory(bytes, what);
  try {
    return std::make_unique<PrimitiveStep>(multiplications, describe, operands);
  } catch (const dnnl::error& error) {
    fail<DeviceError>("{} can't run on the CPU at these sizes. oneDNN says: {}", what, error.what());
  }
}

}  // namespace

bool has_bfloat16_instructions() { return has_instructions(dnnl::cpu_isa::avx512_core_bf16); }

bool has_matrix_instructions() { return has_instructions(dnnl::cpu_isa::avx512_core_amx); }

bool runs_in_bfloat16(const Settings& settings, const Operation& operation, double multiplications) {
  if (settings.precision != Precision::MixedBFloat16 || multiplications < kLeastBFloat16Multiplications) return false;
  auto elements = static_cast<double>(operation.outputs[0].layout.size());
  for (const View& input : operation.inputs) elements += static_cast<double>(input.layout.size());
  return has_matrix_instructions() ||
         (has_bfloat16_instructions() && multiplications >= kLeastBFloat16Reuse * elements);
}

StepPtr make_onednn_product(const Operation& operation, const Settings& settings) {
  const Product product(operation);
  const auto matrices = [&](int64_t rows, int64_t columns, const Product::Operand& operand) {
    const bool by_rows = operand.column_step == 1 && operand.row_step >= columns;
    const memory::dims sizes{product.batch, rows, columns};
    if (operand.view.layout.is_dense()) return memory::desc(sizes, Type::f32, by_rows ? Tag::abc : Tag::acb);
    const int64_t span = by_rows ? rows * operand.row_step : columns * operand.column_step;
    return memory::desc(sizes, Type::f32, {span, operand.row_step, operand.column_step});
  };
  const memory::desc a = matrices(product.rows, product.depth, product.a);
  const memory::desc b = matrices(product.depth, product.columns, product.b);
  const memory::desc out({product.batch, product.rows, product.columns}, Type::f32, Tag::abc);
  const Type type = runs_in_bfloat16(settings, operation, product.multiplications()) ? Type::bf16 : Type::f32;
  const auto as_used = [&](const memory::desc& layout) {
    if (type == Type::f32) return layout;
    return memory::desc(layout.get_dims(), type, layout.get_strides()[2] == 1 ? Tag::abc : Tag::acb);
  };
  return primitive_step(
      operation, product.multiplications(),
      [&] { return dnnl::matmul::primitive_desc(engine(), as_used(a), as_used(b), out, own_scratchpad()); },
      {{DNNL_ARG_SRC, product.a.view, a}, {DNNL_ARG_WEIGHTS, product.b.view, b}, {DNNL_ARG_DST, product.out, out}});
}

StepPtr make_onednn_convolution(const Operation& operation, const Settings& settings) {
  const Convolution conv(operation);
  const Window& window = conv.window;
  const auto image = [](const Shape& shape, Type type) {
    return memory::desc({shape[0], shape[3], shape[1], shape[2]}, type, Tag::nhwc);
  };
  const Shape& shape = conv.kernel_shape;
  memory::dims sizes{shape[3] / window.groups, shape[2], shape[0], shape[1]};
  if (window.groups > 1) sizes.insert(sizes.begin(), window.groups);
  const memory::desc x = image(conv.x_shape, Type::f32);
  const memory::desc y = image(conv.y_shape, Type::f32);
  const memory::desc kernel(sizes, Type::f32, window.groups > 1 ? Tag::hwigo : Tag::hwio);

  const Type type = runs_in_bfloat16(settings, operation, conv.multiplications()) ? Type::bf16 : Type::f32;
  const memory::desc x_in = image(conv.x_shape, type);
  const memory::desc y_in = image(conv.y_shape, type);
  const memory::desc kernel_in(sizes, type, Tag::any);
  const auto pair = [](const Window::Pair& values) { return memory::dims(values.begin(), values.end()); };
  const memory::dims strides = pair(window.strides);
  const memory::dims gaps{window.dilation[0] - 1, window.dilation[1] - 1};
  const memory::dims low = pair(window.pad_low);
  const memory::dims high = pair(window.pad_high);
  constexpr auto kDirect = dnnl::algorithm::convolution_direct;
  const auto forward = [&] {
    return dnnl::convolution_forward::primitive_desc(engine(), dnnl::prop_kind::forward_training, kDirect, x_in,
                                                     kernel_in, y, strides, gaps, low, high, own_scratchpad());
  };
  const auto to_input = [&] {
    return dnnl::convolution_backward_data::primitive_desc(engine(), kDirect, x, kernel_in, y_in, strides, gaps, low,
                                                           high, forward(), own_scratchpad());
  };
  const auto to_kernel = [&] {
    return dnnl::convolution_backward_weights::primitive_desc(engine(), kDirect, x_in, {sizes, Type::f32, Tag::any},
                                                              y_in, strides, gaps, low, high, forward(),
                                                              own_scratchpad());
  };
  const PrimitiveStep::Operand source{DNNL_ARG_SRC, conv.x, x};
  const PrimitiveStep::Operand weights{DNNL_ARG_WEIGHTS, conv.kernel, kernel};
  const PrimitiveStep::Operand gradient{DNNL_ARG_DIFF_DST, conv.y, y};
  const double work = conv.multiplications();
  switch (conv.op) {
    case Op::Conv: return primitive_step(operation, work, forward, {source, weights, {DNNL_ARG_DST, conv.y, y}});
    case Op::ConvInputGrad:
      return primitive_step(operation, work, to_input, {gradient, weights, {DNNL_ARG_DIFF_SRC, conv.x, x}});
    default:
      return primitive_step(operation, work, to_kernel,
                            {source, gradient, {DNNL_ARG_DIFF_WEIGHTS, conv.kernel, kernel}});
  }
}

}  // namespace tahr::cpu
