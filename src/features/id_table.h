#pragma once

#include "base/random.h"
#include "base/xxh64.h"
#include "features/element.h"
#include "formats/page_slice.h"
#include "stoker/vocabulary.h"

// From an integer or a string to its id, one at a time. This defines what the id options mean.
namespace stoker {

struct Letters {
  const uint8_t* bytes;
  uint64_t length;
};

STOKER_SHARED uint64_t hash_of(__int128 integer) {
  return random_at(0, static_cast<uint64_t>(integer));
}
STOKER_SHARED uint64_t hash_of(Letters string) { return xxh64(string.bytes, string.length); }

STOKER_SHARED bool holds(const Vocabulary::Arrays& vocabulary, uint32_t id, __int128 integer) {
  return vocabulary.integers.data()[id - 1] == integer;
}

STOKER_SHARED bool holds(const Vocabulary::Arrays& vocabulary, uint32_t id, Letters string) {
  const uint64_t begin = id > 1 ? vocabulary.ends.data()[id - 2] : 0;
  if (vocabulary.ends.data()[id - 1] - begin != string.length) return false;
  const uint8_t* const known = vocabulary.letters.data() + begin;
  uint32_t differences = 0;
  for (uint64_t i = 0; i < string.length; ++i) differences |= known[i] ^ string.bytes[i];
  return differences == 0;
}

/// The index of the slot that has the value's id, or else is free for it.
template <class Value>
STOKER_SHARED uint64_t find_slot(const Vocabulary::Arrays& vocabulary, Value value) {
  const uint32_t* const slots = vocabulary.slots.data();
  const uint64_t mask = vocabulary.slots.size() - 1;
  uint64_t place = hash_of(value) & mask;
  while (slots[place] != 0 && !holds(vocabulary, slots[place], value)) place = (place + 1) & mask;
  return place;
}

/// An `IdMap` as plain data, which may be a device's.
struct IdTable {
  STOKER_SHARED uint64_t of_integer(__int128 integer) const {
    if (may_be_unfit && integer == kUnfit) return UINT64_MAX;
    integer += offset;
    if (buckets == 0) return vocabulary.integers.empty() ? 0 : look_up(integer);
    if (integer >> 64 == 0) return static_cast<uint64_t>(integer) % buckets;
    if (integer >> 64 == -1) return buckets - 1 - ~static_cast<uint64_t>(integer) % buckets;
    return static_cast<uint64_t>((integer % buckets + buckets) % buckets);
  }

  STOKER_SHARED uint64_t of_string(Letters string) const {
    if (buckets > 0) return hash_of(string) % buckets;
    return vocabulary.ends.empty() ? 0 : look_up(string);
  }

  template <class Value>
  STOKER_SHARED uint32_t look_up(Value value) const {
    return vocabulary.slots.data()[find_slot(vocabulary, value)];
  }

  __int128 offset = 0;
  uint64_t buckets = 0;
  Vocabulary::Arrays vocabulary{};
  bool may_be_unfit = false;
};

/// The bytes of a page slice of `Coding::kStrings` begin with a word for each string: where it ends
/// among the letters that follow. If the word has this bit, the string's 8 bytes are already its
/// id.
constexpr uint32_t kIsId = 1U << 31;

STOKER_SHARED uint64_t id_of_integer(const PageSlice& slice, const IdTable& ids, uint64_t bits) {
  const uint32_t spare = 64 - 8 * size_of(slice.integers);
  return ids.of_integer(number_from(slice.integers, bits << spare >> spare).integer);
}

/// The id of value number `index` in a page slice with an `id_size`. An integer has been decoded to
/// `bits`.
STOKER_SHARED uint64_t id_at(const PageSlice& slice, const IdTable& ids, uint32_t index,
                             uint64_t bits) {
  if (slice.coding != Coding::kStrings) return id_of_integer(slice, ids, bits);
  const uint8_t* const ends = slice.values.bytes;
  const uint32_t begin = index > 0 ? load<uint32_t>(ends + size_t{4} * (index - 1)) & ~kIsId : 0;
  const auto end = load<uint32_t>(ends + size_t{4} * index);
  const uint8_t* const first = ends + size_t{4} * slice.count + begin;
  if ((end & kIsId) != 0) return xxh64_steps::load_unaligned<uint64_t>(first);
  return ids.of_string({first, end - begin});
}

}  // namespace stoker
