#pragma once

#include <array>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "formats/tfrecord/entry_predictor.h"

namespace stoker {
class Archive;
}

namespace stoker::tfrecord {

/// How much a feature holds.
struct Amount {
  /// Numbers, or bytes of strings.
  uint64_t leaves = 0;
  /// Strings and steps.
  uint64_t inner_lists = 0;
};

/// What records have shown of one feature.
struct FeatureInfo {
  std::string name;
  bool is_sequence = false;
  /// The first that was seen.
  Kind kind = Kind::kNone;
  /// Whether a record has other than one value.
  bool is_list = false;
  bool has_images = false;
  /// Over all records, and the most in any one.
  Amount total{};
  Amount most{};

  /// The levels of lists around its numbers or strings.
  uint32_t list_depth() const { return is_sequence ? 2 : is_list ? 1 : 0; }
};

/// The features of some records, which have no schema but what they hold.
class Schema {
 public:
  static constexpr size_t kMostFeatures = 1 << 16;

  const std::vector<FeatureInfo>& features() const { return features_; }
  /// The feature's place, and the schema's own copy of the name as it is spelt here.
  std::optional<Role> find(std::string_view name, bool is_sequence) const;
  uint64_t records() const { return records_; }
  bool has_images() const;
  bool is_sampled() const { return is_sampled_; }
  /// Whether a feature that the sample missed is an error. In what version 0.1 stored, it is not.
  bool refuses_unseen() const { return refuses_unseen_; }
  /// Whether the features came from other messages that happen to parse as examples.
  bool is_misread() const;
  /// The names, folded, that are spelt in several cases.
  std::set<std::string> case_variants() const;
  /// To end a message that may be due to records not having been looked at; empty if all were.
  std::string caveat() const;

  /// Returns whether the record showed anything new. Throws `Malformed`.
  bool add_record(Bytes data, Pager* pager);
  /// The same, for one that is all in memory. The predictor serves only this, until `finish`.
  bool add_record(Bytes data, EntryPredictor& predictor);
  void pass_over_record() { is_sampled_ = refuses_unseen_ = true; }
  void merge(const Schema& other);
  /// Makes one feature of those whose names differ only in case, unless they are `distinct`. Then
  /// puts them in the natural order of their names, as records have no order of their own.
  void finish(const std::set<std::string>& distinct);
  void transfer(Archive& archive);

 private:
  class Adder;

  FeatureInfo& find_or_add(std::string_view name, bool is_sequence);

  std::vector<FeatureInfo> features_;
  std::array<std::map<std::string, uint32_t, std::less<>>, 2> by_name_;  // By `is_sequence`.
  uint64_t records_ = 0;
  bool is_sampled_ = false;
  bool refuses_unseen_ = false;
};

}  // namespace stoker::tfrecord
