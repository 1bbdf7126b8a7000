#pragma once

#include <array>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "stoker/dataset.h"

// POSIX tar, with pax headers and GNU's long names and sizes. Everything throws `Malformed`.
namespace stoker::tar {

constexpr uint64_t kBlockBytes = 512;
using Block = std::array<uint8_t, kBlockBytes>;

/// Whether the block is a header with a matching checksum.
bool is_header(const Block& block);

/// Copies up to `count` bytes of an archive, or of a stretch of its members, from `offset`, which
/// never goes back. Returns their number.
using Input = std::function<uint64_t(uint64_t offset, uint64_t count, uint8_t* out)>;

/// A regular file.
struct Member {
  std::string name;
  /// Where its first header, and its data, begin.
  uint64_t begin = 0;
  uint64_t data = 0;
  uint64_t size = 0;
};

/// Steps through the files, and over folders and the marks that end archives.
class Members {
 public:
  explicit Members(Input input) : input_(std::move(input)) {}

  std::optional<Member> next();
  /// Of the next header.
  uint64_t offset() const { return offset_; }
  /// The blocks of zeros, which end an archive, that `next` last passed over.
  const std::vector<Range>& end_marks() const { return end_marks_; }

 private:
  std::string read_text(uint64_t offset, uint64_t size);

  Input input_;
  uint64_t offset_ = 0;
  std::vector<Range> end_marks_;
};

}  // namespace stoker::tar
