#include "dataset/tables/partitions.h"

#include <algorithm>
#include <charconv>

#include "base/text.h"

namespace stoker {
namespace {

std::string percent_decoded(std::string_view text) {
  std::string decoded;
  for (size_t i = 0; i < text.size(); ++i) {
    uint8_t byte = 0;
    const char* const digits = text.data() + i + 1;
    const bool is_escape = text[i] == '%' && i + 2 < text.size() &&
                           std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2;
    decoded += is_escape ? static_cast<char>(byte) : text[i];
    i += is_escape ? 2 : 0;
  }
  return decoded;
}

/// What DuckDB used to write for a null. Among strings it may be just that.
constexpr std::string_view kNullText = "NULL";

class RepeatedString final : public StringReader {
 public:
  explicit RepeatedString(std::string_view text) : text_(text) {}

  uint64_t next() override { return text_.size(); }
  Bytes take() override { return {reinterpret_cast<const uint8_t*>(text_.data()), text_.size()}; }

 private:
  std::string_view text_;
};

}  // namespace

ColumnType Partition::type() const {
  ColumnType column{key};
  if (value && parse_integer(*value)) {
    column.hold(DType::kInt64);
  } else if (value && value != kNullText) {
    column.hold_strings("string");
  }
  return column;
}

std::vector<Partition> partitions_of(const FoundFile& file) {
  std::vector<Partition> partitions;
  std::string_view path = file.path;
  for (path = path.substr(0, path.rfind('/')); path.find('/') != std::string_view::npos;
       path = path.substr(0, path.rfind('/'))) {
    const std::string_view folder = path.substr(path.rfind('/') + 1);
    const size_t equals = folder.find('=');
    if (equals == 0 || equals == std::string_view::npos) {
      if (path.size() <= file.root) break;
      continue;
    }
    Partition partition{percent_decoded(folder.substr(0, equals)),
                        percent_decoded(folder.substr(equals + 1))};
    if (partition.value == "__HIVE_DEFAULT_PARTITION__") partition.value.reset();
    // Of two folders with one key, the inner counts.
    if (std::ranges::count(partitions, partition.key, &Partition::key) == 0) {
      partitions.insert(partitions.begin(), std::move(partition));
    }
  }
  return partitions;
}

void add_constant_rows(const std::optional<std::string>& value, const ColumnType& type, Range rows,
                       EntrySink& sink) {
  constexpr PackedRun kZeros{};
  StoredColumn stored{{}, {}, 1};
  Entries entries{{}, &stored};
  Piece& piece = entries.piece;
  piece.format = {.file_size = 4, .size = 4};
  piece.defined_level = 1;
  RepeatedString string(value ? std::string_view(*value) : "");
  const bool is_null = !value || (!type.is_string && value == kNullText);
  if (is_null) {
    piece.levels = {nullptr, &kZeros, 0, 1};
  } else if (type.is_string) {
    stored.type = type;
    entries.strings = &string;
  } else {
    stored.type.hold(DType::kInt64);
    piece.format = {.file_size = 8, .size = 8};
    piece.coding = Coding::kDelta;
    piece.start = static_cast<uint64_t>(parse_integer(*value).value_or(0));
    piece.values = {nullptr, &kZeros, 0, 1};
  }
  for (piece.first_row = rows.begin; piece.first_row < rows.end; piece.first_row += piece.rows) {
    piece.rows = static_cast<uint32_t>(std::min<uint64_t>(kPieceRows, rows.end - piece.first_row));
    piece.count = is_null ? 0 : piece.rows;
    sink.add_rows(entries);
  }
}

}  // namespace stoker
