#pragma once

#include <optional>
#include <string>
#include <string_view>

// What the names of members mean. Extensions are in lower case.
namespace stoker::tar {

struct NameParts {
  std::string_view key;
  std::string extension;
};

/// At the first dot. Nothing for a hidden file, one with no extension, or WebDataset's own
/// `__name__` members.
std::optional<NameParts> split_name(std::string_view name);

/// What follows the last slash.
std::string_view base_of(std::string_view name);
/// The last part of an extension: "png" of "seg.png".
std::string_view suffix_of(std::string_view extension);

/// Whether members with this extension are an integer, written as text.
bool is_class(std::string_view extension);
/// Whether they are text, such as labels or captions.
bool is_text(std::string_view extension);
/// Whether they hold many samples themselves.
bool is_container(std::string_view extension);

/// A folder that is named as a split.
struct SplitFolder {
  /// The path above it.
  std::string_view parent;
  bool is_training = false;
};
/// The outermost one in a member's name.
std::optional<SplitFolder> find_split(std::string_view name);

/// Whether an operating system or an editor made the file: a thumbnail, say, or a backup.
bool is_system_file(std::string_view name);
/// Whether it is named as a file that describes a whole dataset, such as a README.
bool is_side_file(const NameParts& parts);

}  // namespace stoker::tar
