#include "flow/batch/batch.h"

#include <arrow/record_batch.h>

#include <algorithm>
#include <iterator>

#include "flow/letters/dead_letters.h"
#include "flow/position/ledger.h"

namespace lakepipe::flow {

void Batch::Merge(Batch other) {
  std::ranges::move(other.segments, std::back_inserter(segments));
  std::ranges::move(other.files, std::back_inserter(files));
  changes.Merge(std::move(other.changes));
  std::ranges::move(other.undecided, std::back_inserter(undecided));
  std::ranges::move(other.letter_files, std::back_inserter(letter_files));
  last_timestamp_ms = std::max(last_timestamp_ms, other.last_timestamp_ms);
  input_bytes += other.input_bytes;
  counts += other.counts;
  if (first_rejection.empty()) first_rejection = std::move(other.first_rejection);
}

std::vector<iceberg::DataFile> Batch::DataFiles() const { return files.empty() ? changes.files : files; }

void Batch::Discard(iceberg::FileIo& io, const DeadLetters& dead_letters) const {
  for (const iceberg::DataFile& file : DataFiles()) io.Discard(file.path);
  for (const iceberg::DataFile& file : letter_files) dead_letters.letters().staging().io->Discard(file.path);
}

BatchWriter::BatchWriter(const Services& services, const Spec& spec, const iceberg::Table& target,
                         PartitionTimes* times)
    : services_(services), spec_(spec), rows_(target, services.memory, spec.file_bytes) {
  if (auto key = spec.merge ? std::nullopt : keys::KeyOf(*target.metadata))
    keyed_.emplace(services, spec, target, *std::move(key), times);
}

void BatchWriter::Count(Records records) {
  for (const kafka::Record& record : records) {
    batch_.input_bytes += std::ssize(record.key.value_or("")) + std::ssize(record.value.value_or(""));
    batch_.last_timestamp_ms = std::max(batch_.last_timestamp_ms, record.timestamp_ms);
  }
  batch_.counts.read += std::ssize(records);
}

void BatchWriter::AddRows(Records records, const Transformer::Outcome& outcome,
                          const std::function<std::optional<int64_t>(int32_t)>& rejected_at) {
  Count(records);
  batch_.counts += {.filtered = outcome.filtered, .tombstones = outcome.tombstones};
  if (keyed_) return keyed_->Add(records, outcome, rejected_at);
  for (const auto& rows : outcome.picked) {
    rows_.Write(rows);
    batch_.counts.rows += rows.count;
  }
}

void BatchWriter::Add(Records records, const Transformer::Outcome& outcome) {
  const int64_t now = NowMicros();
  AddRows(records, outcome,
          [&](int32_t) { return spec_.drops_bad_records ? std::nullopt : std::optional(now); });
  keyed_ ? Reject(records, keyed_->Reasons(records, outcome), now) : Reject(records, outcome.rejections, now);
}

void BatchWriter::AddLetters(Records records, const Transformer::Outcome& outcome,
                             std::span<const LetterId> ids) {
  AddRows(records, outcome, [&](int32_t record) { return ids[record][2]; });
}

void BatchWriter::AddUndecided(kafka::RecordBuffer records) {
  Count(records.records());
  batch_.undecided.push_back(std::make_shared<kafka::RecordBuffer>(std::move(records)));
}

void BatchWriter::Reject(Records records, const query::Rejections& rejections, int64_t rejected_at) {
  if (rejections.empty()) return;
  if (spec_.drops_bad_records) {
    batch_.counts += {.rejected = std::ssize(rejections), .dropped = std::ssize(rejections)};
    return;
  }
  if (!letters_) letters_.emplace(services_.dead_letters.letters().staging(), services_.memory);
  letters_->Write(services_.dead_letters.MakeRows(spec_.name, spec_.topic, records, rejections, rejected_at));
  const auto& [index, reason] = *rejections.begin();
  batch_.Merge({.counts = {.rejected = std::ssize(rejections)},
                .first_rejection = DescribeRejection(spec_.topic, records[index], reason)});
}

Batch BatchWriter::Finish() {
  batch_.files = rows_.Finish();
  if (keyed_) {
    batch_.changes = keyed_->Finish();
    batch_.changes.memory_bytes +=
        static_cast<int64_t>(batch_.undecided.emplace_back(keyed_->partial_records())->bytes());
  }
  if (letters_) batch_.letter_files = letters_->Finish();
  return std::move(batch_);
}

std::string DescribeRejection(const std::string& topic, const kafka::Record& record,
                              const std::string& reason) {
  return fmt::format("topic '{}' partition {} offset {}: {}", topic, record.partition, record.offset, reason);
}

void ReportCommit(store::Job& job, const std::vector<iceberg::DataFile>& files,
                  const iceberg::Table& committed) {
  for (const iceberg::DataFile& file : files) {
    job.rows_inserted += file.records;
    job.output_bytes += file.bytes;
  }
  job.rows_produced = job.rows_inserted;
  job.snapshot_id = committed.metadata->CurrentSnapshot()->id;
}

void ReportCommit(store::Job& job, const Counts& counts, const iceberg::Table& committed) {
  const iceberg::Snapshot snapshot = committed.metadata->CurrentSnapshot().value();
  job.rows_inserted += counts.rows - counts.updated;
  job.rows_produced += counts.rows + counts.deleted;
  job.output_bytes += FigureOf(snapshot, "added-files-size");
  job.snapshot_id = snapshot.id;
}

}  // namespace lakepipe::flow
