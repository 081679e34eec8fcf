#pragma once

#include "flow/position/position.h"
#include "iceberg/spec/metadata.h"

// A commit's ledger line: what its snapshot's summary says of the records that it covers.
namespace lakepipe::flow {

// Why a position was written.
enum class Action {
  kLoad,     // A flow's batch.
  kInsert,   // An INSERT from a table stream.
  kReplay,   // Of dead letters.
  kDiscard,  // Of dead letters.
  kStart,
  kReset,
  kFence,
  kClaim,
  kRestate,
  kChange,  // By a statement that deleted, updated or converted rows.
};

// What a commit does to rows, where it can do more than add them.
struct RowCounts {
  int64_t deleted = 0;
  int64_t updated = 0;
  int64_t inserted = 0;
  int64_t duplicates = 0;
};

void AddAction(iceberg::Properties& line, Action action);
void AddCounts(iceberg::Properties& line, const std::string& flow, const Counts& counts);
void AddRowCounts(iceberg::Properties& line, const RowCounts& rows);
// Every later commit writes a summary again, so it is left to the position to name many partitions.
void AddOffsets(iceberg::Properties& line, const std::vector<Segment>& segments);

// Nothing for a snapshot that wrote no position.
std::optional<Action> ActionOf(const iceberg::Snapshot& snapshot);
std::string FlowOf(const iceberg::Snapshot& snapshot);
// 0 if it is missing, and -1 if it is no number.
int64_t FigureOf(const iceberg::Snapshot& snapshot, const std::string& name);
Counts CountsOf(const iceberg::Snapshot& snapshot);
// What a batch or an INSERT read. `after` is the position that it wrote.
std::vector<Segment> SegmentsOf(const iceberg::Snapshot& snapshot, const Position& after);
// The same, reading the position only if need be.
std::vector<Segment> SegmentsOf(const iceberg::Table& table, const iceberg::Snapshot& snapshot,
                                const std::string& key);

}  // namespace lakepipe::flow
