#include "io/codec.h"

#include <gtest/gtest.h>
#include <lz4.h>
#include <snappy.h>

#include <random>
#include <string>

#include "../fuzz/page_stages.h"
#include "decompress.h"
#include "io/snappy_skim.h"

namespace stoker::testing {
namespace {

/// Noise, short and long repeats, and runs.
std::string sample_text(uint32_t seed, size_t size) {
  std::mt19937 random(seed);
  std::string text;
  while (text.size() < size) {
    const size_t length = 1 + random() % (random() % 8 == 0 ? 700 : 12);
    const bool repeats = !text.empty() && random() % 2 == 0;
    const size_t offset = 1 + random() % std::min<size_t>(text.size() + 1, 1U << random() % 16);
    for (size_t i = 0; i < length; ++i) {
      text += repeats && offset <= text.size() ? text[text.size() - offset]
                                               : static_cast<char>(random());
    }
  }
  return text.substr(0, size);
}

std::string with_snappy(const std::string& text) {
  std::string stored;
  snappy::Compress(text.data(), text.size(), &stored);
  return stored;
}

std::string with_lz4(const std::string& text) {
  std::string stored(LZ4_compressBound(static_cast<int>(text.size())), 0);
  stored.resize(LZ4_compress_default(text.data(), stored.data(), static_cast<int>(text.size()),
                                     static_cast<int>(stored.size())));
  return stored;
}

std::string big_endian(size_t value) {
  return {static_cast<char>(value >> 24), static_cast<char>(value >> 16),
          static_cast<char>(value >> 8), static_cast<char>(value)};
}

/// Frames of two blocks each.
std::string with_hadoop_lz4(const std::string& text) {
  std::string stored;
  for (size_t at = 0; at < text.size(); at += 30'000) {
    const std::string frame = text.substr(at, 30'000);
    stored += big_endian(frame.size());
    for (const std::string& block : {frame.substr(0, 9000), frame.substr(9000)}) {
      stored += big_endian(with_lz4(block).size()) + with_lz4(block);
    }
  }
  return stored;
}

/// As Hadoop writes a page that is larger than its buffer.
std::string with_hadoop_lz4_and_empty_frame(const std::string& text) {
  return with_hadoop_lz4(text) + big_endian(0);
}

struct Format {
  Codec codec;
  std::string (*compress)(const std::string&);
};

constexpr Format kFormats[] = {{Codec::kSnappy, with_snappy},
                               {Codec::kLz4, with_lz4},
                               {Codec::kLz4Hadoop, with_hadoop_lz4},
                               {Codec::kLz4Hadoop, with_hadoop_lz4_and_empty_frame},
                               {Codec::kLz4Hadoop, with_lz4}};

TEST(Codec, StopsAndGoesOnAtAnyByte) {
  for (const Format& format : kFormats) {
    const std::string text = sample_text(1, 200'000);
    const std::string stored = format.compress(text);
    for (const size_t step : {1, 7, 90, 4099, 1'000'000}) {
      EXPECT_TRUE(decompress(format.codec, stored, text.size(), step) == text) << step;
    }
  }
}

TEST(Codec, ATeamInflatesSnappyOfAnyShape) {
  std::mt19937 random(1);
  for (uint32_t seed = 0; seed < 60; ++seed) {
    std::string text = sample_text(seed, 1 + random() % (seed % 2 == 0 ? 190'000 : 300));
    const auto stretch = [&] {
      return text.begin() + static_cast<ptrdiff_t>(random() % text.size());
    };
    if (seed % 3 == 0) std::fill(stretch(), text.end(), 'a');
    if (seed % 5 == 0) std::generate(text.begin(), stretch(), [&] { return random(); });
    EXPECT_TRUE(inflate(with_snappy(text), text.size()) == text) << seed;
  }
  // No common writer makes copies with four-byte offsets, or a literal's longest header.
  const std::string odd("\x09\xfc\2\0\0\0abc\x17\2\0\0\0", 14);
  EXPECT_EQ(inflate(odd, 9), "abcbcbcbc");
}

TEST(Codec, TeamsShareALargeSnappyPage) {
  std::mt19937 random(5);
  const auto in_parts = [](const std::string& stream, size_t size) {
    const WholePage page{.stored_bytes = static_cast<uint32_t>(stream.size()),
                         .content_start = 3,
                         .content_bytes = static_cast<uint32_t>(size),
                         .codec = WholePage::Codec::kSnappy};
    PageBuffer stored(pages::IndexedPage::padded(page.stored_bytes), 0xf6);
    std::ranges::copy(stream, stored.begin());
    PageBuffer content(size);
    const auto scratch = std::make_unique<pages::SnappyParts::Scratch>();
    return inflate_parts(page, stored.data(), content.data(), reinterpret_cast<uint8_t*>(&*scratch))
               ? std::optional(std::string(content.begin(), content.end()))
               : std::nullopt;
  };
  for (uint32_t seed = 0; seed < 24; ++seed) {
    std::string text = sample_text(seed, seed == 0 ? kMiB : 100'000 + random() % 300'000);
    const auto middle = text.begin() + static_cast<ptrdiff_t>(random() % text.size());
    if (seed % 3 == 1) std::fill(middle, text.end(), 'a');
    if (seed % 4 == 1) std::generate(text.begin(), middle, [&] { return random(); });
    std::string stored = with_snappy(text);
    EXPECT_TRUE(in_parts(stored, text.size()) == text) << seed;
    EXPECT_FALSE(in_parts(stored, text.size() - 1) || in_parts(stored, text.size() + 1)) << seed;
    for (int trial = 0; trial < 4; ++trial) {
      stored[3 + random() % (stored.size() - 3)] = static_cast<char>(random());
      const auto ours = in_parts(stored, text.size());
      EXPECT_TRUE(!ours ||
                  (snappy::Uncompress(stored.data(), stored.size(), &text) && ours == text));
    }
  }
}

TEST(Codec, SkimmingFindsTheEndsOfSnappysBlocks) {
  constexpr uint32_t kBlock = SnappyBlocks::kBytes;
  for (uint32_t seed = 0; seed < 8; ++seed) {
    std::mt19937 random(seed);
    std::string text = sample_text(seed, 3 * kBlock);
    for (size_t i = 0; i < text.size() && seed > 0; i += 4)
      store<uint32_t>(&text[i], random() >> (4 * seed + random() % 4 - 4));
    const std::string stored = with_snappy(text) + "....";
    const auto* const bytes = reinterpret_cast<const uint8_t*>(stored.data());
    SnappyPlace place{3, 0};
    for (uint32_t first = 0; first < text.size(); first += kBlock) {
      const size_t expected = place.stored + with_snappy(text.substr(first, kBlock)).size() - 3;
      const size_t limit = std::min(expected + random() % 20'000, stored.size() - 4);
      place = skim_snappy(bytes, place, {static_cast<uint32_t>(limit), first + kBlock});
      EXPECT_EQ(place.stored, expected) << seed;
      EXPECT_EQ(place.size, first + kBlock) << seed;
    }
  }
}

TEST(Codec, SnappyRefusesExactlyWhatTheLibraryDoes) {
  std::mt19937 random(2);
  const std::string text = sample_text(2, 3000);
  for (int trial = 0; trial < 3000; ++trial) {
    std::string stored = with_snappy(text);
    stored[2 + random() % (stored.size() - 2)] = static_cast<char>(random());
    std::string expected;
    const bool is_sound = snappy::Uncompress(stored.data(), stored.size(), &expected);
    EXPECT_TRUE(inflate(stored, text.size()) ==
                (is_sound ? std::optional(expected) : std::nullopt));
    if (is_sound) {
      EXPECT_TRUE(decompress(Codec::kSnappy, stored, text.size(), 500) == expected);
    } else {
      EXPECT_THROW(decompress(Codec::kSnappy, stored, text.size(), 500), Malformed);
    }
  }
}

TEST(Codec, ACutOffStreamIsMalformed) {
  for (const Format& format : kFormats) {
    const std::string text = sample_text(3, 10'000);
    const std::string stored = format.compress(text);
    for (size_t length = 0; length < stored.size(); length += 37) {
      EXPECT_THROW(decompress(format.codec, stored.substr(0, length), text.size(), 300), Malformed);
    }
  }
}

TEST(Codec, SnappyReportsAReferenceBeyondTheHistory) {
  // A literal of 200 bytes, then a copy of the first 4 with a four-byte offset.
  const std::string text = sample_text(4, 200);
  const std::string stored = "\xcc\x01\xf0\xc7" + text + std::string("\x0f\xc8\0\0\0", 5);
  EXPECT_EQ(decompress(Codec::kSnappy, stored, 204, 10), text + text.substr(0, 4));
  EXPECT_THROW(decompress(Codec::kSnappy, stored, 204, 10, 100), FarReference);
}

}  // namespace
}  // namespace stoker::testing
