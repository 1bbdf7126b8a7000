#pragma once

#include <exception>

namespace stoker {

/// Thrown when the data turns out to need more memory than its metadata showed. The loader plans
/// its memory again, and retries.
struct ReplanRequest : std::exception {};

}  // namespace stoker
