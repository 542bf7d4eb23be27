#pragma once

#include <string_view>

#include "tahr/tune/rehearsal.h"

/// All that decides a search's scores, as search.json holds it.
namespace tahr {

/// FNV-1a of the first 16 MiB, which is the same on every platform.
uint32_t stable_digest(std::string_view bytes, uint32_t hash = 2166136261);

Config search_settings(const SearchTask& task, const Config& algorithm, const Rehearsal& rehearsal, uint32_t seed);

/// Throws, with the difference and the way to go on, unless the store's search is this one. What the store didn't
/// record is no difference.
void require_same_search(const TrialStore& store, const SearchTask& task, const Rehearsal& rehearsal,
                         const Config& settings);

}  // namespace tahr
