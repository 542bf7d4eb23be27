#pragma once

#include <memory>
#include <string>
#include <vector>

#include "tahr/backends/pjrt/client.h"
#include "tahr/backends/pjrt/diagnosis.h"
#include "tahr/graph/backend.h"

namespace tahr::pjrt {

/// The devices of one backend. Its buffers and programs share it, so that the client goes last.
struct DeviceGroup {
  std::shared_ptr<const Client> client;
  Devices devices;
  std::string name;
  /// Of the devices that a program runs on, which may be those of several hosts. This host's start at `first`.
  std::vector<int> ids;
  int first = 0;

  int size() const { return static_cast<int>(devices.size()); }
  int job_size() const { return static_cast<int>(ids.size()); }
};

using GroupPtr = std::shared_ptr<const DeviceGroup>;

/// A run, which may still be going or may have failed.
struct Run {
  std::shared_ptr<const Diagnosis> diagnosis;
  std::vector<Handle<PJRT_Event>> done;
};

/// A value with one shard on each device: its share of the rows if `has_shared_rows`, its part if it has a `split`, and
/// otherwise a copy.
struct ShardedBuffer : Buffer {
  static BufferPtr upload(const GroupPtr& group, const Array& array, Placement placement, const Sharding& split = {});

  Array read() const override;
  Sharding sharding() const override { return split; }

  /// Whether `read` would find its run ended.
  bool is_ready() const;

  GroupPtr group;
  TensorType type;
  bool has_shared_rows = false;
  Sharding split;
  std::vector<DeviceBuffer> shards;
  /// Null for an upload.
  std::shared_ptr<const Run> source;
};

}  // namespace tahr::pjrt
