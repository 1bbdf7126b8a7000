#include <brotli/decode.h>
#include <zstd.h>

#include <new>

#include "base/text.h"
#include "io/decompressors.h"

namespace stoker {
namespace {

class Zstd final : public Decompressor {
 public:
  Zstd() {
    if (!context_) throw std::bad_alloc();
  }

  void reset(uint64_t stored, uint64_t size) override {
    ZSTD_DCtx_reset(context_.get(), ZSTD_reset_session_only);
    stored_ = stored;
    size_ = size;
    started_ = ended_ = false;
  }

  void run(Bytes& input, Output& output) override {
    ZSTD_inBuffer in{input.data(), input.size(), 0};
    ZSTD_outBuffer out{output.at, static_cast<size_t>(output.end - output.at), 0};
    if (!started_ && in.size == stored_ && out.size == size_) {
      // The single pass needs no window of its own.
      out.pos = check(ZSTD_decompressDCtx(context_.get(), out.dst, out.size, in.src, in.size));
      in.pos = in.size;
      ended_ = true;
    } else if (!ended_ || in.size > 0) {
      ended_ = check(ZSTD_decompressStream(context_.get(), &out, &in)) == 0;
    }
    started_ = true;
    input = input.subspan(in.pos);
    output.at += out.pos;
  }

  bool at_boundary() const override { return ended_; }

 private:
  static size_t check(size_t result) {
    if (ZSTD_isError(result) != 0) throw Malformed(concat("zstd: ", ZSTD_getErrorName(result)));
    return result;
  }

  std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context_{ZSTD_createDCtx(), ZSTD_freeDCtx};
  uint64_t stored_ = 0;
  uint64_t size_ = 0;
  bool started_ = false;
  bool ended_ = false;
};

class Brotli final : public Decompressor {
 public:
  void reset(uint64_t /*stored*/, uint64_t /*size*/) override {
    state_.reset(BrotliDecoderCreateInstance(nullptr, nullptr, nullptr));
    if (!state_) throw std::bad_alloc();
  }

  void run(Bytes& input, Output& output) override {
    const uint8_t* next = input.data();
    size_t left = input.size();
    auto capacity = static_cast<size_t>(output.end - output.at);
    if (BrotliDecoderDecompressStream(state_.get(), &left, &next, &capacity, &output.at, nullptr) ==
        BROTLI_DECODER_RESULT_ERROR) {
      throw Malformed(concat("Brotli: corrupt stream (",
                             BrotliDecoderErrorString(BrotliDecoderGetErrorCode(state_.get())),
                             ")"));
    }
    input = input.last(left);
  }

  bool at_boundary() const override { return BrotliDecoderIsFinished(state_.get()) != 0; }

 private:
  std::unique_ptr<BrotliDecoderState, decltype(&BrotliDecoderDestroyInstance)> state_{
      nullptr, BrotliDecoderDestroyInstance};
};

}  // namespace

std::unique_ptr<Decompressor> make_zstd_decompressor() { return std::make_unique<Zstd>(); }
std::unique_ptr<Decompressor> make_brotli_decompressor() { return std::make_unique<Brotli>(); }

}  // namespace stoker
