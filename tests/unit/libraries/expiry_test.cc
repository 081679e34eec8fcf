#include "iceberg/upkeep/expiry.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "support/support.h"

namespace lakepipe::iceberg {
namespace {

// Main has the snapshots 1 to 20, a second apart. 21 is a child of 5, from second 6.
TableMetadata TableWith(const Json& references) {
  auto table = TableMetadata::Create({.schema = Schema{0, {{1, "a"}}}, .last_column_id = 1}, "uuid", "/t");
  table = table.Apply({.snapshot = Snapshot{21, 5, SequenceNumber{1}, 6000}}, "file");
  for (int64_t id = 1; id <= 20; ++id)
    table = table.Apply({.snapshot = Snapshot{id, id - 1, SequenceNumber{id + 1}, id * 1000}}, "file");
  Json document = Json::parse(table.Serialize());
  document["refs"].merge_patch(references);
  return TableMetadata::FromJson(document);
}

// Such as "3 18-20", then the references that go.
std::string Kept(const TableUpdate& expiry) {
  const auto is_kept = [&](int64_t id) {
    return id >= 1 && id <= 21 && !std::ranges::contains(expiry.removed_snapshots, id);
  };
  Strings parts;
  for (int64_t id = 1; id <= 21; ++id) {
    if (is_kept(id) && (id == 21 || !is_kept(id - 1))) {
      parts.push_back(std::to_string(id));
    } else if (is_kept(id) && (id == 20 || !is_kept(id + 1))) {
      parts.back() += fmt::format("-{}", id);
    }
  }
  for (const std::string& name : expiry.removed_references) parts.push_back("without " + name);
  return Join(parts, " ");
}

TEST(Expiry, KeepsWhatTheRetentionAndTheReferencesAskFor) {
  struct Case {
    const char* what;
    Retention retention;
    const char* kept;
    const char* references = "{}";
    int64_t now_ms = 20'000;
  };
  constexpr Retention kCapped{.max_age_ms = 1, .max_snapshots = 10, .main_age_ms = 5500, .main_snapshots = 3};
  const Case cases[] = {
      {"all are young", {60'000}, "1-20 21"},
      {"by age", {3500}, "17-20"},
      {"the head is never too old", {1}, "20", "{}", 900'000},
      {"a least number", {1, 4}, "17-20"},
      {"a most number", {.max_age_ms = 10'000, .max_snapshots = 2}, "19-20"},
      {"the least wins over the most", {10'000, 5, 2}, "16-20"},
      {"one on no branch waits out its age", {.max_age_ms = 15'000, .max_snapshots = 1}, "20 21"},
      {"main's own age", kCapped, "15-20"},
      {"up to main's most",
       {.max_age_ms = 1, .max_snapshots = 10, .main_age_ms = 60'000, .main_snapshots = 3},
       "11-20"},
      {"down to main's least", kCapped, "18-20", "{}", 900'000},
      {"an age on main lifts the cap", kCapped, "6-20", R"({"main": {"max-snapshot-age-ms": 15000}})"},
      {"a tag keeps only its own", {1}, "3 20", R"({"t": {"type": "tag", "snapshot-id": 3}})"},
      {"a tag has its time",
       {1},
       "20 without t",
       R"({"t": {"type": "tag", "snapshot-id": 3, "max-ref-age-ms": 1000}})"},
      {"a branch has its own least",
       {1},
       "4-5 20 21",
       R"({"b": {"type": "branch", "snapshot-id": 21, "min-snapshots-to-keep": 3}})"},
      {"main never goes", {1}, "20", R"({"main": {"max-ref-age-ms": 1}})", 900'000},
  };
  for (const Case& one : cases)
    EXPECT_EQ(Kept(PlanExpiry(TableWith(Json::parse(one.references)), one.retention, one.now_ms)), one.kept)
        << one.what;
}

}  // namespace
}  // namespace lakepipe::iceberg
