#pragma once

#include <hdf5.h>
#include <sys/types.h>

#include <string>

namespace tahr::hdf5 {

/// A file for the HDF5 library to write to. The library can't close a file after a failed write, and then crashes at
/// the process's exit. So this tells it that each write succeeded, and keeps the error for the caller.
class Output {
 public:
  explicit Output(const std::string& path);
  Output(const Output&) = delete;
  ~Output() { close(); }

  /// Has files that are created with this access list go here. They take no lock.
  herr_t attach(hid_t access);

  void close();

  /// The first `errno`, or 0.
  int error() const { return error_; }

 private:
  friend struct Driver;

  void note(bool succeeded);

  int descriptor_;
  int error_ = 0;
  /// A child that was forked in the middle closes the library's files when it exits, and must not write.
  pid_t process_;
};

}  // namespace tahr::hdf5
