#include "base/calendar.h"
#include "iceberg/write/metrics.h"
#include "support/support.h"

namespace lakepipe::iceberg {
namespace {

using enum TypeId;

// The hashes that the Iceberg specification gives for these values.
TEST(Transforms, BucketAgreesWithTheSpecification) {
  const auto expect_hash = [](TypeId type, const Datum& value, int32_t hash) {
    EXPECT_EQ(std::get<int64_t>(Transform{Transform::kBucket, INT32_MAX}.Apply(type, value)),
              hash & INT32_MAX);
  };
  expect_hash(kInt, int64_t{34}, 2017239379);
  expect_hash(kLong, int64_t{34}, 2017239379);
  expect_hash(kDecimal, Int128{1420}, -500754589);
  expect_hash(kDate, int64_t{*ParseDate("2017-11-16")}, -653330422);
  expect_hash(kTimestampTz, *ParseTimestamp("2017-11-16T14:31:08-08:00", {}), -2047944441);
  expect_hash(kString, std::string("iceberg"), 1210000089);
  expect_hash(kBinary, std::string("\0\1\2\3", 4), -188683207);
}

TEST(Transforms, RoundDown) {
  for (const auto kind : {Transform::kYear, Transform::kMonth, Transform::kDay, Transform::kHour}) {
    EXPECT_EQ(std::get<int64_t>(Transform{kind}.Apply(kTimestampTz, int64_t{-1})), -1);
  }
  EXPECT_EQ(std::get<int64_t>(Transform{Transform::kTruncate, 10}.Apply(kInt, int64_t{-1})), -10);
  EXPECT_EQ(std::get<std::string>(Transform{Transform::kTruncate, 2}.Apply(kString, std::string("ééé"))),
            "éé");
}

TEST(Bounds, ACutUpperBoundStaysAboveTheValue) {
  EXPECT_EQ(TruncateUpperBound(kString, "ab", 2), "ab");
  EXPECT_EQ(TruncateUpperBound(kString, "abc", 2), "ac");
  EXPECT_EQ(TruncateUpperBound(kString, "a\uD7FFz", 2), "a\uE000");
  EXPECT_EQ(TruncateUpperBound(kString, "a\U0010FFFFz", 2), "b");
  EXPECT_EQ(TruncateUpperBound(kBinary, "\xFF\xFF\xFF", 2), std::nullopt);
}

TEST(Bounds, DecimalsTakeTheFewestBytes) {
  EXPECT_EQ(EncodeDecimal(127), "\x7F");
  EXPECT_EQ(EncodeDecimal(128), std::string("\0\x80", 2));
  EXPECT_EQ(EncodeDecimal(-128), "\x80");
  EXPECT_TRUE(DecodeDecimal(EncodeDecimal(1 - PowerOfTen(38))) == 1 - PowerOfTen(38));
}

}  // namespace
}  // namespace lakepipe::iceberg
