#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <functional>
#include <string>
#include <vector>

#include "tahr/core/array.h"
#include "tahr/core/log.h"

namespace tahr::testing {

/// The same shape, and no element further off than `tolerance` times the largest finite one in `expected` (or
/// times `least_scale`, if that is more). NaNs and infinities must match.
::testing::AssertionResult close(const Array& actual, const Array& expected, double tolerance = 1e-5,
                                 double least_scale = 1e-6);

/// Whether `action` throws an InputError whose message holds every one of `parts`.
::testing::AssertionResult refuses(const std::function<void()>& action, const std::vector<std::string>& parts);

/// Seeded data: normal floats, and whole numbers below `limit`.
Array random_floats(const Shape& shape, uint32_t seed, DType dtype = DType::Float32);
Array random_ints(const Shape& shape, int64_t limit, uint32_t seed);

/// Collects warnings while it lives.
class Warnings {
 public:
  Warnings();
  ~Warnings();

  std::vector<std::string> messages;

 private:
  WarningHandler outer_;
};

/// Sets an environment variable until the end of the scope.
class Setting {
 public:
  Setting(const char* name, const std::string& value) : name_(name), outer_(environment(name)) {
    setenv(name, value.c_str(), 1);
  }
  Setting(const Setting&) = delete;
  ~Setting() { outer_.empty() ? unsetenv(name_) : setenv(name_, outer_.c_str(), 1); }

 private:
  const char* name_;
  std::string outer_;
};

/// An empty folder that is removed with its contents at the end of the scope.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const std::string& path() const { return path_; }
  std::string operator/(const std::string& name) const { return path_ + "/" + name; }

 private:
  std::string path_;
};

/// A file's bytes.
std::string contents(const std::string& path);

}  // namespace tahr::testing
