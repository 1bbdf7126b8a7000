#pragma once

#include <memory>
#include <vector>

#include "formats/parquet/runs.h"

namespace stoker::parquet {

/// Reads the byte arrays of a page, in any encoding but a dictionary's.
class StringDecoder final : public StringReader {
 public:
  StringDecoder(const ReadContext& context, PageBytes& content)
      : content_(content), prefixes_(context), lengths_(context), value_(*context.memory_limit) {}

  /// `content` stands at the values. `planes` are those of BYTE_STREAM_SPLIT but the last.
  void open(Encoding encoding, uint32_t fixed_length,
            const std::vector<std::unique_ptr<PageBytes>>& planes);

  uint64_t next() override;
  Bytes take() override;
  void skip(uint32_t count) override;

 private:
  /// A run of DELTA_BINARY_PACKED lengths, which lies before the bytes.
  class Lengths {
   public:
    explicit Lengths(const ReadContext& context) : bytes_(context) {}

    /// Moves `content` past them.
    void open(PageBytes& content);
    uint32_t next();

   private:
    static constexpr uint32_t kAtOnce = 64;

    PageBytes bytes_;
    DeltaRuns runs_;
    std::array<uint32_t, kAtOnce> lengths_{};
    uint32_t next_ = 0;
    uint32_t count_ = 0;
  };

  uint64_t begin_stored(uint64_t length);
  Bytes take_stored();
  uint64_t assemble();

  PageBytes& content_;
  const std::vector<std::unique_ptr<PageBytes>>* planes_ = nullptr;
  Encoding encoding_ = Encoding::kPlain;
  uint32_t fixed_length_ = 0;
  Lengths prefixes_;
  Lengths lengths_;
  /// The current string, if it does not lie in the page in one piece.
  ByteBuilder value_;
  bool is_assembled_ = false;
  uint64_t unread_ = 0;
};

}  // namespace stoker::parquet
