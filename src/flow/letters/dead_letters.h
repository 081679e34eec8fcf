#pragma once

#include <array>

#include "flow/letters/outbox.h"
#include "flow/position/position_commit.h"
#include "iceberg/catalog/catalog.h"
#include "iceberg/spec/data_file.h"
#include "kafka/record.h"
#include "query/engine.h"

namespace lakepipe::flow {

// Partition, offset and the time of rejection. After a reset, one offset can be rejected again.
using LetterId = std::array<int64_t, 3>;

// The table of records that flows could not load, and the table of those among them that have been replayed,
// discarded or superseded. Thread-safe.
class DeadLetters {
 public:
  static inline const iceberg::TableName kTable{"system", "dead_letters"};
  static inline const iceberg::TableName kClosedTable{"system", "closed_letters"};

  // Both tables start with the first four, and end with the owner's two.
  enum Column : int {
    kFlow,
    kTopic,
    kPartition,
    kOffset,
    kTimestamp,
    kKey,
    kValue,
    kHeaders,
    kError,
    kRejectedAt,
    kTimestampType,
    kPositionId,
    kCommitNumber,
    kColumnCount
  };
  enum ClosedColumn : int {
    kClosedRejectedAt = 4,
    kOutcome,
    kClosedAt,
    kClosedPositionId,
    kClosedCommitNumber
  };
  // A property of the first table: how many of its rows statements have deleted.
  static constexpr const char* kErasedProperty = "lakepipe.rows-erased";
  static constexpr std::string_view kReplayed = "replayed";
  static constexpr std::string_view kDiscarded = "discarded";
  static constexpr std::string_view kSuperseded = "superseded";

  // Creates the tables if they are missing, and brings those of format version 1 up to date.
  DeadLetters(iceberg::Catalog& catalog, MemoryBudget& memory);

  static std::vector<query::Column> Columns();
  const Outbox& letters() const { return letters_; }
  const Outbox& closures() const { return closures_; }

  // The rejected ones among `records`, as rows to be staged.
  std::shared_ptr<arrow::RecordBatch> MakeRows(const std::string& flow, const std::string& topic,
                                               std::span<const kafka::Record> records,
                                               const query::Rejections& rejections,
                                               int64_t rejected_at) const;
  std::vector<iceberg::DataFile> StageClosures(const std::string& flow, const std::string& topic,
                                               std::span<const LetterId> ids, std::string_view outcome) const;

  // Enters a commit's staged files in its position, in place of those that have been delivered.
  void Name(PositionChange& change, const std::string& key, const std::vector<iceberg::DataFile>& letters,
            const std::vector<iceberg::DataFile>& closures) const;
  // Adds the position's staged rows that are not in the tables yet.
  void Deliver(const iceberg::Table& target, const std::string& key, const Position& position);

  // Moves a list of format version 1 into the table of closed letters, with its file's name as the position's
  // id. False if it was gone before that.
  bool ImportClosedList(const std::string& path);

 private:
  MemoryBudget& memory_;
  Outbox letters_;
  Outbox closures_;
};

}  // namespace lakepipe::flow
