#include "formats/parquet/page_bytes.h"

#include <gtest/gtest.h>
#include <snappy.h>

#include <random>

#include "../fuzz/page_stages.h"
#include "../fuzz/support.h"

namespace stoker::parquet {
namespace {

constexpr uint32_t kBlock = SnappyBlocks::kBytes;

/// A file of one Snappy stream, and what reading it takes.
struct SnappyPage {
  SnappyPage(const std::string& stored, uint64_t size, uint64_t budget, Meters& meters)
      : file(write("PAR1" + stored)),
        stream{4, stored.size(), size, Codec::kSnappy},
        memory_limit(budget, meters.host),
        fetcher(memory_limit, meters, clock, cancelled) {}

  static std::string write(const std::string& bytes) {
    return testing::write_scratch("snappy", testing::Buffer(bytes.begin(), bytes.end()));
  }

  File file;
  Stream stream;
  StageClock clock;
  CancelFlag cancelled = false;
  MemoryLimit memory_limit;
  PageFetcher fetcher;
  ReadContext context{&memory_limit, &fetcher, &file};
};

std::string take(PageBytes& bytes, uint64_t count) {
  std::string taken(reinterpret_cast<const char*>(bytes.peek(count)), count);
  bytes.skip(count);
  return taken;
}

/// Noise, in which about `repeats` stretches come a second time.
std::string noise(size_t size, size_t repeats, std::mt19937& random) {
  std::string text(size, 0);
  std::ranges::generate(text, [&] { return static_cast<char>(random()); });
  for (size_t i = 0; i < repeats; ++i) {
    const size_t at = 4000 + random() % (size - 4200);
    const std::string stretch = text.substr(at - 1 - random() % 4000, 4 + random() % 196);
    text.replace(at, stretch.size(), stretch);
  }
  return text;
}

SnappyPage compressed(const std::string& text, Meters& meters) {
  std::string stored;
  snappy::Compress(text.data(), text.size(), &stored);
  return {stored, text.size(), kMiB, meters};
}

TEST(LargeSnappyPage, LevelsAreReadWithoutTheValuesAfterThem) {
  std::mt19937 random(1);
  for (const uint32_t length : {0, 9000, 48'000}) {
    std::string text = noise(5 * kBlock + 7, 2000, random);
    store(text.data(), length);
    Meters meters;
    const SnappyPage page = compressed(text, meters);
    PageBytes content(page.context);
    PageBytes levels(page.context);
    content.open(page.stream);
    levels.open_section(content, content.take_length());
    EXPECT_TRUE(take(levels, length) == text.substr(4, length));
    EXPECT_LT(meters.bytes_read, length + 8 * kKiB);

    // The rest of the first block refers back to them, and needs no second pass.
    std::string rest;
    while (content.remaining() > 0) rest += take(content, std::min(content.remaining(), 30 * kKiB));
    EXPECT_TRUE(rest == text.substr(4 + length));
    EXPECT_LT(meters.host.peak(), 3 * PageBytes::kBufferBytes);
  }
}

TEST(LargeSnappyPage, BlocksAreFoundInAnyOrder) {
  std::mt19937 random(2);
  for (const size_t repeats : {0, 30, 600, 6000}) {
    const std::string text = noise(12 * kBlock + 100, repeats, random);
    Meters meters;
    const SnappyPage page = compressed(text, meters);
    BlockRelay relay(page.context);
    relay.aim(page.stream);
    for (const uint64_t number : {12, 3, 3, 4, 11, 0, 7}) {
      testing::PageBuffer out(SnappyBlocks::kCapacity, 0xf6);
      const SnappyBlocks::Block block = relay.read(number, out.data());
      EXPECT_TRUE(testing::inflate(out, block.begin, block.end, block.size) ==
                  text.substr(number * kBlock, kBlock));
      if (number == 12 && repeats == 0) {
        EXPECT_LT(meters.bytes_read, kBlock);
      }
    }
  }
}

/// A Snappy page whose last element copies its first four bytes, from 300,000 bytes back.
class FarReferencePage : public ::testing::Test {
 protected:
  static constexpr uint64_t kLiteral = 300'000;

  std::string read_last_four(uint64_t budget) {
    std::string stored = std::string("\xe4\xa7\x12\xf8\xdf\x93\x04") + "abcd";
    stored += std::string(kLiteral - 4, 'x') + std::string("\x0f\xe0\x93\x04\0", 5);
    const SnappyPage page(stored, kLiteral + 4, budget, meters_);
    PageBytes bytes(page.context);
    bytes.open(page.stream);
    bytes.skip(kLiteral);
    return take(bytes, 4);
  }

  Meters meters_;
};

TEST_F(FarReferencePage, IsReadWholeIfThereIsRoom) {
  EXPECT_EQ(read_last_four(kMiB), "abcd");
  EXPECT_GT(meters_.host.peak(), kLiteral);
  EXPECT_EQ(meters_.host.current(), 0);
}

TEST_F(FarReferencePage, NeverTakesMoreThanItsMemoryLimit) {
  EXPECT_THROW(read_last_four(300 * kKiB), OverLimit);
  EXPECT_LE(meters_.host.peak(), 300 * kKiB);
}

}  // namespace
}  // namespace stoker::parquet
