#pragma once

#include <deque>
#include <memory>
#include <string>

#include "tahr/backends/cpu/fusion.h"

namespace tahr::cpu {

/// Where one program's time goes. The profiles of all programs are printed to standard error when the process ends.
class Profile {
 public:
  /// Nothing unless TAHR_PROFILE is set to something other than 0.
  static std::shared_ptr<Profile> start(const std::string& program);

  explicit Profile(std::string program) : program_(std::move(program)) {}

  struct Entry {
    std::string op;
    std::string layer;
    std::string step;
    /// Of the largest operand or result.
    int64_t elements = 0;
    double seconds = 0;
    /// As Team::take_busy_threads gives it.
    double threads = 1;
  };

  /// Where to note a step's figures.
  Entry* add_step(const Group& group);
  const std::deque<Entry>& entries() const { return entries_; }

  void count_run() { ++runs_; }

  /// By op, by layer and by step. Empty if the program never ran.
  std::string str() const;

 private:
  std::string table(std::string_view title, std::string Entry::* key, double total) const;

  std::string program_;
  std::deque<Entry> entries_;
  int64_t runs_ = 0;
};

}  // namespace tahr::cpu
