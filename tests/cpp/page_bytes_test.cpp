#include "formats/parquet/page_bytes.h"

#include <gtest/gtest.h>

#include <fstream>

#include "fixtures.h"

namespace stoker::parquet {
namespace {

/// A Snappy page whose last element copies its first four bytes, from 300,000 bytes back.
class FarReferencePage : public ::testing::Test {
 protected:
  static constexpr uint64_t kLiteral = 300'000;

  std::string read_last_four(uint64_t budget) {
    std::string stored = std::string("\xe4\xa7\x12\xf8\xdf\x93\x04") + "abcd";
    stored += std::string(kLiteral - 4, 'x') + std::string("\x0f\xe0\x93\x04\0", 5);
    const std::string path = testing::fixture("far-reference-" + std::to_string(budget));
    std::ofstream(path, std::ios::binary) << stored;

    const File file(path);
    Allowance allowance(budget, meters_.host);
    PageFetcher fetcher(allowance, meters_, clock_, cancelled_);
    const ReadContext context{&allowance, &fetcher, &file};
    PageBytes bytes(context);
    bytes.open({0, stored.size(), kLiteral + 4, Codec::kSnappy});
    bytes.skip(kLiteral);
    return {reinterpret_cast<const char*>(bytes.peek(4)), 4};
  }

  Meters meters_;
  StageClock clock_;
  std::atomic<bool> cancelled_ = false;
};

TEST_F(FarReferencePage, IsReadWholeIfThereIsRoom) {
  EXPECT_EQ(read_last_four(kMiB), "abcd");
  EXPECT_GT(meters_.host.peak(), kLiteral);
  EXPECT_EQ(meters_.host.current(), 0);
}

TEST_F(FarReferencePage, NeverTakesMoreThanItsAllowance) {
  EXPECT_THROW(read_last_four(300 * kKiB), OverAllowance);
  EXPECT_LE(meters_.host.peak(), 300 * kKiB);
}

}  // namespace
}  // namespace stoker::parquet
