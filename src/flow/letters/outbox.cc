#include "flow/letters/outbox.h"

#include <arrow/array/util.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/arrow/status.h"
#include "base/limits.h"
#include "base/log.h"
#include "iceberg/read/table_reader.h"
#include "iceberg/write/append.h"
#include "iceberg/write/table_writer.h"
#include "query/table_columns.h"
#include "store/table_properties.h"

namespace lakepipe::flow {
namespace {

using Releases = std::vector<std::vector<query::Column>>;

constexpr int64_t kRowsPerRead = 256;

// A target's sequence numbers only grow, even across a rollback, so the highest delivered says it all.
std::string MarkOf(const std::string& position_id) { return "lakepipe.delivered." + position_id; }

iceberg::SequenceNumber DeliveredIn(const iceberg::Table& table, const std::string& position_id) {
  return iceberg::SequenceNumber{table.metadata->IntegerProperty(MarkOf(position_id), 0)};
}

// Release by release, so that a field has the same id in every server's table.
void AddMissingColumns(iceberg::TableDefinition& definition, const Releases& releases) {
  for (const std::vector<query::Column>& release : releases) {
    if (std::ranges::contains(definition.schema.fields, release[0].name, &iceberg::Field::name)) continue;
    std::vector<sql::ColumnDefinition> columns;
    columns.reserve(release.size());
    for (const query::Column& column : release) columns.push_back({column.name, column.type});
    query::AddColumns(definition, columns);
  }
}

iceberg::Table Upgrade(const iceberg::Table& table, const Releases& releases) {
  const auto plan = [&](const iceberg::Table& head) {
    iceberg::TableDefinition definition{.schema = head.metadata->schema(),
                                        .last_column_id = head.metadata->last_column_id()};
    AddMissingColumns(definition, releases);
    if (definition.last_column_id == head.metadata->last_column_id()) return iceberg::TableUpdate();
    return iceberg::TableUpdate{.schema = definition.schema,
                                .last_column_id = definition.last_column_id,
                                .properties = definition.properties};
  };
  return plan(table).schema ? table.catalog->Update(table, plan) : table;
}

iceberg::Table OpenOrCreate(iceberg::Catalog& catalog, const iceberg::TableName& name,
                            const Releases& releases) {
  catalog.CreateNamespace(name.schema);
  if (const auto table = catalog.FindTable(name)) return Upgrade(*table, releases);
  iceberg::TableDefinition definition;
  AddMissingColumns(definition, releases);
  definition.properties[store::kCreatedBy] = "system";
  try {
    return catalog.CreateTable(name, definition);
  } catch (const Error& error) {
    // Nodes that start together all try.
    if (error.code() != kAlreadyExists) throw;
    return catalog.FindTable(name).value();
  }
}

// Columns that somebody has added to the table stay empty.
std::shared_ptr<arrow::RecordBatch> AsRowsOf(const iceberg::Table& table, arrow::ArrayVector columns) {
  const auto schema = iceberg::ToArrow(table.metadata->schema());
  const int64_t rows = columns.at(0)->length();
  columns.resize(schema->num_fields());
  for (int i = 0; i < schema->num_fields(); ++i) {
    const auto& type = schema->field(i)->type();
    columns[i] = Unwrap(columns[i] ? columns[i]->View(type) : arrow::MakeArrayOfNull(type, rows));
  }
  return arrow::RecordBatch::Make(schema, rows, std::move(columns));
}

void Copy(const iceberg::Table& table, const std::string& position_id, const LetterFile& file,
          iceberg::TableWriter& writer) {
  const auto& fields = table.metadata->schema().fields;
  const auto owner = std::ranges::find(fields, Outbox::OwnerColumns()[0].name, &iceberg::Field::name);
  std::vector<int> staged_columns(owner - fields.begin());
  std::iota(staged_columns.begin(), staged_columns.end(), 0);
  const iceberg::ScanFile staged{{file.path, file.records, file.bytes}};
  iceberg::TableReader reader(table, {staged}, staged_columns, kRowsPerRead);
  while (const auto rows = reader.Next()) {
    arrow::ArrayVector columns = rows->columns();
    columns.push_back(Unwrap(arrow::MakeArrayFromScalar(arrow::StringScalar(position_id), rows->num_rows())));
    columns.push_back(Unwrap(arrow::MakeArrayFromScalar(
        arrow::Int64Scalar(std::to_underlying(file.sequence_number)), rows->num_rows())));
    writer.Write(AsRowsOf(table, std::move(columns)));
  }
}

}  // namespace

Outbox::Outbox(iceberg::Catalog& catalog, const iceberg::TableName& name, const Releases& releases,
               MemoryBudget& memory)
    : table_(OpenOrCreate(catalog, name, releases)),
      staging_(iceberg::WithUpdate(table_,
                                   {.properties = {{"write.data.path", StagingFolder(*table_.metadata)}}})),
      memory_(memory) {}

std::vector<query::Column> Outbox::OwnerColumns() {
  return {{"position_id", query::Type::kString}, {"commit_number", query::Type::kBigInt}};
}

std::string Outbox::StagingFolder(const iceberg::TableMetadata& table) {
  return fmt::format("{}/staged-{}", table.location().substr(0, table.location().rfind('/')), table.uuid());
}

std::shared_ptr<arrow::RecordBatch> Outbox::MakeRows(arrow::ArrayVector columns) const {
  return AsRowsOf(table_, std::move(columns));
}

iceberg::SequenceNumber Outbox::LastDelivered(const std::string& position_id) const {
  return DeliveredIn(table(), position_id);
}

void Outbox::ForgetDelivered(const std::string& position_id, std::vector<LetterFile>& files) const {
  if (files.empty()) return;
  const iceberg::SequenceNumber delivered = LastDelivered(position_id);
  std::erase_if(files, [&](const LetterFile& file) { return file.sequence_number <= delivered; });
}

void Outbox::Deliver(const std::string& position_id, const std::vector<LetterFile>& files) {
  if (files.empty()) return;
  {
    const std::scoped_lock lock(queue_mutex_);
    queue_[position_id] = files;
  }
  const std::scoped_lock commit_lock(commit_mutex_);
  std::unique_lock queue_lock(queue_mutex_);
  auto waiting = std::exchange(queue_, {});
  queue_lock.unlock();
  // Whoever took ours from the queue may have failed.
  waiting[position_id] = files;
  // The nodes of a cluster deliver each other's rows too, and the first one wins.
  for (int attempt = 1;; ++attempt) {
    try {
      return Add(waiting);
    } catch (const Error& error) {
      if (error.code() != kFenced || attempt == limits::kCommitAttempts) throw;
    }
  }
}

void Outbox::Add(const Waiting& waiting) const {
  const iceberg::Table base = table();
  iceberg::TableWriter writer(base, memory_);
  iceberg::Annotations annotations;
  for (const auto& [position_id, files] : waiting) {
    const iceberg::SequenceNumber delivered = DeliveredIn(base, position_id);
    iceberg::SequenceNumber newest = delivered;
    for (const LetterFile& file : files) {
      if (file.sequence_number <= delivered) continue;
      newest = std::max(newest, file.sequence_number);
      if (base.io->Exists(file.path)) {
        Copy(base, position_id, file, writer);
      } else {
        LogWarning(fmt::format("{} rows for {} are left out, since {} is gone or is another server's",
                               file.records, base.name.ToString(), file.path));
      }
    }
    if (newest > delivered)
      annotations.properties[MarkOf(position_id)] = std::to_string(std::to_underlying(newest));
  }
  if (annotations.properties.empty()) return;
  const std::vector<iceberg::DataFile> copies = writer.Finish();
  iceberg::Append(base, copies, [&](const iceberg::Table& head, iceberg::SequenceNumber) {
    for (const auto& [mark, value] : annotations.properties) {
      if (head.metadata->Property(mark) == base.metadata->Property(mark)) continue;
      for (const iceberg::DataFile& copy : copies) base.io->Discard(copy.path);
      throw Error(kFenced, "another writer delivered the rows for {}", base.name.ToString());
    }
    return annotations;
  });
}

}  // namespace lakepipe::flow
