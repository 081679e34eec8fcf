#pragma once

#include <set>

#include "kafka/protocol/inflater.h"
#include "kafka/protocol/messages.h"

namespace lakepipe::kafka {

// A place in a partition's log.
struct LogPosition {
  int64_t offset = 0;
  LeaderEpoch epoch = LeaderEpoch::kUnknown;  // Of what lies just before it.
  bool operator==(const LogPosition&) const = default;
};

struct WholeBatches {
  std::string_view bytes;
  LogPosition end;
  size_t largest_bytes = 0;
};
// Leaves out a batch that is cut off, and looks only at headers. Throws NeedsLibrary for an old format.
WholeBatches SkimBatches(std::string_view batches, LogPosition from);

// Turns fetched batches into records, which stay in the blocks that they are decompressed into. Throws
// kKafkaUnavailable for a damaged batch. Not thread-safe.
class BatchReader {
 public:
  struct Settings {
    bool reads_committed = true;
    bool checks_crcs = true;
    size_t most_record_bytes = 0;
  };

  explicit BatchReader(const Settings& settings)
      : settings_(settings), inflater_(settings.most_record_bytes) {}

  // `fetched` has only whole batches, whose bytes must outlive the reading. Records before `from` are
  // skipped.
  void Start(FetchedPartition fetched, LogPosition from);
  // Appends until `into` has so many records or bytes, or the batches end.
  void Read(RecordBuffer& into, size_t records, size_t bytes);

  bool finished() const { return records_left_ == 0 && rest_.empty(); }
  // Moves over markers, aborted records and compacted offsets too.
  LogPosition position() const { return position_; }

 private:
  struct Batch {
    int64_t base_offset = 0;
    LogPosition end;
    int64_t timestamp_ms = 0;  // The first record's, or every record's.
    bool log_append_time = false;
  };

  void OpenBatch();
  void CloseBatch();
  bool IsAbortMarker();
  std::string_view NextRecord();
  void AddRecord(std::string_view bytes, RecordBuffer& into);
  // Returns whether so many bytes of the batch are there.
  bool Inflate(size_t wanted);

  Settings settings_;
  int32_t partition_ = 0;
  std::string_view rest_;
  LogPosition position_;
  std::vector<AbortedTransaction> coming_aborts_;  // The latest first.
  std::set<int64_t> aborted_producers_;

  Batch batch_;
  int32_t records_left_ = 0;
  Inflater inflater_;
  RecordBuffer::SharedBlock block_;
  std::string_view inflated_;  // The part of the block that is not read yet.
  std::span<char> room_;       // What follows that.
};

}  // namespace lakepipe::kafka
