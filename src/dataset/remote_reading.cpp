#include "dataset/remote_reading.h"

#include <algorithm>

#include "base/ranges.h"
#include "base/text.h"

namespace stoker {
namespace {

/// Of files' spans, and of excerpts. Either can be made again.
constexpr size_t kMostKept = 1024;

}  // namespace

RemoteReading::RemoteReading(const Catalog& catalog, std::vector<std::vector<Range>> read_streams,
                             Catalog::Projection projection, SeekIndex& pages,
                             const FetchPlan& plan, std::shared_ptr<Meters> meters,
                             const CancelFlag& cancelled)
    : catalog_(catalog),
      read_streams_(read_streams.size()),
      projection_(std::move(projection)),
      pages_(pages),
      fetcher_(plan, std::move(meters), cancelled) {
  // A reader that stays in its row group or file goes on from where it is.
  for (size_t read_stream = 0; read_stream < read_streams.size(); ++read_stream) {
    std::vector<Range>& joined = read_streams_[read_stream];
    for (const Range& rows : read_streams[read_stream]) {
      if (!joined.empty() && catalog.reads_through(joined.back(), rows)) {
        joined.back().end = rows.end;
      } else {
        joined.push_back(rows);
      }
    }
    for (const Range& rows : joined) {
      if (catalog.is_excerpt(rows)) excerpt_ends_.emplace(rows.begin, rows.end);
    }
  }
}

std::unique_ptr<RemoteReader> RemoteReading::follow(uint32_t read_stream, size_t column) {
  return std::make_unique<ReadAhead>(
      fetcher_, 2 * read_streams_[read_stream].size(), [this, read_stream, column](size_t i) {
        return leg(read_streams_[read_stream][i / 2], column, i % 2 == 0);
      });
}

void RemoteReading::prepare(uint64_t row) {
  const auto found = excerpt_ends_.find(row);
  if (found == excerpt_ends_.end()) return;
  const Range rows{row, found->second};
  Lock lock(mutex_);
  Pending* piece = &pending(rows);
  if (!piece->excerpt) {
    const Range index = piece->index;
    const Fetcher::Ticket ticket = piece->ticket;
    lock.unlock();
    const std::vector<uint8_t> bytes = await_bytes(rows, index, ticket);
    lock.lock();
    piece = &pending(rows);
    resolve(*piece, rows, bytes);
  }
  const std::vector<Check> checks = piece->checks;
  if (checks.empty()) return;
  lock.unlock();
  for (const auto& [column, claim, ticket] : checks) {
    if (claim.is_true(await_bytes(rows, claim.header, ticket))) continue;
    throw DataError(concat(quote_path(catalog_.files()[catalog_.file_of(row)].path), ": column ",
                           quote(catalog_.columns()[column].name), ": the page at byte ",
                           claim.header.begin,
                           " does not have the rows that the file's offset index gives it. "
                           "Write the file again, or read a local copy, which needs no index"));
  }
  lock.lock();
  pending(rows).checks.clear();
}

RemoteReading::Pending& RemoteReading::pending(Range rows) {
  if (!excerpts_.contains(rows.begin)) {
    if (excerpts_.size() > kMostKept) excerpts_.clear();
    excerpts_.emplace(rows.begin, Pending{catalog_.index_for(rows, projection_)});
  }
  Pending& piece = excerpts_.at(rows.begin);
  if (piece.index.size() == 0) resolve(piece, rows, {});
  if (!piece.excerpt && !piece.ticket) {
    piece.ticket = fetcher_.request(catalog_.files()[catalog_.file_of(rows.begin)].remote,
                                    piece.index, Fetcher::Urgency::kNow);
  }
  return piece;
}

void RemoteReading::resolve(Pending& piece, Range rows, Bytes index) {
  if (piece.excerpt) return;
  piece.excerpt = catalog_.excerpt(rows, projection_, index, fetcher_.plan().block_bytes, pages_);
  piece.is_shared = is_worth_sharing(rows.begin, *piece.excerpt);
  piece.ticket = nullptr;
  const RemoteReader::Object& object = catalog_.files()[catalog_.file_of(rows.begin)].remote;
  for (const auto& [column, part] : piece.excerpt->columns) {
    for (const Catalog::Excerpt::Claim& claim : part.claims)
      piece.checks.push_back(
          {column, claim, fetcher_.request(object, claim.header, Fetcher::Urgency::kAhead)});
  }
}

std::vector<uint8_t> RemoteReading::await_bytes(Range rows, Range range,
                                                const Fetcher::Ticket& ticket) {
  std::vector<uint8_t> bytes(range.size());
  if (ticket) {
    fetcher_.copy(ticket, range.begin, bytes);
  } else {
    fetcher_.read_directly(catalog_.files()[catalog_.file_of(rows.begin)].remote, range.begin,
                           bytes);
  }
  return bytes;
}

std::optional<ReadAhead::Leg> RemoteReading::leg(Range rows, size_t column, bool is_first) {
  const size_t file = catalog_.file_of(rows.begin);
  if (file == catalog_.files().size() || !catalog_.files()[file].remote) return ReadAhead::Leg{};
  if (excerpt_ends_.contains(rows.begin)) {
    const Lock lock(mutex_);
    Pending& piece = pending(rows);
    if (piece.ticket && Fetcher::has_arrived(piece.ticket))
      resolve(piece, rows, await_bytes(rows, piece.index, piece.ticket));
    if (!piece.excerpt) return std::nullopt;
    const Catalog::Excerpt::Part& part = piece.excerpt->columns[column];
    return leg_within(piece.is_shared ? shared_spans(file) : piece.excerpt->spans, file,
                      is_first ? part.dictionary : part.pages, part.rushed_end);
  }
  if (is_first) return ReadAhead::Leg{};

  const Range bytes = catalog_.stored_bytes(rows, column);
  // A reader passes over what comes before its first row, and takes any dictionary whole.
  const uint64_t rushed_end = catalog_.stored_bytes({rows.begin, rows.begin + 1}, column).end;
  const Lock lock(mutex_);
  return leg_within(shared_spans(file), file, bytes, rushed_end);
}

bool RemoteReading::is_worth_sharing(uint64_t row, const Catalog::Excerpt& excerpt) const {
  const auto begins_there = [&](const std::vector<Range>& read_stream) {
    if (read_stream.empty()) return false;
    const auto [low, high] = std::minmax(row, read_stream.front().begin);
    return catalog_.reads_through({low, low}, {high, high + 1});
  };
  const auto read_streams =
      static_cast<uint64_t>(std::ranges::count_if(read_streams_, begins_there));
  return read_streams > 1 &&
         (!excerpt.is_exact || read_streams * total_size(excerpt.spans) > excerpt.whole_bytes);
}

const std::vector<Range>& RemoteReading::shared_spans(size_t file) {
  if (spans_.size() > kMostKept) spans_.clear();
  std::vector<Range>& spans = spans_[file];
  if (spans.empty()) spans = catalog_.spans(file, projection_, fetcher_.plan().block_bytes);
  return spans;
}

ReadAhead::Leg RemoteReading::leg_within(const std::vector<Range>& spans, size_t file, Range bytes,
                                         uint64_t rushed_end) const {
  if (bytes.size() == 0) return {};
  const Range span = *(std::ranges::upper_bound(spans, bytes.begin, {}, &Range::begin) - 1);
  if (bytes.begin >= span.end) return {};  // Only a damaged footer nests chunks.
  return {catalog_.files()[file].remote,
          {bytes.begin, std::min(bytes.end, span.end)},
          span,
          rushed_end};
}

}  // namespace stoker
