#include "flow/replay.h"

#include <arrow/array.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <numeric>
#include <set>
#include <utility>

#include "base/ids.h"
#include "flow/batch.h"
#include "flow/dead_letters.h"
#include "flow/start.h"
#include "iceberg/manifest.h"
#include "iceberg/table_reader.h"

namespace lakepipe::flow {
namespace {

constexpr int kFormatVersion = 1;
// Letters can be large, and a batch of them is held whole.
constexpr int64_t kLettersPerRead = 256;

enum LetterColumn {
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
  kColumnCount
};

// Partition, offset and the time of rejection. After a reset, one offset can be rejected again.
using LetterId = std::array<int64_t, 3>;

template <typename T>
T NumberAt(const arrow::RecordBatch& letters, int column, int64_t row) {
  return letters.column_data()[column]->GetValues<T>(1)[row];
}

kafka::Bytes BytesAt(const arrow::Array& array, int64_t row) {
  return array.IsNull(row) ? kafka::Bytes() : static_cast<const arrow::BinaryArray&>(array).GetView(row);
}

LetterId IdOf(const arrow::RecordBatch& letters, int64_t row) {
  return {NumberAt<int32_t>(letters, kPartition, row), NumberAt<int64_t>(letters, kOffset, row),
          NumberAt<int64_t>(letters, kRejectedAt, row)};
}

void AddRecord(const arrow::RecordBatch& letters, int64_t row, kafka::RecordBuffer& buffer) {
  const auto& map = static_cast<const arrow::MapArray&>(*letters.columns()[kHeaders]);
  std::vector<kafka::Header> headers;
  for (int64_t i = map.value_offset(row); i < map.value_offset(row + 1); ++i)
    headers.push_back({*BytesAt(*map.keys(), i), BytesAt(*map.items(), i)});
  buffer.Add({.offset = NumberAt<int64_t>(letters, kOffset, row),
              .timestamp_ms = letters.column(kTimestamp)->IsNull(row)
                                  ? -1
                                  : NumberAt<int64_t>(letters, kTimestamp, row) / 1000,
              .partition = NumberAt<int32_t>(letters, kPartition, row),
              .key = BytesAt(*letters.column(kKey), row),
              .value = BytesAt(*letters.column(kValue), row),
              .headers = headers});
}

class Letters final : public query::Source {
 public:
  Letters(const Services& services, const iceberg::Table& target, const std::string& key)
      : position_(RequirePosition(target, key)) {
    services.dead_letters.Deliver(target, key, position_);
    table_ = services.dead_letters.table();
    if (position_.closed_letters.empty() || services.dead_letters.IsLost(position_.closed_letters)) return;
    const Json file = Json::parse(table_.io->Read(position_.closed_letters));
    if (file.at("version") != kFormatVersion)
      throw Error(kUnsupported, "{} was written by a newer release", position_.closed_letters);
    closed_ = file.at("closed").get<std::set<LetterId>>();
  }

  const Position& position() const { return position_; }

  // Writes a new list of closed letters, and returns its name.
  std::string SaveClosed(const std::vector<LetterId>& more) const {
    Json closed = closed_;
    for (const LetterId& id : more) closed.push_back(id);
    std::string path = fmt::format("{}/closed/{}.json", table_.metadata->location(), NewUuid());
    table_.io->Write(path, Json{{"version", kFormatVersion}, {"closed", std::move(closed)}}.dump());
    return path;
  }

  std::vector<query::Type> types() const override {
    std::vector<query::Type> types;
    for (const query::Column& column : DeadLetters::Columns()) types.push_back(column.type);
    return types;
  }

  // Gives batches of open letters, and null at the end.
  std::function<std::shared_ptr<arrow::RecordBatch>()> Read() const {
    std::vector<int> all(kColumnCount);
    std::iota(all.begin(), all.end(), 0);
    auto files =
        position_.letter_spans.empty() ? std::vector<iceberg::ScanFile>() : iceberg::PlanScan(table_);
    return [this,
            reader = std::make_shared<iceberg::TableReader>(table_, std::move(files), all, kLettersPerRead)] {
      std::shared_ptr<arrow::RecordBatch> letters;
      for (std::vector<int32_t> open; (letters = reader->Next());) {
        for (int32_t row = 0; row < letters->num_rows(); ++row) {
          if (IsOpen(*letters, row)) open.push_back(row);
        }
        if (!open.empty()) return iceberg::TakeRows(letters, open);
      }
      return letters;
    };
  }

  query::Cursor Open(const std::vector<int>& columns) override {
    return [columns, next = Read()]() -> std::optional<query::Chunk> {
      const auto letters = next();
      if (!letters) return std::nullopt;
      query::Chunk chunk{letters->num_rows()};
      for (const int column : columns) chunk.columns.push_back(letters->column(column));
      return chunk;
    };
  }

 private:
  bool IsOpen(const arrow::RecordBatch& letters, int64_t row) const {
    const auto time = NumberAt<int64_t>(letters, kRejectedAt, row);
    const auto covers = [&](const LetterSpan& span) {
      return time >= span.first_micros && time <= span.last_micros &&
             BytesAt(*letters.column(kFlow), row) == span.flow;
    };
    return std::ranges::any_of(position_.letter_spans, covers) && !closed_.contains(IdOf(letters, row));
  }

  Position position_;
  iceberg::Table table_;
  std::set<LetterId> closed_;
};

ReplayResult ReplayOnce(const Services& services, const Spec& spec, store::Job& job,
                        const ReplayStamper& stamper) {
  const iceberg::Table target = spec.load_target();
  const Letters letters(services, target, spec.position_key);
  Transformer transformer(services.engine, spec, target);
  BatchWriter writer(services, spec, target);
  ReplayResult result;
  kafka::RecordBuffer buffer;
  std::vector<LetterId> buffered;
  std::vector<LetterId> passed;
  const auto process = [&] {
    Transformer::Outcome outcome = transformer.Apply(buffer.records());
    for (int32_t i = 0; i < std::ssize(buffered); ++i) {
      if (!outcome.rejections.contains(i)) {
        passed.push_back(buffered[i]);
      } else if (result.still_open++ == 0) {
        result.first_error = DescribeRejection(spec.topic, buffer.records()[i], outcome.rejections[i]);
      }
    }
    outcome.rejections.clear();
    writer.Add(buffer.records(), outcome);
    buffer.Clear();
    buffered.clear();
  };
  const int64_t most_bytes = services.memory.limit() / (transformer.needs_whole_batch() ? 2 : 32);
  for (auto next = letters.Read(); const auto rows = next();) {
    for (int64_t row = 0; row < rows->num_rows(); ++row) {
      AddRecord(*rows, row, buffer);
      buffered.push_back(IdOf(*rows, row));
    }
    if (std::cmp_greater(buffer.bytes(), most_bytes)) process();
  }
  if (!buffered.empty()) process();
  if (passed.empty()) return result;

  Batch batch = writer.Finish();
  job.records_read = batch.counts.read = result.closed = std::ssize(passed);
  result.rows_inserted = batch.counts.rows;
  const std::string closed_file = letters.SaveClosed(passed);
  const auto committed =
      iceberg::Append(target, batch.files, [&](const iceberg::Table& head, int64_t sequence_number) {
        Position position = RequirePosition(head, spec.position_key);
        if (position.rolled_back || position.epoch != letters.position().epoch ||
            position.replays++ != letters.position().replays) {
          batch.Discard(*target.io);
          target.io->Discard(closed_file);
          throw Error(kFenced, "the position changed during the replay").Hint("Run it again");
        }
        position.closed_letters = closed_file;
        position.totals.rows += batch.counts.rows;
        iceberg::Stamp stamp{batch.Ledger(spec.name)};
        stamp.summary["lakepipe.action"] = "replay";
        stamper(head, result, stamp);
        WritePosition(stamp, spec.position_key, position, sequence_number);
        return stamp;
      });
  ReportCommit(job, batch.files, committed);

  return result;
}

}  // namespace

std::shared_ptr<query::Source> OpenLetters(const Services& services, const iceberg::Table& target,
                                           const std::string& key) {
  return std::make_shared<Letters>(services, target, key);
}

ReplayResult Replay(const Services& services, const Spec& spec, store::Job& job,
                    const ReplayStamper& stamper) {
  constexpr int kAttempts = 5;
  if (const auto target = spec.load_target(); RequirePosition(target, spec.position_key).rolled_back) {
    FenceOthers(target, spec.position_key);
  }
  for (int conflicts = 0;;) {
    try {
      return ReplayOnce(services, spec, job, stamper);
    } catch (const Error& error) {
      if (error.code() != kSchemaChanged && (error.code() != kFenced || ++conflicts == kAttempts)) throw;
    }
  }
}

}  // namespace lakepipe::flow
