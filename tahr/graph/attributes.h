#pragma once

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "tahr/core/array.h"
#include "tahr/graph/window.h"

namespace tahr {

struct Graph;
class SymbolOrigin;

using GraphPtr = std::shared_ptr<const Graph>;
using AxisList = std::vector<int>;

struct Literal {
  /// Empty if the value is on a device: see `value_of`.
  Array value;
  /// Set for a bare number, which takes the type of the tensor that it meets.
  std::optional<double> number;
  bool operator==(const Literal& other) const { return value == other.value; }
};

/// A strided box inside the larger tensor of a Slice or a Pad. Element i of the smaller tensor is element
/// `starts + i * strides` of the larger. Strides are positive.
struct Region {
  std::vector<int64_t> starts;
  std::vector<int64_t> strides;
  bool operator==(const Region&) const = default;
};

/// Whether the last two axes of an operand are swapped before the product.
struct DotSpec {
  bool transpose_a = false;
  bool transpose_b = false;
  bool operator==(const DotSpec&) const = default;
};

/// A loop of `length` steps. The node's operands are (carries, sequences, invariants), and its results are (final
/// carries, stacked outputs). The body takes (carries, row t of each sequence, invariants) and gives (next carries,
/// row t of each output). With `reverse`, t runs from `length - 1` down to 0. A While has no sequences, outputs or
/// length, and runs for as long as its first carry is true.
struct ScanSpec {
  GraphPtr body;
  int carries = 0;
  int sequences = 0;
  int64_t length = 0;
  bool reverse = false;
  bool operator==(const ScanSpec&) const = default;
};

/// The node's first operand chooses the branch, and all branches take its other operands.
struct CaseSpec {
  std::vector<GraphPtr> branches;
  bool operator==(const CaseSpec&) const = default;
};

/// The node's operands are (its results, `sources` tensors, whatever else `backward` needs). That graph takes the
/// results' cotangents and those last operands, and gives the gradients of the sources.
struct CustomGradientSpec {
  GraphPtr backward;
  int sources = 0;
  bool operator==(const CustomGradientSpec&) const = default;
};

enum class SortOrder : uint8_t { Ascending, Descending };

/// What a Scatter does with the row that is there and the one that comes.
enum class Combine : uint8_t { Set, Min, Max, Mul };

struct RecurrenceSpec {
  /// A Gru applies its reset gate after the state's product, and a GruResetBefore to the state itself.
  enum class Cell : uint8_t { Simple, Lstm, Gru, GruResetBefore };

  Cell cell = Cell::Simple;
  bool reverse = false;

  int gates() const { return cell == Cell::Simple ? 1 : cell == Cell::Lstm ? 4 : 3; }
  int states() const { return cell == Cell::Lstm ? 2 : 1; }
  bool operator==(const RecurrenceSpec&) const = default;
};

/// See ops/attention.h.
struct AttentionSpec {
  double scale = 1;
  /// The score of what a mask hides.
  double fill = 0;
  /// What dropout multiplies the weights by that it keeps.
  double keep_factor = 1;
  /// Whether a query sees no key that comes after its own position.
  bool is_causal = false;
  /// Whether what is hidden has no weight even in a row where all is hidden.
  bool zeroes_hidden = false;

  bool operator==(const AttentionSpec&) const = default;
};

struct HostSpec {
  std::string name;
  std::shared_ptr<const std::function<Arrays(const Arrays&)>> function;
  bool operator==(const HostSpec&) const = default;
};

struct SymbolSpec {
  std::shared_ptr<const SymbolOrigin> origin;
  bool operator==(const SymbolSpec&) const = default;
};

using Attribute =
    std::variant<std::monostate, double, AxisList, Literal, Region, DotSpec, Window, ScanSpec, CaseSpec,
                 CustomGradientSpec, SortOrder, Combine, RecurrenceSpec, AttentionSpec, HostSpec, SymbolSpec>;

}  // namespace tahr
