#include "flow/replay.h"

#include <arrow/array.h>
#include <arrow/type.h>

#include <utility>

#include "base/log.h"
#include "flow/batch/batch.h"
#include "flow/letters/open_letters.h"
#include "flow/position/ledger.h"
#include "flow/position/lineage.h"

namespace lakepipe::flow {
namespace {

using enum DeadLetters::Column;

// What one attempt is about to commit.
struct Closing {
  Action action;
  std::string_view outcome;
  std::vector<LetterId> ids;
  Batch batch;
  Closed result;
};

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
              .log_append_time = BytesAt(*letters.column(kTimestampType), row) == "LogAppendTime",
              .key = BytesAt(*letters.column(kKey), row),
              .value = BytesAt(*letters.column(kValue), row),
              .headers = headers});
}

[[noreturn]] void RefuseDoubtful(const Position& position) {
  throw Error(kDataLoss, "{} is gone, and only it said which of the older dead letters were replayed",
              position.letters.closed_letters)
      .Hint(
          "Restore it. Or INSERT what the table lacks from SHOW DEAD LETTERS, and then DISCARD DEAD LETTERS "
          "WHERE commit_number IS NULL");
}

Closing RunAgain(const Services& services, const Spec& spec, const iceberg::Table& target,
                 const OpenLetters& letters) {
  Transformer transformer(services.engine, spec, target);
  BatchWriter writer(services, spec, target);
  Closing closing{Action::kReplay, DeadLetters::kReplayed};
  kafka::RecordBuffer buffer;
  std::vector<LetterId> buffered;
  const auto process = [&] {
    Transformer::Outcome outcome = transformer.Apply(buffer.records());
    for (int32_t i = 0; i < std::ssize(buffered); ++i) {
      if (!outcome.rejections.contains(i)) {
        closing.ids.push_back(buffered[i]);
      } else if (closing.result.still_open++ == 0) {
        closing.result.first_error =
            DescribeRejection(spec.topic, buffer.records()[i], outcome.rejections[i]);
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
      if (letters.IsInDoubt(*rows, row)) RefuseDoubtful(letters.position());
      AddRecord(*rows, row, buffer);
      buffered.push_back(OpenLetters::IdOf(*rows, row));
    }
    if (std::cmp_greater(buffer.bytes(), most_bytes)) process();
  }
  if (!buffered.empty()) process();
  closing.batch = writer.Finish();
  closing.batch.counts.read = std::ssize(closing.ids);
  return closing;
}

Closing Choose(const Services& services, const std::shared_ptr<OpenLetters>& letters,
               const LetterChoice& choice) {
  Closing closing{Action::kDiscard, DeadLetters::kDiscarded};
  const query::Plan plan = choice(OpenLetters::AsTable(letters));
  const auto schema = arrow::schema(
      {{"partition", arrow::int32()}, {"offset", arrow::int64()}, {"rejected_at", arrow::int64()}});
  query::PreparedQuery(services.engine, plan.sql, plan.sources, schema).Run([&](const auto& rows) {
    for (int64_t row = 0; row < rows->num_rows(); ++row) {
      closing.ids.push_back({NumberAt<int32_t>(*rows, 0, row), NumberAt<int64_t>(*rows, 1, row),
                             NumberAt<int64_t>(*rows, 2, row)});
    }
  });
  for (auto next = letters->Read(); const auto rows = next();) closing.result.still_open += rows->num_rows();
  closing.result.still_open -= std::ssize(closing.ids);
  return closing;
}

Closed Commit(const Services& services, const Spec& spec, const iceberg::Table& target, const Position& seen,
              Closing closing, store::Job& job, const ClosingAnnotator& annotate) {
  if (closing.ids.empty()) return closing.result;
  Batch& batch = closing.batch;
  job.records_read = closing.result.closed = std::ssize(closing.ids);
  closing.result.rows_inserted = batch.counts.rows;
  batch.letter_files =
      services.dead_letters.StageClosures(spec.name, spec.topic, closing.ids, closing.outcome);
  const auto close = [&](PositionChange& change) {
    Position& position = change.Restate(spec.position_key);
    if (position.owner.epoch != seen.owner.epoch || position.letters.replays != seen.letters.replays) {
      batch.Discard(*target.io, services.dead_letters);
      throw Error(kFenced, "the position changed before the letters were {}", closing.outcome)
          .Hint("Run it again");
    }
    ++position.letters.replays;
    position.activity.totals.rows += batch.counts.rows;
    services.dead_letters.Name(change, spec.position_key, {}, batch.letter_files);
    AddCounts(change.annotations().summary, spec.name, batch.counts);
    annotate(change.head(), closing.result, change.annotations());
  };
  const Committed committed = CommitPositions(target, closing.action, batch.files, close);
  ReportCommit(job, batch.files, committed.table);
  try {
    services.dead_letters.Deliver(target, spec.position_key, committed.positions.at(spec.position_key));
  } catch (const Error& error) {
    // They are closed all the same, and whoever looks at the letters next delivers that.
    LogWarning(fmt::format("closed letters of {}: {}", spec.name, error.message()));
  }
  return closing.result;
}

using Closer = std::function<Closing(const iceberg::Table& target, const std::shared_ptr<OpenLetters>&)>;

Closed Close(const Services& services, const Spec& spec, const Closer& closer, store::Job& job,
             const ClosingAnnotator& annotate) {
  constexpr int kAttempts = 5;
  if (const auto target = spec.load_target();
      RequirePosition(target, spec.position_key).lineage.rolled_back) {
    FenceOthers(target, spec.position_key);
  }
  for (int conflicts = 0;;) {
    try {
      const iceberg::Table target = spec.load_target();
      const auto letters = std::make_shared<OpenLetters>(services.dead_letters, target, spec.position_key);
      return Commit(services, spec, target, letters->position(), closer(target, letters), job, annotate);
    } catch (const Error& error) {
      if (error.code() != kSchemaChanged && (error.code() != kFenced || ++conflicts == kAttempts)) throw;
    }
  }
}

}  // namespace

Closed Replay(const Services& services, const Spec& spec, store::Job& job, const ClosingAnnotator& annotate) {
  const auto run_again = [&](const iceberg::Table& target, const std::shared_ptr<OpenLetters>& letters) {
    return RunAgain(services, spec, target, *letters);
  };
  return Close(services, spec, run_again, job, annotate);
}

Closed Discard(const Services& services, const Spec& spec, const LetterChoice& choice, store::Job& job,
               const ClosingAnnotator& annotate) {
  const auto choose = [&](const iceberg::Table&, const std::shared_ptr<OpenLetters>& letters) {
    return Choose(services, letters, choice);
  };
  return Close(services, spec, choose, job, annotate);
}

}  // namespace lakepipe::flow
