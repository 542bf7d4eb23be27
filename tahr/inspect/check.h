#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tahr/inspect/samples.h"
#include "tahr/runtime/strategy.h"

namespace tahr {

struct CheckOptions {
  /// As `Strategy` takes it; empty for the model's own. One with a count, such as "tpu:8", needn't be present.
  std::string device;
  /// Over all devices.
  int64_t batch_size = 32;
  /// For axes that the model leaves open, when there is no data.
  int64_t length = kSampleLength;
  /// Optional. Its shapes are used, and its labels and ids are checked.
  Batch data;
  /// These two count where `device` is given.
  Precision precision = Precision::Float32;
  Splitting splitting;
  /// Has the device, which must then be present, compile the step, for its own figure of the memory. For "gpu" that
  /// happens anyway, for an H100, wherever the CUDA plugin is installed.
  bool compile = false;
};

/// What one step of a model will do on a device. Costs are those of each device, estimated from the shapes.
struct CheckReport {
  enum class Place : uint8_t { Device, Host, Both };

  struct Row {
    /// "trunk/conv2d".
    std::string path;
    std::string name;
    std::string class_name;
    /// 0 for the model's own layers. A nested model's figures include those of its layers, which follow it.
    int depth = 0;
    /// The layers beside it that it takes its inputs from.
    std::vector<std::string> connected_to;
    Place place = Place::Device;
    double flops = 0;
    double weight_bytes = 0;
    /// What the layer holds when the step's memory is at its peak.
    double activation_bytes = 0;
  };

  std::string model;
  std::string device;
  int device_count = 1;
  int64_t batch_size = 0;
  /// Whether the step is the training step. If the model isn't compiled or can't train, it is the prediction step.
  bool training = false;
  std::vector<Row> layers;
  double flops = 0;
  double weight_bytes = 0;
  /// The optimizer's slots, the metrics' totals and the random generators.
  double state_bytes = 0;
  double activation_bytes = 0;
  /// What the compiler plans in all, if it was asked, and for which device.
  std::optional<double> compiled_bytes;
  std::string compiled_for;
  /// What would stop a run.
  std::vector<std::string> problems;
  /// What would slow it.
  std::vector<std::string> advice;

  double total_bytes() const { return weight_bytes + state_bytes + activation_bytes; }

  std::string str() const;
  Config to_config() const;

  /// The nested model for Graphviz, coloured by where each layer runs.
  std::string dot() const;
};

/// Traces the model's step, and doesn't run it.
CheckReport check(const Model& model, const CheckOptions& options = {});
CheckReport check(const Subject& model, const CheckOptions& options);

}  // namespace tahr
