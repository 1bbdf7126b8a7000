#pragma once

#include "dataset/tables/size_estimate.h"
#include "loader/sources/source.h"

namespace stoker {

/// What passes an input's levels and values to its window.
enum class Feeder : uint8_t { kRowNumbers, kNumbers, kLists, kStrings, kNested, kImages };

/// The cursors that read one input in each read stream.
struct CursorLayout {
  uint32_t cursors() const { return subranges * cursor_sets; }
  uint64_t device_bytes() const { return dictionary_capacity + page_capacity; }

  /// So many divide a read stream's part of each window. A column of lists can be most of the work.
  uint32_t subranges = 1;
  /// So many sets of those take the windows in turn, and so can work on several at once.
  uint32_t cursor_sets = 1;
  /// How much of the child buffer each takes at a time for lists that are longer than a page slice.
  uint64_t child_block_bytes = 0;
  /// What each keeps from one window to the next: a dictionary on the host, and a dictionary and a
  /// whole page on the device.
  uint64_t host_dictionary = 0;
  uint64_t dictionary_capacity = 0;
  uint64_t page_capacity = 0;
  /// Whether each goes elsewhere after every stretch, and so keeps no page.
  bool jumps = false;
  BlockUse block_use = BlockUse::kNone;
};

/// Rows that are stored column by column. Each input has its own cursors, and takes the quickest
/// way that it can to a window.
class TableSource final : public Source {
 public:
  /// A large page is read from its start, and most writers end one at 1 MiB.
  static constexpr uint64_t kCostOfASeek = 512 * kKiB;

  TableSource(const Dataset& dataset, const Program& program, const LoaderOptions& options);

  static Feeder feeder_of(const Input& input);
  /// Nothing for the row numbers.
  static std::optional<ColumnRead> read_of(const Input& input);
  const TableCatalog& catalog() const { return catalog_; }
  const Program& program() const { return program_; }
  /// It has a column for each input.
  const SizeEstimate& size_estimate() const { return estimate_; }
  /// The work of reading a row of an input, in bytes of decompressed pages.
  double row_cost(size_t input) const;
  /// Whether a good part of the files is not read, or not when the bytes before it are.
  bool skips_many_bytes(const Layout& layout) const;
  /// Whether cursors share their memory, and so keep nothing from one window to the next.
  bool takes_turns(const Sizes& sizes) const { return sizes.open_columns < program_.inputs.size(); }
  /// One for each input.
  std::vector<CursorLayout> cursor_layouts(const Layout& layout) const;
  uint64_t thread_limit(const Capacities& capacities) const;

  bool parses_rows() const override { return false; }
  void sample(uint32_t input, const Sampler& sampler) const override;
  uint64_t decoded_bytes() const override;
  double passes(const Layout& layout) const override;
  Capacities first_capacities() const override;
  std::vector<ReadCapacity> thorough_read_capacities() const override {
    return look(kThoroughEstimate).read_capacities();
  }
  std::optional<LengthScan> scan_lengths() const override;
  void set_least(const Layout& layout, Sizes& sizes) const override;
  FetchDemand demand(uint64_t read_streams) const override {
    return estimate_.demand(read_streams);
  }
  uint64_t threads_worth() const override;
  uint64_t useful_threads(const Sizes& sizes) const override;
  bool waits_for_requests() const override { return estimate_.is_remote; }
  void claim(const Layout& least, uint64_t threads, std::vector<Claim>& claims) const override;
  void measure(Layout& layout) const override;
  void describe(const Layout& layout, std::span<Explanation::Column> inputs) const override;
  void advise(const Layout& layout, std::vector<std::string>& advice) const override;
  std::unique_ptr<OpenSource> open(const OpenSource::Setup& setup) const override;

 private:
  static constexpr uint64_t kLargestSharedDictionary = 256 * kKiB;

  bool is_in_memory() const { return catalog_.files().empty(); }
  /// What one read stream keeps: at least, and if a GPU takes its large pages whole.
  uint64_t stream_bytes() const;
  uint64_t paged_stream_bytes() const;
  /// Whether there are large pages, and the budget has room for those of so many read streams.
  bool keeps_large_pages(uint64_t memory, uint64_t streams) const;
  uint64_t streams_kept(uint64_t memory) const;
  /// Whether the fewest would fit beside a small window.
  bool just_keeps_streams(uint64_t memory) const;
  bool is_tight(const Layout& layout) const;
  /// The rows of a window of that size, if it is one of several with that geometry.
  uint64_t rows_in(uint64_t bytes, const Geometry& geometry) const;
  /// What a window takes to read if its read streams keep nothing.
  double reread_bytes(uint64_t window_rows, uint64_t streams) const;
  uint64_t fewest_reread_rows(uint64_t streams) const;
  uint64_t default_rows(uint64_t window_bytes) const;
  /// The widest whose read streams all stay open.
  Geometry kept_geometry(uint64_t memory) const;
  Geometry window_geometry(uint64_t memory) const override;
  Segments segments(const Layout& layout) const override;
  void claim_shuffle(const Layout& least, uint64_t threads, std::vector<Claim>& claims) const;
  uint64_t fewest_window_rows(const Capacities& capacities) const;
  void charge_cursors(Layout& layout, const std::vector<CursorLayout>& layouts) const;
  SizeEstimate look(const EstimateDepth& depth) const;
  void sample_rows(uint32_t input, Range rows, const Sampler& sampler) const;
  /// What a row takes of a window, wherever that is.
  uint64_t window_row_bytes() const { return fixed_row_bytes_ + device_rows.mean + host_rows.mean; }
  bool is_light(const Sizes& sizes) const;
  /// Whether a cursor goes elsewhere after each stretch, since there are too few to stay.
  bool jumps(const Sizes& sizes, const Geometry& geometry) const;
  void claim_transfers(const Layout& least, std::vector<Claim>& claims) const;
  /// What the pages of a window's rows take of device staging.
  uint64_t staged_bytes(const Sizes& sizes) const;
  bool suits_whole_columns(const Sizes& sizes) const;
  BlockUse block_use(const Layout& layout, size_t input, uint32_t subranges) const;
  uint64_t measured_child_bytes(const Layout& layout, const Input& input) const;

  const TableCatalog& catalog_;
  SizeEstimate estimate_;
  /// An epoch's rows, or those of the segments if it leaves many out.
  uint64_t rows_passed_ = std::max(rows_, total_size(estimate_.segments));
  uint64_t fixed_row_bytes_ = 0;
  /// The sums of `row_cost`: over all inputs, and over those with lists or strings.
  double row_cost_ = 0;
  double list_row_cost_ = 0;
};

}  // namespace stoker
