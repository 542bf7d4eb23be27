#include "tahr/runtime/splitting.h"

#include <fnmatch.h>

#include <algorithm>
#include <set>

#include "tahr/core/text.h"

namespace tahr {
namespace {

using Mesh = decltype(Splitting::mesh);

constexpr std::string_view kBatchAxis = "batch";

/// A smaller variable costs more to gather than it takes to keep.
constexpr int64_t kLeastElementsToSplit = 1024;

/// The batch's axis varies slowest, wherever it stands, so that a host's rows are next to each other.
AxisShare share_along(const Mesh& mesh, const std::string& name) {
  const auto axis = std::ranges::find(mesh, name, &Mesh::value_type::first);
  AxisShare share{axis->second};
  for (auto other = mesh.begin(); other != mesh.end(); ++other) {
    if (other->first != kBatchAxis && (other > axis || name == kBatchAxis)) share.stride *= other->second;
  }
  return share;
}

void require_mesh_axes(const Mesh& mesh, const MeshAxes& axes, const std::string& owner) {
  std::vector<std::string> names;
  for (const auto& [name, size] : mesh) names.push_back(name);
  for (const std::string& name : axes) {
    if (name.empty()) continue;
    if (std::ranges::count(names, name) == 0) {
      fail("{} names the axis '{}', and the strategy's mesh has {}. Give it a mesh with that axis.", owner, name,
           names.empty() ? "none" : join(names));
    }
    if (std::ranges::count(axes, name) > 1) fail("{} names the mesh's axis '{}' twice. Use it once.", owner, name);
  }
}

Sharding sharding_along(const Mesh& mesh, const MeshAxes& axes, const std::string& path, const Shape& shape) {
  if (axes.size() != shape.size()) {
    fail("The variable '{}' has the shape {}, and its layout has {}. Give one for each of its axes.", path, shape,
         count_of(axes.size(), "name"));
  }
  require_mesh_axes(mesh, axes, sprint("The layout of '{}'", path));
  Sharding sharding(shape.size());
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    const AxisShare share = axes[axis].empty() ? AxisShare() : share_along(mesh, axes[axis]);
    if (shape[axis] % share.parts != 0) {
      fail("The variable '{}' has the shape {}, and the {} devices along '{}' don't divide {}. Split another axis.",
           path, shape, share.parts, axes[axis], shape[axis]);
    }
    if (share.parts > 1) sharding[axis] = share;
  }
  return sharding == Sharding(shape.size()) || shape.elements() == 0 ? Sharding() : sharding;
}

/// If no axis takes all the devices, as many as can.
Sharding even_sharding(const Shape& shape, int devices) {
  for (int parts = devices; parts > 1 && shape.elements() >= kLeastElementsToSplit; --parts) {
    const auto divided = [&](int64_t size) { return size % parts == 0 ? size : 0; };
    const auto longest = std::ranges::max_element(shape, {}, divided);
    if (devices % parts != 0 || divided(*longest) == 0) continue;
    Sharding sharding(shape.size());
    sharding[longest - shape.begin()].parts = parts;
    return sharding;
  }
  return {};
}

}  // namespace

bool Splitting::Rule::matches(const std::string& path) const { return fnmatch(pattern.c_str(), path.c_str(), 0) == 0; }

void Splitting::check(int devices) const {
  double count = 1;
  std::set<std::string> names;
  for (const auto& [name, size] : mesh) {
    if (name.empty() || !names.insert(name).second || size < 1)
      fail("Each axis of a mesh needs a name of its own and a size of 1 or more, and got '{}': {}.", name, size);
    count *= size;
  }
  if (!mesh.empty() && count != devices) {
    fail("The mesh has {:.0f} places, and this host has {} of the strategy. Make the sizes multiply to that.", count,
         count_of(devices, "device"));
  }
  for (const Rule& rule : rules) require_mesh_axes(mesh, rule.axes, sprint("The rule '{}'", rule.pattern));
}

Sharding Splitting::sharding_of(const VariableLayout& layout, const Shape& shape, int devices) const {
  if (layout.axes && !mesh.empty()) return sharding_along(mesh, *layout.axes, layout.path, shape);
  for (const Rule& rule : rules) {
    if (rule.matches(layout.path)) return sharding_along(mesh, rule.axes, layout.path, shape);
  }
  return evenly ? even_sharding(shape, devices) : Sharding();
}

int Splitting::devices_per_row() const {
  int devices = 1;
  for (const auto& [name, size] : mesh) devices *= name == kBatchAxis ? 1 : size;
  return devices;
}

}  // namespace tahr
