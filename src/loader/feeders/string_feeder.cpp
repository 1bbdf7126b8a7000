#include "loader/feeders/string_feeder.h"

#include <algorithm>

namespace stoker {
namespace {

Piece as_spans(Piece piece, const uint64_t* spans) {
  piece.format = ListSpan::kFormat;
  piece.coding = Coding::kPlain;
  piece.values = {reinterpret_cast<const uint8_t*>(spans), nullptr, 8 * piece.count};
  return piece;
}

}  // namespace

bool StringFeeder::Sharing::suits(uint64_t strings, uint64_t letters) const {
  return strings > 0 && strings <= std::min(rows, span_bytes / 8) &&
         letters <= std::min<uint64_t>(kMostSharedBytes * rows, kLongList - 1);
}

bool StringFeeder::share_dictionary() {
  if (is_shared_) return true;
  const uint32_t size = dictionary_.size();
  const Bytes letters = size > 0 ? dictionary_.letters() : Bytes{};
  if (!sharing_.suits(size, letters.size())) return false;
  const uint64_t start = heap_.allocate(letters.size());
  sink_.add_items(start, letters, nullptr);
  for (uint32_t i = 0; i < size; ++i) {
    const Bytes string = dictionary_.string(i);
    buffers_.values[i] =
        ListSpan{start + (string.data() - letters.data()), static_cast<uint32_t>(string.size())}
            .pack();
  }
  sink_.add_dictionary(as_spans({.rows = size, .count = size}, buffers_.values), 0);
  return is_shared_ = true;
}

std::optional<Piece> StringFeeder::map_unread(const Entries& entries) {
  Piece piece = entries.piece;
  if (piece.coding != Coding::kDictionary || !share_dictionary()) return std::nullopt;
  piece.format = ListSpan::kFormat;
  return piece;
}

void StringFeeder::add_rows(const Entries& entries) {
  const Piece& piece = entries.piece;
  if (entries.strings != nullptr) {
    copy_strings(*entries.strings, piece.count);
  } else if (piece.count > 0 && entries.dictionary != nullptr) {
    copy_streamed_strings(entries);
  } else if (piece.count > 0) {
    if (const std::optional<Piece> shared = map_unread(entries)) return sink_.add_rows(*shared);
    DictionaryStrings strings(dictionary_, decoder_.indices(piece));
    copy_strings(strings, piece.count);
  }
  sink_.add_rows(as_spans(piece, buffers_.values));
}

// Short ones are collected first, since only then is it known how much of the heap they take.
template <class Strings>
void StringFeeder::copy_strings(Strings& strings, uint32_t count) {
  constexpr uint64_t kLongString = 4 * kKiB;
  uint64_t* const spans = buffers_.values;
  uint32_t first = 0;
  uint64_t used = 0;
  const auto pass_on = [&](uint32_t end) {
    if (used > 0) {
      const uint64_t start = heap_.allocate(used);
      sink_.add_items(start, {buffers_.items, std::exchange(used, 0)}, nullptr);
      for (uint32_t i = first; i < end; ++i) spans[i] += ListSpan{start, 0}.pack();
    }
    first = end;
  };
  for (uint32_t i = 0; i < count; ++i) {
    const uint64_t length = strings.next();
    if (length > kLongString) {
      pass_on(i);
      spans[first++] = copy_long_string(strings, length);
      continue;
    }
    if (used + length > CellWriter::kItemBytes) pass_on(i);
    strings.copy(length, buffers_.items + used);
    spans[i] = ListSpan{used, static_cast<uint32_t>(length)}.pack();
    used += length;
  }
  pass_on(count);
}

template <class Strings>
uint64_t StringFeeder::copy_long_string(Strings& strings, uint64_t length) {
  check_row_size(length);
  heap_.check_length(length);
  const uint64_t start = heap_.allocate(length);
  for (uint64_t done = 0; done < length;) {
    const Bytes part = strings.take();
    sink_.add_items(start + std::exchange(done, done + part.size()), part, nullptr);
  }
  return ListSpan{start, static_cast<uint32_t>(length)}.pack();
}

// The dictionary is read forwards, so the strings are copied in its order.
void StringFeeder::copy_streamed_strings(const Entries& entries) {
  const uint32_t* const indices = decoder_.indices(entries.piece);
  const std::span requests(reinterpret_cast<uint64_t*>(decoder_.spare()), entries.piece.count);
  for (size_t i = 0; i < requests.size(); ++i) requests[i] = uint64_t{indices[i]} << 32 | i;
  std::ranges::sort(requests);
  uint64_t span = 0;
  for (size_t i = 0; i < requests.size(); ++i) {
    if (i == 0 || requests[i] >> 32 != requests[i - 1] >> 32) {
      StringReader& strings = entries.dictionary->seek(static_cast<uint32_t>(requests[i] >> 32));
      span = copy_long_string(strings, strings.next());
    }
    buffers_.values[static_cast<uint32_t>(requests[i])] = span;
  }
}

}  // namespace stoker
