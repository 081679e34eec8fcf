#include "keys/row_ages.h"

#include <nlohmann/json.hpp>

#include "base/clock.h"
#include "base/error.h"

namespace lakepipe::keys {
namespace {

constexpr const char* kAgesProperty = "lakepipe.row-ages";
constexpr int kAgesVersion = 1;
constexpr int64_t kAgesPerWindow = 16;

struct Age {
  iceberg::SequenceNumber last_commit{};
  int64_t first_ms = 0;
  int64_t last_ms = 0;
};
// These names are the stored format.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Age, last_commit, first_ms, last_ms)

std::vector<Age> ReadAges(const iceberg::TableMetadata& table) {
  const std::string text = table.Property(kAgesProperty);
  if (text.empty()) return {};
  const Json json = Json::parse(text, nullptr, false);
  if (!json.is_object() || json.value("version", 0) != kAgesVersion)
    throw Error(kUnsupported, "the table property {} was written by a newer release, or is damaged",
                kAgesProperty);
  return json.at("ages");
}

size_t CountForgotten(const std::vector<Age>& ages, const TableKey& key) {
  return std::ranges::lower_bound(ages, NowMillis() - key.within_ms, {}, &Age::last_ms) - ages.begin();
}

}  // namespace

std::vector<iceberg::SequenceNumber> AgesOf(const iceberg::TableMetadata& table) {
  if (!EqualsIgnoreCase(Trim(table.Property(kKeepProperty)), "first")) return {};
  std::vector<iceberg::SequenceNumber> commits;
  for (const Age& age : ReadAges(table)) commits.push_back(age.last_commit);
  return commits;
}

iceberg::SequenceNumber ForgottenUpTo(const iceberg::TableMetadata& table, const TableKey& key) {
  const std::vector<Age> ages = key.keeps_first ? ReadAges(table) : std::vector<Age>();
  const size_t forgotten = CountForgotten(ages, key);
  return forgotten == 0 ? iceberg::SequenceNumber::kNone : ages[forgotten - 1].last_commit;
}

void NoteAge(const iceberg::TableMetadata& head, const TableKey& key, iceberg::SequenceNumber commit,
             iceberg::Properties& properties) {
  if (!key.keeps_first) return;
  std::vector<Age> ages = ReadAges(head);
  // The newest of the forgotten ones stands for them all.
  if (const size_t forgotten = CountForgotten(ages, key); forgotten > 1)
    ages.erase(ages.begin(), ages.begin() + static_cast<ptrdiff_t>(forgotten) - 1);
  const int64_t now = std::max(NowMillis(), ages.empty() ? 0 : ages.back().last_ms);
  if (ages.empty() || now - ages.back().first_ms >= key.within_ms / kAgesPerWindow)
    ages.push_back({.first_ms = now});
  ages.back().last_commit = commit;
  ages.back().last_ms = now;
  properties[kAgesProperty] = Json{{"version", kAgesVersion}, {"ages", ages}}.dump();
}

}  // namespace lakepipe::keys
