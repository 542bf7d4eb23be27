#include "tahr/backends/cpu/workspace.h"

#include <set>
#include <vector>

#include "tahr/core/engine_lock.h"
#include "tahr/core/memory.h"

namespace tahr::cpu {
namespace {

struct Arena {
  std::multiset<size_t> claims;
  std::vector<Workspace::Block> idle;

  void drop_oversized() {
    std::erase_if(idle, [&](const Workspace::Block& block) { return claims.empty() || block.size > *claims.rbegin(); });
  }
};

/// Never destroyed, since programs may outlive `main`.
Arena& arena() {
  static Arena& instance = *new Arena;
  return instance;
}

}  // namespace

Workspace::Workspace(size_t bytes) : bytes_(bytes) {
  const EngineLock lock;
  arena().claims.insert(bytes);
}

Workspace::~Workspace() {
  const EngineLock lock;
  arena().claims.erase(arena().claims.find(bytes_));
  arena().drop_oversized();
}

Workspace::Loan::Loan(const Workspace& claim) {
  if (std::vector<Block>& idle = arena().idle; !idle.empty()) {
    block_ = std::move(idle.back());
    idle.pop_back();
  }
  if (block_.memory && block_.size >= claim.bytes_) return;
  block_.memory.reset();
  block_ = {allocate_bytes(claim.bytes_), claim.bytes_};
}

Workspace::Loan::~Loan() {
  arena().idle.push_back(std::move(block_));
  arena().drop_oversized();
}

}  // namespace tahr::cpu
