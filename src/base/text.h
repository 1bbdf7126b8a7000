#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace stoker {

/// Joins strings and numbers. Avoids iostreams, whose locale a host program may have changed.
template <class... Parts>
std::string concat(const Parts&... parts) {
  std::string text;
  const auto append = [&text]<class Part>(const Part& part) {
    if constexpr (std::is_arithmetic_v<Part>) {
      text += std::to_string(part);
    } else {
      text += part;
    }
  };
  (append(parts), ...);
  return text;
}

/// For example "1.5 MiB".
std::string format_bytes(uint64_t bytes);

/// A name as the shell reads it back: in quotes, and with control characters escaped.
std::string quote(std::string_view text);
/// The same, but a path that needs no quotes gets none.
std::string quote_path(std::string_view path);

/// Up to three of `names` that look most like `name`, quoted and joined by commas.
std::string nearest_names(std::string_view name, const std::vector<std::string>& names);

/// Only ASCII letters change.
std::string lower_case(std::string_view text);

/// The same for UTF-8 names that differ only in case, in any alphabet.
std::string fold_case(std::string_view text);

/// Nothing unless all of the text is a decimal integer.
std::optional<int64_t> parse_integer(std::string_view text);

/// Orders "part_2" before "part_10".
bool natural_less(std::string_view left, std::string_view right);

}  // namespace stoker
