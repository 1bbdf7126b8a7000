#pragma once

#include "base/archive.h"
#include "dataset/catalog.h"

namespace stoker {

inline void transfer(Archive& archive, Range& range) { archive(range.begin, range.end); }

/// A catalog of files as bytes. `listing` stands for the files that it was made from.
std::string save_metadata(const Catalog& catalog, uint64_t listing = 0);

/// Whether the bytes begin as metadata does, or did before they were cut off.
bool looks_like_metadata(std::string_view bytes);

/// Null if it is of another `listing`. Reads no file. Throws `Malformed`.
std::shared_ptr<Catalog> load_metadata(std::string_view bytes, const Stores& stores,
                                       std::optional<uint64_t> listing);

}  // namespace stoker
