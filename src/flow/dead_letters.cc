#include "flow/dead_letters.h"

#include <arrow/array/builder_binary.h>
#include <arrow/array/util.h>
#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>

#include <algorithm>
#include <utility>

#include "base/arrow_status.h"
#include "base/limits.h"
#include "base/log.h"
#include "flow/maintenance.h"
#include "query/sources/record_source.h"
#include "query/table_columns.h"

namespace lakepipe::flow {
namespace {

using query::RecordSource;
using query::Type;

// Where these stand among read_kafka's columns.
constexpr int kKafkaColumns[] = {0, 1, 2, 3, RecordSource::kKeyColumn, RecordSource::kValueColumn, 5};

// A target's sequence numbers only grow, even across a rollback, so the highest delivered says it all.
std::string MarkOf(const iceberg::Table& target, const std::string& key) {
  return fmt::format("lakepipe.delivered.{}.{}", target.metadata->uuid(), key);
}

iceberg::Table OpenOrCreate(iceberg::Catalog& catalog) {
  catalog.CreateNamespace(DeadLetters::kTable.schema);
  if (auto table = catalog.FindTable(DeadLetters::kTable)) return *std::move(table);
  std::vector<sql::ColumnDefinition> columns;
  for (const query::Column& column : DeadLetters::Columns()) columns.push_back({column.name, column.type});
  iceberg::TableDefinition definition;
  query::AddColumns(definition, columns);
  definition.properties[kCreatedBy] = "system";
  try {
    return catalog.CreateTable(DeadLetters::kTable, definition);
  } catch (const Error& error) {
    // Nodes that start together all try.
    if (error.code() != kAlreadyExists) throw;
    return catalog.FindTable(DeadLetters::kTable).value();
  }
}

// Another server that loads the same target has that file in its own table, and will remove it one day.
iceberg::DataFile CopyInto(const iceberg::Table& table, const LetterFile& file) {
  constexpr int64_t kPieceBytes = 1 << 20;
  iceberg::DataFile copy{
      fmt::format("{}/{}.parquet", table.metadata->data_location(), table.metadata->NewFileName()),
      file.records, file.bytes};
  copy.lease = iceberg::LeaseFile(copy.path);
  const auto from = table.io->Open(file.path);
  const auto to = table.io->Create(copy.path);
  for (int64_t at = 0; at < file.bytes; at += kPieceBytes)
    Check(to->Write(Unwrap(from->ReadAt(at, std::min(kPieceBytes, file.bytes - at)))));
  Check(to->Close());
  return copy;
}

}  // namespace

DeadLetters::DeadLetters(iceberg::Catalog& catalog) : table_(OpenOrCreate(catalog)) {}

std::vector<query::Column> DeadLetters::Columns() {
  std::vector<query::Column> columns = {{"flow", Type::kString}};
  for (const int column : kKafkaColumns) columns.push_back(RecordSource::KafkaColumns()[column]);
  columns.insert(columns.end(), {{"error", Type::kString}, {"rejected_at", Type::kTimestamp}});
  return columns;
}

std::shared_ptr<arrow::RecordBatch> DeadLetters::MakeRows(const std::string& flow, const std::string& topic,
                                                          std::span<const kafka::Record> records,
                                                          const query::Rejections& rejections,
                                                          int64_t now_micros) const {
  std::vector<kafka::Record> rejected;
  arrow::StringBuilder reasons;
  for (const auto& [index, reason] : rejections) {
    rejected.push_back(records[index]);
    Check(reasons.Append(reason));
  }
  const int64_t count = std::ssize(rejected);
  arrow::ArrayVector columns = {Unwrap(arrow::MakeArrayFromScalar(arrow::StringScalar(flow), count))};
  for (const int column : kKafkaColumns) columns.push_back(query::KafkaColumn(column, topic, rejected));
  columns.push_back(Unwrap(reasons.Finish()));
  columns.push_back(Unwrap(arrow::MakeArrayFromScalar(arrow::Int64Scalar(now_micros), count)));
  const auto schema = iceberg::ToArrow(table_.metadata->schema());
  for (int i = 0; i < schema->num_fields(); ++i)
    columns.at(i) = Unwrap(columns.at(i)->View(schema->field(i)->type()));
  return arrow::RecordBatch::Make(schema, count, std::move(columns));
}

void DeadLetters::ForgetDelivered(const iceberg::Table& target, const std::string& key,
                                  Position& position) const {
  if (position.pending_letters.empty()) return;
  const int64_t delivered = table().metadata->IntegerProperty(MarkOf(target, key), 0);
  std::erase_if(position.pending_letters,
                [&](const LetterFile& file) { return file.sequence_number <= delivered; });
}

bool DeadLetters::IsLost(const std::string& path) const try {
  if (!path.starts_with(table_.metadata->location())) table_.io->Open(path);
  return false;
} catch (const Error& error) {
  LogWarning("dead letters were kept in another data directory, and are left out: " + error.message());
  return true;
}

void DeadLetters::Deliver(const iceberg::Table& target, const std::string& key, const Position& position) {
  if (position.pending_letters.empty()) return;
  const std::string own_mark = MarkOf(target, key);
  {
    const std::scoped_lock lock(queue_mutex_);
    queue_[own_mark] = position.pending_letters;
  }
  const std::scoped_lock commit_lock(commit_mutex_);
  std::unique_lock queue_lock(queue_mutex_);
  auto waiting = std::exchange(queue_, {});
  queue_lock.unlock();
  // Whoever took ours from the queue may have failed.
  waiting[own_mark] = position.pending_letters;
  // The nodes of a cluster deliver each other's letters too, and the first one wins.
  for (int attempt = 1;; ++attempt) {
    try {
      return Add(waiting);
    } catch (const Error& error) {
      if (error.code() != kFenced || attempt == limits::kCommitAttempts) throw;
    }
  }
}

void DeadLetters::Add(const Waiting& waiting) const {
  const iceberg::Table base = table();
  std::vector<iceberg::DataFile> files;
  iceberg::Stamp stamp;
  for (const auto& [mark, letters] : waiting) {
    for (const LetterFile& file : letters) {
      if (file.sequence_number <= base.metadata->IntegerProperty(mark, 0)) continue;
      if (file.path.starts_with(base.metadata->location())) {
        files.push_back({file.path, file.records, file.bytes});
      } else if (!IsLost(file.path)) {
        files.push_back(CopyInto(base, file));
      }
      stamp.properties[mark] = std::to_string(file.sequence_number);
    }
  }
  if (stamp.properties.empty()) return;
  iceberg::Append(base, files, [&](const iceberg::Table& head, int64_t) {
    for (const auto& [mark, value] : stamp.properties) {
      if (head.metadata->Property(mark) != base.metadata->Property(mark))
        throw Error(kFenced, "another writer delivered the dead letters");
    }
    return stamp;
  });
}

}  // namespace lakepipe::flow
