#include "dataset/tables/table_catalog.h"

#include "base/picks.h"
#include "base/text.h"
#include "formats/dictionary_lengths.h"
#include "formats/image/header.h"
#include "formats/packed.h"
#include "stoker/error.h"

namespace stoker {
namespace {

/// Ends the reading at the first strings that it is given.
class ImageSpotter final : public LevelsSink {
 public:
  struct Verdict : std::exception {
    explicit Verdict(bool found) : is_image(found) {}
    bool is_image;
  };

  void add_rows(const LevelsAndValues& data) override {
    if (data.strings == nullptr || data.slice.count == 0) return;
    constexpr uint32_t kMostLookedAt = 8;
    for (uint32_t i = 0; i < std::min(data.slice.count, kMostLookedAt); ++i) {
      if (data.strings->next() > 0 && image::detect(data.strings->take())) throw Verdict(true);
    }
    throw Verdict(false);
  }

  void add_dictionary(const LevelsAndValues& data, uint32_t /*first_entry*/) override {
    add_rows(data);
  }
};

/// Ends the reading once it has seen enough.
class StringMeasurer final : public LevelsSink {
 public:
  struct Enough : std::exception {};

  void add_rows(const LevelsAndValues& found) override {
    constexpr uint64_t kEnoughEntries = 16'384;
    for (uint32_t i = 0; i < found.slice.count; ++i) {
      const uint64_t length = found.strings != nullptr
                                  ? found.strings->next()
                                  : dictionary_.of(unpack_at(found.slice.values, i));
      bytes_ += length;
      longest_ = std::max(longest_, length);
    }
    entries_ += found.slice.rows;
    if (entries_ >= kEnoughEntries) throw Enough();
  }

  void add_dictionary(const LevelsAndValues& found, uint32_t first_entry) override {
    dictionary_.add(found, first_entry);
  }

  /// One freak must not size everything.
  double mean() const {
    return static_cast<double>(bytes_ - longest_) /
           static_cast<double>(std::max<uint64_t>(entries_, 2) - 1);
  }

 private:
  DictionaryLengths dictionary_;
  uint64_t entries_ = 0;
  uint64_t bytes_ = 0;
  uint64_t longest_ = 0;
};

}  // namespace

void TableCursor::read_picks(const Picks& picks, Workspace& workspace, LevelsSink& sink) {
  if (picks.is_whole()) return read(picks.rows, workspace, sink);
  Range run{picks.rows.begin, picks.rows.begin};
  picks.for_each([&](uint64_t row) {
    if (row != run.end) read(std::exchange(run, {row, row}), workspace, sink);
    ++run.end;
  });
  read(run, workspace, sink);
}

std::optional<double> TableCatalog::mean_string_length(size_t column, Range rows) const {
  StringMeasurer measurer;
  try {
    glance({column}, rows, measurer);
  } catch (const StringMeasurer::Enough&) {  // NOLINT(bugprone-empty-catch)
  } catch (const DataError&) {
    return std::nullopt;
  }
  return measurer.mean();
}

void TableCatalog::glance(const ColumnRead& read, Range rows, LevelsSink& sink) const {
  const CancelFlag never = false;
  glance(read, std::span(&rows, 1), sink, never, [] {});
}

void TableCatalog::glance(const ColumnRead& read, std::span<const Range> stretches,
                          LevelsSink& sink, const CancelFlag& cancelled,
                          const std::function<void()>& after_each) const {
  Meters meters;
  StageClock clock;
  const std::unique_ptr<SeekIndex> index = make_seek_index();
  CursorContext context(*this, *index, meters.host, nullptr);
  const auto workspace = make_workspace(UINT64_MAX, meters, clock, cancelled);
  const auto cursor = make_cursor(read, {UINT64_MAX, UINT64_MAX, UINT64_MAX}, context, 0);
  for (const Range& rows : stretches) {
    cursor->read(rows, *workspace, sink);
    after_each();
  }
}

bool TableCatalog::has_images(size_t column) const {
  constexpr uint64_t kRows = 64;
  const ColumnType& type = columns()[column];
  if (type.item != "binary" || !type.is_loadable() || !type.lists.empty() || rows() == 0)
    return false;
  try {
    ImageSpotter spotter;
    glance({column}, {0, std::min(kRows, group_around(0).end)}, spotter);
  } catch (const ImageSpotter::Verdict& verdict) {
    return verdict.is_image;
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
    // Damage is reported if the column is loaded.
  }
  return false;
}

std::string TableCatalog::locate(RowPlace place, std::optional<size_t> column) const {
  const std::string named = column ? concat("column ", quote(columns()[*column].name), ", ") : "";
  if (files().empty()) return concat(name(), ": ", named, "row ", place.row);
  const DataFile& file = files()[file_of(place.row)];
  return concat(quote_path(file.path), ": ", named, "row ", place.row - file.rows.begin);
}

}  // namespace stoker
