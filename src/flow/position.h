#pragma once

#include "iceberg/append.h"
#include "kafka/broker.h"

// How far a source has been loaded into a table. It changes only in the commit that adds the rows.
namespace lakepipe::flow {

// Dead letters that a commit has named, and that may not be in their own table yet.
struct LetterFile {
  int64_t sequence_number = 0;  // Of that commit.
  std::string path;
  int64_t records = 0;
  int64_t bytes = 0;
};

// The dead letters that `flow` rejected in this time belong to the position.
struct LetterSpan {
  std::string flow;
  int64_t epoch = 0;
  int64_t first_micros = 0;
  int64_t last_micros = 0;
};

// Offsets from `begin` up to `end` that were read.
struct Segment {
  int32_t partition = 0;
  int64_t begin = 0;
  int64_t end = 0;
  int32_t leader_epoch = -1;
};

// What became of records. Read = those that gave rows + filtered + rejected.
struct Counts {
  int64_t read = 0;
  int64_t filtered = 0;
  int64_t tombstones = 0;  // Among the filtered.
  int64_t rejected = 0;
  int64_t dropped = 0;  // Among the rejected: not kept as dead letters.
  int64_t rows = 0;

  Counts& operator+=(const Counts& other);
};

// Where an audit starts.
struct Baseline {
  // When the flow was created or last reset.
  int64_t flow_rows = 0;
  int64_t table_rows = 0;
  // The digest of the query that has loaded everything from `offsets` on.
  std::string query;
  kafka::Offsets offsets;
};

struct Position {
  // Raised by whoever takes the position over, so that a batch begun before cannot commit.
  int64_t epoch = 0;
  std::string topic;
  std::string topic_id;
  kafka::Offsets offsets;  // The next to read. A partition that is missing was added later, and starts at 0.
  std::map<int32_t, int32_t> leader_epochs;
  // In a cluster, the claim under which alone each partition may be loaded. A new epoch ends them all.
  std::map<int32_t, int64_t> claims;
  int64_t last_timestamp_ms = -1;  // Of the newest record in the last batch.
  int64_t last_batch_ms = 0;
  int64_t error_batches = 0;  // In a row.
  Counts totals;
  Baseline baseline;
  // The newest moves by a reset, from `begin` to `end`: forward past records, or back over loaded ones.
  std::vector<Segment> jumps;

  std::vector<LetterFile> pending_letters;
  std::vector<LetterSpan> letter_spans;
  int64_t replays = 0;
  std::string closed_letters;  // A file that lists the letters which replays have closed.

  // Not stored: the table went back to an earlier snapshot, and so did this.
  bool rolled_back = false;

  int64_t OffsetOf(int32_t partition) const;
  kafka::Range RangeFrom(int32_t partition, int64_t end = kafka::Range::kNoEnd) const;
  // Throws kFenced unless the partition is still under that claim.
  void RequireClaim(int32_t partition, int64_t claim) const;
  // The fence. Throws kFenced unless the segments go on exactly from here, under the same epoch.
  void Advance(int64_t expected_epoch, std::vector<Segment> segments);
};

// Nothing if the table never had it. Throws kDataLoss if it had, but its history no longer shows whether
// the rows are still there.
std::optional<Position> ReadPosition(const iceberg::Table& table, const std::string& key);
// Throws kDataLoss if there is none.
Position RequirePosition(const iceberg::Table& table, const std::string& key);
// The last one written, whatever became of its snapshot.
std::optional<Position> LastWrittenPosition(const iceberg::Table& table, const std::string& key);

// The one that this snapshot's commit wrote, if it wrote one.
std::optional<Position> PositionIn(const iceberg::Snapshot& snapshot, const std::string& key);

void WritePosition(iceberg::Stamp& stamp, const std::string& key, const Position& position,
                   int64_t sequence_number);

std::vector<std::string> PositionKeys(const iceberg::Table& table);
// Makes ReadPosition() go on throwing, once the snapshots that show the loss have expired.
void MarkLost(iceberg::Properties& properties, const iceberg::Table& table, const std::string& key);

// {"0":[100,150]} for offsets 100 to 149 of partition 0.
std::string FormatSegments(const std::vector<Segment>& segments);

}  // namespace lakepipe::flow
