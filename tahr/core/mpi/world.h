#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>

/// What passes between the ranks of a job. Every function but `fetch` and `publish` is called by all ranks, in one
/// order. The first call starts MPI, and throws a DeviceError if it can't.
namespace tahr::mpi {

/// How many ranks there are. This starts MPI only if the launcher hasn't said.
int world_size();

/// Each rank's bytes, one after another. All give as many. Nothing if they haven't come within `patience` seconds.
std::optional<std::string> gather(std::string_view own, double patience);

/// Replaces the words by their sums over the ranks, as float32 or as integers that wrap. The sums are there when the
/// function that it gives has returned. With `in_background`, a thread moves the data along until then.
std::function<void()> start_sum(std::span<uint32_t> words, bool as_floats, bool in_background);

/// A key-value store, which any thread of any rank may use at any time after `open_store`.
void open_store();
void publish(std::string_view key, std::string_view value);
std::optional<std::string> fetch(const std::string& key, double patience);

/// False once MPI has been ended, perhaps by another library.
bool is_running();

/// Ends MPI in good order, unless another library started it.
void finish();

/// Ends every rank. It does nothing until MPI has started.
void abort_if_started(int status);

}  // namespace tahr::mpi
