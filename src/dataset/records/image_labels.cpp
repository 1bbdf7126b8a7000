#include "dataset/records/image_labels.h"

#include <cerrno>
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
      if (entry.is_folder && !is_housekeeping(name) &&
          (!name.starts_with('_') || holds_images(entry.url)))
        names.emplace(name);
    }
    return names;
  }

  /// For "val" it is "train", and for "val2017" it is "train2017" or else "train".
  std::optional<std::string> train_beside(Text tree) const {
    const std::optional<SplitName> split = split_of_folder(name_of(tree));
    if (!split) return std::nullopt;
    if (split->is_exact() && split->kind() == "train") return std::string(tree);
    const std::string parent(folder_of(tree));
    Names folders;
    for (const Store::Entry& entry : listings_.look(store_, parent)) {
      if (entry.is_folder) folders.insert(entry.url);
    }
    const auto at = static_cast<size_t>(split->word.data() - tree.data());
    for (const bool is_alike : {true, false}) {
      for (const Text word : {"train", "training", "Train", "Training", "TRAIN"}) {
        std::string path =
            is_alike ? concat(tree.substr(0, at), word, tree.substr(at + split->word.size()))
                     : concat(parent, "/", word);
        // A folder that may not be listed can still be entered.
        if (folders.empty() ? listings_.exists(store_, path) : folders.contains(path)) return path;
      }
    }
    return std::nullopt;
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
    Names trees;
    for (const FoundFile& file : files) {
      const Text root = root_of(file);
      if (!roots.insert(root).second) continue;
      const Surroundings around(store_of(file), listings, poll);
      const std::string tree(lies_in_root(file) ? folder_of(root) : root);
      if (!lies_in_root(file)) {
        own.merge(around.classes_in(tree));
      } else if (const std::optional<std::string> beside = around.train_beside(root)) {
        has_flat_split |= *beside != root && around.classes_in(*beside).size() > 1;
      }
      if (!trees.insert(tree).second) continue;
      if (const std::optional<std::string> beside = around.train_beside(tree)) {
        train = *beside;
        of_train.merge(around.classes_in(train));
      }
    }
    has_train = trees.contains(train);
  }

  /// The folders just below the sources.
  Names own;
  /// The tree for training beside the files' tree, which may be that tree itself.
  std::string train;
  Names of_train;
  bool has_train = false;
  /// Whether images lie directly in a split's folder, though the one for training has classes.
  bool has_flat_split = false;
};

/// Splits with no class in common, as for few-shot learning, have labels of their own.
void refuse_shift(const FoundFile& first, const Names& own, const Evidence& evidence) {
  const Names& train = evidence.of_train;
  const auto is_shared = [&](const std::string& name) { return train.contains(name); };
  if (evidence.has_train || std::ranges::none_of(own, is_shared) ||
      std::ranges::mismatch(train, own).in1 == train.end())
    return;
  throw DataError(concat(quote_path(root_of(first)), ": the class ",
                         quote(*std::ranges::find_if_not(own, is_shared)), " is not in ",
                         quote_path(evidence.train),
                         ", so the two trees would number their classes differently. Give both the "
                         "same classes=, or the same folders"));
}

/// One class over several folders means that the classes lie at another depth, if there are any.
bool has_hidden_classes(const std::vector<FoundFile>& files) {
  const FoundFile& first = files.front();
  const auto is_other_tree = [&](const FoundFile& file) {
    return !lies_in_root(file) && root_of(file) != root_of(first) &&
           !split_of_folder(name_of(root_of(file)));
  };
  if (std::ranges::any_of(files, is_other_tree)) {
    throw DataError(concat("every image would be of the class ", quote(class_of(first)),
                           ", the folder below each source. If ", quote_path(root_of(first)),
                           " is itself a class, name the folder above it; if not, pass classes="));
  }
  return common_folder(files) != folder_of(first.path);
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
  if (std::ranges::includes(evidence.of_train, classes)) {
    classes = evidence.of_train;
  } else {
    classes.insert(evidence.own.begin(), evidence.own.end());
    refuse_shift(files.front(), classes, evidence);
  }
  if (evidence.has_flat_split || (classes.size() == 1 && has_hidden_classes(files)))
    return {{}, std::vector<uint32_t>(files.size())};
  return label_by_folder(files, std::vector(classes.begin(), classes.end()));
}

}  // namespace stoker
