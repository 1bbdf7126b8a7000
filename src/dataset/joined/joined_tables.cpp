#include "base/picks.h"
#include "dataset/joined/joined_catalog.h"
#include "dataset/joined/record_column.h"

namespace stoker {
namespace {

/// A window may hold the rows of any one source alone, so it is sized for the largest.
void cover(ColumnEstimate& all, const ColumnEstimate& one) {
  all.read_capacity.cover(one.read_capacity);
  all.stored_bytes_per_row = std::max(all.stored_bytes_per_row, one.stored_bytes_per_row);
  for (const auto part : Extent::kParts) all.mean.*part = std::max(all.mean.*part, one.mean.*part);
  if (one.file_bytes > all.file_bytes) all.compression = one.compression;
  all.file_bytes += one.file_bytes;
  all.chunk_bytes = std::max(all.chunk_bytes, one.chunk_bytes);
  all.codecs |= one.codecs;
  all.is_widened |= one.is_widened;
  const bool may_have_nulls = (all.whole_page && all.whole_page->may_have_nulls) ||
                              (one.whole_page && one.whole_page->may_have_nulls);
  if (one.whole_page &&
      one.whole_page->stored_bytes > all.whole_page.value_or(WholePage{}).stored_bytes)
    all.whole_page = one.whole_page;
  if (all.whole_page) all.whole_page->may_have_nulls = may_have_nulls;
  all.pages.add(one.pages);
}

/// Has the cursor of the part that it is in, and no other.
class JoinedCursor final : public TableCursor {
 public:
  JoinedCursor(const JoinedSources& sources, const ColumnRead& read,
               const ReadCapacity& read_capacity, CursorContext& context, uint32_t read_stream)
      : sources_(sources),
        read_(read),
        read_capacity_(read_capacity),
        context_(context),
        read_stream_(read_stream),
        ahead_(context.remote != nullptr ? context.remote->follow(read_stream, read.column)
                                         : nullptr) {}

  void read(Range rows, Workspace& workspace, LevelsSink& sink) override {
    enter(rows.begin).read(rows, workspace, sink);
  }
  void read_picks(const Picks& picks, Workspace& workspace, LevelsSink& sink) override {
    enter(picks.rows.begin).read_picks(picks, workspace, sink);
  }
  void release() override {
    own_.reset();
    rows_ = {};
  }

 private:
  TableCursor& enter(uint64_t row) {
    if (row >= rows_.begin && row < rows_.end) return *own_;
    own_.reset();
    const JoinedSources::Part& part = sources_.part_of(row);
    const JoinedSources::Member& member = *part.member;
    ColumnRead read = read_;
    read.column = member.columns[read_.column];
    read.origin = {part.rows.begin, member.first_file, ahead_.get()};
    own_ = member.table != nullptr
               ? member.table->make_cursor(read, read_capacity_, context_, read_stream_)
               : make_column_cursor(*member.records,
                                    member.parsed(read_.column, sources_.columns()[read_.column]),
                                    read.origin, context_.ledger);
    rows_ = part.rows;
    return *own_;
  }

  const JoinedSources& sources_;
  ColumnRead read_;
  ReadCapacity read_capacity_;
  CursorContext& context_;
  uint32_t read_stream_;
  std::unique_ptr<RemoteReader> ahead_;
  Range rows_;
  std::unique_ptr<TableCursor> own_;
};

/// Each file of records is a group.
class JoinedTables final : public JoinedCatalog<TableCatalog> {
 public:
  explicit JoinedTables(JoinedSources sources) : JoinedCatalog(std::move(sources)) {
    for (const Member& member : sources_.members()) {
      if (member.table == nullptr) continue;
      if (tools_ == nullptr || member.table->format() == FileFormat::kParquet)
        tools_ = member.table;
    }
  }

  Range group_around(uint64_t row) const override {
    const Part& part = sources_.part_of(row);
    const Member& member = *part.member;
    row -= part.rows.begin;
    return part.joined(member.table != nullptr ? member.table->group_around(row)
                                               : member.records->file_around(row));
  }

  uint64_t dictionary_bytes(uint64_t row, size_t column) const override {
    const Part& part = sources_.part_of(row);
    const Member& member = *part.member;
    if (member.table == nullptr) return 0;
    return member.table->dictionary_bytes(row - part.rows.begin, member.columns[column]);
  }

  double row_cost(uint64_t row, size_t column) const override {
    const Part& part = sources_.part_of(row);
    const Member& member = *part.member;
    if (member.table == nullptr) return static_cast<double>(member.records->mean_record());
    return member.table->row_cost(row - part.rows.begin, member.columns[column]);
  }

  ColumnEstimate estimate_size(const std::vector<Range>& segments, const ColumnRead& read,
                               const EstimateDepth& depth) const override {
    const std::vector<Member>& members = sources_.members();
    std::vector<std::vector<Range>> own_segments(members.size());
    for (const Range& rows : segments) {
      const Part& part = sources_.part_of(rows.begin);
      own_segments[part.member - members.data()].push_back(part.own(rows));
    }
    const ColumnType& type = columns_[read.column];
    ColumnEstimate all;
    uint64_t record_buffers = 0;
    for (size_t i = 0; i < members.size(); ++i) {
      if (own_segments[i].empty()) continue;
      std::ranges::sort(own_segments[i], {}, &Range::begin);
      const Member& member = members[i];
      const ParsedColumn own = member.parsed(read.column, type);
      ColumnEstimate one = member.table != nullptr
                               ? member.table->estimate_size(
                                     own_segments[i], {own.column, read.use, read.as_text}, depth)
                               : estimate_column(*member.records, own);
      one.is_widened |= own.type.item != type.item;
      one.pages.other_values |= member.catalog->format() != FileFormat::kParquet;
      // A thread keeps its buffers for pages while it reads records.
      if (member.table == nullptr)
        record_buffers = std::max(record_buffers, std::exchange(one.read_capacity.thread, 0));
      cover(all, one);
    }
    all.read_capacity.thread += record_buffers;
    return all;
  }

  std::unique_ptr<TableCursor> make_cursor(const ColumnRead& read,
                                           const ReadCapacity& read_capacity,
                                           CursorContext& context,
                                           uint32_t read_stream) const override {
    return std::make_unique<JoinedCursor>(sources_, read, read_capacity, context, read_stream);
  }

  std::unique_ptr<Workspace> make_workspace(uint64_t memory_limit, Meters& meters,
                                            StageClock& clock,
                                            const CancelFlag& cancelled) const override {
    return tools_->make_workspace(memory_limit, meters, clock, cancelled);
  }
  std::unique_ptr<SeekIndex> make_seek_index() const override { return tools_->make_seek_index(); }
  uint64_t cursor_bytes() const override { return sizeof(JoinedCursor) + tools_->cursor_bytes(); }
  uint64_t workspace_bytes() const override { return tools_->workspace_bytes(); }

  std::vector<Range> spans(size_t file, const Projection& projection,
                           uint64_t block_bytes) const override {
    const Member& member = sources_.member_of(file);
    return member.catalog->spans(file - member.first_file, own(member, projection), block_bytes);
  }

  bool is_excerpt(const Runs& runs) const override {
    const Part& part = sources_.part_of(runs[0].begin);
    return part.member->catalog->is_excerpt(own_runs(part, runs));
  }

  Range index_for(const Runs& runs, const Projection& projection) const override {
    const Part& part = sources_.part_of(runs[0].begin);
    return part.member->catalog->index_for(own_runs(part, runs), own(*part.member, projection));
  }

  Excerpt excerpt(const Runs& runs, const Projection& projection, Bytes index, uint64_t block_bytes,
                  SeekIndex& seeks) const override {
    const Part& part = sources_.part_of(runs[0].begin);
    const Member& member = *part.member;
    Excerpt found = member.catalog->excerpt(own_runs(part, runs), own(member, projection), index,
                                            block_bytes, seeks);
    const std::map<size_t, Excerpt::Part> by_own_number = std::exchange(found.columns, {});
    for (const size_t column : projection.columns) {
      const auto stored = by_own_number.find(member.columns[column]);
      if (stored != by_own_number.end()) found.columns[column] = stored->second;
    }
    return found;
  }

 private:
  static Runs own_runs(const Part& part, Runs runs) {
    for (Range& rows : runs) rows = part.own(rows);
    return runs;
  }

  static Projection own(const Member& member, const Projection& projection) {
    return {member.own(projection.columns), projection.is_shuffled};
  }

  /// Whose workspace and seek index all parts use. Only Parquet adds anything to those.
  const TableCatalog* tools_ = nullptr;
};

}  // namespace

std::shared_ptr<const Catalog> join_tables(JoinedSources sources) {
  return std::make_shared<const JoinedTables>(std::move(sources));
}

}  // namespace stoker
