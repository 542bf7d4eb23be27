#pragma once

#include <cstdlib>
#include <string>

namespace tahr::pjrt {

/// Gives a plugin a default for an environment variable, and takes it back before another library can see it.
class ScopedSetting {
 public:
  ScopedSetting(const char* name, const std::string& value) : name_(name), is_ours_(!std::getenv(name)) {
    if (is_ours_) setenv(name, value.c_str(), 1);
  }
  ScopedSetting(const ScopedSetting&) = delete;
  ~ScopedSetting() {
    if (is_ours_) unsetenv(name_);
  }

 private:
  const char* name_;
  bool is_ours_;
};

}  // namespace tahr::pjrt
