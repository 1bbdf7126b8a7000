#pragma once

#include <set>
#include <span>

#include "dataset/split_names.h"
#include "io/discovery.h"
#include "stoker/dataset.h"

namespace stoker {

/// A part of a file's path, and the split that its name suggests. It views the path.
struct PathStep {
  std::string_view parent;
  std::string_view name;
  SplitName split;
  /// How many parts follow it.
  size_t below = 0;
  /// A later part that puts the file in another split, as in "train/val.parquet".
  std::string_view contradiction{};

  bool is_split() const { return !split.name.empty(); }
};

/// For each file, the part of its path that shows its split, if any does.
using SplitSteps = std::vector<std::optional<PathStep>>;

/// Finds the splits of a dataset's files from their paths.
class SplitLayout {
 public:
  SplitLayout(std::span<const Match> files, bool are_images, const DatasetOptions& options);

  /// The files are those that one source has below one root.
  SplitSteps splits_below_root(std::span<const Match> files) const;
  /// The split that the source itself lies in, as "train", "train/day=1" and "train/cat" do.
  std::optional<PathStep> split_above(const Match& file) const;

 private:
  PathStep step_at(std::string_view path, size_t below, WhichWord which) const;
  std::vector<PathStep> steps_of(const Match& file, WhichWord which) const;

  bool are_images_;
  const DatasetOptions& options_;
  /// The keys of partitions whose every value is a split.
  std::set<std::string, std::less<>> split_keys_;
};

}  // namespace stoker
