#include <array>
#include <utility>

#include "base/portable.h"
#include "io/decompressors.h"
#include "io/lz77.h"

namespace stoker {
namespace {

enum Kind : uint8_t { kLiteral, kCopy1, kCopy2, kCopy4 };

constexpr uint32_t kLongestInlineLiteral = 60;
constexpr uint32_t kShort = 16;
constexpr uint32_t kLongestCopy = 64;

/// What a tag byte says, arranged so that literals and copies take the same path.
struct Tag {
  uint16_t offset_mask;  // Of the two bytes after the tag.
  uint16_t offset_high;
  uint8_t length;
  /// The least offset that the quick path can take. Too large for any, if it takes no such element.
  uint32_t least_offset;
};

constexpr std::array<Tag, 256> kTags = [] {
  std::array<Tag, 256> tags{};
  for (uint32_t byte = 0; byte < 256; ++byte) {
    Tag& tag = tags[byte];
    const uint32_t kind = byte & 3;
    tag.length = static_cast<uint8_t>(kind == kCopy1 ? 4 + ((byte >> 2) & 7) : 1 + (byte >> 2));
    if (kind == kCopy1) tag.offset_high = static_cast<uint16_t>(byte >> 5 << 8);
    if (kind != kLiteral) tag.offset_mask = kind == kCopy1 ? 0xff : 0xffff;
    tag.least_offset = kind == kLiteral ? 0 : tag.length;
    if (kind == kCopy4 || (kind == kLiteral && tag.length > kLongestInlineLiteral))
      tag.least_offset = UINT32_MAX;
  }
  return tags;
}();

/// Numeric pages are mostly very short elements in no predictable order, so this takes them
/// without a branch on their kind. Stops at a long literal, an odd copy, and near either end.
void copy_short_elements(Bytes& input, Output& output) {
  // Any tag is first read as a literal's, which may be 64 bytes long.
  constexpr size_t kLookAhead = 66;
  if (input.size() <= kLookAhead) return;
  const uint8_t* in = input.data();
  const uint8_t* const in_limit = in + input.size() - kLookAhead;
  const uint8_t* const history = output.history;
  uint8_t* out = output.at;
  uint8_t* const out_end = output.end;
  uint64_t byte = *in;
  while (in < in_limit && out_end - out >= kLongestCopy) {
    const Tag& tag = kTags[byte];
    const uint64_t offset = (load<uint16_t>(in + 1) & tag.offset_mask) | tag.offset_high;
    if (offset < tag.least_offset || offset > static_cast<uint64_t>(out - history)) break;
    const uint64_t kind = byte & 3;
    const uint64_t literal_length = (byte >> 2) + 1;
    // Both candidates for the next tag are loaded before the choice, which shortens the chain.
    const uint8_t* from = out - offset;
    const uint8_t* next = in + 1 + kind;
    byte = *next;
    const uint8_t* const literal = in + 1;
    const uint8_t* const after_literal = literal + literal_length;
    const uint64_t byte_after_literal = *after_literal;
#ifdef __x86_64__
    // Compilers turn the portable form into a branch, which is mispredicted half the time.
    asm("test %3, %3\n\tcmovz %4, %0\n\tcmovz %5, %1\n\tcmovz %6, %2"
        : "+&r"(byte), "+&r"(next), "+&r"(from)
        : "r"(kind), "r"(byte_after_literal), "r"(after_literal), "r"(literal)
        : "cc");
#else
    byte = kind == kLiteral ? byte_after_literal : byte;
    next = kind == kLiteral ? after_literal : next;
    from = kind == kLiteral ? literal : from;
#endif
    store(out, load<std::array<uint8_t, kShort>>(from));
    if (tag.length > kShort)
      store(out + kShort, load<std::array<uint8_t, kLongestCopy - kShort>>(from + kShort));
    out += tag.length;
    in = next;
  }
  input = input.subspan(static_cast<size_t>(in - input.data()));
  output.at = out;
}

class Snappy final : public Decompressor {
 public:
  void reset(uint64_t /*stored*/, uint64_t size) override {
    size_ = size;
    written_ = literal_ = match_ = 0;
    started_ = false;
  }

  void run(Bytes& input, Output& output) override {
    if (!std::exchange(started_, true)) input = input.subspan(pass_snappy_preamble(input, size_));
    const uint8_t* const first = output.at;
    while (true) {
      if (literal_ > 0) copy_literal(literal_, input, output);
      if (match_ > 0) {
        if (offset_ > static_cast<uint64_t>(output.at - output.history)) {
          if (offset_ <= written_ + static_cast<uint64_t>(output.at - first)) throw FarReference();
          throw Malformed("Snappy: a copy reaches before the start of the data");
        }
        copy_match(match_, offset_, output);
      }
      if (literal_ > 0 || match_ > 0) break;
      copy_short_elements(input, output);
      if (!read_element(input)) break;
    }
    written_ += static_cast<uint64_t>(output.at - first);
  }

  uint64_t literal_left() const override { return literal_; }
  void pass_literal(uint64_t count) override {
    literal_ -= count;
    written_ += count;
  }

  bool at_boundary() const override { return literal_ == 0 && match_ == 0; }

 private:
  /// Returns false if the input does not hold the element's whole header.
  bool read_element(Bytes& input) {
    if (input.empty()) return false;
    const Tag& tag = kTags[input[0]];
    const uint32_t kind = input[0] & 3;
    uint32_t extra = kind == kCopy4 ? 4 : kind;
    if (kind == kLiteral && tag.length > kLongestInlineLiteral) {
      extra = tag.length - kLongestInlineLiteral;
    }
    if (input.size() <= extra) return false;
    uint64_t number = 0;
    for (uint32_t i = 0; i < extra; ++i) number |= uint64_t{input[1 + i]} << (8 * i);
    input = input.subspan(1 + extra);
    if (kind == kLiteral) {
      literal_ = extra == 0 ? tag.length : number + 1;
    } else {
      match_ = tag.length;
      offset_ = number | tag.offset_high;
      if (offset_ == 0) throw Malformed("Snappy: a copy has no offset");
    }
    return true;
  }

  uint64_t size_ = 0;
  uint64_t written_ = 0;
  uint64_t literal_ = 0;
  uint64_t match_ = 0;
  uint64_t offset_ = 0;
  bool started_ = false;
};

}  // namespace

uint32_t pass_snappy_preamble(Bytes head, uint64_t size) {
  ByteCursor cursor(head);
  if (cursor.varint() != size) throw Malformed("Snappy: the length differs from the header's");
  return static_cast<uint32_t>(cursor.position());
}

SnappyStart read_snappy_start(Bytes stream, uint64_t size) {
  ByteCursor cursor(stream);
  cursor.take(pass_snappy_preamble(stream, size));
  const SnappyStart elements{static_cast<uint32_t>(cursor.position()), false};
  const uint8_t byte = cursor.byte();
  if ((byte & 3) != kLiteral) return elements;
  uint64_t length = kTags[byte].length;
  if (length > kLongestInlineLiteral) {
    const Bytes number = cursor.take(length - kLongestInlineLiteral);
    length = 1;
    for (size_t i = 0; i < number.size(); ++i) length += uint64_t{number[i]} << 8 * i;
  }
  if (length != size || cursor.remaining() != size) return elements;
  return {static_cast<uint32_t>(cursor.position()), true};
}

std::unique_ptr<Decompressor> make_snappy_decompressor() { return std::make_unique<Snappy>(); }

}  // namespace stoker
