#include "dataset/logs/live_files.h"

#include <algorithm>

#include "base/text.h"
#include "io/file_names.h"

namespace stoker {
namespace {

using Text = std::string_view;

/// Escapes stay as they are, so such a name matches no file.
Text unquoted(Text text) {
  return text.size() >= 2 && text.front() == '"' ? text.substr(1, text.size() - 2) : text;
}

/// The text of a JSON array's items, or of an object's keys and values in turn.
std::vector<Text> parts_of(Text json) {
  std::vector<Text> parts;
  bool is_in_string = false;
  for (size_t i = 0, begin = 0, depth = 0; i < json.size(); ++i) {
    const char letter = json[i];
    if (is_in_string || letter == '"') {
      is_in_string ^= letter == '"';
      i += letter == '\\' ? 1 : 0;
    } else if (letter == '{' || letter == '[') {
      if (depth++ == 0) begin = i + 1;
    } else if (const bool closes = letter == '}' || letter == ']';
               closes || letter == ',' || letter == ':') {
      if (depth == 1) {
        parts.push_back(unquoted(trimmed(json.substr(begin, i - begin))));
        begin = i + 1;
      }
      depth -= closes ? 1 : 0;
    }
  }
  return parts;
}

/// Empty if the object lacks it, or it is null.
Text member(Text object, Text key) {
  const std::vector<Text> parts = parts_of(object);
  for (size_t i = 0; i + 1 < parts.size(); i += 2) {
    if (parts[i] == key && parts[i + 1] != "null") return parts[i + 1];
  }
  return {};
}

std::vector<Text> lines_of(Text text) {
  std::vector<Text> lines;
  for (size_t begin = 0; begin < text.size(); begin += lines.back().size() + 1)
    lines.push_back(text.substr(begin, text.find('\n', begin) - begin));
  return lines;
}

}  // namespace

Names live_delta_files(const std::vector<std::string>& commits) {
  Names live;
  for (const std::string& commit : commits) {
    // A commit that gives a file a deletion vector both removes and adds it, in any order.
    Names added;
    for (const Text action : lines_of(commit)) {
      const Text mapping =
          member(member(member(action, "metaData"), "configuration"), "delta.columnMapping.mode");
      // Where a catalog owns the table, its latest commits need not be in the log.
      const Text features = member(member(action, "protocol"), "readerFeatures");
      if ((!mapping.empty() && mapping != "none") || features.find("catalog") != Text::npos)
        return {};
      live.erase(percent_decoded(member(member(action, "remove"), "path")));
      const Text add = member(action, "add");
      const std::string path = percent_decoded(member(add, "path"));
      live.erase(path);
      if (member(add, "deletionVector").empty()) added.insert(path);
    }
    live.merge(added);
  }
  return live;
}

Names live_stream_files(const std::vector<std::string>& batches) {
  Names live;
  for (const std::string& batch : batches) {
    for (const Text entry : lines_of(batch))
      live.insert(percent_decoded(name_of(member(entry, "path"))));
  }
  return live;
}

Names live_marked_files(const std::vector<std::string>& markers) {
  Names live;
  for (const std::string& marker : markers) {
    for (const Text name : parts_of(member(marker, "added"))) live.emplace(name);
  }
  for (const std::string& marker : markers) {
    for (const Text name : parts_of(member(marker, "removed"))) live.erase(std::string(name));
  }
  return live;
}

}  // namespace stoker
