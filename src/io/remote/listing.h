#pragma once

#include "io/discovery.h"

namespace stoker {

/// Adds the files that a URL names, by the rules for a local source. Returns whether there was any.
bool find_remote_files(const std::string& url, const RemoteObject& origin, Underscores underscores,
                       Listings& listings, Discovery& found);

}  // namespace stoker
