#pragma once

#include "dataset/catalog.h"

namespace stoker {

/// Takes the cache out of `files`, should it lie among them.
void pass_over_cache(std::vector<Match>& files, const DatasetOptions& options);

/// Of the files' names, sizes and times, and of the options that decide what is read of them.
uint64_t hash_listing(const std::vector<Match>& files, const DatasetOptions& options,
                      Listings& listings);

/// The catalog in the options' cache if that is of this `listing` and is current; or else what
/// `build` gives, which is then put there. Of the processes that share a cache, one builds while
/// the others wait.
std::shared_ptr<Catalog> through_cache(uint64_t listing, const DatasetOptions& options,
                                       const std::function<bool(const Catalog&)>& is_current,
                                       const std::function<std::shared_ptr<Catalog>()>& build);

}  // namespace stoker
