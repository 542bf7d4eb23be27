#include "tahr/backends/pjrt/sharded_buffer.h"

#include <cstring>
#include <map>
#include <set>

#include "tahr/backends/pjrt/stablehlo/module.h"

namespace tahr::pjrt {
namespace {

/// One device's rows, filled up with zeros where the batch ends.
Array shard_of(const Array& array, int device, int devices) {
  const int64_t rows = array.shape()[0];
  const int64_t share = stablehlo::shard_rows(rows, devices);
  const Array own = array.rows(std::min(device * share, rows), std::min((device + 1) * share, rows));
  const int64_t missing = share - own.shape()[0];
  return missing == 0 ? own : Array::concatenate({own, Array::zeros(own.shape().with(0, missing), own.dtype())});
}

/// One device's part of a split tensor.
struct Part {
  Part(const Shape& whole, const Sharding& sharding, int device) : shape(whole), strides(whole.strides()) {
    for (size_t axis = 0; axis < whole.size(); ++axis) {
      shape[axis] /= sharding[axis].parts;
      first += sharding[axis].part_on(device) * shape[axis] * strides[axis];
      if (sharding[axis].parts > 1) last_cut = static_cast<int>(axis);
    }
  }

  /// Calls `copy(offset in the whole, offset in the part, size)`, in bytes, for each run of adjacent elements.
  template <class Copy>
  void for_each_run(DType dtype, const Copy& copy) const {
    const size_t width = byte_size(dtype);
    const size_t run_bytes = shape.from(last_cut).elements() * width;
    for (int64_t run = 0, runs = shape.sub(0, last_cut).elements(); run < runs; ++run) {
      int64_t offset = first;
      for (int64_t axis = last_cut - 1, rest = run; axis >= 0; rest /= shape[axis--])
        offset += rest % shape[axis] * strides[axis];
      copy(offset * width, run * run_bytes, run_bytes);
    }
  }

  Shape shape;
  std::vector<int64_t> strides;
  int64_t first = 0;
  int last_cut = 0;
};

Arrays parts_of(const Array& whole, const Sharding& sharding, int devices) {
  Arrays parts;
  std::map<int64_t, Array> made;
  for (int device = 0; device < devices; ++device) {
    const Part part(whole.shape(), sharding, device);
    Array& own = made[part.first];
    if (!own) {
      own = Array::empty(part.shape, whole.dtype());
      part.for_each_run(whole.dtype(), [&](size_t in_whole, size_t in_part, size_t size) {
        std::memcpy(own.bytes() + in_part, whole.bytes() + in_whole, size);
      });
    }
    parts.push_back(own);
  }
  return parts;
}

Array joined_parts(const ShardedBuffer& buffer) {
  const auto& [dtype, shape] = buffer.type;
  const Array whole = Array::empty(shape, dtype);
  std::set<int64_t> fetched;
  for (int device = 0; device < buffer.group->size(); ++device) {
    const Part part(shape, buffer.split, device);
    if (!fetched.insert(part.first).second) continue;
    const Array own = buffer.group->client->download(buffer.shards[device], {dtype, part.shape});
    part.for_each_run(dtype, [&](size_t in_whole, size_t in_part, size_t size) {
      std::memcpy(whole.bytes() + in_whole, own.bytes() + in_part, size);
    });
  }
  return whole;
}

}  // namespace

BufferPtr ShardedBuffer::upload(const GroupPtr& group, const Array& array, Placement placement, const Sharding& split) {
  const auto buffer = std::make_shared<ShardedBuffer>();
  buffer->group = group;
  buffer->type = {array.dtype(), array.shape()};
  buffer->has_shared_rows = stablehlo::is_split(array.shape(), placement, group->job_size());
  buffer->split = split;
  Arrays shards = split.empty() ? Arrays(group->size(), array) : parts_of(array, split, group->size());
  for (int device = 0; buffer->has_shared_rows && device < group->size(); ++device)
    shards[device] = shard_of(array, group->first + device, group->job_size());
  try {
    buffer->shards = group->client->upload(shards, group->devices);
  } catch (const PluginError& error) {
    raise_transfer(error, group->name, buffer->type);
  }
  return buffer;
}

bool ShardedBuffer::is_ready() const {
  return !source || std::ranges::all_of(source->done, [&](const Handle<PJRT_Event>& event) {
    return group->client->plugin().call(&PJRT_Api::PJRT_Event_IsReady, {.event = event.get()}).is_ready;
  });
}

Array ShardedBuffer::read() const {
  const Client& client = *group->client;
  try {
    if (source) {
      for (const Handle<PJRT_Event>& event : source->done) client.plugin().await(event);
    }
    if (!split.empty()) return joined_parts(*this);
    if (!has_shared_rows) return client.download(shards.front(), type);
    const TensorType share{type.dtype, type.shape.with(0, stablehlo::shard_rows(type.shape[0], group->size()))};
    Arrays parts;
    for (const DeviceBuffer& shard : shards) parts.push_back(client.download(shard, share));
    return Array::concatenate(parts).rows(0, type.shape[0]);
  } catch (const PluginError& error) {
    if (source) source->diagnosis->raise(error, "running");
    raise_transfer(error, group->name, type);
  }
}

}  // namespace tahr::pjrt
