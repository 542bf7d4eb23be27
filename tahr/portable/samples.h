#pragma once

#include <map>
#include <optional>

#include "tahr/portable/open_function.h"
#include "tahr/portable/outline.h"

namespace tahr::portable {

/// The shapes of a function's arguments.
using Point = std::vector<Shape>;

struct TraceOptions {
  /// The layer whose name the nodes' paths start with.
  std::string owner;
  /// Changes each traced graph.
  std::function<Graph(const Graph&)> pass;
};

/// A function's trace at one point.
struct Sample {
  /// With no terms.
  Variant variant;
  Outline outline;
  /// Those of the variables whose value the graph reads. Code may make the others anew for each trace.
  Variables read;

  static Sample of(const StepFunction& function, const std::vector<TensorType>& types, const TraceOptions& options);

  /// Whether both have the same variables, outputs and checks.
  bool has_ends_of(const Sample& other) const;
  /// Whether the variant computes the same at this point.
  bool agrees_with(const Variant& other) const;
};

/// Traces a function once at each point that is asked for.
class Samples {
 public:
  Samples(const StepFunction& function, std::vector<TensorType> types, const TraceOptions& options)
      : function_(function), types_(std::move(types)), options_(options) {}

  /// Null if the function refuses arguments of these shapes.
  const Sample* at(const Point& point);

  const std::map<Point, std::optional<Sample>>& all() const { return samples_; }

  /// Throws what the function first threw.
  [[noreturn]] void refuse() const;

 private:
  const StepFunction& function_;
  std::vector<TensorType> types_;
  const TraceOptions& options_;
  std::map<Point, std::optional<Sample>> samples_;
  std::string first_refusal_;
};

/// The outline of the variant's graph; nothing if it isn't valid there.
std::optional<Outline> outline_at(const Variant& variant, const Point& point);

}  // namespace tahr::portable
