#include "formats/tar/grouping.h"

#include <algorithm>

#include "base/text.h"
#include "formats/tar/names.h"
#include "io/file_names.h"
#include "stoker/error.h"

namespace stoker::tar {
namespace {

/// More views or frames than are likely in a sample that has nothing else.
constexpr uint64_t kMany = 100;
/// The same where the keys may be classes: `class3`, and more likely still `cat`.
constexpr uint64_t kManyInNumberedName = 17;
constexpr uint64_t kManyInName = 9;

bool has_dot(std::string_view text) { return text.find('.') != std::string_view::npos; }

bool is_numeric(std::string_view text) {
  return has_digit(text) &&
         std::ranges::none_of(lower_case(text), [](char c) { return c >= 'a' && c <= 'z'; });
}

/// "left" of "left.jpg".
std::string_view infix_of(std::string_view extension) {
  return extension.substr(0, extension.rfind('.'));
}

bool are_disjoint(const std::set<std::string>& left, const std::set<std::string>& right) {
  return std::ranges::none_of(left, [&](const std::string& each) { return right.contains(each); });
}

}  // namespace

std::set<std::string> Sample::extensions() const {
  std::set<std::string> all;
  for (const Member& member : members) all.insert(member.extension);
  return all;
}

std::string explain_dots(std::string_view member) {
  const size_t dot = member.find('.', member.rfind('/') + 1);
  return concat("a name is split at its first dot, so ", quote(member), " is column ",
                quote(lower_case(member.substr(dot + 1))), " of the row ",
                quote(member.substr(0, dot)), ". If each such file is a sample, replace the dots ",
                "before its extension, or unpack the images and open their folder");
}

bool KeyHistory::completes_earlier(const Sample& sample) {
  const std::set<std::string>& ours = *extension_sets_.insert(sample.extensions()).first;
  const std::set<std::string>& earlier =
      *seen_.emplace(std::hash<std::string>()(sample.key), &ours).first->second;
  return &earlier != &ours &&
         (std::min(earlier.size(), ours.size()) == 1 || are_disjoint(earlier, ours));
}

std::string Grouping::Example::describe() const {
  return concat(quote_path(path), ": member ", quote(member));
}

void Grouping::note_key(const std::string& key) {
  if (samples_ == 0) first_key_ = key;
  const auto [ours, theirs] = std::ranges::mismatch(first_key_, key);
  has_numbered_keys_ |= has_digit({ours, first_key_.end()}) || has_digit({theirs, key.end()});
}

void Grouping::Span::add(const Span& other) {
  if (ends[0].first.empty() || other.ends[0].first < ends[0].first) ends[0] = other.ends[0];
  if (other.ends[1].first > ends[1].first) ends[1] = other.ends[1];
}

void Grouping::Span::verify_apart(const Span& other) const {
  for (size_t i = 0; i < ends.size(); ++i) {
    if (ends[i].first != other.ends[i].first) continue;
    const Example& theirs = other.ends[i].second;
    throw DataError(concat(ends[i].second.describe(), " and ", quote(theirs.member), " in ",
                           quote_path(theirs.path),
                           " would each make half a row: give the members ",
                           "of a sample one folder and one name, as in 7.jpg and 7.mask.png. If ",
                           "they are different samples, give them different names"));
  }
}

std::vector<std::string_view> Grouping::member_of_each_folder() const {
  std::vector<std::string_view> members;
  members.reserve(folders_.size());
  for (const auto& [name, folder] : folders_) members.push_back(folder.span.ends[0].second.member);
  return members;
}

void Grouping::add(const std::string& path, const Sample& sample, bool is_scattered) {
  const std::string& name = sample.members.front().name;
  note_key(sample.key);
  has_letters_in_keys_ |= !is_numeric(name_of(sample.key));
  Folder& folder = folders_[std::string(folder_of(name))];
  folder.extensions.merge(sample.extensions());
  const std::pair end(std::string(name_of(sample.key)), Example{path, name});
  folder.span.add({{end, end}});
  last_ = {path, sample};
  if (samples_++ == 0) first_ = last_;
  if (is_scattered && scattered_.empty()) {
    scattered_ = concat(Example{path, name}.describe(), " lies apart from the rest of its sample, ",
                        "and would make a row of its own: make the archive with tar --sort=name");
  }

  std::map<std::string_view, uint64_t> by_suffix;
  std::set<std::string_view> dotted_suffixes;
  size_t images = 0;
  size_t texts = 0;
  for (const Sample::Member& member : sample.members) {
    ++by_suffix[suffix_of(member.extension)];
    if (has_dot(member.extension)) dotted_suffixes.insert(suffix_of(member.extension));
    images += member.is_image ? 1 : 0;
    texts += is_text(member.extension) ? 1 : 0;
  }
  for (const Sample::Member& member : sample.members) {
    Use& use = uses_[member.extension];
    if (use.samples++ == 0) use.first = {path, member.name};
    use.siblings = std::max(use.siblings, by_suffix[suffix_of(member.extension)]);
    use.is_anchored |= by_suffix.size() > dotted_suffixes.size();
  }
  joins_images_and_text_ |= images > 0 && texts > 0;
  if (images == sample.members.size() && lone_image_.path.empty()) lone_image_ = {path, name};
  if (texts == sample.members.size() && lone_text_.path.empty()) lone_text_ = {path, name};
}

void Grouping::merge(const Grouping& shard) {
  if (shard.samples_ == 0) return;
  note_key(shard.first_key_);
  has_numbered_keys_ |= shard.has_numbered_keys_;
  has_letters_in_keys_ |= shard.has_letters_in_keys_;
  samples_ += shard.samples_;
  for (const auto& [extension, theirs] : shard.uses_) {
    Use& ours = uses_[extension];
    if (ours.samples == 0) ours.first = theirs.first;
    ours.samples += theirs.samples;
    ours.siblings = std::max(ours.siblings, theirs.siblings);
    ours.is_anchored |= theirs.is_anchored;
  }
  joins_images_and_text_ |= shard.joins_images_and_text_;
  if (lone_image_.path.empty()) lone_image_ = shard.lone_image_;
  if (lone_text_.path.empty()) lone_text_ = shard.lone_text_;

  for (const auto& [name, folder] : shard.folders_) {
    if (spans_.size() < kMany || spans_.contains(folder.extensions))
      spans_[folder.extensions].add(folder.span);
    // With the same extension, only its name tells a folder of masks from another class.
    if (name_of(name) != "images") continue;
    for (const char* const other : {"masks", "labels", "annotations"}) {
      const auto beside = shard.folders_.find(name.substr(0, name.rfind('/') + 1) + other);
      if (beside != shard.folders_.end() && beside->second.extensions == folder.extensions)
        folder.span.verify_apart(beside->second.span);
    }
  }

  if (scattered_.empty()) scattered_ = shard.scattered_;
  for (const Edge* edge : {&shard.first_, &shard.last_}) {
    const Edge& earlier = edges_.emplace(edge->sample.key, *edge).first->second;
    if (!scattered_.empty() ||
        !are_disjoint(earlier.sample.extensions(), edge->sample.extensions())) {
      continue;
    }
    scattered_ = concat(Example{edge->path, edge->sample.members.front().name}.describe(),
                        " lies apart from ", quote(earlier.sample.members.front().name), " in ",
                        quote_path(earlier.path), ", and would make a row of its own: keep all ",
                        "members of a sample in one shard");
  }
}

/// As `0007.jpg` has in `0007.cls`. Where keys are numbers, `0.txt` may be the caption of a view.
bool Grouping::has_own_label(std::string_view extension) const {
  const std::string_view infix = infix_of(extension);
  return !is_text(extension) && (uses_.contains(concat(infix, ".cls")) ||
                                 (has_letters_in_keys_ && uses_.contains(concat(infix, ".txt"))));
}

void Grouping::verify_dots() const {
  struct Family {
    uint64_t members = 0;
    /// Members whose extension is in no other sample.
    uint64_t unique = 0;
  };
  std::map<std::string_view, Family> families;
  for (const auto& [extension, use] : uses_) {
    if (!has_dot(extension)) continue;
    families[suffix_of(extension)].members += use.samples;
    families[suffix_of(extension)].unique += use.samples == 1 ? 1 : 0;
  }

  for (const auto& [extension, use] : uses_) {
    if (!has_dot(extension)) continue;
    const std::string_view infix = infix_of(extension);
    const Family& family = families[suffix_of(extension)];
    const auto plain = uses_.find(suffix_of(extension));
    const uint64_t plain_samples = plain == uses_.end() ? 0 : plain->second.samples;

    // Views and frames have the same extensions in other samples, and parts of names do not.
    const bool is_unique = use.samples == 1 && 2 * family.unique > family.members;
    const bool are_names = is_unique && family.unique >= 3 && (samples_ > 1 || has_digit(infix));
    // As `cat.0.jpg` and `dog.0.jpg` are, or `img_2024.01.05.jpg`.
    const bool are_numbered_files = is_numeric(infix) &&
                                    (use.siblings > 1 || !scattered_.empty()) &&
                                    (has_dot(infix) || (!has_numbered_keys_ && samples_ <= kMany));
    const uint64_t many = !has_letters_in_keys_ || !has_digit(infix) ? kMany
                          : has_numbered_keys_                       ? kManyInNumberedName
                                                                     : kManyInName;
    const bool is_crowded = use.siblings >= many && use.siblings > samples_;
    const bool are_samples = use.siblings > 1 && has_digit(infix) && has_own_label(extension);
    // As `photo.v2.jpg` beside `photo.jpg`, where other samples have only a `jpg`.
    const bool is_version =
        use.samples == 1 && use.siblings > 1 && has_digit(infix) && plain_samples > family.members;
    if (use.is_anchored
            ? is_unique && use.siblings >= kMany
            : are_names || are_numbered_files || is_crowded || are_samples || is_version) {
      throw DataError(
          concat(quote_path(use.first.path), ": dots in the members' names make ", samples_,
                 " row(s) of ", uses_.size(), " columns: ", explain_dots(use.first.member),
                 ". If they are views or frames, give ", "every sample the same extensions",
                 use.is_anchored ? "" : ", and a member such as KEY.json"));
    }
  }
}

void Grouping::verify_folders() const {
  for (auto left = spans_.begin(); left != spans_.end(); ++left) {
    for (auto right = std::next(left); right != spans_.end(); ++right) {
      const auto has_both = [&](const auto& each) {
        return !are_disjoint(each.first, left->first) && !are_disjoint(each.first, right->first);
      };
      if (std::ranges::none_of(spans_, has_both)) left->second.verify_apart(right->second);
    }
  }
}

void Grouping::verify() const {
  verify_dots();
  if (!scattered_.empty()) throw DataError(scattered_);
  if (!joins_images_and_text_ && !lone_image_.path.empty() && !lone_text_.path.empty()) {
    throw DataError(
        concat(lone_text_.describe(), " would make a row with no image, and no image, ", "such as ",
               quote(lone_image_.member), ", would have any text: give ",
               "the members of a sample one folder and one name, as in 7.jpg and 7.txt"));
  }
  verify_folders();
  if (!uses_.empty() &&
      std::ranges::all_of(uses_, [](auto& use) { return is_container(use.first); })) {
    throw DataError(concat(uses_.begin()->second.first.describe(), " is a file of many samples, ",
                           "and would make one row: unpack the archive, and open the files in it"));
  }
}

}  // namespace stoker::tar
