#pragma once

#include "formats/levels_and_values.h"

namespace stoker {

/// Makes the levels and values of a field that a file lacks, inside lists that the file has, from
/// those of another field in them. The lists keep their lengths, and each item is null.
class AbsentField final : public LevelsSink {
 public:
  /// The two fields lie in the same `shared_lists` outermost lists.
  AbsentField(const ColumnType& absent, const StoredColumn& sibling, size_t shared_lists,
              LevelsSink& sink);

  void add_rows(const LevelsAndValues& data) override;
  void add_dictionary(const LevelsAndValues& data, uint32_t first_entry) override;

 private:
  StoredColumn stored_;
  size_t shared_lists_;
  LevelsSink& sink_;
  std::array<uint8_t, kSliceRows + HostBuffer::kPadding> levels_{};
  std::array<uint8_t, kSliceRows> repetitions_{};
};

}  // namespace stoker
