#pragma once

#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "formats/tar/grouping.h"
#include "stoker/dataset.h"

namespace stoker::tar {

/// Tells the files that describe a shard from its samples. A name is not enough: `make.py` is no
/// data beside numbered images, but it is among other programs.
class SideFiles {
 public:
  using Held = std::vector<std::pair<Sample, Range>>;

  /// Takes every sample of the shard. Returns whether it is held back, as it may be a side file.
  bool hold(const Sample& sample, Range bytes);
  /// Those that the whole shard shows to be data.
  Held release() const;
  uint64_t held() const { return held_.size(); }

 private:
  bool is_data(const Sample& sample) const;

  Held held_;
  /// By extension, and by whether the rest of the name is that of a side file.
  std::map<std::pair<std::string, bool>, uint64_t> counts_;

  // Of the samples that were not held back.
  std::set<std::string> extensions_;
  uint64_t samples_ = 0;
  uint64_t numbered_ = 0;
  /// Numbered, or of several members.
  uint64_t regular_ = 0;
  bool has_images_ = false;
  bool has_more_than_text_ = false;
};

}  // namespace stoker::tar
