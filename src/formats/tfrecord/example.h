#pragma once

#include <string_view>

#include "base/portable.h"
#include "formats/tfrecord/wire.h"

// `tf.train.Example`, and `SequenceExample`, which has the same first field. All throw `Malformed`.
namespace stoker::tfrecord {

/// Numbered as the fields of `tf.train.Feature` are.
enum class Kind : uint8_t { kNone, kBytes, kFloat, kInt64 };

std::string_view name_of(Kind kind);

/// A named feature of a record.
struct Entry {
  std::string_view name;
  /// Whether `message` is a `FeatureList`, which has a `Feature` for each step, rather than one.
  bool is_sequence = false;
  Bytes message;
};

/// A `tf.train.Feature`: a list of values of one kind.
class Values {
 public:
  explicit Values(Bytes message, Pager* pager = nullptr);

  Kind kind() const { return kind_; }

  /// Calls `take(bytes)` with each string, or with each stretch of numbers as they are stored.
  template <class Take>
  void for_each_payload(Take take) const {
    const uint64_t unpacked = kind_ == Kind::kFloat ? Fields::kFixed32 : Fields::kVarint;
    for (Fields lists(lists_, pager_); lists.next_delimited(static_cast<uint64_t>(kind_));) {
      for (Fields values(lists.payload(), pager_); values.next();) {
        if (values.number() != 1) continue;
        const bool suits = values.type() == Fields::kDelimited ||
                           (kind_ != Kind::kBytes && values.type() == unpacked);
        if (!suits) throw Malformed("a value has the wrong wire type for its list");
        if (kind_ == Kind::kFloat && values.payload().size() % 4 != 0) throw Truncated();
        take(values.payload());
      }
    }
  }

  /// Calls `take(bits)` with each number.
  template <class Take>
  void for_each_number(Take take) const {
    for_each_payload([&](Bytes payload) {
      for (ByteCursor cursor(payload); cursor.remaining() > 0;) {
        take(kind_ == Kind::kFloat ? load<uint32_t>(cursor.take(4).data()) : cursor.varint());
      }
    });
  }

  uint64_t count() const;

  /// The numbers, or the bytes of the strings.
  struct Leaves {
    uint64_t likely = 0;
    uint64_t most = 0;
  };
  /// Exact, unless that would take a pager through a long list of integers.
  Leaves measure() const;

 private:
  Kind kind_ = Kind::kNone;
  Bytes lists_;
  Pager* pager_ = nullptr;
};

Entry parse_entry(Bytes message, bool is_sequence, Pager* pager);

/// Calls `take(entry)` for each feature. If a name comes twice, the later one counts.
template <class Take>
void for_each_entry(Bytes record, Pager* pager, Take take) {
  for (Fields maps(record, pager); maps.next();) {
    if (maps.number() > 2) continue;
    if (maps.type() != Fields::kDelimited) throw Malformed("its features are not a message");
    for (Fields entries(maps.payload(), pager); entries.next_delimited(1);) {
      take(parse_entry(entries.payload(), maps.number() == 2, pager));
    }
  }
}

/// Calls `take(values)` for each step of a `FeatureList`.
template <class Take>
void for_each_step(Bytes message, Pager* pager, Take take) {
  for (Fields steps(message, pager); steps.next_delimited(1);) take(Values(steps.payload(), pager));
}

}  // namespace stoker::tfrecord
