#pragma once

#include <functional>
#include <vector>

namespace tahr {

/// Lets the next task run, and returns when it is this one's turn again.
using PassTurn = std::function<void()>;

/// Runs each task on a thread of its own, but only one at a time, so that they may share anything. That is enough to
/// keep several devices busy, because a step returns once it is queued. If a task throws, the others are unwound.
void take_turns(const std::vector<std::function<void(const PassTurn& pass)>>& tasks);

}  // namespace tahr
