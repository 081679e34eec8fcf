#pragma once

#include "flow/batch/record_query.h"
#include "flow/spec.h"
#include "keys/index/table_key.h"

namespace lakepipe::flow {

struct StampedKey {
  keys::Hash hash;
  std::string stamp;
};

// What records ask of a keyed table, beside their rows. Records go by their index.
struct Changes {
  struct Removal {
    int32_t record = 0;
    keys::Hash key;
    std::string stamp;
    keys::Hash new_key;  // If the row goes there.
  };
  struct Unsent {
    std::vector<int> columns;  // Of the table.
    keys::Hash former_key;
    bool are_passed_on = false;  // The query does not compute them.
  };

  std::vector<Removal> removals;  // In the records' order.
  std::map<int32_t, Unsent> unsent;
  std::vector<int32_t> truncates;
  std::map<int32_t, StampedKey> rejected_keys;  // Where they can be read.
  int64_t deletes = 0;                          // Records that are deletes or truncates, and are not skipped.
  int64_t tombstones = 0;                       // Those that are skipped.
  bool are_keyed_by_row = false;                // The source says that a message's key is its row's.
};

// Finds those changes, for a plan whose target has a key. Not thread-safe.
class ChangeReader {
 public:
  ChangeReader(query::Engine& engine, const Spec& spec, const query::Plan& plan, const iceberg::Table& target,
               keys::TableKey key);

  const keys::TableKey& key() const { return key_; }

  // For a change source. `input` has just decoded `records`, which follow `first` others. It adds to
  // `rejections`.
  void Read(Records records, int32_t first, const query::RecordSource& input, const RowBatches& rows,
            query::Rejections& rejections, Changes& changes);

  // Of the records for which it can be read. `failures` says why not for the others.
  std::map<int32_t, StampedKey> KeysOf(Records records, const std::vector<int32_t>& chosen,
                                       query::Rejections& failures);

 private:
  bool IsSkipped(const kafka::Record& record, formats::ChangeKind::Op op);
  // The table's columns that keep their values, or nothing and a reason.
  std::optional<std::vector<int>> KeptColumns(const std::vector<int>& unsent, std::string& reason) const;
  std::map<int32_t, StampedKey> KeysInHeader(Records records, const std::vector<int32_t>& chosen,
                                             std::string_view header);

  keys::TableKey key_;
  bool skips_truncates_;
  query::Plan plan_;
  std::optional<RecordQuery> query_;
  std::unique_ptr<query::PreparedQuery> prepared_;
  // By partition, the message key of the last record if that was a delete with a value.
  std::map<int32_t, std::string> just_deleted_;
};

}  // namespace lakepipe::flow
