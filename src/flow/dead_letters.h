#pragma once

#include <mutex>

#include "flow/position.h"
#include "query/engine.h"

namespace lakepipe::flow {

// The table of records that flows could not load. Thread-safe.
//
// A batch writes its letters to a file, and the target's commit names that file. Only then is the file added
// here, together with a mark that keeps it from being added twice.
class DeadLetters {
 public:
  static inline const iceberg::TableName kTable{"system", "dead_letters"};

  // Creates the table if it is missing.
  explicit DeadLetters(iceberg::Catalog& catalog);

  iceberg::Table table() const { return table_.catalog->Reload(table_); }
  static std::vector<query::Column> Columns();

  // The rejected ones among `records`, as rows of the table.
  std::shared_ptr<arrow::RecordBatch> MakeRows(const std::string& flow, const std::string& topic,
                                               std::span<const kafka::Record> records,
                                               const query::Rejections& rejections, int64_t now_micros) const;

  // Adds the position's pending files that are not in the table yet. Flows that call at once share a commit.
  void Deliver(const iceberg::Table& target, const std::string& key, const Position& position);
  // Drops those that are.
  void ForgetDelivered(const iceberg::Table& target, const std::string& key, Position& position) const;

  // Whether a position names a file of some other server's table, which cannot be read from here.
  bool IsLost(const std::string& path) const;

 private:
  using Waiting = std::map<std::string, std::vector<LetterFile>>;  // By the name of their mark.

  void Add(const Waiting& waiting) const;

  iceberg::Table table_;
  std::mutex commit_mutex_;
  std::mutex queue_mutex_;
  Waiting queue_;
};

}  // namespace lakepipe::flow
