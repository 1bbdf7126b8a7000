#include "formats/tar/names.h"

#include <algorithm>
#include <initializer_list>

#include "base/text.h"

namespace stoker::tar {
namespace {

bool is_among(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

}  // namespace

std::optional<NameParts> split_name(std::string_view name) {
  const size_t base = name.rfind('/') + 1;
  const size_t dot = name.find('.', base);
  const std::string_view top = name.substr(0, name.find('/'));
  if (dot == std::string_view::npos || dot == base ||
      (top.starts_with("__") && top.ends_with("__"))) {
    return std::nullopt;
  }
  return NameParts{name.substr(0, dot), lower_case(name.substr(dot + 1))};
}

std::string_view base_of(std::string_view name) { return name.substr(name.rfind('/') + 1); }

std::string_view suffix_of(std::string_view extension) {
  return extension.substr(extension.rfind('.') + 1);
}

bool is_class(std::string_view extension) { return suffix_of(extension) == "cls"; }

bool is_text(std::string_view extension) {
  return is_among(suffix_of(extension),
                  {"cls", "csv", "json", "jsonl", "md", "rst", "tsv", "txt", "xml", "yaml", "yml"});
}

bool is_container(std::string_view extension) {
  return is_among(extension, {"parquet", "tar", "tar.gz", "tfrecord", "tfrecords", "tgz"});
}

std::optional<SplitFolder> find_split(std::string_view name) {
  for (size_t begin = 0, end = name.find('/'); end != std::string_view::npos;
       begin = end + 1, end = name.find('/', begin)) {
    const std::string folder = lower_case(name.substr(begin, end - begin));
    const bool is_training = is_among(folder, {"train", "training"});
    if (is_training || is_among(folder, {"test", "testing", "val", "valid", "validation"}))
      return SplitFolder{name.substr(0, begin), is_training};
  }
  return std::nullopt;
}

bool is_system_file(std::string_view name) {
  const std::string_view base = base_of(name);
  if (base.starts_with("._") || is_among(base, {"Thumbs.db", "desktop.ini"})) return true;
  for (std::string_view folders = name.substr(0, name.size() - base.size()); !folders.empty();) {
    const std::string_view folder = folders.substr(0, folders.find('/'));
    if (is_among(folder, {".git", ".ipynb_checkpoints", "@eaDir", "__MACOSX", "lost+found"}))
      return true;
    folders.remove_prefix(folder.size() + 1);
  }
  return false;
}

bool is_side_file(const NameParts& parts) {
  return is_text(parts.extension) && !is_class(parts.extension) &&
         is_among(lower_case(base_of(parts.key)),
                  {"annotations", "changelog", "classes", "dataset_info", "labels", "licence",
                   "license", "manifest", "metadata", "notice", "readme"});
}

}  // namespace stoker::tar
