#include <nlohmann/json.hpp>

#include "avro/container.h"
#include "base/calendar.h"
#include "base/numbers.h"
#include "base/text.h"
#include "db/database.h"
#include "iceberg/io/avro_file.h"
#include "support/support.h"

namespace lakepipe {
namespace {

std::string Decimal(std::string_view text, int precision, int scale, Rounding rounding = Rounding::kHalfUp) {
  const auto value = ParseDecimal(text, precision, scale, rounding);
  return value ? FormatDecimal(*value, scale) : "refused";
}

TEST(Numbers, DecimalsAreExactOrRefused) {
  EXPECT_EQ(Decimal("1.005", 5, 2), "1.01");
  EXPECT_EQ(Decimal("-0.004", 5, 2), "0.00");
  EXPECT_EQ(Decimal("5E+3", 6, 2), "5000.00");
  EXPECT_EQ(Decimal("5e-3", 6, 2), "0.01");
  EXPECT_EQ(Decimal("5e-4", 6, 2), "0.00");
  EXPECT_EQ(Decimal("0e999999999999", 6, 2), "0.00");
  EXPECT_EQ(Decimal(std::string(38, '9'), 38, 0), std::string(38, '9'));
  EXPECT_EQ(Decimal("1.10", 5, 1, Rounding::kExact), "1.1");
  EXPECT_EQ(Decimal("1.11", 5, 1, Rounding::kExact), "refused");
  for (const char* text :
       {"999.995", "1000", "1e99999999999", "", ".", "-", "1e", "1.2.3", "12,50", "+-1", "1e 1"}) {
    EXPECT_EQ(Decimal(text, 5, 2), "refused") << text;
  }
}

TEST(Numbers, ByteSizes) {
  EXPECT_EQ(ParseByteSize("1.5 GiB"), 3LL << 29);
  EXPECT_EQ(ParseByteSize("512mb"), 512LL << 20);
  EXPECT_EQ(ParseByteSize("12 parsecs"), std::nullopt);
  EXPECT_EQ(ParseByteSize("GB"), std::nullopt);
}

TEST(Calendar, EveryDayRoundTrips) {
  for (int32_t days = -800'000; days < 3'100'000; days += 37) ASSERT_EQ(ParseDate(FormatDate(days)), days);
  EXPECT_EQ(FormatTimestamp(-1), "1969-12-31 23:59:59.999999");
}

TEST(Calendar, GapsMoveForwardAndOverlapsTakeTheEarlierTime) {
  const TimeZone oslo = TimeZone::Named("Europe/Oslo");
  EXPECT_EQ(FormatTimestamp(*ParseTimestamp("2026-03-29 02:30:00", oslo)), "2026-03-29 01:30:00");
  EXPECT_EQ(FormatTimestamp(*ParseTimestamp("2026-10-25 02:30:00", oslo)), "2026-10-25 00:30:00");
  EXPECT_EQ(FormatTimestamp(*ParseTimestamp("2026-10-25 03:30:00", oslo)), "2026-10-25 02:30:00");
}

TEST(Text, ExcerptsAreValidText) {
  EXPECT_EQ(Excerpt("a\xFF\n\xC3\xA9\xC3"), "a\\xFF\\x0A\xC3\xA9\\xC3");
  EXPECT_EQ(Excerpt("abcdef", 3), "abc...");
}

TEST(Text, NamePatterns) {
  EXPECT_TRUE(MatchesNamePattern("load_orders", "LOAD*"));
  EXPECT_TRUE(MatchesNamePattern("load_orders", "x|%_orders"));
  EXPECT_FALSE(MatchesNamePattern("loadXorders", "load\\_orders"));
  EXPECT_FALSE(MatchesNamePattern("load_orders", "load"));
}

std::vector<Json> ReadAll(std::string_view bytes) {
  std::vector<Json> records;
  avro::ReadContainer(bytes, [&](Json record) { records.push_back(std::move(record)); });
  return records;
}

TEST(Avro, RoundTripsAndRefusesEveryTruncation) {
  const Json schema =
      Json::parse(R"({"type":"record","name":"r","fields":[{"name":"n","type":["null","long"]},
      {"name":"s","type":{"type":"array","items":"string"}},{"name":"d","type":"double"}]})");
  const std::vector<Json> records = {{{"n", INT64_MIN}, {"s", {"a", ""}}, {"d", 0.5}},
                                     {{"s", Json::array()}, {"d", -1.0}}};
  const std::string bytes =
      avro::WriteContainer(schema, {}, records.size(), [&](size_t i) { return records[i]; });
  EXPECT_EQ(ReadAll(bytes), records);
  const size_t header_size = avro::WriteContainer(schema, {}, 0, {}).size();
  for (size_t size = 0; size < bytes.size(); ++size) {
    EXPECT_EQ(CodeOf([&] { ReadAll(bytes.substr(0, size)); }), size == header_size ? "no error" : "corrupt")
        << size;
  }
}

TEST(Avro, AManifestNeedsASchemaOfLimitedDepth) {
  EXPECT_EQ(CodeOf([] { iceberg::SchemaInHeader({}); }), "corrupt");
  const std::string deep = std::string(100'000, '[') + std::string(100'000, ']');
  EXPECT_EQ(CodeOf([&] { iceberg::SchemaInHeader({{"avro.schema", deep}}); }), "corrupt");
}

TEST(Database, MigratesForwardAndRefusesANewerFile) {
  const TemporaryDirectory directory;
  Database database(directory.path + "/test.db");
  database.Migrate("test", {"CREATE TABLE t (a)"});
  database.Execute("INSERT INTO t VALUES (?)", {"kept"});
  database.Migrate("test", {"CREATE TABLE t (a)", "ALTER TABLE t ADD COLUMN b"});
  EXPECT_EQ(database.Query("SELECT a, b FROM t"), std::vector<Row>({Row{"kept", Cell()}}));
  EXPECT_EQ(CodeOf([&] { database.Migrate("test", {"CREATE TABLE t (a)"}); }), "unsupported");
}

}  // namespace
}  // namespace lakepipe
