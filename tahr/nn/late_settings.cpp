#include "tahr/nn/late_settings.h"

#include <utility>

#include "tahr/core/engine_lock.h"
#include "tahr/runtime/flag.h"

namespace tahr {
namespace {

Flag& late_settings_hold() {
  static Flag flag(true);
  return flag;
}

}  // namespace

void depend_on_late_settings() {
  const EngineLock lock;
  late_settings_hold().get();
}

void note_late_setting() {
  const EngineLock lock;
  std::exchange(late_settings_hold(), Flag(true)).set(false);
}

}  // namespace tahr
