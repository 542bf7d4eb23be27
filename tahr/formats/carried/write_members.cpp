#include <algorithm>

#include "tahr/core/text.h"
#include "tahr/formats/carried/losses.h"
#include "tahr/formats/carried/members.h"
#include "tahr/formats/carried/tracing.h"
#include "tahr/formats/compile_settings.h"
#include "tahr/formats/layout.h"
#include "tahr/formats/weight_tree.h"
#include "tahr/graph/ops/building.h"
#include "tahr/portable/generalize.h"

namespace tahr::carried {
namespace {

using Places = std::vector<TreePlaces::Place>;

/// The group that holds a layer's "vars" and the layers inside it, with its last slash.
std::string folder_of(const TreePlaces::Place& place) { return place.group.substr(0, place.group.size() - 4); }

Config flag_list(const std::vector<bool>& flags) {
  Config list = Config::list();
  for (const bool flag : flags) list.push_back(flag);
  return list;
}

/// The key under which the file has each of a layer's own weights. Empty if those are their numbers.
std::vector<std::string> weight_keys(const Layer& layer) {
  std::optional<Named<Array>> store = layer.impl().save_own_variables();
  std::vector<std::string> keys;
  bool are_numbers = true;
  for (const Variable& weight : store ? layer.impl().own_weights() : Variables()) {
    const Array value = weight.array();
    const auto is_it = [&](const auto& stored) { return stored.second.astype(value.dtype()) == value; };
    const std::string number = std::to_string(keys.size());
    auto found = std::ranges::find(*store, number, &std::pair<std::string, Array>::first);
    if (found == store->end() || !is_it(*found)) found = std::ranges::find_if(*store, is_it);
    if (found == store->end())
      fail("The save_own_variables of '{}' changes its weight '{}'.", layer.name(), weight.name());
    are_numbers = are_numbers && found->first == number;
    keys.push_back(found->first);
    store->erase(found);
  }
  if (store && !store->empty()) fail("The save_own_variables of '{}' stores more than its weights.", layer.name());
  return are_numbers ? std::vector<std::string>() : keys;
}

class MemberWriter {
 public:
  explicit MemberWriter(const Model& model) : places_(place_in_tree(model).places) {
    for (const TreePlaces::Place& place : places_) {
      for (size_t i = 0; const Variable& weight : place.layer.impl().own_weights())
        in_model_.try_emplace(weight.identity(), Config::list({place.group, i++}));
    }
  }

  Config part_form(const Part& part) {
    const std::string folder = folder_of(*std::ranges::find(places_, part.layer, &TreePlaces::Place::layer));
    Places inside;
    std::ranges::copy_if(places_, std::back_inserter(inside), [&](const TreePlaces::Place& place) {
      return place.group.starts_with(folder) && place.layer.class_name() != "InputLayer";
    });
    References references;
    for (size_t layer = 0; layer < inside.size(); ++layer) {
      for (size_t i = 0; const Variable& weight : inside[layer].layer.impl().own_weights())
        references.try_emplace(weight.identity(), Config::list({layer, i++}));
    }
    const Code& code = part.code;
    Config stored = Config::dict({{"paths", Config::list_of(part.paths)},
                                  {"is_built_in", code.is_built_in},
                                  {"keywords", Config::list_of(code.keywords)},
                                  {"tree", tree_form(inside, references)}});
    Config deciding = Config::list();
    for (const LayerImpl* layer : code.deciding) {
      const auto found = std::ranges::find(inside, layer, [](const auto& place) { return &place.layer.impl(); });
      if (found == inside.end()) fail("Its layer '{}' is also another's.", layer->name());
      deciding.push_back(found - inside.begin());
    }
    Config states = Config::list();
    for (const Variable& state : code.recurrent_states) states.push_back(reference(state, references));
    Config calls = Config::list();
    for (const Call& call : code.calls) calls.push_back(call_form(call, references));
    stored.set("deciding", deciding).set("recurrent_states", states).set("calls", calls);
    return code.ends ? stored.set("model", ends_form(*code.ends, references)) : stored;
  }

  /// Of the outermost layers that need no graph, by their groups.
  Config seeds_form() {
    Config seeds = Config::dict();
    for (size_t i = 0; i < places_.size();) {
      const TreePlaces::Place& place = places_[i++];
      if (is_described(place.layer)) continue;
      while (i < places_.size() && places_[i].group.starts_with(folder_of(place))) ++i;
      Config values;
      for (const Variable& seed : needs_code(place.layer) ? Variables() : seeds_of(place.layer))
        values.push_back(writer_.write(seed.array()));
      if (!values.is_null()) seeds.set(place.group, values);
    }
    return seeds;
  }

  Config loss_form(const Cargo::CarriedLoss& loss) {
    Config functions = Config::list();
    for (const OpenFunction& function : loss.functions) functions.push_back(function_form(function));
    return Config::dict({{"label", loss.label},
                         {"options", loss.options},
                         {"name", loss.name},
                         {"reduction", loss.reduction},
                         {"functions", functions}});
  }

  Config function_form(const OpenFunction& function) { return function_form(function, in_model_); }

  std::map<std::string, std::string> members(Config stored) const {
    const std::string json = stored.set("states", states_).dump();
    if (json.size() > kMostConfigBytes)
      fail("Its graphs take more than the limit of {}.", human_bytes(kMostConfigBytes));
    return {{kGraphs, json}, {kGraphArrays, writer_.bytes()}};
  }

 private:
  using References = std::unordered_map<const void*, Config>;

  /// A variable that is no weight goes along with its value.
  Config reference(const Variable& variable, const References& weights) {
    if (weights.contains(variable.identity())) return weights.at(variable.identity());
    const auto [entry, is_new] = state_numbers_.try_emplace(variable.identity(), state_numbers_.size());
    if (is_new)
      states_.push_back(Config::dict({{"name", variable.name()}, {"value", writer_.write(variable.array())}}));
    return entry->second;
  }

  Config function_form(const OpenFunction& function, const References& weights) {
    return writer_.write(function, [&](const Variable& variable) { return reference(variable, weights); });
  }

  Config unary_form(const std::function<Tensor(const Tensor&)>& function, const Variable& weight,
                    const References& weights) {
    const StepFunction step = [&](const Tensors& x) { return Logs{{"", function(x[0])}}; };
    return function_form(portable::generalize(step, {{widened(weight.dtype()), weight.shape()}}), weights);
  }

  Config weights_form(const Layer& layer, const References& references) {
    const std::optional<Variables> chosen = layer.impl().chosen_trainable_variables();
    if (chosen && *chosen != layer.impl().usual_trainable_variables())
      fail("The layer '{}' chooses its own trainable_variables. Set trainable on its weights instead.", layer.name());
    Config list = Config::list();
    for (const Variable& weight : layer.impl().own_weights()) {
      Config stored = Config::dict({{"name", weight.name()},
                                    {"path", weight.path()},
                                    {"dtype", to_string(weight.dtype())},
                                    {"shape", Config::list_of(weight.shape())},
                                    {"trainable", weight.trainable()},
                                    {"is_thawed", weight.training().own.peek()},
                                    {"first_place", references.at(weight.identity())}});
      if (const Regularizer regularizer = layer.impl().regularizer_of(weight))
        stored.set("regularizer", unary_form(regularizer, weight, references));
      if (weight.constraint()) stored.set("constraint", unary_form(weight.constraint(), weight, references));
      list.push_back(stored);
    }
    return list;
  }

  Config tree_form(const Places& inside, const References& references) {
    Config tree = Config::list();
    std::vector<size_t> ancestors;
    for (size_t i = 0; i < inside.size(); ancestors.push_back(i++)) {
      const auto& [layer, group, key] = inside[i];
      while (!ancestors.empty() && !group.starts_with(folder_of(inside[ancestors.back()]))) ancestors.pop_back();
      Config stored = Config::dict({{"class_name", layer.class_name()},
                                    {"name", layer.name()},
                                    {"trainable", layer.impl().trainable_flag().peek()},
                                    {"weights", weights_form(layer, references)},
                                    {"weight_keys", Config::list_of(weight_keys(layer))}});
      if (!ancestors.empty()) {
        const std::string attribute = folder_of(inside[i]).substr(folder_of(inside[ancestors.back()]).size());
        stored.set("parent", ancestors.back())
            .set("attribute", attribute.substr(0, attribute.size() - 1))
            .set("key", key);
      }
      tree.push_back(stored);
    }
    return tree;
  }

  Config call_form(const Call& call, const References& references) {
    const Config inference = function_form(call.inference, references);
    Config training = Config::list();
    for (const auto& [trainable, function] : call.training) {
      const Config stored = function_form(function, references);
      training.push_back(
          Config::dict({{"trainable", flag_list(trainable)}, {"function", stored == inference ? Config() : stored}}));
    }
    return Config::dict({{"arguments", call.arguments},
                         {"is_masked", flag_list(call.is_masked)},
                         {"inference", inference},
                         {"training", training}});
  }

  Config ends_form(const Ends& ends, const References& references) {
    return Config::dict({{"inputs", Config::list_of(ends.inputs)},
                         {"outputs", Config::list_of(ends.outputs)},
                         {"has_input_keys", ends.has_input_keys},
                         {"has_output_keys", ends.has_output_keys},
                         {"has_own_steps", ends.has_own_steps},
                         {"predict", ends.predict ? function_form(*ends.predict, references) : Config()}});
  }

  const Places places_;
  References in_model_;
  portable::Writer writer_;
  Config states_ = Config::list();
  std::unordered_map<const void*, size_t> state_numbers_;
};

/// Nothing if there is nothing to carry.
std::map<std::string, std::string> members_of(const Model& model, const std::vector<Part>& parts,
                                              const std::vector<Cargo::CarriedLoss>& losses, bool with_seeds) {
  const auto& functions = Cargo::of(model).functions;
  const bool has_graphs = !parts.empty() || !losses.empty() || !functions.empty();
  if (!has_graphs && (!with_seeds || seeds_of(model).empty())) return {};
  MemberWriter writer(model);
  const Config seeds = with_seeds ? writer.seeds_form() : Config::dict();
  Config layer_forms = Config::list();
  Config loss_forms = Config::list();
  Config function_forms = Config::dict();
  for (const Part& part : parts) layer_forms.push_back(writer.part_form(part));
  for (const Cargo::CarriedLoss& loss : losses) loss_forms.push_back(writer.loss_form(loss));
  for (const auto& [name, function] : functions) function_forms.set(name, writer.function_form(function.open));
  return writer.members(Config::dict({{"format_version", kFormatVersion},
                                      {"layers", layer_forms},
                                      {"losses", loss_forms},
                                      {"functions", function_forms},
                                      {"seeds", seeds}}));
}

}  // namespace

Variables seeds_of(const Layer& layer) {
  Variables seeds = layer.variables();
  seeds.erase(seeds.begin(), seeds.begin() + std::ssize(layer.weights()));
  std::erase_if(seeds, [](const Variable& state) { return state.type() != TensorType{DType::UInt32, {2}}; });
  return seeds;
}

Members write_members(const Model& model, bool may_trace, bool with_seeds) {
  Members members;
  const std::vector<Cargo::CarriedLoss> losses = trace_losses(model, may_trace, members.caveats);
  const auto write = [&](bool traces) {
    const Parts found = trace_parts(model, traces);
    members.bytes = members_of(model, found.parts, losses, with_seeds);
    if (!found.limit.empty()) members.caveats.push_back(found.limit);
  };
  // The weights are worth saving without it.
  if (const auto cause = may_trace ? refusal([&] { write(true); }) : "") {
    members.obstacle = *cause;
    write(false);
  }
  return members;
}

}  // namespace tahr::carried
