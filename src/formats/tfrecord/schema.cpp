#include "formats/tfrecord/schema.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "base/text.h"
#include "formats/image/header.h"

namespace stoker::tfrecord {
namespace {

void raise(Amount& amount, const Amount& other) {
  amount = {std::max(amount.leaves, other.leaves), std::max(amount.inner_lists, other.inner_lists)};
}

void absorb(FeatureInfo& ours, const FeatureInfo& theirs) {
  if (ours.kind == Kind::kNone) ours.kind = theirs.kind;
  ours.is_list |= theirs.is_list;
  ours.has_images |= theirs.has_images;
  ours.total = {ours.total.leaves + theirs.total.leaves,
                ours.total.inner_lists + theirs.total.inner_lists};
  raise(ours.most, theirs.most);
}

/// Adds to the feature's total, and to the most that this record may hold.
void observe(FeatureInfo& feature, const Values& values, Pager* pager, Amount& in_record) {
  const Values::Leaves leaves = values.measure();
  const uint64_t strings = values.kind() == Kind::kBytes ? values.count() : 0;
  const uint64_t inner_lists = strings + (feature.is_sequence ? 1 : 0);
  feature.total = {feature.total.leaves + leaves.likely, feature.total.inner_lists + inner_lists};
  in_record = {in_record.leaves + leaves.most, in_record.inner_lists + inner_lists};
  if (values.kind() == Kind::kNone) return;
  if (feature.kind == Kind::kNone) feature.kind = values.kind();
  feature.is_list |= (values.kind() == Kind::kBytes ? strings : leaves.likely) != 1;
  if (values.kind() != Kind::kBytes || feature.has_images) return;
  values.for_each_payload([&](Bytes value) {
    const Bytes head = value.first(std::min(value.size(), image::kSignatureBytes));
    if (pager != nullptr) pager->load(head);
    feature.has_images |= image::detect(head).has_value();
  });
}

}  // namespace

/// Adds the features of one record.
class Schema::Adder {
 public:
  Adder(Schema& schema, Pager* pager, bool& is_news)
      : schema_(schema), pager_(pager), is_news_(is_news) {}

  std::optional<Role> role_of(std::string_view name) {
    find_or_add(name, false);
    return schema_.find(name, false);
  }

  void take_single(const Role& role, uint64_t /*bits*/) {
    FeatureInfo& feature = schema_.features_[role.number];
    ++feature.total.leaves;
    if (feature.most.leaves == 0) feature.most.leaves = 1;
  }

  void take_single(const Role& role, Bytes string) {
    FeatureInfo& feature = schema_.features_[role.number];
    feature.total = {feature.total.leaves + string.size(), feature.total.inner_lists + 1};
    raise(feature.most, {string.size(), 1});
    if (!feature.has_images && image::detect(string)) is_news_ = feature.has_images = true;
  }

  void take(const Role& role, Bytes message) { add(schema_.features_[role.number], message); }
  void take_other(const Entry& entry) {
    add(find_or_add(entry.name, entry.is_sequence), entry.message);
  }

 private:
  FeatureInfo& find_or_add(std::string_view name, bool is_sequence) {
    if (const auto known = schema_.find(name, is_sequence)) return schema_.features_[known->number];
    is_news_ = true;
    return schema_.find_or_add(name, is_sequence);
  }

  void add(FeatureInfo& feature, Bytes message) {
    const auto traits = [&] {
      return std::tuple(feature.kind, feature.is_list, feature.has_images);
    };
    const auto before = traits();
    Amount in_record;
    if (feature.is_sequence) {
      for_each_step(message, pager_,
                    [&](const Values& step) { observe(feature, step, pager_, in_record); });
    } else {
      observe(feature, Values(message, pager_), pager_, in_record);
    }
    is_news_ |= traits() != before;
    raise(feature.most, in_record);
  }

  Schema& schema_;
  Pager* pager_;
  bool& is_news_;
};

std::optional<Role> Schema::find(std::string_view name, bool is_sequence) const {
  const auto& names = by_name_[is_sequence ? 1 : 0];
  const auto found = names.find(name);
  if (found == names.end()) return std::nullopt;
  return Role{found->first, found->second, features_[found->second].kind, true};
}

bool Schema::has_images() const { return std::ranges::any_of(features_, &FeatureInfo::has_images); }

// In a list of examples, each one's first entry is taken for a name, which starts with its tag.
bool Schema::is_misread() const {
  return std::ranges::any_of(features_, [](const FeatureInfo& feature) {
    return feature.kind == Kind::kNone && feature.name.starts_with('\n');
  });
}

std::set<std::string> Schema::case_variants() const {
  std::set<std::string> variants;
  for (const auto& names : by_name_) {
    std::set<std::string> seen;
    for (const auto& [name, ignored] : names) {
      if (!seen.insert(fold_case(name)).second) variants.insert(fold_case(name));
    }
  }
  return variants;
}

std::string Schema::caveat() const {
  return is_sampled_ ? " (because of the .idx files, the schema is from a sample of the records; "
                       "move them away to have it from all)"
                     : "";
}

FeatureInfo& Schema::find_or_add(std::string_view name, bool is_sequence) {
  const auto [found, is_new] = by_name_[is_sequence ? 1 : 0].emplace(name, features_.size());
  if (is_new) features_.push_back({std::string(name), is_sequence});
  if (features_.size() > kMostFeatures) {
    throw Malformed(concat("the records have more than ", kMostFeatures, " different features"));
  }
  return features_[found->second];
}

bool Schema::add_record(Bytes data, Pager* pager) {
  bool is_news = false;
  Adder adder(*this, pager, is_news);
  for_each_entry(data, pager, [&](const Entry& entry) { adder.take_other(entry); });
  ++records_;
  return is_news;
}

bool Schema::add_record(Bytes data, EntryPredictor& predictor) {
  bool is_news = false;
  predictor.walk(data, Adder(*this, nullptr, is_news));
  ++records_;
  return is_news;
}

void Schema::merge(const Schema& other) {
  for (const FeatureInfo& theirs : other.features_)
    absorb(find_or_add(theirs.name, theirs.is_sequence), theirs);
  records_ += other.records_;
  is_sampled_ |= other.is_sampled_;
  refuses_unseen_ |= other.refuses_unseen_;
}

void Schema::finish(const std::set<std::string>& distinct) {
  const auto identity = [&](const std::string& name, bool is_sequence) {
    const std::string folded = fold_case(name);
    return std::pair(distinct.contains(folded) ? name : folded, is_sequence);
  };
  std::map<std::pair<std::string, bool>, uint32_t> places;
  for (const FeatureInfo& feature : std::exchange(features_, {})) {
    const auto [place, is_new] =
        places.emplace(identity(feature.name, feature.is_sequence), features_.size());
    is_new ? features_.push_back(feature) : absorb(features_[place->second], feature);
  }
  std::ranges::sort(features_, [](const FeatureInfo& left, const FeatureInfo& right) {
    if (left.name == right.name) return !left.is_sequence && right.is_sequence;
    return natural_less(left.name, right.name);
  });
  for (uint32_t i = 0; i < features_.size(); ++i)
    places[identity(features_[i].name, features_[i].is_sequence)] = i;
  for (const bool is_sequence : {false, true}) {
    for (auto& [name, place] : by_name_[is_sequence ? 1 : 0])
      place = places[identity(name, is_sequence)];
  }
}

}  // namespace stoker::tfrecord
