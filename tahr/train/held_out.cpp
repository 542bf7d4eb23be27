#include "tahr/train/held_out.h"

#include <cmath>
#include <map>
#include <numeric>

#include "tahr/core/text.h"
#include "tahr/train/target_kinds.h"

namespace tahr {
namespace {

/// Unsorted data may well have a few rare classes only at its end, such as the words of a text.
constexpr double kMostUnseenShare = 0.1;

/// Empty unless each row of `y` stands for one class.
std::vector<int64_t> row_classes(const Array& y, const TargetKind& kind) {
  const int64_t width = y.rank() == 2 ? y.shape()[1] : 1;
  const bool is_one_hot = width > 1 && kind.labels == TargetKind::Labels::Categorical;
  if (kind.labels == TargetKind::Labels::Unknown || y.rank() > 2 || (width != 1 && !is_one_hot)) return {};
  const auto is_whole = [](float value) { return std::abs(value) < 1e9F && value == std::floor(value); };
  if (!is_one_hot && !std::ranges::all_of(y.to_vector(), is_whole)) return {};
  return kind.classes_of(y).to_vector<int64_t>();
}

/// Whether a cut after `kept` rows would leave one side without classes that are large enough to be on both.
bool cut_hides_classes(const std::vector<int64_t>& classes, int64_t kept) {
  struct Counts {
    int64_t training = 0;
    int64_t validation = 0;
  };
  const int64_t rows = std::ssize(classes);
  std::map<int64_t, Counts> counts;
  int64_t runs = 0;
  for (int64_t row = 0; row < rows; ++row) {
    ++(row < kept ? counts[classes[row]].training : counts[classes[row]].validation);
    runs += row == 0 || classes[row] != classes[row - 1] ? 1 : 0;
  }
  const bool is_sorted = runs == std::ssize(counts);
  int64_t unseen_rows = 0;
  for (const auto& entry : counts) {
    const auto [training, validation] = entry.second;
    const bool deserves_a_row = (training + validation) * (rows - kept) >= rows;
    if (is_sorted && ((training == 0 && validation > 1) || (validation == 0 && deserves_a_row))) return true;
    if (training == 0 && deserves_a_row) unseen_rows += validation;
  }
  return static_cast<double>(unseen_rows) > kMostUnseenShare * static_cast<double>(rows - kept);
}

/// The rows, ordered by how far into its own class each comes.
std::vector<int64_t> interleaved_by_class(const std::vector<int64_t>& classes) {
  std::map<int64_t, double> sizes;
  for (const int64_t label : classes) ++sizes[label];
  std::map<int64_t, double> seen;
  std::vector<double> depths;
  for (const int64_t label : classes) depths.push_back((++seen[label] - 0.5) / sizes[label]);
  std::vector<int64_t> order(classes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](int64_t row) { return depths[row]; });
  return order;
}

Batch with_rows_in_order(Batch batch, std::span<int64_t> rows) {
  std::ranges::sort(rows);
  for (Arrays* part : {&batch.x, &batch.y, &batch.sample_weight}) {
    for (Array& array : *part) array = array.take_rows(rows);
  }
  return batch;
}

}  // namespace

HeldOutSplit hold_out(const Model& model, const Batch& data, double share) {
  if (!(share > 0 && share < 1)) fail("Expected validation_split to be between 0 and 1, and got {}.", share);
  const int64_t rows = count_rows(data);
  const auto kept = static_cast<int64_t>(static_cast<double>(rows) * (1 - share));
  if (kept == 0 || kept == rows) {
    fail("A validation_split of {} leaves no row to {} on, out of {}.", share, kept == 0 ? "train" : "validate", rows);
  }
  const std::vector<TargetKind> kinds = TargetKinds(model).of(data.y.size(), data.keys.y);
  for (size_t i = 0; i < kinds.size(); ++i) {
    const std::vector<int64_t> classes = row_classes(data.y[i], kinds[i]);
    if (classes.empty() || !cut_hides_classes(classes, kept)) continue;
    std::vector<int64_t> order = interleaved_by_class(classes);
    return {with_rows_in_order(data, std::span(order).first(kept)),
            with_rows_in_order(data, std::span(order).subspan(kept))};
  }
  return {slice_rows(data, 0, kept), slice_rows(data, kept, rows)};
}

}  // namespace tahr
