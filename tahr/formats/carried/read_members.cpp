#include <algorithm>

#include "tahr/core/log.h"
#include "tahr/core/text.h"
#include "tahr/formats/carried/cargo.h"
#include "tahr/formats/carried/members.h"
#include "tahr/formats/carried/stand_ins.h"
#include "tahr/formats/deserialize.h"
#include "tahr/formats/legacy/legacy.h"
#include "tahr/formats/weight_tree.h"
#include "tahr/graph/ops.h"

namespace tahr::carried {
namespace {

using ReadFunction = std::function<OpenFunction(const Config&)>;

constexpr int kMostTreeDepth = 100;

std::vector<std::string> texts_of(const Config& list) {
  std::vector<std::string> texts;
  for (const Config& item : list.as_list()) texts.push_back(item.as_string());
  return texts;
}

std::vector<bool> bools_of(const Config& list) {
  std::vector<bool> bools;
  for (const Config& item : list.as_list()) bools.push_back(item.as_bool());
  return bools;
}

template <class T>
const T& item_at(const std::vector<T>& items, const Config& position) {
  if (position.as_int() < 0 || position.as_int() >= std::ssize(items))
    fail("It names a layer or a weight that it lacks.");
  return items[position.as_int()];
}

/// Has errors say which part of the file is at fault.
template <class Read>
auto as_graph_of(const std::string& owner, Read read) {
  try {
    return read();
  } catch (const InputError& error) {
    fail("The saved graph of {} is damaged. {}", owner, error.what());
  }
}

void require_ends(const OpenFunction& function, size_t arguments, bool gives_one) {
  const portable::Variant& variant = function.variants.front();
  if (variant.example.size() != arguments || (gives_one && variant.output_names.size() != 1))
    fail("A function has other arguments or results than its use needs.");
}

std::function<Tensor(const Tensor&)> unary(const Config& stored, const ReadFunction& read) {
  const OpenFunction function = read(stored);
  require_ends(function, 1, true);
  return [function](const Tensor& x) { return function({x}).front().second; };
}

Variable make_weight(const Config& stored) {
  const TensorType type{parse_dtype(stored.at("dtype").as_string()), Shape(stored.at("shape").as_ints())};
  type.shape.elements();
  const std::string& path = stored.at("path").as_string();
  const size_t slash = path.rfind('/');
  const OriginScope scope(slash == std::string::npos ? Origin()
                                                     : Origin{std::make_shared<std::string>(path, 0, slash)});
  const Variable weight(
      type, [type] { return Array::zeros(type.shape, type.dtype); }, stored.at("name").as_string(),
      stored.at("trainable").as_bool());
  if (weight.trainable() && !is_float(type.dtype)) fail("The weight '{}' is to be trained, and is no float.", path);
  weight.training().own.set(weight.trainable() && stored.at("is_thawed").as_bool());
  return weight;
}

/// The weights of each layer of the tree. One that stands in several places is made at the first.
std::vector<Variables> make_weights(const Config::List& tree) {
  std::vector<Variables> weights;
  for (const Config& layer : tree) {
    Variables& own = weights.emplace_back();
    for (const Config& stored : layer.at("weights").as_list()) {
      const Config& first = stored.at("first_place");
      const bool is_new = first == Config::list({weights.size() - 1, own.size()});
      own.push_back(is_new ? make_weight(stored) : item_at(item_at(weights, first.at(0)), first.at(1)));
    }
  }
  return weights;
}

void fill_layer(const Layer& layer, const Config& stored, const Variables& weights, const ReadFunction& read) {
  layer.impl().trainable_flag().set(stored.at("trainable").as_bool());
  for (size_t i = 0; i < weights.size(); ++i) {
    const Config& weight = stored["weights"].at(i);
    layer.impl().track_weight(
        weights[i], weight.contains("regularizer") ? Regularizer(unary(weight["regularizer"], read)) : Regularizer());
    if (weight.contains("constraint")) weights[i].set_constraint(unary(weight["constraint"], read));
  }
  const auto& keys = StandIn::of(layer)->weight_keys = texts_of(stored.at("weight_keys"));
  if (!keys.empty() && keys.size() != weights.size()) fail("A layer has other keys than weights.");
  layer.build(std::vector<Shape>());
}

Call read_call(const Config& stored, size_t deciding, const ReadFunction& read) {
  Call call{Config::dict(stored.at("arguments").as_dict()), bools_of(stored.at("is_masked")),
            read(stored.at("inference"))};
  const size_t arguments = call.is_masked.size() + std::ranges::count(call.is_masked, true);
  require_ends(call.inference, arguments, false);
  for (const Config& each : stored.at("training").as_list()) {
    const auto& [trainable, function] = call.training.emplace_back(
        bools_of(each.at("trainable")), each["function"].is_null() ? call.inference : read(each["function"]));
    require_ends(function, arguments, false);
    if (trainable.size() != deciding || call.training.size() > 3) fail("Its graphs for training don't fit its layers.");
  }
  return call;
}

Ends read_ends(const Config& stored, const ReadFunction& read) {
  Ends ends{texts_of(stored.at("inputs")), texts_of(stored.at("outputs")), stored.at("has_input_keys").as_bool(),
            stored.at("has_output_keys").as_bool(), stored.at("has_own_steps").as_bool()};
  if (!stored["predict"].is_null()) ends.predict = read(stored["predict"]);
  return ends;
}

}  // namespace

MemberReader::MemberReader(const KerasFile& file) {
  const std::optional<FileBytes> json = file.member(kGraphs, kMostConfigBytes);
  if (!json) return;
  as_graph_of("its layers", [&] { return (stored_ = Config::parse(json->text())).at("format_version"); });
  if (stored_["format_version"] != Config(kFormatVersion)) {
    fail("Its saved graphs are in format {}, and this tahr reads format {}. Update tahr.", stored_["format_version"],
         kFormatVersion);
  }
  arrays_ = file.member(kGraphArrays);
  if (arrays_) reader_ = portable::Reader(arrays_->text());
  as_graph_of("its layers", [&] {
    for (const Config& layer : stored_.at("layers").as_list()) {
      for (const std::string& path : texts_of(layer.at("paths"))) layers_[path] = layer;
    }
  });
}

Variable MemberReader::state(const Config& reference) {
  Variable& state = states_[reference.as_int()];
  if (state.defined()) return state;
  const Config& stored = item_at(stored_.at("states").as_list(), reference);
  const Array value = reader_.array(stored.at("value"));
  const auto first = [value] { return value.copy(); };
  return state = Variable({value.dtype(), value.shape()}, first, stored.at("name").as_string(), false);
}

Layer MemberReader::read_layer(const Config& stored, const Config& entry, bool is_model) {
  const Config::List& tree = stored.at("tree").as_list();
  if (tree.empty() || tree.size() > kMostLayers) fail("It has {}.", count_of(tree.size(), "layer"));
  const std::vector<Variables> weights = make_weights(tree);
  std::map<int64_t, Variable> states;
  const auto resolve = [&](const Config& reference) {
    if (!reference.is_list()) return states[reference.as_int()] = state(reference);
    return item_at(item_at(weights, reference.at(0)), reference.at(1));
  };
  const ReadFunction read = [&](const Config& function) { return reader_.function(function, resolve); };

  Code code{.keywords = texts_of(stored.at("keywords")), .is_built_in = stored.at("is_built_in").as_bool()};
  if (is_model) code.ends = read_ends(stored.at("model"), read);
  Layers layers;
  std::vector<int> depths;
  for (const Config& each : tree) {
    const bool is_root = layers.empty();
    const Layer layer =
        make_stand_in(is_root ? legacy::bare_name(entry.at("class_name")) : each.at("class_name").as_string(),
                      each.at("name").as_string(), is_root && is_model ? &*code.ends : nullptr);
    fill_layer(layer, each, weights[layers.size()], read);
    depths.push_back(is_root ? 0 : item_at(depths, each.at("parent")) + 1);
    if (depths.back() > kMostTreeDepth) fail("Its layers nest more than {} deep.", kMostTreeDepth);
    if (StandIn* parent = is_root ? nullptr : StandIn::of(layers[each["parent"].as_int()])) {
      parent->inside.emplace_back(each.at("attribute").as_string(), layer);
      if (!each.at("key").as_string().empty()) parent->inside_by_key.emplace_back(each["key"].as_string(), layer);
    }
    layers.push_back(layer);
  }
  for (const Config& layer : stored.at("deciding").as_list()) code.deciding.push_back(&item_at(layers, layer).impl());
  for (const Config& each : stored.at("recurrent_states").as_list()) code.recurrent_states.push_back(resolve(each));
  for (const Config& call : stored.at("calls").as_list())
    code.calls.push_back(read_call(call, code.deciding.size(), read));
  if (code.calls.empty()) fail("It has no call.");

  const Layer& root = layers.front();
  for (const auto& state : states) root.impl().add_state(state.second);
  Config& kept = StandIn::of(root)->entry = entry;
  for (const char* key : {"name", "inbound_nodes", "shared_object_id", legacy::kOwnCompile, legacy::kAttachments})
    kept.erase(key);
  StandIn::of(root)->set_code(std::move(code));
  return root;
}

Layer MemberReader::stand_in(const std::string& path, const Config& entry) {
  return as_graph_of(path.empty() ? "the model" : sprint("'{}'", path),
                     [&] { return read_layer(layers_.at(path), entry, path.empty()); });
}

void MemberReader::fill_cargo(const Model& model, bool is_changed) {
  if (stored_.is_null()) return;
  std::map<std::string, Variables> groups;
  for (const TreePlaces::Place& place : place_in_tree(model).places) {
    groups[place.group] = place.layer.impl().own_weights();
    as_graph_of(sprint("'{}'", place.layer.name()), [&] {
      const Config& values = stored_.at("seeds")[place.group];
      const Variables seeds = values.is_null() ? Variables() : seeds_of(place.layer);
      for (size_t i = 0; i < seeds.size() && seeds.size() == values.as_list().size(); ++i)
        seeds[i].assign(reader_.array(values.at(i)));
    });
  }
  const auto resolve = [&](const Config& reference) {
    return reference.is_list() ? item_at(groups[reference.at(0).as_string()], reference.at(1)) : state(reference);
  };
  Cargo& cargo = Cargo::of(model);
  as_graph_of("a loss", [&] {
    for (const Config& stored : stored_.at("losses").as_list()) {
      Cargo::CarriedLoss& loss =
          cargo.losses.emplace_back(stored.at("label").as_string(), stored["options"], stored.at("name").as_string(),
                                    stored.at("reduction").as_string());
      for (const Config& each : stored.at("functions").as_list())
        require_ends(loss.functions.emplace_back(reader_.function(each, resolve)), 2, true);
    }
  });
  for (const auto& [name, stored] : as_graph_of("a function", [&] { return stored_.at("functions").as_dict(); })) {
    try {
      cargo.add_function(name, reader_.function(stored, resolve));
    } catch (const InputError& error) {
      if (!is_changed) fail("The saved graph of the function '{}' is damaged. {}", name, error.what());
      warn(sprint("The function '{}' doesn't fit the replaced layers, so the model goes without it. {}", name,
                  error.what()));
    }
  }
}

}  // namespace tahr::carried
