#include "../fuzz/zstd_stages.h"

#include <gtest/gtest.h>

#include <array>
#include <random>

namespace stoker::testing {
namespace {

using namespace std::string_literals;
using Settings = std::vector<std::pair<ZSTD_cParameter, int>>;

/// Ends a block after every `step` bytes. With more than one step, the frame states no size.
std::string with_zstd(const std::string& text, const Settings& settings, size_t step = kMiB) {
  const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(),
                                                                     ZSTD_freeCCtx);
  for (const auto& [name, value] : settings) ZSTD_CCtx_setParameter(context.get(), name, value);
  std::string stored(2 * text.size() + 100, 0);
  ZSTD_outBuffer out{stored.data(), stored.size(), 0};
  for (size_t at = 0; at == 0 || at < text.size(); at += step) {
    ZSTD_inBuffer in{text.data() + at, std::min(step, text.size() - at), 0};
    const ZSTD_EndDirective end = at + step < text.size() ? ZSTD_e_flush : ZSTD_e_end;
    EXPECT_EQ(ZSTD_compressStream2(context.get(), &out, &in, end), 0U);
  }
  return stored.substr(0, out.pos);
}

Settings level(int number) { return {{ZSTD_c_compressionLevel, number}}; }

/// The low values are the commoner.
std::string noise(std::mt19937& random, size_t size, uint32_t values = 256) {
  std::string text(size, 0);
  for (char& each : text) each = static_cast<char>(std::min(random() % values, random() % values));
  return text;
}

/// Noise and repeats, some of which overlap themselves or use a recent offset again.
std::string sample_text(std::mt19937& random, size_t size, uint32_t values) {
  std::string text = noise(random, 1, values);
  size_t offsets[3] = {1, 1, 1};
  while (text.size() < size) {
    const auto length = [&] { return random() % (random() % 16 == 0 ? 1U << random() % 11 : 9); };
    text += noise(random, length(), values);
    size_t& offset = offsets[random() % 3];
    if (random() % 2 == 0)
      offset = 1 + random() % std::min<size_t>(text.size(), 1U << random() % 18);
    for (size_t left = length(); left > 0; --left) text += text[text.size() - offset];
  }
  return text.substr(0, size);
}

std::string little_endian(size_t value, size_t bytes) {
  return {reinterpret_cast<const char*>(&value), bytes};
}

std::string block(uint32_t type, size_t size, const std::string& body, bool is_last = true) {
  return little_endian(size << 3 | type << 1 | is_last, 3) + body;
}

std::string compressed(const std::string& body) { return block(2, body.size(), body); }

/// With a window of 128 KiB.
std::string frame(const std::string& blocks) { return "\x28\xb5\x2f\xfd\0\x38"s + blocks; }

void expect_read(const std::string& stored, const std::string& text) {
  EXPECT_TRUE(with_libzstd(stored, text.size()) == text);
  EXPECT_TRUE(inflate_zstd(stored, text.size()) == text);
}

TEST(ZstdStages, ReadEveryLevelAndSize) {
  std::mt19937 random(1);
  for (const int number : {-3, 1, 3, 7, 19}) {
    for (const size_t size : {0, 1, 40, 255, 256, 900, 9001, number < 7 ? 196'608 : 30'002}) {
      SCOPED_TRACE(std::to_string(number) + " " + std::to_string(size));
      const std::string text = sample_text(random, size, 2 + random() % 255);
      expect_read(with_zstd(text, level(number)), text);
    }
  }
}

TEST(ZstdStages, ReadLiteralsWithCodesOfAnyLength) {
  std::mt19937 random(2);
  for (const uint32_t values : {2, 3, 9, 64, 130, 256}) {
    for (const size_t size : {200, 1023, 20'001}) {
      SCOPED_TRACE(std::to_string(values) + " " + std::to_string(size));
      std::string text = noise(random, size, values);
      expect_read(with_zstd(text, level(1)), text);
      for (char& each : text) each = static_cast<char>(random() % values);
      expect_read(with_zstd(text, level(1)), text);
    }
  }
}

TEST(ZstdStages, CarryTablesAndOffsetsAcrossBlocks) {
  std::mt19937 random(3);
  std::string text = sample_text(random, 9000, 20) + std::string(3000, 'a');
  std::generate_n(std::back_inserter(text), 3000, [&] { return random(); });
  text += sample_text(random, 9000, 20);
  for (const int number : {1, 6, 16}) {
    for (const int window : {10, 17}) {
      const Settings settings = {{ZSTD_c_compressionLevel, number},
                                 {ZSTD_c_windowLog, window},
                                 {ZSTD_c_hashLog, 12},
                                 {ZSTD_c_chainLog, 12}};
      expect_read(with_zstd(text, settings, 1100), text);
    }
  }
}

/// Adds up the blocks that repeat each kind of table, and then those that repeat a tree.
void count_repeats(const std::string& stored, uint32_t size, std::array<int, 4>& counts) {
  namespace zstd = pages::zstd;
  const std::string padded = stored + std::string(2 * sizeof(Granule), 0);
  const auto* const input = reinterpret_cast<const uint8_t*>(padded.data());
  std::vector<uint8_t> scratch(zstd::Frame::scratch_bytes(size));
  const zstd::Frame frame(input, {0, static_cast<uint32_t>(stored.size())}, nullptr, size,
                          scratch.data());
  EXPECT_EQ(frame.teams(), 3U);
  EXPECT_TRUE(frame.all_blocks([&](const zstd::Block& block) {
    for (uint32_t kind = 0; kind < zstd::kKinds && block.checkpoint_count() > 0; ++kind) {
      if (zstd::mode_of(input[block.sequences.begin], kind) == zstd::kRepeated) ++counts.at(kind);
    }
    if (block.literals.type == zstd::kTreeless) ++counts.back();
    return true;
  }));
}

TEST(ZstdStages, TakeTreesAndTablesFromOtherTeams) {
  constexpr uint32_t kSize = 300'000;
  std::mt19937 random(6);
  const std::string text = sample_text(random, kSize, 30);
  std::array<int, 4> repeats{};
  for (const size_t step : {700, 1200, 9000}) {
    const std::string sound = with_zstd(text, level(7), step);
    count_repeats(sound, kSize, repeats);
    expect_read(sound, text);
    for (int i = 0; i < 10; ++i) {
      std::string stored = sound;
      char& damaged = stored[random() % stored.size()];
      damaged = static_cast<char>(damaged ^ 1 << random() % 8);
      const auto ours = inflate_zstd(stored, kSize);
      EXPECT_TRUE(!ours || ours == with_libzstd(stored, kSize)) << step << " " << i;
    }
  }
  EXPECT_GT(std::ranges::min(repeats), 0);
}

TEST(ZstdStages, RefuseTreesAndTablesThatNoBlockGave) {
  const std::string start = block(0, 4, "abcd", false);
  const std::string described = "\0\x20\x54\0\0\0\1"s;
  const std::string repeated = compressed("\0\x20\xfc\1"s);
  EXPECT_TRUE(
      inflate_zstd(frame(start + block(2, described.size(), described, false) + repeated), 196));
  EXPECT_FALSE(inflate_zstd(frame(start + repeated), 100));
  EXPECT_FALSE(inflate_zstd(frame(compressed("\x13\x40\0\2\0"s)), 1));
}

TEST(ZstdStages, ReadFullBlocksOfShortSequences) {
  std::mt19937 random(7);
  const std::string values = noise(random, 4000);
  std::string text;
  while (text.size() < 1100 * kKiB) text += values.substr(random() % 1000 * 4, 4);
  for (const int number : {1, 3}) expect_read(with_zstd(text, level(number), 2 * kMiB), text);
}

TEST(ZstdStages, ReadSequencesOfOverSixtyBits) {
  std::mt19937 random(8);
  std::string text;
  std::generate_n(std::back_inserter(text), 640 * kKiB + 40'000, [&] { return random(); });
  text += text.substr(0, 70'000);
  text += sample_text(random, 9000, 256);
  expect_read(with_zstd(text, level(9)), text);
}

TEST(ZstdStages, ReadLengthsOfEveryCode) {
  std::mt19937 random(4);
  for (size_t length = 16; length < 70'000; length += length / (length < 128 ? 8 : 1)) {
    std::string text;
    std::generate_n(std::back_inserter(text), length, [&] { return random(); });
    text += text.substr(0, 65'000) + "end" + std::string(length / 2, 'a');
    expect_read(with_zstd(text, level(5)), text);
  }
}

TEST(ZstdStages, ReadWhatWritersSeldomMake) {
  // Literals that are a run, with no sequences.
  expect_read(frame(compressed("\x29x\0"s)), "xxxxx");
  // Two sequences with one code of each kind: two literals, then four bytes from the last offset.
  expect_read(frame(compressed("\x20wxyz\2\x54\2\0\1\1"s)), "wxxxxxyzzzzz");
  // The longest form of their number. With no literals, each swaps the first two offsets.
  const std::string many =
      frame(block(0, 4, "abcd", false) + compressed("\0\xff\1\0\x54\0\0\0\1"s));
  expect_read(many, "abcdabc" + std::string(3 * 0x7f00, 'c'));
}

TEST(ZstdStages, RefuseOffsetsBeyondTheOutputOrWindow) {
  // One sequence, with no literals and an offset of 1021 plus its ten extra bits.
  const auto after_run = [](size_t run, size_t offset) {
    return frame(block(1, 1000, "a", false) + block(1, run, "a", false) +
                 compressed("\0\1\x54\0\x0a\0"s + little_endian(offset + 3, 2)));
  };
  expect_read(after_run(30, 1030), std::string(1033, 'a'));
  EXPECT_FALSE(inflate_zstd(after_run(30, 1031), 1033));
  EXPECT_TRUE(inflate_zstd(after_run(30, 1024).replace(5, 1, 1, 0), 1033));
  EXPECT_FALSE(inflate_zstd(after_run(30, 1025).replace(5, 1, 1, 0), 1033));
  // One less than the last offset, which is 1.
  EXPECT_FALSE(inflate_zstd(frame(block(1, 9, "a", false) + compressed("\0\1\x54\0\1\0\3"s)), 12));
}

TEST(ZstdStages, LeaveOtherFramesToTheLibrary) {
  const std::string text(100, 'a');
  const auto is_plain = [](const std::string& stored) {
    return is_plain_frame({reinterpret_cast<const uint8_t*>(stored.data()), stored.size()});
  };
  const std::string plain = with_zstd(text, {});
  EXPECT_TRUE(is_plain(plain));
  for (const std::string& other :
       {with_zstd(text, {{ZSTD_c_checksumFlag, 1}}), plain.substr(0, 4),
        "\x28\xb5\x2f\xfd\x21\7\x64"s + block(1, 100, "a"), "\x50\x2a\x4d\x18\0\0\0\0"s + plain}) {
    EXPECT_FALSE(is_plain(other));
    EXPECT_FALSE(inflate_zstd(other, 100));
  }
  EXPECT_FALSE(inflate_zstd(plain + plain, 200));
  EXPECT_FALSE(inflate_zstd(plain + '\0', 100));
  std::string empty_blocks;
  for (int i = 0; i < 600; ++i) empty_blocks += block(0, 0, "", false);
  EXPECT_FALSE(inflate_zstd(frame(empty_blocks + block(1, 100, "a")), 100));
}

TEST(ZstdStages, AcceptNoDamageThatTheLibraryReadsOtherwise) {
  std::mt19937 random(5);
  const std::string text = sample_text(random, 2000, 40);
  for (const size_t step : {700, 2000}) {
    const Settings settings = {{ZSTD_c_compressionLevel, 7}, {ZSTD_c_windowLog, 12}};
    const std::string sound = with_zstd(text, settings, step);
    EXPECT_FALSE(inflate_zstd(sound, text.size() - 1));
    EXPECT_FALSE(inflate_zstd(sound, text.size() + 1));
    for (size_t at = 0; at < sound.size(); ++at) {
      std::string stored = sound;
      stored[at] = static_cast<char>(stored[at] ^ 1 << random() % 8);
      const auto ours = inflate_zstd(stored, text.size());
      EXPECT_TRUE(!ours || ours == with_libzstd(stored, text.size())) << at;
      if (at % 8 != 0) continue;
      EXPECT_FALSE(inflate_zstd(sound.substr(0, at), text.size())) << at;
    }
  }
}

}  // namespace
}  // namespace stoker::testing
