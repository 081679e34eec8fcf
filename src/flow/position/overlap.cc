#include "flow/position/overlap.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "flow/position/lineage.h"
#include "flow/position/position_format.h"

namespace lakepipe::flow {
namespace {

std::vector<Segment> Intersect(const std::vector<Segment>& left, const std::vector<Segment>& right) {
  std::vector<Segment> shared;
  for (const Segment& one : left) {
    for (const Segment& other : std::ranges::equal_range(right, one.partition, {}, &Segment::partition)) {
      const Segment both{one.partition, std::max(one.begin, other.begin), std::min(one.end, other.end)};
      if (both.begin < both.end) shared.push_back(both);
    }
  }
  return shared;
}

// `ranges_of` is given what the other position has loaded, and returns the ranges to hold against that.
template <typename RangesOf>
std::vector<Overlap> FindOverlaps(const iceberg::Table& table, const std::string& skipped_key,
                                  const Position& position, const RangesOf& ranges_of) {
  const kafka::Topic topic{.name = position.source.topic, .id = position.source.topic_id};
  std::vector<Overlap> overlaps;
  for (const std::string& key : PositionKeys(table)) {
    if (key == skipped_key) continue;
    try {
      const Position other = RequirePosition(table, key);
      if (!IsSameSource(other, topic, position.source.brokers)) continue;
      const std::vector<Segment> loaded = other.Loaded();
      if (auto shared = Intersect(ranges_of(loaded), loaded); !shared.empty())
        overlaps.push_back({other.owner.flow.empty() ? key : other.owner.flow, std::move(shared)});
    } catch (const Error& error) {
      // Its rows went with it.
      if (error.code() != kDataLoss) throw;
    }
  }
  return overlaps;
}

}  // namespace

std::vector<Overlap> ComingOverlaps(const iceberg::Table& table, const Position& position) {
  return FindOverlaps(table, "", position, [&](const std::vector<Segment>& loaded) {
    std::vector<Segment> to_come;
    for (const Segment& segment : loaded) {
      if (to_come.empty() || to_come.back().partition != segment.partition)
        to_come.push_back({segment.partition, position.OffsetOf(segment.partition), kafka::Range::kNoEnd});
    }
    return to_come;
  });
}

std::vector<Overlap> PastOverlaps(const iceberg::Table& table, const std::string& key,
                                  const Position& position) {
  return FindOverlaps(table, key, position, [&](const std::vector<Segment>&) { return position.Loaded(); });
}

bool ShareABroker(const std::string& brokers, const std::string& others) {
  const Strings known = SplitList(Lower(others));
  return std::ranges::any_of(SplitList(Lower(brokers)),
                             [&](const std::string& broker) { return std::ranges::contains(known, broker); });
}

bool IsSameSource(const Position& position, const kafka::Topic& topic, const std::string& brokers) {
  if (position.source.topic != topic.name) return false;
  if (!position.source.topic_id.empty() && !topic.id.empty()) return position.source.topic_id == topic.id;
  // Format version 1 kept no addresses.
  return position.source.brokers.empty() || brokers.empty() || ShareABroker(position.source.brokers, brokers);
}

}  // namespace lakepipe::flow
