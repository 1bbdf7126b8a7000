#pragma once

#include "formats/parquet/page_bytes.h"
#include "formats/snappy_blocks.h"

namespace stoker::parquet {

/// Finds the blocks of a cursor's large pages, as a sink asks for them.
class BlockRelay final : public SnappyBlocks {
 public:
  explicit BlockRelay(const ReadContext& context) : context_(context) {}

  /// Keeps its place if the stream is the one that it had.
  void aim(const Stream& stream);
  /// To be called on entering a chunk, since that may be another file's.
  void close() { stream_ = {}; }

  uint64_t page() const override { return page_; }
  Block read(uint64_t number, uint8_t* out) override;

 private:
  void rewind();
  /// Only a block that `is_wanted` is left whole in `out`.
  Block find_end(uint8_t* out, bool is_wanted);

  const ReadContext& context_;
  Stream stream_;
  uint64_t page_ = 0;
  /// The current block, where it starts in the stream, and its extent once that is known.
  uint64_t number_ = 0;
  uint64_t start_ = 0;
  std::optional<Block> block_;
};

}  // namespace stoker::parquet
