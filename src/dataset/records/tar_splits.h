#pragma once

#include <map>
#include <string>
#include <string_view>

namespace stoker {

/// Finds folders of different splits among the members of tar shards.
class TarSplits {
 public:
  void add(const std::string& shard, std::string_view member);
  /// Throws a `DataError` if there are any.
  void verify() const;

 private:
  /// The folders that lie directly in one folder.
  struct Siblings {
    /// For each kind of split, where a member of it is.
    std::map<std::string_view, std::string> kinds;
    /// Those that are named just so, as "val" and "val2017" are, and "test_tube" is not.
    std::map<std::string_view, std::string> plain_kinds;
    bool has_others = false;
  };

  /// By the split in the shard's own path, since such shards are chosen by that, and by folder.
  std::map<std::pair<std::string_view, std::string>, Siblings> siblings_;
};

}  // namespace stoker
