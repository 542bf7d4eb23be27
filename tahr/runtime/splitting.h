#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tahr/core/shape.h"
#include "tahr/graph/sharding.h"

namespace tahr {

/// For each axis of a variable, the name of the mesh's axis that splits it. An empty name keeps that axis whole.
using MeshAxes = std::vector<std::string>;

/// What decides how a variable is split. An optimizer's slot has the layout of its weight.
struct VariableLayout {
  /// What the rules are matched against.
  std::string path;
  /// If set, no rule is asked.
  std::optional<MeshAxes> axes;
};

/// How a strategy shares variables out among a host's devices, for a model that is too large for one. By default, every
/// device has each variable whole.
struct Splitting {
  struct Rule {
    /// A variable's whole path, in which * stands for any text: "*/query/kernel".
    std::string pattern;
    MeshAxes axes;

    bool matches(const std::string& path) const;
    bool operator==(const Rule&) const = default;
  };

  /// Splits every variable that no rule names among all the devices, along its longest axis that they divide.
  bool evenly = false;
  /// The devices as a grid with named axes. The axis "batch", if there is one, shares out the rows.
  std::vector<std::pair<std::string, int>> mesh;
  /// The first that matches a variable counts.
  std::vector<Rule> rules;

  bool splits() const { return evenly || !mesh.empty() || !rules.empty(); }

  /// Throws unless the mesh has so many devices, and the rules name its axes.
  void check(int devices) const;

  /// Throws if the variable's axes don't fit the mesh.
  Sharding sharding_of(const VariableLayout& layout, const Shape& shape, int devices) const;

  /// As in `Program`.
  int devices_per_row() const;

  bool operator==(const Splitting&) const = default;
};

}  // namespace tahr
