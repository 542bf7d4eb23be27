#include "tahr/formats/named_weights.h"

#include <unordered_set>

#include "tahr/core/log.h"
#include "tahr/formats/tensor_files.h"
#include "tahr/formats/weights.h"
#include "tahr/nn/layer_impl.h"

namespace tahr {
namespace {

class WeightNamer {
 public:
  explicit WeightNamer(const Model& model) { add(model, ""); }

  Named<Variable> weights;

 private:
  void add(const Layer& layer, const std::string& path) {
    if (!seen_.insert(&layer.impl()).second) return;
    if (!is_tahrs_own(layer) && (layer.impl().loads_own_variables() || layer.impl().save_own_variables()))
      fail("The layer '{}' stores its own variables, which this format has no place for. Use .weights.h5.",
           layer.name());
    for (const Variable& weight : layer.impl().own_weights()) {
      std::string name = child_path(path, weight.name());
      while (!names_.insert(name).second) name += '_';
      if (seen_.insert(weight.identity()).second) weights.emplace_back(name, weight);
    }
    for (const auto& [name, inner] : layer.impl().sublayers())
      add(inner, child_path(path, is_described(layer) ? inner.name() : name));
  }

  std::unordered_set<const void*> seen_;
  std::unordered_set<std::string> names_;
};

std::string dots_as_slashes(std::string name) {
  std::ranges::replace(name, '.', '/');
  return name;
}

/// The file's name for each weight. One that it lacks is empty.
std::vector<std::string> stored_names(const Named<Variable>& weights, const TensorFile& tensors,
                                      const std::string& path, bool by_name) {
  std::map<std::string, std::string> spellings;
  for (const auto& [name, tensor] : tensors) spellings.emplace(dots_as_slashes(name), name);
  std::vector<std::string> names;
  for (const auto& [name, weight] : weights)
    names.push_back(tensors.contains(name) ? name : spellings[dots_as_slashes(name)]);
  if (by_name || std::ranges::count(names, "") == 0) return names;
  const std::vector<std::string> order = safetensors_order(path);
  const auto is_alike = [&](const std::string& stored, const std::pair<std::string, Variable>& own) {
    const auto last_part = [](const std::string& name) { return name.substr(name.rfind('/') + 1); };
    return tensors.contains(stored) && last_part(stored) == last_part(own.first) &&
           tensors.at(stored).shape == own.second.shape();
  };
  return std::ranges::equal(order, weights, is_alike) ? order : names;
}

}  // namespace

bool is_safetensors_path(const std::string& path) {
  return lowercase(path).ends_with(".safetensors") || path.ends_with(".safetensors.index.json");
}

void save_named_weights(const Model& model, const std::string& path) {
  Named<StoredArray> tensors;
  std::vector<DType> dtypes;
  for (const auto& [name, weight] : WeightNamer(model).weights) {
    tensors.emplace_back(name, StoredArray{weight.shape(), VariableReader{weight}});
    dtypes.push_back(weight.dtype());
  }
  write_safetensors(path, tensors, dtypes);
}

void load_named_weights(const Model& model, const std::string& path, const LoadWeightsOptions& options) {
  const TensorFile tensors = read_safetensors(path);
  const Named<Variable> weights = WeightNamer(model).weights;
  const std::vector<std::string> names = stored_names(weights, tensors, path, options.by_name);
  const auto mismatch = [&](const std::string& cause) {
    if (options.skip_mismatch) return warn(sprint("Not all of '{}' is loaded. {}", path, cause));
    fail<FileError>(
        "Can't load weights from '{}'. {} Set skip_mismatch to load the others, or give the arrays of load_safetensors "
        "to the weights yourself.",
        path, cause);
  };
  std::vector<std::pair<Variable, StoredArray>> plan;
  for (size_t i = 0; const auto& [name, weight] : weights) {
    const std::string& stored = names[i++];
    if (stored.empty()) {
      if (!options.by_name) mismatch(sprint("It has no tensor '{}'.", name));
    } else if (tensors.at(stored).shape != weight.shape()) {
      mismatch(sprint("The weight '{}' has the shape {}, and the file has {}.", name, weight.shape(),
                      tensors.at(stored).shape));
    } else {
      plan.emplace_back(weight, tensors.at(stored));
    }
  }
  if (plan.empty())
    fail<FileError>("Can't load weights from '{}'. None of its tensors has a name and a shape of the model's.", path);
  const std::unordered_set<std::string> used(names.begin(), names.end());
  for (const auto& [name, tensor] : tensors) {
    if (!options.by_name && !used.contains(name))
      mismatch(sprint("The model has no weight for its tensor {}.", Config(name)));
  }
  // A tensor that can't be read changes nothing.
  for (const auto& [weight, tensor] : plan) tensor.read();
  for (const auto& [weight, tensor] : plan) weight.take(tensor.read().astype(weight.dtype()).copy());
}

Named<Array> load_safetensors(const std::string& path) {
  Named<Array> arrays;
  for (const auto& [name, tensor] : read_safetensors(path)) arrays.emplace_back(name, tensor.read().copy());
  return arrays;
}

void save_safetensors(const std::string& path, const Named<Array>& arrays) {
  Named<StoredArray> tensors;
  std::vector<DType> dtypes;
  std::unordered_set<std::string> names;
  for (const auto& [name, array] : arrays) {
    if (!names.insert(name).second) fail("Two arrays for '{}' are named '{}'.", path, name);
    tensors.emplace_back(name, StoredArray::of(array));
    dtypes.push_back(array.dtype());
  }
  write_safetensors(path, tensors, dtypes);
}

}  // namespace tahr
