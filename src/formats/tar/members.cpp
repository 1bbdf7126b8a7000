#include "formats/tar/members.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/text.h"
#include "io/byte_stream.h"

namespace stoker::tar {
namespace {

constexpr uint64_t kLargestSize = uint64_t{1} << 48;
constexpr uint64_t kLongestExtension = kMiB;
constexpr size_t kChecksumAt = 148;

std::string_view text_at(const Block& block, size_t offset, size_t length) {
  const std::string_view text(reinterpret_cast<const char*>(&block[offset]), length);
  return text.substr(0, text.find('\0'));
}

std::optional<uint64_t> parse_field(std::string_view text, int base) {
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  text = text.substr(0, text.find(' '));
  return text.empty() ? 0 : parse_number<uint64_t>(text, base);
}

uint64_t checked_size(std::optional<uint64_t> size) {
  if (!size || *size > kLargestSize) throw Malformed("a header has an impossible size");
  return *size;
}

uint64_t size_in(const Block& header) {
  constexpr size_t kSizeAt = 124;
  constexpr size_t kSizeBytes = 12;
  if (header[kSizeAt] != 0x80)
    return checked_size(parse_field(text_at(header, kSizeAt, kSizeBytes), 8));
  uint64_t size = 0;
  for (size_t i = 1; i < kSizeBytes; ++i) size = checked_size(size * 256 + header[kSizeAt + i]);
  return size;
}

std::string name_in(const Block& header) {
  const std::string_view name = text_at(header, 0, 100);
  // GNU's headers, whose mark is "ustar ", keep other things where POSIX has the folder.
  const std::string_view folder =
      text_at(header, 257, 6) == "ustar" ? text_at(header, 345, 155) : "";
  return concat(folder, folder.empty() ? "" : "/", name);
}

/// What headers of their own say about the member that follows them.
struct Extensions {
  std::optional<std::string> name;
  std::optional<uint64_t> size;

  /// Each record is "LENGTH KEY=VALUE\n".
  void read_pax(std::string_view text) {
    while (!text.empty() && text[0] != '\0') {
      const size_t space = text.find(' ');
      const size_t equals = text.find('=');
      const uint64_t length = parse_field(text.substr(0, space), 10).value_or(0);
      if (length > text.size() || space > equals || equals == std::string_view::npos ||
          equals + 2 > length) {
        throw Malformed("a pax header is damaged");
      }
      const std::string_view key = text.substr(space + 1, equals - space - 1);
      const std::string_view value = text.substr(equals + 1, length - equals - 2);
      if (key == "path") name = value;
      if (key == "size") size = checked_size(parse_field(value, 10));
      if (key.starts_with("GNU.sparse.")) throw Malformed("sparse members are not supported");
      text.remove_prefix(length);
    }
  }
};

}  // namespace

bool is_header(const Block& block) {
  const auto* const field = &block[kChecksumAt];
  const uint64_t sum = std::accumulate(block.begin(), block.end(), uint64_t{8} * ' ') -
                       std::accumulate(field, field + 8, uint64_t{0});
  return parse_field(text_at(block, kChecksumAt, 8), 8) == sum;
}

std::string Members::read_text(uint64_t offset, uint64_t size) {
  if (size > kLongestExtension) throw Malformed("an extended header is too large");
  std::string text(size, '\0');
  if (input_(offset, size, reinterpret_cast<uint8_t*>(text.data())) < size) throw CutOff();
  return text;
}

std::optional<Member> Members::next() {
  constexpr size_t kKindAt = 156;
  Extensions extensions;
  end_marks_.clear();
  for (uint64_t begin = offset_;;) {
    Block header{};
    const uint64_t found = input_(offset_, kBlockBytes, header.data());
    if (found == 0) return std::nullopt;
    if (found < kBlockBytes) throw CutOff();
    // Archives that were joined have end marks between them.
    if (header == Block{}) {
      if (end_marks_.empty() || end_marks_.back().end != offset_)
        end_marks_.push_back({offset_, 0});
      end_marks_.back().end = begin = offset_ += kBlockBytes;
      continue;
    }
    if (!is_header(header))
      throw Malformed("a header's checksum is wrong: the file is damaged or not tar");

    const char kind = static_cast<char>(header[kKindAt]);
    const bool is_extension = std::string_view("xgLK").find(kind) != std::string_view::npos;
    const uint64_t size = kind == '5'                        ? 0
                          : is_extension || !extensions.size ? size_in(header)
                                                             : *extensions.size;
    const uint64_t data = offset_ + kBlockBytes;
    if (kind == 'x') extensions.read_pax(read_text(data, size));
    if (kind == 'L') extensions.name = read_text(data, size).c_str();  // NOLINT(*-string-cstr)
    if (!is_extension) {
      std::string name = std::exchange(extensions, {}).name.value_or(name_in(header));
      if (kind == '1' || kind == '2' || kind == 'S') {
        throw Malformed(concat("member ", quote(name),
                               " is a link or sparse, and so lacks its data: ",
                               "make the archive with --dereference --hard-dereference"));
      }
      if ((kind == '0' || kind == '\0' || kind == '7') && !name.ends_with('/')) {
        offset_ = data + round_up(size, kBlockBytes);
        return Member{std::move(name), begin, data, size};
      }
      begin = data + round_up(size, kBlockBytes);
    }
    offset_ = data + round_up(size, kBlockBytes);
  }
}

}  // namespace stoker::tar
