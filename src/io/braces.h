#pragma once

#include <functional>
#include <string>

namespace stoker {

/// Visits "a-08" and "a-09" for "a-{08..09}", and "a" and "b" for "{a,b}", in the shell's order.
/// Braces in a name that `exists` stand for themselves. An alternative that follows a wildcard, as
/// in "*.{jpg,png}", is visited as one that may match nothing.
void expand_braces(const std::string& source, const std::function<bool(const std::string&)>& exists,
                   const std::function<void(const std::string&, bool may_match_nothing)>& visit);

}  // namespace stoker
