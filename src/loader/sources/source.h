#pragma once

#include "loader/sources/open_source.h"
#include "stoker/loader.h"

namespace stoker {

/// A program's inputs in a dataset of any format: what metadata shows of them, what reading them
/// takes, and the means to read them. It never changes.
class Source {
 public:
  struct Sampler {
    /// May throw `Malformed`, which goes to `refuse` as a fault in parsing does.
    std::function<void(const Cell&)> take;
    std::function<void(RowPlace, const Malformed&)> refuse;
    const CancelFlag& cancelled;
  };

  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;
  virtual ~Source() = default;

  uint64_t rows() const { return rows_; }
  const Selection& selection() const { return *dataset_.selection(); }
  std::string locate(RowPlace place, uint32_t input) const {
    return dataset_.catalog()->locate(place, program_.inputs[input].column);
  }
  /// Whether rows are stored whole, and become columns only as they are taken from a window.
  virtual bool parses_rows() const = 0;
  /// Whether images are read straight into a thread's buffer.
  virtual bool reads_rows_singly() const { return false; }
  /// Looks at a few rows of an input of images.
  virtual void sample(uint32_t input, const Sampler& sampler) const = 0;

  /// What the decoded rows take, or 0 if they can be read in any order without being held.
  virtual uint64_t decoded_bytes() const = 0;
  /// Neither the device nor the batches change it.
  Geometry default_geometry(uint64_t memory) const;
  EpochOrder order(const Layout& layout, const Draw& draw) const;
  /// About how many times an epoch reads the parts of the files that have its rows.
  virtual double passes(const Layout& layout) const;

  virtual Capacities first_capacities() const = 0;
  /// What slower looks show, at the metadata and at the rows.
  virtual std::vector<ReadCapacity> thorough_read_capacities() const { return {}; }
  virtual std::optional<LengthScan> scan_lengths() const { return std::nullopt; }

  /// Sets the least sizes that can give the layout's geometry.
  virtual void set_least(const Layout& layout, Sizes& sizes) const = 0;
  virtual FetchDemand demand(uint64_t read_streams) const = 0;
  /// The threads that the whole dataset is worth, and that windows of these sizes can keep busy.
  virtual uint64_t threads_worth() const = 0;
  virtual uint64_t useful_threads(const Sizes& /*sizes*/) const { return UINT64_MAX; }
  virtual bool waits_for_requests() const = 0;
  virtual void claim(const Layout& least, uint64_t threads, std::vector<Claim>& claims) const = 0;
  /// Sets the layout's windows, and charges what reading takes.
  virtual void measure(Layout& layout) const = 0;
  /// Says who does what for an input. The GPU's part in decoding images is left out.
  virtual void describe(const Layout& layout, std::span<Explanation::Column> inputs) const = 0;
  /// Adds what would make the files quicker to read.
  virtual void advise(const Layout& layout, std::vector<std::string>& advice) const = 0;

  virtual std::unique_ptr<OpenSource> open(const OpenSource::Setup& setup) const = 0;

  /// Of the child buffers of the windows on the device, and on the host.
  RowSpread device_rows;
  RowSpread host_rows;
  /// One for each input.
  std::vector<ColumnExtent> extents;

 protected:
  static constexpr uint64_t kMostSamples = 64;
  static constexpr uint64_t kMostSampledBytes = 32 * kMiB;

  Source(const Dataset& dataset, const Program& program, const LoaderOptions& options)
      : dataset_(dataset), program_(program), options_(options), rows_(dataset.size()) {}

  /// An epoch's rows. For a short epoch of a mix, a uniform order would range over all its
  /// sources'.
  uint64_t rows_spanned() const {
    const bool is_mix = selection().kind() == Selection::Kind::kMix;
    return std::max(rows_, is_mix ? selection().rows().size() : 0);
  }
  /// The shuffle where it is not uniform.
  virtual Geometry window_geometry(uint64_t memory) const = 0;
  virtual Segments segments(const Layout& layout) const = 0;
  /// What an epoch's order takes for so many row groups or files, and its windows for their parts.
  void charge_order(Layout& layout, uint64_t segments) const;
  /// The read streams that are of use without a shuffle.
  uint64_t sources_in_order() const;
  /// For a window that `affordable` rows would fit.
  uint64_t shuffle_rows(uint64_t affordable) const {
    return std::clamp<uint64_t>(std::min(options_.shuffle_rows.value_or(affordable), rows_), 1,
                                kMostWindowRows);
  }
  /// Without shuffling, a window on the host need only keep two threads busy.
  uint64_t host_window_rows(const Sizes& sizes, uint64_t row_bytes) const {
    if (options_.shuffle) return 0;
    return std::min(rows_, std::max(8 * kMiB / row_bytes, 2 * sizes.task_images));
  }
  Claim::Useful up_to_windows(uint64_t most) const {
    return [=, this](const Sizes& sizes) {
      return std::min(most, divide_up(rows_, sizes.window_rows));
    };
  }

  const Dataset& dataset_;
  const Program& program_;
  const LoaderOptions& options_;
  uint64_t rows_;
};

/// The arguments must outlive what these return.
std::unique_ptr<Source> table_source(const Dataset& dataset, const Program& program,
                                     const LoaderOptions& options);
std::unique_ptr<Source> record_source(const Dataset& dataset, const Program& program,
                                      const LoaderOptions& options);

/// The size, no greater than `most`, of equal parts of a batch.
inline uint64_t even_part(uint64_t batch_rows, uint64_t most) {
  return divide_up(batch_rows, divide_up(batch_rows, most));
}

}  // namespace stoker
