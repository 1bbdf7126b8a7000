#include "dataset/records/tar_splits.h"

#include "base/text.h"
#include "dataset/split_names.h"
#include "io/file_names.h"
#include "stoker/error.h"

namespace stoker {
namespace {

std::string_view kind_of_shard(std::string_view path) {
  std::optional<SplitName> split = split_of_file(name_of(path));
  if (!split || split->word.empty()) split = split_of_folder(name_of(folder_of(path)));
  return split ? split->kind() : "";
}

}  // namespace

void TarSplits::add(const std::string& shard, std::string_view member) {
  const std::string_view own_kind = kind_of_shard(shard);
  std::string parent;
  for (size_t begin = 0, end = member.find('/'); end != std::string_view::npos;
       begin = end + 1, end = member.find('/', begin)) {
    const std::string_view folder = member.substr(begin, end - begin);
    if (folder.empty() || folder == ".") continue;
    Siblings& siblings = siblings_[{own_kind, parent}];
    parent += concat(folder, "/");
    const std::optional<SplitName> split = split_of_folder(folder);
    if (!split) {
      siblings.has_others |= !is_extra_split(folder);
      continue;
    }
    const std::string where = concat(quote_path(shard), ": member ", quote(member));
    siblings.kinds.try_emplace(split->kind(), where);
    if (split->name.substr(0, split->name.find_last_not_of("0123456789-_") + 1) == split->word) {
      siblings.plain_kinds.try_emplace(split->kind(), where);
      return;  // Below a split, "train" is a class.
    }
  }
}

void TarSplits::verify() const {
  for (const auto& [parent, siblings] : siblings_) {
    const auto& kinds = siblings.has_others ? siblings.plain_kinds : siblings.kinds;
    if (kinds.size() < 2) continue;
    throw DataError(
        concat(kinds.begin()->second, " and ", kinds.rbegin()->second,
               " are of different splits, which would be mixed. split= chooses among ",
               "files, and not among their members: give each split shards of its own, ",
               "such as train-0.tar, or pass split='all'"));
  }
}

}  // namespace stoker
