#pragma once

#include <exception>
#include <string>
#include <string_view>

namespace tahr {

/// The base of everything that tahr throws.
class Error : public std::exception {
 public:
  explicit Error(std::string message) : message_(std::move(message)) {}
  const char* what() const noexcept override { return message_.c_str(); }

  /// Puts the place of the failure (a layer, an option) before the message. Only the innermost place is kept.
  void locate(std::string_view place);

 private:
  std::string message_;
  bool located_ = false;
};

/// A mistake in a call or in its data, which the caller can mend.
class InputError : public Error {
 public:
  using Error::Error;
};

/// An index that is outside its axis.
class IndexError : public InputError {
 public:
  using InputError::InputError;
};

/// A file that can't be read or written as asked.
class FileError : public InputError {
 public:
  using InputError::InputError;
};

/// A device that is missing, busy or too small for the job.
class DeviceError : public InputError {
 public:
  using InputError::InputError;
};

}  // namespace tahr
