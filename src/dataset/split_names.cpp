#include "dataset/split_names.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace stoker {
namespace {

constexpr size_t kNone = std::string_view::npos;
constexpr std::string_view kDigits = "0123456789";
constexpr std::string_view kSeparators = "-_. ";

constexpr std::array<std::pair<std::string_view, std::string_view>, 11> kWords = {
    {{"train", "train"},
     {"training", "train"},
     {"test", "test"},
     {"testing", "test"},
     {"validation", "validation"},
     {"valid", "validation"},
     {"val", "validation"},
     {"dev", "dev"},
     {"eval", "eval"},
     {"evaluation", "eval"},
     {"holdout", "holdout"}}};

std::string_view kind_of(std::string_view word) {
  const auto* const known =
      std::ranges::find(kWords, lower_case(word), [](const auto& pair) { return pair.first; });
  return known == kWords.end() ? "" : known->second;
}

std::string_view without_last(std::string_view text, std::string_view letters) {
  return text.substr(0, text.find_last_not_of(letters) + 1);
}

/// The last word that stands alone but for a number after it, as in "coco_val2017".
std::string_view find_word(std::string_view name) {
  while (!(name = without_last(name, kSeparators)).empty()) {
    const size_t begin = name.find_last_of(kSeparators) + 1;
    const std::string_view word = without_last(name.substr(begin), kDigits);
    if (!kind_of(word).empty()) return word;
    name = name.substr(0, begin);
  }
  return {};
}

}  // namespace

std::string_view SplitName::kind() const { return kind_of(word); }

std::optional<SplitName> split_of_folder(std::string_view name) {
  if (const size_t equals = name.find('='); equals != kNone) {
    // A partition such as "env=dev" or "group=test" is a value like any other.
    const std::string key = lower_case(name.substr(0, equals));
    const std::string_view value = name.substr(equals + 1);
    const bool is_split = key.find("split") != kNone || key.ends_with("set") || key == "fold" ||
                          key == "partition" || key == "stage" || key == "phase";
    return is_split && !kind_of(value).empty() ? std::optional(SplitName{value, value})
                                               : std::nullopt;
  }
  const std::string_view word = find_word(name);
  if (word.empty()) return std::nullopt;
  // Spark writes "train.parquet" as a folder.
  return SplitName{
      name.substr(word.data() - name.data() + word.size()).starts_with('.') ? word : name, word};
}

std::optional<SplitName> split_of_file(std::string_view name) {
  const size_t of = name.rfind("-of-");
  const std::string_view numbered = without_last(name.substr(0, of), kDigits);
  if (of == kNone || numbered.size() == of) {
    const std::string_view word = find_word(name);
    return word.empty() ? std::nullopt : std::optional(SplitName{word, word});
  }
  // Hugging Face has "SPLIT-00000-of-00008.parquet", and TensorFlow Datasets
  // "NAME-SPLIT.tfrecord-00000-of-00008".
  const std::string_view stem = without_last(numbered, kSeparators);
  const std::string_view word = find_word(stem);
  const size_t within = word.empty() ? stem.size() : word.data() - stem.data();
  std::string_view split = stem.substr(stem.rfind('-', within) + 1);
  split = split.substr(0, split.find_first_of("-.", word.empty() ? 0 : word.data() - split.data()));
  return split.empty() ? std::nullopt : std::optional(SplitName{split, word, true});
}

bool is_extra_split(std::string_view folder) {
  constexpr std::array<std::string_view, 7> kExtras = {
      "extra", "unlabeled", "unlabelled", "unsupervised", "pred", "predict", "trainval"};
  const std::string_view word =
      without_last(folder.substr(folder.find_last_of(kSeparators) + 1), kDigits);
  return std::ranges::count(kExtras, lower_case(word)) > 0;
}

}  // namespace stoker
