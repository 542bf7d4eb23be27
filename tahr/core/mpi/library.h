#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "tahr/core/mpi/launch.h"

namespace tahr::mpi {

/// The part of MPI that tahr uses, over either of its two binary interfaces: MPICH's and Open MPI's. It is loaded only
/// under a launcher, so nothing else needs it.
class Library {
 public:
  /// A transfer that has begun.
  using Request = intptr_t;

  /// Throws a DeviceError if there is none.
  static std::unique_ptr<Library> load();

  virtual ~Library() = default;

  /// False where it surely can't join a job that was started so.
  virtual bool understands(Launch::Protocol protocol) const = 0;

  virtual bool has_initialized() const = 0;
  virtual bool has_finalized() const = 0;
  virtual void initialize() = 0;
  virtual void finalize() = 0;
  virtual void abort(int status) = 0;
  virtual int rank() const = 0;
  virtual int size() const = 0;

  /// Comes before any transfer, and keeps tahr's apart from those of the program's other libraries.
  virtual void open_channel() = 0;

  virtual Request start_gather(std::string_view own, char* all) = 0;
  virtual Request start_sum(std::span<uint32_t> words, bool as_floats) = 0;
  virtual Request start_send(std::string_view message, int rank) = 0;

  /// Whether the transfer has ended. After that, the request is spent.
  virtual bool test(Request request) = 0;

  /// A message from any rank, if one has come.
  virtual std::optional<std::string> receive() = 0;
};

}  // namespace tahr::mpi
