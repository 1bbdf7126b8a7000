#pragma once

#include <algorithm>
#include "features/image_plan.h"
#include "formats/cell.h"

namespace stoker {

/// A slot, seen as nested lists of numbers, ids or bytes.
struct ListSource {
  uint32_t slot = 0;
  uint32_t depth = 1;
  /// Its cells hold one value, which stands for a list of one. A null stands for an empty list.
  bool is_promoted = false;
  ValuePlan values;
};

struct RaggedPlan {
  std::vector<ListSource> sources;
  std::optional<uint64_t> capacity;
  DType dtype = DType::kInt64;
  DType offsets_dtype = DType::kInt64;

  uint32_t depth() const { return sources.front().depth; }
  uint64_t most_items() const {
    return std::min(capacity.value_or(UINT64_MAX),
                    static_cast<uint64_t>(highest_of(offsets_dtype)));
  }
};

struct PaddedPlan {
  ListSource source;
  uint64_t length = 0;
  uint64_t padding = 0;  // As the result's bits.
  Keep keep = Keep::kFirst;
  /// The lists all have the length, and a null one is as many nulls.
  bool is_exact = false;
};

/// Features, checked against a schema, for batches that are put together from rows of cells.
struct RecordProgram {
  /// A feature, as the number of its plan among those of its kind.
  struct Output {
    enum class Kind : uint8_t { kScalars, kPadded, kRagged, kImage };
    Kind kind;
    uint32_t index;
  };

  /// Throws `std::invalid_argument` for features that do not suit the columns.
  RecordProgram(const std::vector<Feature>& features, const ColumnNames& columns,
                const ProgramOptions& options);

  bool has_lists() const { return !padded.empty() || !ragged.empty(); }
  /// Also if it takes only their lengths.
  bool reads_lists() const {
    return has_lists() ||
           std::ranges::any_of(slots, [](const Slot& slot) { return !slot.type.lists.empty(); });
  }

  std::vector<Slot> slots;
  std::vector<Output> outputs;
  Program scalars;
  /// For each of the scalars' sources but the row numbers, its slot.
  std::vector<uint32_t> scalar_slots;
  std::vector<PaddedPlan> padded;
  std::vector<RaggedPlan> ragged;
  std::vector<ImagePlan> images;
};

}  // namespace stoker
