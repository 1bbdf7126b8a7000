#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// The names that files and folders give to splits.
namespace stoker {

struct SplitName {
  /// What `split=` calls it, such as "val2017" or "test_sft".
  std::string_view name;
  /// The word in it that shows a split, such as "val". Empty in a shard's name that has none.
  std::string_view word;
  /// Whether it is that of numbered shards, as in "train-00000-of-00008".
  bool is_sharded = false;

  bool is_exact() const { return name == word; }
  /// The same for each spelling of the word, such as "validation" for "val".
  std::string_view kind() const;
  /// The rest of the name, in lower case and without a part's number. It is empty for "train-part0"
  /// and "TrainSet", and the same for "train2017" and "val2017".
  std::string qualifier() const;
};

/// Which word counts in a name that has several, as "train_ab_test" and "ab_test_train" do.
enum class WhichWord : uint8_t { kLast, kFirst };

/// Their results are views of the argument.
std::optional<SplitName> split_of_folder(std::string_view name, WhichWord which = WhichWord::kLast);
std::optional<SplitName> split_of_file(std::string_view name, WhichWord which = WhichWord::kLast);

/// Whether it is a usual name for a further split, such as "unlabeled2017".
bool is_extra_split(std::string_view folder);

}  // namespace stoker
