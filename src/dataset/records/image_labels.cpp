#include "dataset/records/image_labels.h"

#include <cerrno>
#include <filesystem>
#include <map>
#include <set>
#include <stdexcept>

#include "base/text.h"
#include "dataset/split_names.h"
#include "io/file_names.h"
#include "io/listings.h"
#include "stoker/error.h"

namespace stoker {
namespace {

using Text = std::string_view;
using Names = std::set<std::string, std::less<>>;

Text root_of(const FoundFile& file) { return Text(file.path).substr(0, file.root); }
bool lies_in_root(const FoundFile& file) { return file.path.rfind('/') == file.root; }

/// The name that follows the first `size` characters and a slash.
Text name_after(Text path, size_t size) {
  path.remove_prefix(size + 1);
  return path.substr(0, path.find('/'));
}

Text class_of(const FoundFile& file) {
  return lies_in_root(file) ? name_of(root_of(file)) : name_after(file.path, file.root);
}

Names classes_of(const std::vector<FoundFile>& files) {
  Names names;
  for (const FoundFile& file : files) {
    if (!names.contains(class_of(file))) names.emplace(class_of(file));
  }
  return names;
}

void refuse_strays(const std::vector<FoundFile>& files) {
  std::set<Text> trees;
  for (const FoundFile& file : files) {
    if (!lies_in_root(file)) trees.insert(root_of(file));
  }
  for (const FoundFile& file : files) {
    if (!lies_in_root(file) || !trees.contains(root_of(file))) continue;
    throw DataError(concat(quote_path(file.path),
                           ": this image lies beside the class folders, so it has no label. Move "
                           "it, or leave out such images with the pattern ",
                           quote(concat(root_of(file), "/*/*"))));
  }
}

/// Whether it is named as a split and as nothing else, unlike "test_runs".
bool is_plain_split(Text folder) {
  const std::optional<SplitName> split = split_of_folder(name_of(folder));
  return split && split->qualifier().empty();
}

/// For folders such as "train/ant" and "train/bee", whose subfolders would become the classes.
[[noreturn]] void refuse_classes_as_trees(Text first, Text second) {
  throw DataError(concat(quote_path(first), " and ", quote_path(second),
                         " lie in a split, so the classes may be these folders or those in them. ",
                         "Name the folder above them, or pass classes="));
}

bool has_in_any_case(const Names& names, Text name) {
  return std::ranges::count(names, fold_case(name), fold_case) > 0;
}

/// Looks at the folders around a dataset's images.
class Surroundings {
 public:
  Surroundings(Listings::StorePtr store, Listings& listings, const std::function<void()>& poll)
      : store_(std::move(store)), listings_(listings), poll_(poll) {}

  /// Empty folders count, but one that starts with an underscore is as likely another program's.
  Names classes_in(const std::string& tree) const {
    Names names;
    for (const Store::Entry& entry : listings_.look(store_, tree)) {
      const Text name = name_of(entry.url);
      if (entry.is_folder && !is_housekeeping(name) && !is_spare_copy(name) &&
          (!name.starts_with('_') || holds_images(entry.url)))
        names.emplace(name);
    }
    return names;
  }

  /// The folders for training beside a split's folder, or that folder if it is one. For "val2017"
  /// it is "train2017", or else "train", or else all such as "train_mini".
  Names train_beside(Text folder) const {
    const std::optional<SplitName> split = split_of_folder(name_of(folder));
    if (!split) return {};
    if (split->kind() == "train") return {std::string(folder)};
    const std::string parent(folder_of(folder));
    const Listings::Entries entries = listings_.look(store_, parent);
    Names found;
    for (const Store::Entry& entry : entries) {
      const Text name = name_of(entry.url);
      const std::optional<SplitName> other = split_of_folder(name);
      if (!entry.is_folder || !other || other->kind() != "train" || is_housekeeping(name) ||
          is_spare_copy(name))
        continue;
      // "my_test" and "train_logs" are not two splits of anything.
      if (split->qualifier().empty() || other->qualifier().empty() ||
          other->qualifier() == split->qualifier())
        found.insert(entry.url);
    }
    const auto at = static_cast<size_t>(split->word.data() - folder.data());
    for (const bool is_alike : {true, false}) {
      for (const Text word : {"train", "training", "Train", "Training", "TRAIN"}) {
        const std::string path =
            is_alike ? concat(folder.substr(0, at), word, folder.substr(at + split->word.size()))
                     : concat(parent, "/", word);
        // A folder that may not be listed can still be entered.
        if (entries.empty() ? listings_.exists(store_, path) : found.contains(path)) return {path};
      }
    }
    return found;
  }

  /// The same for a tree that may lie in its split's folder, as "val/images" and "val/val" do, or
  /// be reached by a link of another name.
  Names train_trees(const std::string& tree) const {
    Names found = train_beside(tree);
    if (!found.empty()) return found;
    const Text parent = folder_of(tree);
    for (const std::string& train : train_beside(parent))
      found.insert(concat(train, "/", name_of(name_of(tree) == name_of(parent) ? train : tree)));
    if (!found.empty() || store_) return found;
    std::error_code error;
    const std::string target = std::filesystem::canonical(tree, error);
    if (error || target == tree) return found;
    found = train_trees(target);
    return found.contains(target) ? Names{tree} : found;
  }

  /// Whether it holds images or nothing, unlike a folder of annotations.
  bool may_be_class(const std::string& folder) const {
    return listings_.look(store_, folder).empty() || holds_images(folder);
  }

 private:
  bool holds_images(const std::string& folder) const try {
    const Discovery found =
        find_files({folder + '/'}, {store_}, Underscores::kKeep, listings_, poll_);
    return std::ranges::any_of(found.files, has_image_extension, &Match::path);
  } catch (const IoError& error) {
    if (error.code() != ENOENT) throw;
    return false;
  }

  Listings::StorePtr store_;
  Listings& listings_;
  const std::function<void()>& poll_;
};

/// What the folders in and beside the sources say about the classes.
struct Evidence {
  Evidence(const std::vector<FoundFile>& files, Listings& listings,
           const std::function<void()>& poll) {
    std::set<Text> roots;
    std::map<Text, Text> first_within;
    Names trees;
    for (const FoundFile& file : files) {
      const Text root = root_of(file);
      if (!roots.insert(root).second) continue;
      const Surroundings around(store_of(file), listings, poll);
      const std::string tree(lies_in_root(file) ? folder_of(root) : root);
      if (lies_in_root(file)) {
        for (const std::string& beside : around.train_beside(root))
          has_flat_split |= beside != root && around.classes_in(beside).size() > 1;
      } else {
        own.merge(add_folders(tree, around));
        const Text first = first_within.try_emplace(folder_of(root), root).first->second;
        if (first != root && !split_of_folder(name_of(root)) && is_plain_split(folder_of(root)) &&
            !around.train_beside(folder_of(root)).empty())
          refuse_classes_as_trees(first, root);
      }
      if (trees.insert(tree).second) add_train(tree, around);
    }
  }

  /// The folders just below the sources.
  Names own;
  /// The tree for training beside the files' tree, which may be that tree itself.
  std::string train;
  Names of_train;
  bool has_train = false;
  /// Whether a split's images lie in no class folders, though those for training do.
  bool has_flat_split = false;
  /// The folders that `own` and `of_train` name.
  std::vector<std::pair<std::string, Surroundings>> folders;

 private:
  Names add_folders(const std::string& tree, const Surroundings& around) {
    Names names = around.classes_in(tree);
    for (const std::string& name : names) folders.emplace_back(concat(tree, "/", name), around);
    return names;
  }

  void add_train(const std::string& tree, const Surroundings& around) {
    Names classes;
    for (const std::string& beside : around.train_trees(tree)) {
      train = beside;
      has_train |= beside == tree;
      classes.merge(add_folders(beside, around));
    }
    if (classes.size() > 1 && train != tree) {
      // One folder such as "test/unknown" or "val/images" is there only to hold the images.
      const Names here = around.classes_in(tree);
      has_flat_split |= here.size() == 1 && !has_in_any_case(classes, *here.begin());
    }
    of_train.merge(classes);
  }
};

/// Splits with no class in common, as for few-shot learning, have labels of their own.
void refuse_shift(const FoundFile& first, const Names& own, const Evidence& evidence) {
  const Names& train = evidence.of_train;
  Names folded;
  for (const std::string& name : train) folded.insert(fold_case(name));
  const auto is_shared = [&](const std::string& name) { return folded.contains(fold_case(name)); };
  const auto is_new = [&](const std::string& name) { return !train.contains(name); };
  const auto respelled = std::ranges::find_if(
      own, [&](const std::string& name) { return is_new(name) && is_shared(name); });
  const bool is_in_step =
      evidence.has_train
          ? respelled == own.end()
          : std::ranges::none_of(own, is_shared) ||
                std::ranges::mismatch(train, own, {}, fold_case, fold_case).in1 == train.end();
  if (is_in_step) return;
  throw DataError(
      concat(quote_path(root_of(first)), ": the class ",
             quote(respelled == own.end() ? *std::ranges::find_if(own, is_new) : *respelled),
             " is not in ", quote_path(evidence.train),
             ", so the two trees would number their classes differently. Give both the "
             "same classes=, or the same folders"));
}

/// One class over several folders, or beside only annotations, means that the classes lie at
/// another depth, if there are any.
bool has_hidden_classes(const std::vector<FoundFile>& files, const Evidence& evidence) {
  const FoundFile& first = files.front();
  bool has_annotations = false;
  for (const auto& [folder, around] : evidence.folders) {
    if (name_of(folder) == class_of(first)) continue;
    if (around.may_be_class(folder)) return false;
    has_annotations = true;
  }
  const auto is_other_tree = [&](const FoundFile& file) {
    return !lies_in_root(file) && root_of(file) != root_of(first) &&
           !split_of_folder(name_of(root_of(file)));
  };
  if (std::ranges::any_of(files, is_other_tree)) {
    throw DataError(concat("every image would be of the class ", quote(class_of(first)),
                           ", the folder below each source. If ", quote_path(root_of(first)),
                           " is itself a class, name the folder above it; if not, pass classes="));
  }
  return has_annotations || common_folder(files) != folder_of(first.path);
}

/// Whether the image lies directly in the folder of a split, and not in a class of such a name.
bool lies_in_split(const FoundFile& file) {
  return lies_in_root(file) && split_of_folder(name_of(root_of(file))) &&
         !is_plain_split(folder_of(root_of(file)));
}

/// The classes are those given, or else the files' own, sorted.
Labels label_by_folder(const std::vector<FoundFile>& files,
                       const std::optional<std::vector<std::string>>& classes) {
  const Names own = classes_of(files);
  Labels labels{classes.value_or(std::vector(own.begin(), own.end())), {}};
  std::map<Text, uint32_t> numbers;
  for (const std::string& name : labels.classes) {
    if (!numbers.emplace(name, numbers.size()).second)
      throw std::invalid_argument(concat("classes has ", quote(name), " twice"));
  }
  const auto is_known = [&](Text name) { return numbers.contains(name); };
  // The given classes may be the folders at which the paths part, as in "cat/photos/1.jpg".
  const bool is_usual = std::ranges::all_of(own, is_known);
  const size_t common = is_usual ? 0 : common_folder(files).size();
  for (const FoundFile& file : files) {
    const auto number = numbers.find(is_usual ? class_of(file) : name_after(file.path, common));
    if (number == numbers.end()) {
      const FoundFile& other = *std::ranges::find_if_not(files, is_known, class_of);
      throw DataError(
          concat(quote_path(other.path), ": its class, ", quote(class_of(other)),
                 ", is not in classes=. Add it, or list only the class folders that you want"));
    }
    labels.of_files.push_back(number->second);
  }
  return labels;
}

}  // namespace

Labels label_tree(const std::vector<FoundFile>& files, const DatasetOptions& options,
                  Listings& listings) {
  refuse_strays(files);
  if (options.classes) return label_by_folder(files, options.classes);
  const Evidence evidence(files, listings, options.poll);
  Names classes = classes_of(files);
  if (evidence.has_flat_split || (options.split && std::ranges::any_of(files, lies_in_split)) ||
      (classes.size() == 1 && has_hidden_classes(files, evidence)))
    return {{}, std::vector<uint32_t>(files.size())};
  if (std::ranges::includes(evidence.of_train, classes)) {
    classes = evidence.of_train;
  } else {
    classes.insert(evidence.own.begin(), evidence.own.end());
    refuse_shift(files.front(), classes, evidence);
  }
  return label_by_folder(files, std::vector(classes.begin(), classes.end()));
}

}  // namespace stoker
