#include "tahr/backends/pjrt/hosts.h"

#include <unistd.h>

#include <cstdio>
#include <cstring>
#include <map>

#include "tahr/core/job.h"
#include "tahr/core/pod.h"
#include "tahr/core/rank_waits.h"
#include "tahr/core/text.h"

namespace tahr::pjrt {
namespace {

/// A message is a batch, of which each host gives its rows. A program that only returns it gives each host all of them.
class PodOfDevices : public job::Pod {
 public:
  PodOfDevices(const DeviceGroup& group, std::shared_ptr<Backend> backend)
      : Pod(group.first / group.size(), group.job_size() / group.size()),
        devices_(group.size()),
        backend_(std::move(backend)) {}

  std::optional<std::string> gather(std::string_view own, double patience) override {
    const int64_t words = std::ssize(own) / (4 * devices_) + 1;
    const Array batch = Array::zeros({size * devices_, words}, DType::UInt32);
    const size_t share = batch.byte_count() / size;
    std::memcpy(batch.bytes() + rank * share, own.data(), own.size());
    const BufferPtr result = program_for(batch).run({backend_->upload(batch, Placement::Batch)}).front();
    if (!job::wait_until([&] { return dynamic_cast<const ShardedBuffer&>(*result).is_ready(); }, patience))
      return std::nullopt;
    const Array all = result->read();
    std::string messages;
    for (int host = 0; host < size; ++host)
      messages.append(reinterpret_cast<const char*>(all.bytes()) + host * share, own.size());
    return messages;
  }

 private:
  Executable& program_for(const Array& batch) {
    std::unique_ptr<Executable>& program = programs_[batch.size()];
    if (!program) {
      const Tensor rows = parameter({batch.dtype(), batch.shape()});
      program = backend_->compile({.graph = {{rows}, {rows}}, .placements = {Placement::Batch}, .name = "meeting"});
    }
    return *program;
  }

  const int64_t devices_;
  const std::shared_ptr<Backend> backend_;
  std::map<int64_t, std::unique_ptr<Executable>> programs_;
};

}  // namespace

void order_by_launcher(DeviceGroup& group) {
  const std::vector<int> own = group.ids;
  const std::string all = job::gather(sprint("opening {}", count_of(own.size(), "device")),
                                      {reinterpret_cast<const char*>(own.data()), own.size() * sizeof(int)});
  group.ids.resize(own.size() * job::size());
  std::memcpy(group.ids.data(), all.data(), all.size());
  group.first = job::rank() * group.size();
}

void order_by_plugin(DeviceGroup& group) {
  const int own = std::exchange(group.ids, {}).front();
  for (const std::vector<int>& host : group.client->ids_by_host()) {
    if (std::ssize(host) < group.size()) {
      fail<DeviceError>("Another host of the pod has only {}. Ask for no more than that.",
                        count_of(host.size(), "device"));
    }
    if (host.front() == own) group.first = group.job_size();
    group.ids.insert(group.ids.end(), host.begin(), host.begin() + group.size());
  }
}

void join_as_pod(const DeviceGroup& group, std::shared_ptr<Backend> backend) {
  job::join(std::make_unique<PodOfDevices>(group, std::move(backend)));
  char host[256]{};
  gethostname(host, sizeof host - 1);
  // A cloud numbers its workers in another order, and users must know where to find their files.
  const std::string_view role =
      job::rank() == 0 ? "It prints, and writes the files" : "Rank 0 prints, and writes the files";
  std::fputs(
      sprint("tahr: {} is rank {} of this pod's {} hosts. {}.\n", &host[0], job::rank(), job::size(), role).c_str(),
      stderr);
}

}  // namespace tahr::pjrt
