#include "flow/letters/dead_letters.h"

#include <arrow/array/builder_binary.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/array/util.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>

#include <nlohmann/json.hpp>

#include "base/arrow/status.h"
#include "base/log.h"
#include "base/text.h"
#include "iceberg/write/table_writer.h"
#include "query/sources/record_source.h"

namespace lakepipe::flow {
namespace {

using query::RecordSource;
using query::Type;

// Where these stand among read_kafka's columns.
constexpr int kKafkaColumns[] = {0, 1, 2, 3, RecordSource::kKeyColumn, RecordSource::kValueColumn, 5};
constexpr int kKafkaTimestampType = 4;

std::vector<query::Column> WithOwner(std::vector<query::Column> columns) {
  std::ranges::move(Outbox::OwnerColumns(), std::back_inserter(columns));
  return columns;
}

std::vector<std::vector<query::Column>> LetterColumnsByRelease() {
  std::vector<query::Column> first = {{"flow", Type::kString}};
  for (const int column : kKafkaColumns) first.push_back(RecordSource::KafkaColumns()[column]);
  first.insert(first.end(), {{"error", Type::kString}, {"rejected_at", Type::kTimestamp}});
  return {first, WithOwner({RecordSource::KafkaColumns()[kKafkaTimestampType]})};
}

std::vector<query::Column> ClosedColumns() {
  return WithOwner({{"flow", Type::kString},
                    {"topic", Type::kString},
                    {"partition", Type::kInt},
                    {"offset", Type::kBigInt},
                    {"rejected_at", Type::kTimestamp},
                    {"outcome", Type::kString},
                    {"closed_at", Type::kTimestamp}});
}

std::shared_ptr<arrow::Array> Repeat(std::string_view text, int64_t count) {
  return Unwrap(arrow::MakeArrayFromScalar(arrow::StringScalar(std::string(text)), count));
}

std::shared_ptr<arrow::Array> RepeatTime(int64_t micros, int64_t count) {
  return Unwrap(arrow::MakeArrayFromScalar(arrow::Int64Scalar(micros), count));
}

template <typename Builder>
std::shared_ptr<arrow::Array> PartOf(std::span<const LetterId> ids, size_t part) {
  Builder builder;
  for (const LetterId& id : ids) Check(builder.Append(static_cast<Builder::value_type>(id.at(part))));
  return Unwrap(builder.Finish());
}

void AddPending(const std::vector<iceberg::DataFile>& files, iceberg::SequenceNumber sequence_number,
                std::vector<LetterFile>& pending) {
  for (const iceberg::DataFile& file : files)
    pending.push_back({sequence_number, file.path, file.records, file.bytes});
}

}  // namespace

DeadLetters::DeadLetters(iceberg::Catalog& catalog, MemoryBudget& memory)
    : memory_(memory),
      letters_(catalog, kTable, LetterColumnsByRelease(), memory),
      closures_(catalog, kClosedTable, {ClosedColumns()}, memory) {
  // Other engines would take them for orphans.
  const iceberg::Table table = letters_.table();
  for (const iceberg::StoredFile& list : table.io->List(table.metadata->location() + "/closed")) {
    try {
      if (ImportClosedList(list.uri)) table.io->Discard(list.uri);
    } catch (const Error& error) {
      // It is tried again when a position needs it.
      LogWarning(fmt::format("cannot take in {}: {}", list.uri, error.message()));
    }
  }
}

std::vector<query::Column> DeadLetters::Columns() {
  std::vector<query::Column> columns;
  for (auto& release : LetterColumnsByRelease()) std::ranges::move(release, std::back_inserter(columns));
  return columns;
}

std::shared_ptr<arrow::RecordBatch> DeadLetters::MakeRows(const std::string& flow, const std::string& topic,
                                                          std::span<const kafka::Record> records,
                                                          const query::Rejections& rejections,
                                                          int64_t rejected_at) const {
  std::vector<kafka::Record> rejected;
  arrow::StringBuilder reasons;
  for (const auto& [index, reason] : rejections) {
    rejected.push_back(records[index]);
    Check(reasons.Append(reason));
  }
  const int64_t count = std::ssize(rejected);
  arrow::ArrayVector columns = {Repeat(flow, count)};
  for (const int column : kKafkaColumns) columns.push_back(query::KafkaColumn(column, topic, rejected));
  columns.insert(columns.end(), {Unwrap(reasons.Finish()), RepeatTime(rejected_at, count),
                                 query::KafkaColumn(kKafkaTimestampType, topic, rejected)});
  return letters_.MakeRows(std::move(columns));
}

std::vector<iceberg::DataFile> DeadLetters::StageClosures(const std::string& flow, const std::string& topic,
                                                          std::span<const LetterId> ids,
                                                          std::string_view outcome) const {
  iceberg::TableWriter writer(closures_.staging(), memory_);
  while (!ids.empty()) {
    const int64_t count = std::min(std::ssize(ids), query::kChunkRows);
    const auto some = ids.first(count);
    writer.Write(
        closures_.MakeRows({Repeat(flow, count), Repeat(topic, count), PartOf<arrow::Int32Builder>(some, 0),
                            PartOf<arrow::Int64Builder>(some, 1), PartOf<arrow::Int64Builder>(some, 2),
                            Repeat(outcome, count), RepeatTime(NowMicros(), count)}));
    ids = ids.subspan(count);
  }
  return writer.Finish();
}

void DeadLetters::Name(PositionChange& change, const std::string& key,
                       const std::vector<iceberg::DataFile>& letters,
                       const std::vector<iceberg::DataFile>& closures) const {
  const std::string position_id = PositionId(change.head(), key);
  const iceberg::SequenceNumber sequence_number = change.sequence_number();
  LetterState& state = change.positions().at(key).letters;
  letters_.ForgetDelivered(position_id, state.pending_letters);
  closures_.ForgetDelivered(position_id, state.pending_closures);
  AddPending(letters, sequence_number, state.pending_letters);
  AddPending(closures, sequence_number, state.pending_closures);
  if (!letters.empty() || !closures.empty()) state.AddCommit(position_id, sequence_number);
}

void DeadLetters::Deliver(const iceberg::Table& target, const std::string& key, const Position& position) {
  letters_.Deliver(PositionId(target, key), position.letters.pending_letters);
  closures_.Deliver(PositionId(target, key), position.letters.pending_closures);
}

bool DeadLetters::ImportClosedList(const std::string& path) try {
  const std::string name = iceberg::FileName(path);
  iceberg::FileIo& io = *closures_.staging().io;
  const auto is_imported = [&] { return closures_.LastDelivered(name) != iceberg::SequenceNumber::kNone; };
  // Asked again, since another node deletes the list after its import.
  if (is_imported() || !io.Exists(path)) return is_imported();
  const std::vector<LetterId> ids = Json::parse(io.Read(path)).at("closed");
  const auto staged = StageClosures("", "", ids, kReplayed);
  std::vector<LetterFile> files;
  AddPending(staged, Next(iceberg::SequenceNumber::kNone), files);
  closures_.Deliver(name, files);
  return true;
} catch (const Json::exception& error) {
  throw Error(kCorrupt, "{} is no list of closed letters: {}", path, Excerpt(error.what(), 200));
}

}  // namespace lakepipe::flow
