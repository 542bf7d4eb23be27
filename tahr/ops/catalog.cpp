#include "tahr/ops/catalog.h"

#include <ranges>
#include <unordered_map>

namespace tahr {
namespace ops {

// cmake/declare.py writes these.
std::vector<const OpDeclaration*> declared_in_graph();
std::vector<const OpDeclaration*> declared_in_ops();

}  // namespace ops

const std::vector<const OpDeclaration*>& declared_ops() {
  static const std::vector<const OpDeclaration*> all = [] {
    std::vector<const OpDeclaration*> found = ops::declared_in_graph();
    std::ranges::copy(ops::declared_in_ops(), std::back_inserter(found));
    return found;
  }();
  return all;
}

Tree default_of(const OpParameter& parameter) {
  thread_local std::unordered_map<const char*, Tree> parsed;
  const auto [known, is_new] = parsed.try_emplace(parameter.default_value);
  if (is_new) known->second = Tree::from_config(Config::parse(parameter.default_value));
  return known->second;
}

std::vector<std::string> names_in(std::string_view list) {
  std::vector<std::string> names;
  for (const auto name : std::views::split(list, ',')) names.emplace_back(name.begin(), name.end());
  return names;
}

}  // namespace tahr
