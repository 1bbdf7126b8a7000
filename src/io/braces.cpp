#include "io/braces.h"

#include <algorithm>
#include <optional>
#include <stdexcept>
#include <vector>

#include "base/text.h"

namespace stoker {
namespace {

constexpr size_t kNone = std::string::npos;

/// Where the brace at `open` is closed, and the parts between its own commas.
std::pair<size_t, std::vector<std::string>> read_braces(const std::string& text, size_t open) {
  std::vector<std::string> parts(1);
  for (size_t i = open + 1, depth = 0; i < text.size(); ++i) {
    if (text[i] == '}' && depth == 0) return {i, parts};
    depth += (text[i] == '{' ? 1 : 0) - (text[i] == '}' ? 1 : 0);
    if (text[i] == ',' && depth == 0) {
      parts.emplace_back();
    } else {
      parts.back() += text[i];
    }
  }
  return {kNone, {}};
}

struct Numbers {
  uint64_t first;
  uint64_t last;
  size_t width;
};

std::optional<Numbers> read_range(std::string_view text) {
  const size_t dots = text.find("..");
  if (dots == kNone) return std::nullopt;
  const std::optional<int64_t> first = parse_integer(text.substr(0, dots));
  const std::optional<int64_t> last = parse_integer(text.substr(dots + 2));
  if (!first || !last || *first < 0 || *first > *last) return std::nullopt;
  return Numbers{static_cast<uint64_t>(*first), static_cast<uint64_t>(*last), dots};
}

/// A range ends at the first number that is missing, but nothing would end a product of lists.
void check_size(const std::string& source) {
  constexpr uint64_t kMostPaths = 65'536;
  constexpr ptrdiff_t kMostBraces = 64;
  uint64_t paths = std::ranges::count(source, '{') > kMostBraces ? UINT64_MAX : 1;
  for (size_t open = source.find('{'); open != kNone && paths <= kMostPaths;
       open = source.find('{', open + 1))
    paths *= std::max<size_t>(read_braces(source, open).second.size(), 1);
  if (paths > kMostPaths) {
    throw std::invalid_argument(concat(
        quote_path(source), ": its braces stand for too many paths; use a wildcard or a list"));
  }
}

struct Expansion {
  /// `text` is settled before `from`.
  void expand(const std::string& text, size_t from, bool may_match_nothing) const {
    const size_t open = text.find('{', from);
    if (open == kNone) return visit(text, may_match_nothing && !has_range);
    const auto [close, parts] = read_braces(text, open);
    const std::optional<Numbers> range = parts.size() == 1 ? read_range(parts[0]) : std::nullopt;
    // Ranges name many remote shards, which should not cost a further request.
    const bool is_asked = !range || text.find("://") == kNone;
    if ((!range && parts.size() < 2) || (is_asked && exists(text.substr(0, text.find('/', close)))))
      return expand(text, open + 1, may_match_nothing);
    const std::string head = text.substr(0, open);
    const std::string tail = text.substr(close + 1);
    if (!range) {
      for (const std::string& part : parts)
        expand(concat(head, part, tail), open, head.find_first_of("*?[") != kNone);
      return;
    }
    for (uint64_t i = range->first; i <= range->last; ++i) {
      const std::string number = concat(i);
      const std::string zeros(range->width - std::min(range->width, number.size()), '0');
      Expansion{exists, visit, true}.expand(concat(head, zeros, number, tail), open, false);
    }
  }

  const std::function<bool(const std::string&)>& exists;
  const std::function<void(const std::string&, bool)>& visit;
  bool has_range = false;
};

}  // namespace

void expand_braces(const std::string& source, const std::function<bool(const std::string&)>& exists,
                   const std::function<void(const std::string&, bool)>& visit) {
  check_size(source);
  Expansion{exists, visit}.expand(source, 0, false);
}

}  // namespace stoker
