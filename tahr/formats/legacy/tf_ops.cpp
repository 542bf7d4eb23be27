// Keras 2's TensorFlow op layers: TFOpLambda and its kin, which name a Python function, and the older
// TensorFlowOpLayer, which holds a node of a TensorFlow graph.

#include "tahr/formats/legacy/tf_ops.h"

#include <charconv>
#include <functional>
#include <map>
#include <ranges>

#include "tahr/core/text.h"
#include "tahr/formats/legacy/legacy.h"
#include "tahr/graph/op_call.h"
#include "tahr/graph/ops.h"
#include "tahr/ops/all.h"

namespace tahr::legacy {
namespace {

/// One call's arguments, in the order of the function's parameters. A missing one is null.
struct TfCall {
  Config::List args;
  CallValues& values;

  const Config& operator[](size_t i) const { return args[i]; }
  Tensor x(size_t i = 0) const { return values.tensor(args[i]); }
  bool flag(size_t i) const { return !args[i].is_null() && args[i].as_bool(); }
  double number(size_t i, double otherwise) const { return args[i].is_null() ? otherwise : args[i].as_double(); }
  int axis(size_t i, int otherwise) const {
    const Config& value = args[i].is_list() && args[i].as_list().size() == 1 ? args[i].at(0) : args[i];
    return value.is_null() ? otherwise : static_cast<int>(value.as_int());
  }
  Config result(const Tensor& tensor) const { return Config::list({values.token(tensor)}); }
};

using Apply = std::function<Config(const TfCall&)>;

struct Function {
  /// Separated by spaces, with `|` between the names of one parameter.
  std::string_view parameters;
  Apply apply;
};

std::vector<std::string> split_at(std::string_view text, char separator) {
  std::vector<std::string> parts;
  for (const auto part : std::views::split(text, separator)) parts.emplace_back(part.begin(), part.end());
  return parts;
}

Index index_of(const Config& item) {
  const Config stored = item.contains("start") ? Config::dict({{"class_name", "__slice__"}, {"config", item}}) : item;
  return Argument<Subscript>::from(Tree::list({Tree::from_config(stored)})).front();
}

/// A subscript of a tensor, or of the list of sizes that tf.shape gave.
Config subscript(const TfCall& call, const std::vector<Index>& indices) {
  if (!call[0].is_list()) return call.result(ops::get_item(call.x(), indices));
  const Config::List& sizes = call[0].as_list();
  const auto place = [&](int64_t at) {
    return std::clamp<int64_t>(at < 0 ? at + std::ssize(sizes) : at, 0, std::ssize(sizes));
  };
  if (indices.size() != 1 || indices[0].step != 1) fail("tahr takes only a size or a range of sizes from a shape.");
  const int64_t start = place(indices[0].start.value_or(0));
  if (indices[0].kind == Index::Kind::Position) return Config::list({call[0].at(start)});
  const int64_t stop = std::max(start, place(indices[0].stop.value_or(std::ssize(sizes))));
  return Config::list({Config::list({sizes.begin() + start, sizes.begin() + stop})});
}

Config get_item(const TfCall& call) {
  std::vector<Index> indices;
  for (const Config& item : call[1].is_list() ? call[1].as_list() : Config::List{call[1]}) {
    indices.push_back(index_of(item));
  }
  return subscript(call, indices);
}

Config strided_slice(const TfCall& call) {
  enum : uint8_t { kBegin = 1, kEnd, kStrides, kBeginMask, kEndMask, kEllipsisMask, kNewAxisMask, kShrinkMask };
  std::vector<Index> indices;
  for (size_t i = 0; i < call[kBegin].as_list().size(); ++i) {
    const auto has = [&](int mask) { return i < 31 && (call.axis(mask, 0) >> i & 1) != 0; };
    const auto bound = [&](int which, int mask) { return has(mask) ? Index::Bound() : call[which].at(i).as_int(); };
    const int64_t step = call[kStrides].is_null() ? 1 : call[kStrides].at(i).as_int();
    indices.push_back(has(kEllipsisMask)  ? Index::ellipsis()
                      : has(kNewAxisMask) ? Index::new_axis()
                      : has(kShrinkMask)  ? Index(call[kBegin].at(i).as_int())
                                          : Index::range(bound(kBegin, kBeginMask), bound(kEnd, kEndMask), step));
  }
  return subscript(call, indices);
}

Config slice(const TfCall& call) {
  std::vector<Index> indices;
  for (size_t i = 0; i < call[1].as_list().size(); ++i) {
    const auto begin = static_cast<int>(call[1].at(i).as_int());
    const auto size = static_cast<int>(call[2].at(i).as_int());
    indices.push_back(Index::range(begin, size < 0 ? Index::Bound() : int64_t{begin} + size));
  }
  return subscript(call, indices);
}

Config shape(const TfCall& call) {
  Config sizes = Config::list();
  for (int axis = 0; axis < call.x().rank(); ++axis) sizes.push_back(call.values.token(call.x().dim(axis)));
  return Config::list({sizes});
}

/// Equal parts, or parts of the listed sizes, or with no `parts` each position without its axis.
Config split(const TfCall& call, const Tensor& x, const Config& parts, int given_axis) {
  constexpr int64_t kMostParts = 10000;
  const int axis = x.shape().axis(given_axis);
  const int64_t total = x.size(axis);
  const int64_t count = parts.is_list() ? std::ssize(parts.as_list()) : parts.is_null() ? total : parts.as_int();
  if (total < 0 || count < 1 || count > kMostParts || (!parts.is_list() && total % count != 0)) {
    fail("It can't split axis {} of {} into {} parts.", axis, x.shape(), count);
  }
  std::vector<int64_t> sizes = parts.is_list() ? parts.as_ints() : std::vector<int64_t>(count, total / count);
  int64_t rest = total;
  for (const int64_t size : sizes) rest -= std::clamp<int64_t>(size, 0, total);
  Tensors results;
  int64_t start = 0;
  for (const int64_t size : sizes) {
    const int64_t stop = start + (size < 0 ? rest : std::min(size, total));
    std::vector<Index> indices(axis, Index::all());
    indices.push_back(parts.is_null() ? Index(start) : Index::range(start, stop));
    results.push_back(ops::get_item(x, indices));
    start = stop;
  }
  return call.values.tokens(results);
}

Tensor pad(const TfCall& call) {
  if (!call[3].is_null() && lowercase(call[3].as_string()) != "constant") fail("tahr pads only with a constant.");
  std::vector<std::pair<int64_t, int64_t>> widths;
  for (const Config& pair : call[1].as_list()) widths.emplace_back(pair.at(0).as_int(), pair.at(1).as_int());
  return ops::pad(call.x(), widths, call.number(2, 0));
}

Tensor move_blocks(Tensor (*move)(const Tensor&, int64_t, std::string_view), const TfCall& call) {
  if (!call[2].is_null() && call[2] != Config("NHWC")) fail("tahr supports only its NHWC format.");
  if (!call.x().is_symbolic()) fail("Expected a tensor, but found {}.", call[0]);
  return move(call.x(), call[1].as_int(), "channels_last");
}

Tensor transpose(const Tensor& x, const Config& permutation) {
  const std::vector<int64_t> order = permutation.is_null() ? std::vector<int64_t>() : permutation.as_ints();
  return ops::transpose(x, std::vector<int>(order.begin(), order.end()));
}

Tensor matmul(const TfCall& call) {
  const auto operand = [&](size_t i) {
    return call.flag(2 + i) || call.flag(4 + i) ? ops::swapaxes(call.x(i), -1, -2) : call.x(i);
  };
  return ops::matmul(operand(0), operand(1));
}

Tensor norm(const TfCall& call) {
  const Axes axes = Axes::from_config(call[2]);
  if (call[1] == Config(1) && !call[2].is_list()) return ops::sum(ops::abs(call.x()), axes, call.flag(3));
  if (!call[1].is_null() && call[1] != Config("euclidean") && (call[1] != Config(2) || call[2].is_list())) {
    fail("tahr has only the norms of order 1 and 2.");
  }
  return ops::sqrt(ops::sum(ops::square(call.x()), axes, call.flag(3)));
}

class Table {
 public:
  Table() {
    add_elementwise();
    add_reductions();
    add_movements();
  }

  /// By the last part of its name: "math.exp", "compat.v1.exp" and the graph's "Exp" are one function.
  const Function& find(const std::string& name) const {
    const auto found = functions_.find(name.substr(name.rfind('.') + 1));
    if (found == functions_.end() || name.find("image.") != std::string::npos ||
        name.find("sparse.") != std::string::npos) {
      fail("tahr doesn't have TensorFlow's {}.", name);
    }
    return found->second;
  }

 private:
  void add_many(std::string_view names, std::string_view parameters, const Apply& apply) {
    for (const std::string& name : split_at(names, ' ')) functions_[name] = {parameters, apply};
  }

  void add(std::string_view names, std::string_view parameters, const std::function<Tensor(const TfCall&)>& apply) {
    add_many(names, parameters, [apply](const TfCall& call) { return call.result(apply(call)); });
  }

  void add_elementwise() {
    using namespace ops;
    const std::pair<const char*, Tensor (*)(const Tensor&)> unary[] = {
        {"abs Abs", abs},
        {"negative Neg", negative},
        {"sign Sign", sign},
        {"exp Exp", exp},
        {"expm1 Expm1", expm1},
        {"log Log", log},
        {"log1p Log1p", log1p},
        {"sqrt Sqrt", sqrt},
        {"rsqrt Rsqrt", rsqrt},
        {"square Square", square},
        {"tanh Tanh", tanh},
        {"sigmoid Sigmoid", sigmoid},
        {"erf Erf", erf},
        {"sin Sin", sin},
        {"cos Cos", cos},
        {"floor Floor", floor},
        {"ceil Ceil", ceil},
        {"round Round", [](const Tensor& x) { return round(x); }},
        {"is_finite IsFinite", isfinite},
        {"logical_not LogicalNot", logical_not},
        {"relu Relu", relu},
        {"relu6 Relu6", relu6},
        {"selu Selu", selu},
        {"softplus Softplus", softplus},
        {"softsign Softsign", softsign},
        {"log_sigmoid", log_sigmoid},
        {"stop_gradient StopGradient", stop_gradient},
        {"zeros_like ZerosLike", [](const Tensor& x) { return zeros_like(x); }},
        {"ones_like OnesLike", [](const Tensor& x) { return ones_like(x); }}};
    for (const auto& [names, op] : unary) add(names, "x", [op](const TfCall& c) { return op(c.x()); });
    const std::pair<const char*, Tensor (*)(const Tensor&, const Tensor&)> binary[] = {
        {"add Add AddV2", ops::add},
        {"subtract Sub", subtract},
        {"multiply Mul", multiply},
        {"truediv divide realdiv RealDiv", divide},
        {"divide_no_nan DivNoNan", divide_no_nan},
        {"pow Pow", power},
        {"maximum Maximum", maximum},
        {"minimum Minimum", minimum},
        {"equal eq Equal", equal},
        {"not_equal ne NotEqual", not_equal},
        {"less Less", less},
        {"less_equal LessEqual", less_equal},
        {"greater Greater", greater},
        {"greater_equal GreaterEqual", greater_equal},
        {"logical_and LogicalAnd", logical_and},
        {"logical_or LogicalOr", logical_or}};
    for (const auto& [names, op] : binary) add(names, "x y", [op](const TfCall& c) { return op(c.x(), c.x(1)); });
    add("identity convert_to_tensor Identity", "x", [](const TfCall& c) { return c.x(); });
    add("reciprocal Reciprocal", "x", [](const TfCall& c) { return 1.0 / c.x(); });
    add("squared_difference SquaredDifference", "x y", [](const TfCall& c) { return square(c.x() - c.x(1)); });
    add("bias_add BiasAdd", "x bias", [](const TfCall& c) { return c.x() + c.x(1); });
    add("elu Elu", "x", [](const TfCall& c) { return elu(c.x()); });
    add("gelu", "x approximate", [](const TfCall& c) { return gelu(c.x(), c.flag(1)); });
    add("silu swish", "x beta",
        [](const TfCall& c) { return c.number(1, 1) == 1 ? silu(c.x()) : c.x() * sigmoid(c.x() * c.x(1)); });
    add("leaky_relu LeakyRelu", "x alpha", [](const TfCall& c) { return leaky_relu(c.x(), c.number(1, 0.2)); });
    add("softmax Softmax", "x axis", [](const TfCall& c) { return softmax(c.x(), c.axis(1, -1)); });
    add("log_softmax LogSoftmax", "x axis", [](const TfCall& c) { return log_softmax(c.x(), c.axis(1, -1)); });
    add("clip_by_value", "x clip_value_min clip_value_max",
        [](const TfCall& c) { return clip(c.x(), c.x(1), c.x(2)); });
    add("where SelectV2", "condition x y", [](const TfCall& c) { return where(c.x(), c.x(1), c.x(2)); });
    add("cast Cast", "x dtype|DstT", [](const TfCall& c) { return cast(c.x(), parse_dtype(c[1].as_string())); });
    add("add_n AddN", "inputs", [](const TfCall& c) {
      Tensor total = c.values.tensor(c[0].at(0));
      for (const Config& term : c[0].as_list() | std::views::drop(1)) total = total + c.values.tensor(term);
      return total;
    });
  }

  void add_reductions() {
    using namespace ops;
    const std::pair<const char*, Tensor (*)(const Tensor&, const Axes&, bool)> reductions[] = {
        {"reduce_sum Sum", sum},
        {"reduce_mean Mean", mean},
        {"reduce_max Max", [](const Tensor& x, const Axes& axes, bool keep) { return max(x, axes, keep); }},
        {"reduce_min Min", [](const Tensor& x, const Axes& axes, bool keep) { return min(x, axes, keep); }},
        {"reduce_prod Prod", [](const Tensor& x, const Axes& axes, bool keep) { return prod(x, axes, keep); }},
        {"reduce_any Any", any},
        {"reduce_all All", all},
        {"reduce_variance", var},
        {"reduce_logsumexp", logsumexp},
        {"reduce_std", ops::std}};
    for (const auto& [names, op] : reductions) {
      add(names, "x axis keepdims|keep_dims",
          [op](const TfCall& c) { return op(c.x(), Axes::from_config(c[1]), c.flag(2)); });
    }
    add("argmax ArgMax", "x axis output_type", [](const TfCall& c) { return argmax(c.x(), c.axis(1, 0)); });
    add("argmin ArgMin", "x axis output_type", [](const TfCall& c) { return argmin(c.x(), c.axis(1, 0)); });
    add("cumsum Cumsum", "x axis", [](const TfCall& c) { return cumsum(c.x(), c.axis(1, 0)); });
    add("norm", "x ord axis keepdims", norm);
    add("l2_normalize", "x axis|dim epsilon", [](const TfCall& c) {
      return c.x() * rsqrt(maximum(sum(square(c.x()), Axes::from_config(c[1]), true), c.number(2, 1e-12)));
    });
    add("matmul MatMul BatchMatMul BatchMatMulV2", "a b transpose_a transpose_b adjoint_a|adj_x adjoint_b|adj_y",
        legacy::matmul);
  }

  void add_movements() {
    using namespace ops;
    add("concat ConcatV2", "values axis",
        [](const TfCall& c) { return concatenate(c.values.tensors(c[0]), c.axis(1, 0)); });
    add_many("stack Pack", "values axis", [](const TfCall& c) {
      return CallValues::holds_tensor(c[0]) ? c.result(stack(c.values.tensors(c[0]), c.axis(1, 0)))
                                            : Config::list({c[0]});
    });
    add("reshape Reshape", "x shape", [](const TfCall& c) { return reshape(c.x(), c.values.dims(c[1])); });
    add("broadcast_to BroadcastTo", "x shape",
        [](const TfCall& c) { return broadcast_to(c.x(), c.values.dims(c[1])); });
    add("expand_dims ExpandDims", "x axis", [](const TfCall& c) { return expand_dims(c.x(), c.axis(1, 0)); });
    add("squeeze Squeeze", "x axis|squeeze_dims",
        [](const TfCall& c) { return squeeze(c.x(), Axes::from_config(c[1])); });
    add("transpose Transpose", "x perm", [](const TfCall& c) { return legacy::transpose(c.x(), c[1]); });
    add("matrix_transpose", "x", [](const TfCall& c) { return swapaxes(c.x(), -1, -2); });
    add("reverse ReverseV2", "x axis", [](const TfCall& c) { return flip(c.x(), Axes::from_config(c[1])); });
    add("tile Tile", "x multiples", [](const TfCall& c) { return tile(c.x(), Shape(c[1].as_ints())); });
    add("repeat", "x repeats axis",
        [](const TfCall& c) { return repeat(c.x(), c.axis(1, 1), static_cast<int>(c[2].as_int())); });
    add("pad Pad PadV2", "x paddings constant_values mode", legacy::pad);
    add("gather GatherV2", "x indices axis", [](const TfCall& c) { return take(c.x(), c.x(1), c.axis(2, 0)); });
    add("one_hot", "x depth", [](const TfCall& c) { return one_hot(c.x(), c[1].as_int()); });
    add("depth_to_space DepthToSpace", "x block_size data_format",
        [](const TfCall& c) { return move_blocks(ops::depth_to_space, c); });
    add("space_to_depth SpaceToDepth", "x block_size data_format",
        [](const TfCall& c) { return move_blocks(ops::space_to_depth, c); });
    add_many("getitem", "x slice_spec", legacy::get_item);
    add_many("slice Slice", "x begin size", slice);
    add_many("strided_slice StridedSlice",
             "x begin end strides begin_mask end_mask ellipsis_mask new_axis_mask shrink_axis_mask", strided_slice);
    add_many("shape Shape", "x out_type", shape);
    add_many("split SplitV", "x num_or_size_splits axis num|num_split",
             [](const TfCall& c) { return legacy::split(c, c.x(), c[1], c.axis(2, 0)); });
    add_many("Split", "axis x num_split", [](const TfCall& c) { return legacy::split(c, c.x(1), c[2], c.axis(0, 0)); });
    add_many("unstack Unpack", "x num axis", [](const TfCall& c) { return legacy::split(c, c.x(), {}, c.axis(2, 0)); });
  }

  std::map<std::string, Function> functions_;
};

std::string function_name(const Config& entry) {
  const Config& config = entry.at("config");
  return (config.contains("node_def") ? config["node_def"].at("op") : config.at("function")).as_string();
}

const Function& function_of(const Config& entry) {
  static const Table table;
  return table.find(function_name(entry));
}

/// An attribute of a graph's node, in the JSON form of a protocol buffer: whole numbers are text, and text is base64.
Config attribute_value(const Config& attribute) {
  const auto whole = [](const Config& digits) {
    int64_t value = 0;
    std::from_chars(digits.as_string().data(), digits.as_string().data() + digits.as_string().size(), value);
    return Config(value);
  };
  static const Config known = Config::parse(R"({"TkhXQw==": "NHWC", "DT_FLOAT": "float32", "DT_DOUBLE": "float64",
    "DT_HALF": "float16", "DT_INT32": "int32", "DT_INT64": "int64", "DT_BOOL": "bool"})");
  if (attribute.as_dict().empty()) return {};
  const auto& [kind, value] = attribute.as_dict()[0];
  if (kind == "i") return whole(value);
  if (kind != "list") return value.is_string() && known.contains(value.as_string()) ? known[value.as_string()] : value;
  Config numbers;
  for (const Config& digits : value.contains("i") ? value["i"].as_list() : Config::List())
    numbers.push_back(whole(digits));
  return numbers;
}

/// A node's operands are the layer's inputs with its constants put in between. Some ops take the first ones as a list.
Config::List node_operands(const Config& config, const Config& inputs) {
  Config::List operands = inputs.is_list() ? inputs.as_list() : Config::List{inputs};
  for (size_t i = 0; i <= operands.size(); ++i) {
    const Config& constant = config["constants"][std::to_string(i)];
    if (!constant.is_null()) operands.insert(operands.begin() + static_cast<ptrdiff_t>(i), plain(constant));
  }
  const Config& op = config["node_def"]["op"];
  if (op == "Pack" || op == "AddN") return {Config::list(operands)};
  if (op != Config("ConcatV2") || operands.empty()) return operands;
  return {Config::list({operands.begin(), operands.end() - 1}), operands.back()};
}

/// Whether an argument that tahr's version of the function lacks leaves the result as it is.
bool is_idle(const std::string& key, const Config& value) {
  const bool names_a_type = std::isupper(static_cast<unsigned char>(key[0])) != 0;
  return value.is_null() || value == Config(false) || names_a_type || key == "name" ||
         key == "incompatible_shape_error" || (key == "batch_dims" && value == Config(0)) ||
         (key == "dtype" && value == "float32") || value == "NHWC";
}

}  // namespace

bool is_tf_op_layer(const Config& entry) {
  const Config& name = entry["class_name"];
  return name == "TFOpLambda" || name == "SlicingOpLambda" || name == "TensorFlowOpLayer";
}

void require_known_tf_op(const Config& entry) { function_of(entry); }

Config apply_tf_op(const Config& entry, const Config& args, const Config& kwargs, CallValues& values) {
  const Function& function = function_of(entry);
  const Config& config = entry["config"];
  TfCall call{args.as_list(), values};
  Config::Dict named = kwargs.as_dict();
  if (config.contains("node_def")) {
    call.args = node_operands(config, args.at(0));
    const Config& attributes = config["node_def"]["attr"];
    for (const auto& [key, value] : attributes.is_null() ? Config::Dict() : attributes.as_dict()) {
      named.emplace_back(key, attribute_value(value));
    }
  }
  const std::vector<std::string> parameters = split_at(function.parameters, ' ');
  if (call.args.size() > parameters.size()) fail("It gives {} too many arguments.", function_name(entry));
  call.args.resize(parameters.size());
  for (const auto& [key, value] : named) {
    const auto parameter = std::ranges::find_if(parameters, [&](const std::string& names) {
      return sprint("|{}|", names).find(sprint("|{}|", key)) != std::string::npos;
    });
    if (parameter == parameters.end()) {
      if (!is_idle(key, value)) fail("tahr's {} has no option '{}'.", function_name(entry), key);
    } else if (!value.is_null()) {
      call.args[parameter - parameters.begin()] = value;
    }
  }
  return function.apply(call);
}

}  // namespace tahr::legacy
