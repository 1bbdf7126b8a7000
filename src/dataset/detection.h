#pragma once

#include <optional>
#include <string>

#include "io/file.h"
#include "stoker/dataset.h"

namespace stoker {

/// What a file's first bytes show it to be, if it is of any format that can be read.
std::optional<FileFormat> detect_format(const FoundFile& found);

/// That of the first file that has one.
template <class Files>
std::optional<FileFormat> first_format(const Files& files, const std::function<void()>& poll) {
  for (const FoundFile& file : files) {
    if (poll) poll();
    if (const std::optional<FileFormat> format = detect_format(file)) return format;
  }
  return std::nullopt;
}

/// A quoted pattern that finds the files of a format, for advice.
std::string_view pattern_for(FileFormat format);

/// To end a message about a file of no such format, if it looks like text; else empty.
std::string conversion_advice(const FoundFile& found);

/// Why a file of no such format cannot be read, and what to do about it.
std::string explain_unknown_format(const FoundFile& found);

}  // namespace stoker
