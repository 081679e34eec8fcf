#include "flow/position.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/text.h"

namespace lakepipe::flow {

// These names are the stored format.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(LetterFile, sequence_number, path, records, bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(LetterSpan, flow, epoch, first_micros, last_micros)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Counts, read, filtered, tombstones, rejected, dropped, rows)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Segment, partition, begin, end)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Baseline, flow_rows, table_rows, query, offsets)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Position, epoch, topic, topic_id, offsets, leader_epochs,
                                                last_timestamp_ms, last_batch_ms, error_batches, totals,
                                                baseline, jumps, pending_letters, letter_spans, replays,
                                                closed_letters, claims)

namespace {

constexpr int kFormatVersion = 1;
constexpr const char* kEarliestLoadsAgain =
    "A reset to 'earliest' loads all that the topic holds again, and one to 'latest' none of it";

constexpr std::string_view kPrefix = "lakepipe.position.";

std::string PropertyName(const std::string& key) { return std::string(kPrefix) + key; }

struct Stored {
  Position position;
  int64_t sequence_number = 0;
  bool lost = false;
};

Stored Decode(const std::string& text) try {
  const Json json = Json::parse(text);
  if (json.at("version") != kFormatVersion) {
    throw Error(kUnsupported, "the table's position has format version {}", json["version"].dump())
        .Hint("Run the newer release that wrote it");
  }
  return {json.get<Position>(), json.at("sequence_number"), json.value("lost", false)};
} catch (const Json::exception& error) {
  throw Error(kCorrupt, "the table's position cannot be read: {}", Excerpt(error.what(), 200));
}

}  // namespace

Counts& Counts::operator+=(const Counts& other) {
  read += other.read;
  filtered += other.filtered;
  tombstones += other.tombstones;
  rejected += other.rejected;
  dropped += other.dropped;
  rows += other.rows;
  return *this;
}

int64_t Position::OffsetOf(int32_t partition) const {
  return offsets.contains(partition) ? offsets.at(partition) : 0;
}

kafka::Range Position::RangeFrom(int32_t partition, int64_t end) const {
  return {partition, OffsetOf(partition), end,
          leader_epochs.contains(partition) ? leader_epochs.at(partition) : -1};
}

void Position::RequireClaim(int32_t partition, int64_t claim) const {
  if (!claims.contains(partition) || claims.at(partition) != claim)
    throw Error(kFenced, "topic '{}' partition {} has been taken from this node", topic, partition);
}

void Position::Advance(int64_t expected_epoch, std::vector<Segment> segments) {
  if (epoch != expected_epoch)
    throw Error(kFenced, "another writer has taken over the position in topic '{}'", topic);
  std::ranges::sort(segments, {}, &Segment::begin);
  for (const Segment& segment : segments) {
    if (segment.begin != OffsetOf(segment.partition)) {
      throw Error(kFenced, "the batch starts at offset {} of topic '{}' partition {}, but the table is at {}",
                  segment.begin, topic, segment.partition, OffsetOf(segment.partition));
    }
    offsets[segment.partition] = segment.end;
    if (segment.leader_epoch >= 0) leader_epochs[segment.partition] = segment.leader_epoch;
  }
}

std::optional<Position> LastWrittenPosition(const iceberg::Table& table, const std::string& key) {
  const std::string text = table.metadata->Property(PropertyName(key));
  return text.empty() ? std::nullopt : std::optional(Decode(text).position);
}

// A snapshot's summary goes back with the rows but is lost on expiry. The property survives expiry but not
// with the rows. Together they tell the two apart.
std::optional<Position> ReadPosition(const iceberg::Table& table, const std::string& key) {
  const std::string name = PropertyName(key);
  std::optional<Stored> in_history;
  const iceberg::Snapshot* oldest = nullptr;
  table.metadata->VisitAncestors([&](const iceberg::Snapshot& snapshot) {
    oldest = &snapshot;
    if (snapshot.summary.contains(name)) in_history = Decode(snapshot.summary.at(name));
    return !in_history;
  });
  const std::string property = table.metadata->Property(name);
  if (property.empty()) return in_history ? std::optional(in_history->position) : std::nullopt;
  const Stored last = Decode(property);
  if (in_history) {
    in_history->position.rolled_back = last.sequence_number > in_history->sequence_number;
    return in_history->position;
  }
  // Java leaves the link to an expired parent, and PyIceberg removes it. A replaced table has no link either,
  // but still has its old snapshots.
  const bool expired =
      oldest != nullptr && (oldest->parent_id || !table.metadata->HasSnapshotUpTo(last.sequence_number));
  if (expired && !last.lost && oldest->sequence_number > last.sequence_number) return last.position;
  throw Error(
      kDataLoss,
      "table {} was replaced or rolled back, and its history no longer shows what was loaded from topic '{}'",
      table.name.ToString(), last.position.topic)
      .Hint("{}", kEarliestLoadsAgain);
}

Position RequirePosition(const iceberg::Table& table, const std::string& key) {
  if (auto position = ReadPosition(table, key)) return *std::move(position);
  throw Error(kDataLoss, "table {} no longer holds the position {}", table.name.ToString(), key)
      .Hint("{}", kEarliestLoadsAgain);
}

std::optional<Position> PositionIn(const iceberg::Snapshot& snapshot, const std::string& key) {
  const auto stored = snapshot.summary.find(PropertyName(key));
  return stored == snapshot.summary.end() ? std::nullopt : std::optional(Decode(stored->second).position);
}

void WritePosition(iceberg::Stamp& stamp, const std::string& key, const Position& position,
                   int64_t sequence_number) {
  Json json = position;
  json["version"] = kFormatVersion;
  json["sequence_number"] = sequence_number;
  stamp.summary[PropertyName(key)] = stamp.properties[PropertyName(key)] = json.dump();
}

std::vector<std::string> PositionKeys(const iceberg::Table& table) {
  std::vector<std::string> keys;
  for (const auto& [name, value] : table.metadata->properties()) {
    if (name.starts_with(kPrefix)) keys.push_back(name.substr(kPrefix.size()));
  }
  return keys;
}

void MarkLost(iceberg::Properties& properties, const iceberg::Table& table, const std::string& key) {
  Json json = Json::parse(table.metadata->Property(PropertyName(key)));
  json["lost"] = true;
  properties[PropertyName(key)] = json.dump();
}

std::string FormatSegments(const std::vector<Segment>& segments) {
  std::map<int32_t, std::pair<int64_t, int64_t>> ranges;
  for (const Segment& segment : segments) {
    auto& [begin, end] = ranges.try_emplace(segment.partition, segment.begin, segment.end).first->second;
    begin = std::min(begin, segment.begin);
    end = std::max(end, segment.end);
  }
  Strings parts;
  for (const auto& [partition, range] : ranges)
    parts.push_back(fmt::format(R"("{}":[{},{}])", partition, range.first, range.second));
  return "{" + Join(parts, ",") + "}";
}

}  // namespace lakepipe::flow
