#include "formats/parquet/footer.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "base/hash.h"
#include "base/portable.h"
#include "base/text.h"
#include "formats/parquet/page_header.h"
#include "stoker/error.h"

// Field numbers are those of parquet.thrift.
namespace stoker::parquet {
namespace {

constexpr std::string_view kMagic = "PAR1";
constexpr std::string_view kEncryptedMagic = "PARE";
constexpr uint64_t kTrailerBytes = 8;
constexpr uint64_t kLargestFooter = 1024 * kMiB;
// Early parquet-mr left the dictionary page's header out of a chunk's size.
constexpr uint64_t kChunkSlack = 100;

struct Encrypted : Malformed {
  Encrypted() : Malformed("encrypted Parquet files are not supported") {}
};

/// A chunk as the footer states it, not yet checked.
struct StatedChunk {
  Chunk chunk;
  std::optional<Physical> physical;
  uint64_t values = 0;
  uint64_t stored_bytes = 0;
  uint64_t data_offset = 0;
  uint64_t dictionary_offset = 0;
  bool uses_dictionary = false;
};

struct StatedGroup {
  std::optional<uint64_t> rows;
  std::vector<StatedChunk> chunks;
};

Codec codec_numbered(int64_t number) {
  constexpr std::array kCodecs = {Codec::kNone,   Codec::kSnappy,    Codec::kGzip, Codec::kLzo,
                                  Codec::kBrotli, Codec::kLz4Hadoop, Codec::kZstd, Codec::kLz4};
  if (static_cast<uint64_t>(number) >= kCodecs.size()) {
    throw Malformed(concat("compression codec ", number, " is unknown"));
  }
  return kCodecs[number];
}

void read_column_metadata(ThriftReader& reader, StatedChunk& stated) {
  reader.fields([&](int64_t id) {
    if (id == 1) stated.physical = static_cast<Physical>(reader.count(7));
    if (id == 2) {
      reader.items([&] { stated.uses_dictionary |= is_dictionary(read_encoding(reader)); });
    }
    if (id == 4) stated.chunk.codec = codec_numbered(reader.integer());
    if (id == 5) stated.values = reader.count();
    if (id == 6) stated.chunk.decompressed_bytes = reader.count();
    if (id == 7) stated.stored_bytes = reader.count();
    if (id == 9) stated.data_offset = reader.count();
    if (id == 11) stated.dictionary_offset = static_cast<uint64_t>(reader.integer());
    if (id == 12) {
      reader.fields([&](int64_t statistic) {
        if (statistic == 3) stated.chunk.may_have_nulls = reader.integer() != 0;
      });
    }
  });
}

StatedGroup read_row_group(ThriftReader& reader) {
  StatedGroup group;
  const auto read_chunk = [&] {
    StatedChunk& stated = group.chunks.emplace_back();
    reader.fields([&](int64_t id) {
      if (id == 1 && !reader.string().empty()) {
        throw Malformed("it only summarises other files: name those instead");
      }
      if (id == 3) read_column_metadata(reader, stated);
      if (id == 8) throw Encrypted();
    });
    if (!stated.physical) throw Malformed("a column has no metadata");
  };
  reader.fields([&](int64_t id) {
    if (id == 1) reader.items(read_chunk);
    if (id == 3) group.rows = reader.count();
  });
  return group;
}

Chunk check_chunk(const StatedChunk& stated, const Leaf& leaf, uint64_t rows, uint64_t data_end) {
  const auto fail = [&](const std::string& cause) {
    throw Malformed(concat("column '", leaf.name, "' ", cause));
  };
  if (stated.physical != leaf.physical) fail("is stored as another type than the schema's");
  if (leaf.repeated_level == 0 && stated.values != rows) {
    fail(concat("has ", stated.values, " values in a row group of ", rows, " rows"));
  }
  const bool dictionary_first =
      stated.dictionary_offset > 0 && stated.dictionary_offset < stated.data_offset;
  Chunk chunk = stated.chunk;
  chunk.begin = dictionary_first ? stated.dictionary_offset : stated.data_offset;
  if (chunk.begin < kMagic.size() || chunk.begin + stated.stored_bytes > data_end) {
    fail("lies outside the file");
  }
  chunk.end = std::min(chunk.begin + stated.stored_bytes + kChunkSlack, data_end);
  uint64_t dictionary_bytes = stated.uses_dictionary ? stated.stored_bytes : 0;
  if (dictionary_first) dictionary_bytes = stated.data_offset - chunk.begin;
  chunk.dictionary_bytes = static_cast<uint32_t>(std::min<uint64_t>(dictionary_bytes, UINT32_MAX));
  return chunk;
}

Footer parse_footer(Bytes bytes, uint64_t data_end) {
  std::optional<std::vector<Leaf>> leaves;
  std::optional<std::vector<StatedGroup>> groups;
  ThriftReader reader(bytes);
  reader.fields([&](int64_t id) {
    if (id == 2) leaves = read_schema(reader);
    if (id == 4) {
      groups.emplace();
      reader.items([&] { groups->push_back(read_row_group(reader)); });
    }
    if (id == 8) throw Encrypted();
  });
  if (!leaves || !groups) throw Malformed("it lacks the schema or the row groups");

  Footer footer{std::move(*leaves), {}, hash_bytes(bytes, data_end)};
  for (const StatedGroup& stated : *groups) {
    if (stated.rows == 0) continue;
    if (!stated.rows || stated.chunks.size() != footer.leaves.size()) {
      throw Malformed("a row group does not match the schema");
    }
    RowGroup& group = footer.groups.emplace_back();
    group.rows = *stated.rows;
    group.chunks.reserve(stated.chunks.size());
    for (size_t i = 0; i < stated.chunks.size(); ++i) {
      group.chunks.push_back(check_chunk(stated.chunks[i], footer.leaves[i], group.rows, data_end));
    }
  }
  return footer;
}

std::string read_magic(const File& file, uint64_t offset) {
  std::array<uint8_t, kMagic.size()> magic{};
  file.read(offset, magic);
  return {magic.begin(), magic.end()};
}

void check_magic(const File& file, uint64_t size) {
  const auto fail = [&](const char* cause) { throw DataError(concat(file.path(), ": ", cause)); };
  if (size == 0) fail("not a Parquet file: it is empty");
  const std::string head = size < kMagic.size() ? "" : read_magic(file, 0);
  if (head == kEncryptedMagic) throw Encrypted();
  if (head != kMagic) fail("not a Parquet file: it does not start with 'PAR1'");
  if (size < kMagic.size() + kTrailerBytes || read_magic(file, size - kMagic.size()) != kMagic) {
    fail("the Parquet file is cut off, or still being written: it does not end with 'PAR1'");
  }
}

}  // namespace

Footer read_footer(const File& file) {
  try {
    const uint64_t size = file.stamp().size;
    check_magic(file, size);
    std::array<uint8_t, 4> length_bytes{};
    file.read(size - kTrailerBytes, length_bytes);
    const uint64_t length = load<uint32_t>(length_bytes.data());
    if (length > std::min(size - kTrailerBytes - kMagic.size(), kLargestFooter)) {
      throw Malformed(concat("its length of ", length, " bytes is impossible"));
    }
    std::vector<uint8_t> bytes(length);
    file.read(size - kTrailerBytes - length, bytes);
    return parse_footer(bytes, size - kTrailerBytes - length);
  } catch (const Encrypted& error) {
    throw DataError(concat(file.path(), ": ", error.what()));
  } catch (const Malformed& error) {
    throw DataError(concat(file.path(), ": bad Parquet footer: ", error.what()));
  }
}

}  // namespace stoker::parquet
