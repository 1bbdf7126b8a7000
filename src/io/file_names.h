#pragma once

#include <string>
#include <string_view>

// What the name of a file or folder says about it.
namespace stoker {

/// The parts of a path after and before its last slash.
inline std::string_view name_of(std::string_view path) { return path.substr(path.rfind('/') + 1); }
inline std::string_view folder_of(std::string_view path) {
  return path.substr(0, path.find('/') == std::string_view::npos ? 0 : path.rfind('/'));
}

/// The deepest folder that holds all the files.
template <class Files>
std::string_view common_folder(const Files& files) {
  std::string_view common = folder_of(files.front().path);
  for (const auto& file : files) {
    while (!common.empty() && !(file.path.starts_with(common) && file.path[common.size()] == '/'))
      common = folder_of(common);
  }
  return common;
}

/// Whether the name is that of an image, in a format that can be decoded or not.
bool has_image_extension(std::string_view path);
/// Whether it is that of a Parquet, TFRecord or tar file.
bool has_data_extension(std::string_view path);

/// Whether it is hidden, a checksum or an index, or belongs to an operating system or a file
/// server.
bool is_housekeeping(std::string_view name);
/// Whether it is that of a backup, or of a copy that is still being written.
bool is_spare_copy(std::string_view name);
/// Whether a file of this name describes a dataset, as a README or a manifest does.
bool is_side_file(std::string_view name);

/// Turns each "%41" into its byte.
std::string percent_decoded(std::string_view text);

}  // namespace stoker
