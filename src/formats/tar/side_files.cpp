#include "formats/tar/side_files.h"

#include <algorithm>
#include <iterator>

#include "base/text.h"
#include "formats/tar/names.h"
#include "io/file_names.h"

namespace stoker::tar {
namespace {

bool is_numbered(const Sample& sample) { return has_digit(name_of(sample.key)); }

bool is_named_as_side_file(const Sample& sample) {
  const std::string_view name = name_of(sample.members.front().name);
  return is_side_file(name) || is_housekeeping(name);
}

/// Whether the name tells without its extension, as those of `README.md` and `labels.csv` do.
bool has_telling_name(const Sample& sample) {
  const std::string_view stem = name_of(sample.key);
  return is_side_file(concat(stem, ".txt")) || is_side_file(concat(stem, ".json")) ||
         is_housekeeping(concat(stem, ".json"));
}

}  // namespace

bool SideFiles::hold(const Sample& sample, Range bytes) {
  const std::string& extension = sample.members.front().extension;
  const bool is_alone = sample.members.size() == 1;
  if (is_alone && !is_class(extension) && (is_text(extension) || is_named_as_side_file(sample))) {
    const bool is_telling = has_telling_name(sample);
    if (is_telling || !is_numbered(sample)) {
      held_.emplace_back(sample, bytes);
      ++counts_[{extension, is_telling}];
      return true;
    }
  }
  ++samples_;
  numbered_ += is_numbered(sample) ? 1 : 0;
  regular_ += is_numbered(sample) || !is_alone ? 1 : 0;
  has_more_than_text_ |= !is_alone || !(is_text(extension) || is_named_as_side_file(sample));
  for (const Sample::Member& member : sample.members) {
    extensions_.insert(member.extension);
    has_images_ |= member.is_image;
  }
  return false;
}

bool SideFiles::is_data(const Sample& sample) const {
  const std::string& extension = sample.members.front().extension;
  const bool is_telling = has_telling_name(sample);
  const uint64_t alike = counts_.at({extension, is_telling});
  const bool is_column = extensions_.contains(extension);
  // Where each sample is one text, `license.txt` is a sample like the others.
  if (!has_more_than_text_ &&
      (is_column || (samples_ == 0 && counts_.contains({extension, false}))))
    return true;
  if (is_telling) return is_numbered(sample) && 2 * alike > samples_;
  if (is_column && numbered_ < samples_) return true;
  // It stands out only if most samples are of another sort.
  const uint64_t others = has_images_ && is_named_as_side_file(sample) ? samples_ : regular_;
  return alike + samples_ - others > others;
}

SideFiles::Held SideFiles::release() const {
  Held data;
  std::ranges::copy_if(held_, std::back_inserter(data),
                       [&](const auto& each) { return is_data(each.first); });
  return data;
}

}  // namespace stoker::tar
