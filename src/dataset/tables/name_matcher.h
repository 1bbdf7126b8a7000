#pragma once

#include <set>
#include <string>
#include <unordered_map>
#include <unordered_set>

#include "base/text.h"

namespace stoker {

/// Tells which names in several files mean one thing. Case does not count, except among names that
/// some file has side by side.
class NameMatcher {
 public:
  void add_file(const std::set<std::string_view>& names) {
    std::unordered_map<std::string, std::string_view> seen;
    for (const std::string_view name : names) {
      const auto [other, is_new] = seen.emplace(fold_case(name), name);
      if (is_new) continue;
      distinguished_.insert(other->first);
      side_by_side_.emplace(name);
      side_by_side_.emplace(other->second);
    }
  }

  /// The same for names that mean the same.
  std::string key(std::string_view name) const {
    std::string folded = fold_case(name);
    return distinguished_.contains(folded) ? std::string(name) : folded;
  }

  /// Whether it could mean either of two names that a file has side by side.
  bool is_ambiguous(const std::string& name) const {
    return !distinguished_.empty() && distinguished_.contains(fold_case(name)) &&
           !side_by_side_.contains(name);
  }

 private:
  std::unordered_set<std::string> distinguished_;
  std::unordered_set<std::string> side_by_side_;
};

}  // namespace stoker
