#include "stoker/storage.h"

#include <algorithm>
#include <array>
#include <unordered_map>

#include "base/threads.h"
#include "dataset/records/record_catalog.h"
#include "formats/image/header.h"
#include "formats/parquet/footer.h"

namespace stoker {
namespace {

/// In the order of `Codec`.
constexpr std::array kCodecNames{"uncompressed", "snappy", "gzip", "brotli",
                                 "zstd",         "lz4",    "lz4",  "lzo"};

void add_footer(const parquet::Footer& footer, Storage& storage,
                std::unordered_map<std::string, size_t>& places) {
  for (const parquet::RowGroup& group : footer.groups) {
    ++storage.row_groups;
    storage.rows_seen += group.rows;
    storage.largest_row_group = std::max(storage.largest_row_group, group.rows);
    storage.indexed_row_groups += group.offset_indexes.size() > 0 ? 1 : 0;
    for (size_t i = 0; i < group.chunks.size(); ++i) {
      const parquet::Chunk& chunk = group.chunks[i];
      const std::string& name = footer.leaves.at(i).type.name;
      const auto [place, is_new] = places.try_emplace(name, storage.columns.size());
      if (is_new) storage.columns.push_back({name});
      ColumnStorage& column = storage.columns[place->second];
      column.bytes += chunk.end - chunk.begin;
      column.largest_dictionary =
          std::max<uint64_t>(column.largest_dictionary, chunk.dictionary_bytes);
      column.may_have_nulls |= chunk.may_have_nulls;
      storage.codecs[kCodecNames.at(static_cast<size_t>(chunk.codec))] += chunk.end - chunk.begin;
    }
  }
}

}  // namespace

Storage describe_storage(const Dataset& dataset, size_t most_files,
                         const std::function<void()>& poll) {
  const Catalog& catalog = *dataset.catalog();
  Storage storage;
  if (const auto* records = dynamic_cast<const RecordCatalog*>(&catalog)) {
    storage.mean_record = records->mean_record();
    storage.largest_record = records->largest_record();
    storage.compressed_files = records->compressed_files();
    storage.is_random_access = records->is_random_access();
  }
  if (catalog.format() != FileFormat::kParquet) return storage;

  const WaitScope waiting(poll);
  std::unordered_map<std::string, size_t> places;
  storage.files_seen = std::min(most_files, catalog.files().size());
  for (size_t i = 0; i < storage.files_seen; ++i) {
    const size_t file = i * catalog.files().size() / storage.files_seen;
    storage.bytes_seen += catalog.files()[file].stamp.size;
    add_footer(parquet::read_footer(*catalog.open(file)), storage, places);
  }
  return storage;
}

std::optional<ImageFacts> describe_image(std::span<const uint8_t> encoded) {
  try {
    const image::Header header = image::read_header(encoded);
    return ImageFacts{header.format == image::Format::kPng, header.height, header.width,
                      header.orientation, !header.scan};
  } catch (const Malformed&) {
    return std::nullopt;
  }
}

}  // namespace stoker
