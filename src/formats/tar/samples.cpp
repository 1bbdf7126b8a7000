#include "formats/tar/samples.h"

#include <algorithm>
#include <bit>
#include <set>
#include <unordered_set>

#include "base/text.h"
#include "formats/image/header.h"
#include "formats/tar/members.h"
#include "stoker/error.h"

namespace stoker::tar {
namespace {

class FileInput final : public Input {
 public:
  FileInput(const File& file, Packing packing, const CancelFlag& cancelled) : stream_(cancelled) {
    stream_.open(file, packing);
  }

  uint64_t read(uint64_t offset, uint64_t count, uint8_t* out) override {
    stream_.jump(offset);
    return stream_.read_some(count, out);
  }

 private:
  ByteStream stream_;
};

class MemoryInput final : public Input {
 public:
  explicit MemoryInput(Bytes bytes) : bytes_(bytes) {}

  uint64_t read(uint64_t offset, uint64_t count, uint8_t* out) override {
    const Bytes rest = bytes_.subspan(std::min<uint64_t>(offset, bytes_.size()));
    return std::ranges::copy(rest.first(std::min<uint64_t>(count, rest.size())), out).out - out;
  }

 private:
  Bytes bytes_;
};

struct NameParts {
  std::string_view key;
  std::string extension;
};

/// Nothing for a hidden file, one with no extension, or WebDataset's own `__name__` members.
std::optional<NameParts> split_name(std::string_view name) {
  const size_t base = name.rfind('/') + 1;
  const size_t dot = name.find('.', base);
  const std::string_view top = name.substr(0, name.find('/'));
  if (dot == std::string_view::npos || dot == base ||
      (top.starts_with("__") && top.ends_with("__"))) {
    return std::nullopt;
  }
  return NameParts{name.substr(0, dot), lower_case(name.substr(dot + 1))};
}

bool starts_as_tar(const File& file, Packing packing) {
  const CancelFlag never = false;
  Block block{};
  try {
    return FileInput(file, packing, never).read(0, kBlockBytes, block.data()) == kBlockBytes &&
           is_header(block);
  } catch (const Malformed&) {
    return false;
  }
}

Cell parse_class(Bytes bytes, size_t slot) {
  std::string_view text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
  text = text.substr(0, text.find_last_not_of(" \t\r\n") + 1);
  const std::optional<int64_t> number = parse_integer(text);
  if (!number) throw BadCell(slot, "the member is not an integer written as text");
  return Cell::number(static_cast<uint64_t>(*number));
}

enum class Zeros : uint8_t { kPadding, kDoubtful, kDamage };

/// Of so many blocks at the end of an archive of so many in all. Two mark the end, and the rest
/// fill a record, whose size the writer chose: 20 blocks by default, or else mostly a power of two.
Zeros judge_zeros(uint64_t zeros, uint64_t blocks) {
  constexpr uint64_t kUsualRecord = 20;
  constexpr uint64_t kMostInRecord = 8192;
  constexpr uint64_t kMostInOddRecord = 256;  // Some larger one divides nearly any length.
  if (zeros <= 2 * kUsualRecord + 1) return Zeros::kPadding;  // An empty archive may follow it.
  Zeros verdict = Zeros::kDamage;
  for (uint64_t record = zeros - 1; record <= kMostInRecord; ++record) {
    if (blocks % record != 0) continue;
    if (std::has_single_bit(record)) return Zeros::kPadding;
    if (record <= kMostInOddRecord) verdict = Zeros::kDoubtful;
  }
  return verdict;
}

class Scanner {
 public:
  Scanner(const File& file, Scan& scan, const CancelFlag& cancelled)
      : scan_(scan), input_(file, scan.packing, cancelled), members_(input_) {}

  uint64_t offset() const { return offset_; }

  void run() {
    while (const std::optional<Member> member = members_.next()) {
      check_end_marks();
      if (const std::optional<NameParts> parts = split_name(member->name)) add(*member, *parts);
      offset_ = members_.offset();
    }
    const std::vector<Range>& marks = members_.end_marks();
    if (marks.empty() || marks.back().end != members_.offset()) throw CutOff();
    if (offset_ > 0) check_end_marks();
  }

 private:
  void check_end_marks() {
    for (const Range& zeros : members_.end_marks()) {
      const uint64_t bytes = zeros.end - std::exchange(archive_begin_, zeros.end);
      const Zeros verdict = judge_zeros(zeros.size() / kBlockBytes, bytes / kBlockBytes);
      if (verdict == Zeros::kPadding) continue;
      scan_.zeros_warning =
          concat(zeros.size(), " bytes of zeros are more than tar pads with: samples are ",
                 "missing if the file is damaged, or its download did not finish");
      if (verdict == Zeros::kDamage) throw Malformed(scan_.zeros_warning);
    }
  }

  /// A key may name several samples, which then have the same extensions.
  void note_name(const Member& member, const NameParts& parts, bool begins_sample) {
    const size_t key = std::hash<std::string_view>()(parts.key);
    const bool is_new = names_.insert(key ^ std::hash<std::string>()('.' + parts.extension)).second;
    if (!begins_sample || keys_.insert(key).second || !is_new || !scan_.order_warning.empty())
      return;
    scan_.order_warning =
        concat("member ", quote(member.name), " lies apart from the rest of its sample, and ",
               "so makes a row of its own: make the archive with tar --sort=name");
  }

  void add(const Member& member, const NameParts& parts) {
    const bool begins_sample = scan_.samples.empty() || parts.key != key_;
    note_name(member, parts, begins_sample);
    if (begins_sample) {
      key_ = parts.key;
      seen_.clear();
      scan_.samples.push_back({member.begin, member.begin});
    }
    Range& sample = scan_.samples.back();
    sample.end = member.data + member.size;
    if (sample.size() > kLargestRecord) {
      throw Malformed(
          concat("sample ", quote(key_), " is above the limit of ", format_bytes(kLargestRecord)));
    }
    if (!seen_.insert(parts.extension).second) {
      throw Malformed(concat("member ", quote(member.name), " comes twice in its sample"));
    }
    ExtensionInfo& info = scan_.extensions[parts.extension];
    if (scan_.extensions.size() > kMostExtensions) {
      throw Malformed(concat("the members have more than ", kMostExtensions, " extensions"));
    }
    info.bytes += member.size;
    info.largest = std::max(info.largest, member.size);
    std::array<uint8_t, image::kSignatureBytes> head{};
    const uint64_t count =
        input_.read(member.data, std::min(member.size, head.size()), head.data());
    info.has_images |= image::detect({head.data(), count}).has_value();
  }

  Scan& scan_;
  FileInput input_;
  Members members_;
  uint64_t offset_ = 0;
  std::string key_;
  std::set<std::string> seen_;
  uint64_t archive_begin_ = 0;
  /// Hashes of those met so far.
  std::unordered_set<size_t> keys_;
  std::unordered_set<size_t> names_;
};

}  // namespace

std::optional<Packing> detect(const File& file) {
  if (starts_as_tar(file, Packing::kPlain)) return Packing::kPlain;
  return starts_as_tar(file, Packing::kCompressed) ? std::optional(Packing::kCompressed)
                                                   : std::nullopt;
}

bool is_class(std::string_view extension) {
  return extension == "cls" || extension.ends_with(".cls");
}

Scan scan(const File& file, const CancelFlag& cancelled) {
  // An archive with no members is this much of nothing but end marks.
  constexpr uint64_t kEmptyArchive = 20 * kBlockBytes;
  const uint64_t size = file.stamp_at_open().size;
  std::array<uint8_t, 2> head{};
  file.read(0, std::span(head).first(std::min(size, head.size())));
  Scan result;
  result.packing = detect(file).value_or(looks_compressed(head[0], head[1]) ? Packing::kCompressed
                                                                            : Packing::kPlain);
  Scanner scanner(file, result, cancelled);
  try {
    scanner.run();
    if (scanner.offset() == 0 && head[0] == 0 && size > kEmptyArchive) {
      throw Malformed("the file holds nothing but zeros");
    }
  } catch (const Malformed& error) {
    throw DataError(concat(quote_path(file.path()), ": bad tar member at byte ", scanner.offset(),
                           result.packing == Packing::kCompressed ? " once decompressed: " : ": ",
                           error.what()));
  }
  result.samples.shrink_to_fit();
  return result;
}

void parse_sample(Bytes sample, std::span<const Slot> slots, Cell* cells, uint64_t stride) {
  for (size_t i = 0; i < slots.size(); ++i) cells[i * stride] = {};
  MemoryInput input(sample);
  Members members(input);
  uint64_t end = 0;
  while (const std::optional<Member> member = members.next()) {
    end = member->data + member->size;
    if (end > sample.size()) break;
    const std::optional<NameParts> parts = split_name(member->name);
    for (size_t i = 0; parts && i < slots.size(); ++i) {
      if (slots[i].type.name != parts->extension) continue;
      const Bytes bytes = sample.subspan(member->data, member->size);
      cells[i * stride] = slots[i].type.is_string ? Cell::string(bytes) : parse_class(bytes, i);
    }
  }
  if (end != sample.size()) throw Malformed("the file has changed since the dataset was opened");
}

}  // namespace stoker::tar
