#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace tahr {

[[noreturn]] void refuse_to_write(const std::string& path, std::string_view cause);

/// An empty file beside `target`, which goes with this object unless it has been renamed. While it lives, it holds the
/// lock of a second empty file, so that others can tell it from a draft whose writer was killed.
class Draft {
 public:
  /// Errors name the path `shown`. Only its owner can read a private draft.
  Draft(const std::filesystem::path& target, const std::string& shown, bool is_private);
  Draft(const Draft&) = delete;
  ~Draft();

  const std::string& path() const { return path_; }

  /// Removes the drafts beside `target` whose writers are gone, with any that a library made of them.
  static void remove_abandoned(const std::filesystem::path& target);

 private:
  void discard() const;

  std::string path_;
  int lock_ = -1;
};

}  // namespace tahr
