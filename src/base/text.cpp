#include "base/text.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <climits>
#include <clocale>
#include <cmath>
#include <cwchar>
#include <cwctype>
#include <numeric>

namespace stoker {
namespace {

int lower(char c) { return std::tolower(static_cast<unsigned char>(c)); }

size_t edit_distance(std::string_view left, std::string_view right) {
  std::vector<size_t> row(right.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char c : left) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const size_t replaced = diagonal + (lower(c) == lower(right[j - 1]) ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

/// Removes the leading digits of `text`, and returns them less their leading zeros.
std::string_view take_number(std::string_view& text) {
  const auto length = static_cast<size_t>(std::ranges::find_if_not(text, is_digit) - text.begin());
  std::string_view digits = text.substr(0, length);
  text.remove_prefix(length);
  digits.remove_prefix(std::min(digits.find_first_not_of('0'), length));
  return digits;
}

/// The bytes of the control character that `text` starts with, or 0. Unicode's own controls, line
/// separators and changes of direction count, since a terminal obeys them too.
size_t control_length(std::string_view text) {
  const auto is_within = [text](std::string_view first, std::string_view last) {
    return text.size() >= first.size() && text >= first && text.substr(0, last.size()) <= last;
  };
  if (text < " " || text[0] == '\x7f') return 1;
  if (is_within("\xc2\x80", "\xc2\x9f")) return 2;
  const bool changes_layout =
      is_within("\xe2\x80\xa8", "\xe2\x80\xae") ||  // NOLINT(misc-misleading-*)
      is_within("\xe2\x81\xa6", "\xe2\x81\xa9");    // NOLINT(misc-misleading-*)
  return changes_layout ? 3 : 0;
}

}  // namespace

bool is_one_of(std::string_view text, std::initializer_list<std::string_view> words) {
  return std::ranges::count(words, text) > 0;
}

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
  return text.substr(0, text.find_last_not_of(" \t\r\n") + 1);
}

std::string format_bytes(uint64_t bytes) {
  constexpr std::array kUnits = {"KiB", "MiB", "GiB", "TiB"};
  if (bytes < 1024) return concat(bytes, " bytes");
  double value = static_cast<double>(bytes) / 1024;
  size_t unit = 0;
  for (; value >= 1024 && unit + 1 < kUnits.size(); ++unit) value /= 1024;
  // Rounded up, so that a size quoted as needed is enough.
  const auto tenths = static_cast<uint64_t>(std::ceil(value * 10));
  return concat(tenths / 10, tenths % 10 == 0 ? "" : concat(".", tenths % 10), " ", kUnits[unit]);
}

std::string quote(std::string_view text) {
  std::string plain = "'";
  std::string escaped = "$'";
  bool has_controls = false;
  for (size_t i = 0; i < text.size(); ++i) {
    plain += text[i] == '\'' ? R"('"'"')" : text.substr(i, 1);
    const size_t length = control_length(text.substr(i));
    if (length == 0)
      escaped += concat(text[i] == '\'' || text[i] == '\\' ? "\\" : "", text.substr(i, 1));
    for (const unsigned char byte : text.substr(i, length))
      escaped += concat("\\", byte / 64, byte / 8 % 8, byte % 8);
    has_controls |= length > 0;
    i += std::max<size_t>(length, 1) - 1;
  }
  return (has_controls ? escaped : plain) + "'";
}

std::string quote_path(std::string_view path) {
  const auto is_safe = [](char c) {
    return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') ||
           std::string_view("@%+=:,./-_").find(c) != std::string_view::npos;
  };
  return !path.empty() && std::ranges::all_of(path, is_safe) ? std::string(path) : quote(path);
}

std::string nearest_names(std::string_view name, const std::vector<std::string>& names) {
  std::vector<std::pair<size_t, size_t>> ranked;
  ranked.reserve(names.size());
  for (size_t i = 0; i < names.size(); ++i) ranked.emplace_back(edit_distance(name, names[i]), i);
  std::ranges::sort(ranked);
  std::string text;
  for (size_t i = 0; i < std::min<size_t>(ranked.size(), 3); ++i) {
    text += concat(i == 0 ? "" : ", ", quote(names[ranked[i].second]));
  }
  return text;
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  return lower;
}

std::string fold_case(std::string_view text) {
  static const locale_t unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const locale_t before = uselocale(unicode);
  std::string folded;
  // NOLINTBEGIN(concurrency-mt-unsafe): each call is given a state of its own.
  for (size_t at = 0; at < text.size();) {
    std::mbstate_t state{};
    wchar_t letter = 0;
    const size_t length = std::mbrtowc(&letter, &text[at], text.size() - at, &state);
    const bool is_letter = length > 0 && length <= MB_LEN_MAX;
    std::array<char, MB_LEN_MAX> bytes{text[at]};
    const auto lowered = static_cast<wchar_t>(std::towlower(std::towupper(letter)));
    folded.append(bytes.data(), is_letter ? std::wcrtomb(bytes.data(), lowered, &state) : 1);
    at += is_letter ? length : 1;
  }
  // NOLINTEND(concurrency-mt-unsafe)
  uselocale(before);
  return folded;
}

bool natural_less(std::string_view left, std::string_view right) {
  std::string_view a = left;
  std::string_view b = right;
  while (!a.empty() && !b.empty()) {
    if (is_digit(a[0]) && is_digit(b[0])) {
      const std::string_view x = take_number(a);
      const std::string_view y = take_number(b);
      if (x != y) return x.size() != y.size() ? x.size() < y.size() : x < y;
    } else if (a[0] != b[0]) {
      return a.substr(0, 1) < b.substr(0, 1);
    } else {
      a.remove_prefix(1);
      b.remove_prefix(1);
    }
  }
  return a.empty() && b.empty() ? left < right : a.empty();
}

}  // namespace stoker
