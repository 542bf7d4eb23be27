#pragma once

#include <limits>

#include "tahr/conformance/case.h"
#include "tahr/graph/ops.h"

namespace tahr::conformance {

using In = const Tensors&;

inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
inline constexpr double kInf = std::numeric_limits<double>::infinity();

inline constexpr Checks kValues{.gradient = Gradient::None};
inline constexpr Checks kCompared{.gradient = Gradient::Compared};
/// For results of very different sizes. The floor lets a backend flush denormals.
inline constexpr Checks kEachValue{.gradient = Gradient::None, .pointwise_floor = 1e-30};

/// Takes plain function pointers, which compile much faster than a std::function for each case would.
struct CaseList {
  using One = Tensor (*)(In);
  using Several = Tensors (*)(In);

  void add(const std::string& name, const Samples& samples, One function, const Checks& checks = {});
  void add(const std::string& name, const Samples& samples, Several function, const Checks& checks = {});

  std::vector<Case> cases;
};

void add_elementwise_cases(CaseList& list);
void add_movement_cases(CaseList& list);
void add_reduction_cases(CaseList& list);
void add_dot_cases(CaseList& list);
void add_window_cases(CaseList& list);
void add_composite_cases(CaseList& list);
void add_recurrence_cases(CaseList& list);
void add_attention_cases(CaseList& list);
void add_scan_cases(CaseList& list);
void add_control_cases(CaseList& list);
void add_ordering_cases(CaseList& list);
void add_library_cases(CaseList& list);
void add_type_cases(CaseList& list);

}  // namespace tahr::conformance
