#pragma once

#include "formats/entries.h"

namespace stoker {

/// Makes the entries of a field that a file lacks, inside lists that the file has, from those of
/// another field in them. The lists keep their lengths, and each item is null.
class AbsentField final : public EntrySink {
 public:
  /// The two fields lie in the same `shared_lists` outermost lists.
  AbsentField(const ColumnType& absent, const StoredColumn& guide, size_t shared_lists,
              EntrySink& sink);

  void add_rows(const Entries& entries) override;
  void add_dictionary(const Entries& entries, uint32_t first_entry) override;

 private:
  StoredColumn stored_;
  size_t shared_lists_;
  EntrySink& sink_;
  std::array<uint8_t, kPieceRows + HostBuffer::kPadding> levels_{};
  std::array<uint8_t, kPieceRows> repetitions_{};
};

}  // namespace stoker
