#include "dataset/splits.h"

#include <map>
#include <set>
#include <span>

#include "base/text.h"
#include "dataset/split_names.h"
#include "io/file_names.h"
#include "stoker/error.h"

namespace stoker {
namespace {

using Text = std::string_view;
constexpr size_t kNone = Text::npos;

/// A part of a file's path, and the split that its name suggests.
struct Step {
  Text parent;
  Text name;
  std::optional<SplitName> split;
  /// How many parts follow it.
  size_t below = 0;
};

/// What lies directly in one folder.
struct Siblings {
  void add(const Step& step, const DatasetOptions& options) {
    const bool is_extra = is_extra_split(step.name);
    const bool is_class = (step.split || is_extra) && options.classes &&
                          std::ranges::count(*options.classes, step.name) > 0;
    if (!step.split || is_class) {
      has_others |= is_class || !is_extra;
      return;
    }
    const SplitName& split = *step.split;
    if (split.is_sharded) shards.insert(split.name);
    if (split.word.empty()) return;
    has_split_shards |= split.is_sharded;
    kinds.insert(split.kind());
    if (split.is_exact()) exact_kinds.insert(split.kind());
    has_subfolders |= step.below > 1;
  }

  bool are_splits() const { return kinds.size() > 1 || (has_split_shards && shards.size() > 1); }

  /// "train" beside "bus" is a class, and so are "train" and "test" if they hold no classes.
  bool are_image_splits(bool is_at_root) const {
    if (!has_others)
      return kinds.size() > 1 || (exact_kinds.size() == 1 && (has_subfolders || !is_at_root));
    return exact_kinds.size() > (has_subfolders ? 1 : 2);
  }

  std::set<Text> kinds;
  std::set<Text> exact_kinds;
  std::set<Text> shards;
  bool has_split_shards = false;
  bool has_subfolders = false;
  bool has_others = false;
};

/// Finds the split of each file that one source has below one root.
class Layout {
 public:
  Layout(std::span<const Match> files, bool are_images, const DatasetOptions& options)
      : are_images_(are_images), options_(options) {
    for_each_distinct(
        files,
        [&](const Match& file) {
          for (const Step& step : steps_of(file)) siblings_[step.parent].add(step, options);
        },
        [](const Match& /*file*/) {});
    for_each_distinct(
        files, [&](const Match& file) { splits.push_back(find_split(file)); },
        [&](const Match& /*file*/) { splits.push_back(std::optional(splits.back())); });
  }

  std::vector<std::optional<Step>> splits;

 private:
  /// An image's own name does not count, so those of one folder are alike.
  void for_each_distinct(std::span<const Match> files, auto visit, auto repeat) const {
    for (size_t i = 0; i < files.size(); ++i) {
      const bool is_alike =
          are_images_ && i > 0 && folder_of(files[i].path) == folder_of(files[i - 1].path);
      is_alike ? repeat(files[i]) : visit(files[i]);
    }
  }

  std::vector<Step> steps_of(const Match& file) const {
    std::vector<Step> steps;
    Text path = are_images_ ? folder_of(file.path) : file.path;
    for (size_t below = are_images_ ? 1 : 0; path.size() > file.root;
         path = folder_of(path), ++below) {
      const Text name = name_of(path);
      steps.push_back(
          {folder_of(path), name, below == 0 ? split_of_file(name) : split_of_folder(name), below});
    }
    std::ranges::reverse(steps);
    return steps;
  }

  /// The outermost part that has another split beside it; or else, for a table, the innermost.
  std::optional<Step> find_split(const Match& file) const {
    std::optional<Step> innermost;
    for (Step& step : steps_of(file)) {
      const Siblings& siblings = siblings_.at(step.parent);
      if (are_images_ ? siblings.are_image_splits(step.parent.size() == file.root)
                      : siblings.are_splits()) {
        const bool is_extra = !step.split && step.below > 0 && is_extra_split(step.name);
        if (is_extra) step.split = SplitName{step.name, {}};
        if (step.split && (is_extra || !step.split->word.empty() || siblings.has_split_shards))
          return step;
      }
      if (step.split && (!step.split->word.empty() || step.split->name == options_.split))
        innermost = step;
    }
    return are_images_ ? std::nullopt : innermost;
  }

  bool are_images_;
  const DatasetOptions& options_;
  std::map<Text, Siblings> siblings_;
};

/// Each split's kind, by its name.
using Kinds = std::map<std::string, Text>;

std::string listed(const Kinds& splits) {
  std::string text;
  for (const auto& [name, kind] : splits) text += concat(text.empty() ? "" : ", ", quote(name));
  return text;
}

void refuse_several(std::span<const std::optional<Step>> steps, Text source, bool are_images) {
  Kinds splits;
  std::set<Text> distinct;
  for (const std::optional<Step>& step : steps) {
    if (!step || !step->split) continue;
    const SplitName& split = *step->split;
    if (!splits.try_emplace(std::string(split.name), split.kind()).second) continue;
    // "train_0" and "train_1" are one split, but the shards of "test_a" and "test_b" are two.
    distinct.insert(split.is_sharded || split.word.empty() ? split.name : split.kind());
  }
  const auto is_in_braces = [&](const auto& split) {
    return source.find(split.first, source.find('{')) != kNone;
  };
  if (distinct.size() < 2 || std::ranges::all_of(splits, is_in_braces)) return;
  throw DataError(
      concat(quote_path(source), " holds the splits ", listed(splits),
             ": choose one with split=, or join them with split='all'",
             are_images ? ". If these folders are classes, list all classes in classes=" : ""));
}

/// The split that the source itself lies in, as "train", "train/day=1" and "train/cat" do.
std::optional<Step> split_above(const Match& file, bool are_images) {
  const Text root = Text(file.path).substr(0, file.root);
  // The folder of a named image is its class.
  for (Text path = are_images && file.is_named ? folder_of(root) : root; !path.empty();
       path = folder_of(path)) {
    const std::optional<SplitName> split = split_of_folder(name_of(path));
    if (split && split->is_exact()) return Step{folder_of(path), name_of(path), split};
    const bool is_class = are_images && path == folder_of(file.path);
    if (!is_class && name_of(path).find('=') == kNone) break;
  }
  return std::nullopt;
}

/// The split of that name, or else the only one of its kind, as "val2017" is for "validation".
std::string resolve(const std::string& wanted, const Kinds& splits, Text source) {
  if (splits.contains(wanted)) return wanted;
  const Text kind = SplitName{wanted, wanted}.kind();
  Kinds alike = splits;
  std::erase_if(alike, [&](const auto& split) { return kind.empty() || split.second != kind; });
  if (alike.size() == 1) return alike.begin()->first;
  throw DataError(concat(
      quote_path(source), " has no split ", quote(wanted),
      splits.empty() ? ", nor any other: leave out split=" : concat("; it has ", listed(splits))));
}

/// Classes lie below a split's folder, unless each class has splits of its own, as in "cat/train".
void move_roots(std::span<Match> files, std::span<const std::optional<Step>> steps) {
  const Text folder = common_folder(files);
  for (size_t i = 0; i < files.size(); ++i) {
    const std::optional<Step>& step = steps[i];
    if (step && (step->below > 1 || step->parent.size() <= folder.size()))
      files[i].root = static_cast<uint32_t>(step->parent.size() + 1 + step->name.size());
  }
}

/// An image that lies in no class folder would make a class of its split's name.
void refuse_unlabelled(std::span<const Match> files, std::span<const std::optional<Step>> steps) {
  const auto has_class = [](const std::optional<Step>& step) { return step && step->below > 1; };
  if (std::ranges::none_of(steps, has_class)) return;
  const auto other = std::ranges::find_if_not(steps, has_class);
  if (other == steps.end()) return;
  throw DataError(concat(quote_path(files[other - steps.begin()].path),
                         ": this image is not in a class folder of a split, so it has no label. ",
                         "Name the splits that have classes, in a list or with split="));
}

}  // namespace

void choose_split(std::vector<Match>& files, const std::vector<std::string>& sources,
                  bool are_images, const DatasetOptions& options) {
  const bool picks = options.split && options.split != "all";
  // Of each file: nothing if its source has no splits, and no name if it is beside them.
  std::vector<std::optional<std::string>> names;
  Kinds splits;
  for (auto begin = files.begin(), end = begin; begin != files.end(); begin = end) {
    end = std::find_if(begin, files.end(), [&](const Match& file) {
      return file.source != begin->source || file.root != begin->root ||
             file.path.compare(0, file.root, begin->path, 0, file.root) != 0;
    });
    if (begin->is_named && !picks) continue;
    const std::span<Match> group(begin, end);
    std::vector<std::optional<Step>> steps = Layout(group, are_images, options).splits;
    if (!options.split) refuse_several(steps, sources[begin->source], are_images);
    if (are_images && !picks) refuse_unlabelled(group, steps);
    if (are_images) move_roots(group, steps);
    if (!picks) continue;
    const auto has_splits = [&] {
      return std::ranges::any_of(steps, &std::optional<Step>::has_value);
    };
    if (!has_splits()) std::ranges::fill(steps, split_above(*begin, are_images));
    const bool is_divided = has_splits();
    for (const std::optional<Step>& step : steps) {
      const std::optional<SplitName> split = step ? step->split : std::nullopt;
      names.push_back(is_divided ? std::optional<std::string>(split ? split->name : "")
                                 : std::nullopt);
      if (split) splits.try_emplace(std::string(split->name), split->kind());
    }
  }
  if (!picks) return;
  const std::string chosen = resolve(*options.split, splits, sources.front());
  std::vector<Match> kept;
  for (size_t i = 0; i < files.size(); ++i) {
    if (names[i].value_or(chosen) == chosen) kept.push_back(std::move(files[i]));
  }
  files = std::move(kept);
}

}  // namespace stoker
