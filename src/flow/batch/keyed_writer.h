#pragma once

#include "flow/batch/transformer.h"
#include "keys/change_writer.h"
#include "keys/upsert.h"

namespace lakepipe::flow {

// The latest time that each partition's records have had. Changes are ordered by it, so that the later offset
// wins within a partition, whatever the producers' clocks say.
using PartitionTimes = std::map<int32_t, int64_t>;

// Ends the reason of a letter that no later change of its row can be relied on to supersede.
inline constexpr std::string_view kUnknownKeyNote = " (its row's key is unknown)";

// Turns what a transformer has made of records into changes of a keyed table. Not thread-safe.
class KeyedWriter {
 public:
  // Without `times`, changes go by their partition and offset alone.
  KeyedWriter(const Services& services, const Spec& spec, const iceberg::Table& target, keys::TableKey key,
              PartitionTimes* times);

  bool is_full() const {
    return writer_.has_too_many_partial_rows() || std::cmp_greater(partial_records_->bytes(), most_bytes_);
  }

  // `rejected_at` gives the time under which a rejected record is a dead letter, or nothing if it is none.
  void Add(Records records, const Transformer::Outcome& outcome,
           const std::function<std::optional<int64_t>(int32_t)>& rejected_at);
  // The outcome's rejections, with kUnknownKeyNote where it is due.
  query::Rejections Reasons(Records records, const Transformer::Outcome& outcome) const;
  keys::ChangeSet Finish() { return writer_.Finish(); }
  // Those of the partial rows, which may yet be rejected.
  const std::shared_ptr<kafka::RecordBuffer>& partial_records() const { return partial_records_; }

 private:
  std::vector<keys::Origin> OriginsOf(Records records);

  keys::ChangeWriter writer_;
  PartitionTimes* times_;
  int64_t most_bytes_;
  std::shared_ptr<kafka::RecordBuffer> partial_records_ = std::make_shared<kafka::RecordBuffer>();
};

// The flow's open dead letters, under the keys that its present query finds in them.
keys::KeyedLetters ReadKeyedLetters(const Services& services, const Spec& spec, const iceberg::Table& target);

}  // namespace lakepipe::flow
