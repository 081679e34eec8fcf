#include "flow/batch/batch.h"

#include <arrow/record_batch.h>

#include <algorithm>
#include <iterator>

#include "flow/letters/dead_letters.h"

namespace lakepipe::flow {

void Batch::Merge(Batch other) {
  std::ranges::move(other.segments, std::back_inserter(segments));
  std::ranges::move(other.files, std::back_inserter(files));
  std::ranges::move(other.letter_files, std::back_inserter(letter_files));
  last_timestamp_ms = std::max(last_timestamp_ms, other.last_timestamp_ms);
  input_bytes += other.input_bytes;
  counts += other.counts;
  if (first_rejection.empty()) first_rejection = std::move(other.first_rejection);
}

void Batch::Discard(iceberg::FileIo& io, const DeadLetters& dead_letters) const {
  for (const iceberg::DataFile& file : files) io.Discard(file.path);
  for (const iceberg::DataFile& file : letter_files) dead_letters.letters().staging().io->Discard(file.path);
}

BatchWriter::BatchWriter(const Services& services, const Spec& spec, const iceberg::Table& target)
    : services_(services), spec_(spec), rows_(target, services.memory, spec.file_bytes) {}

void BatchWriter::Add(Records records, const Transformer::Outcome& outcome) {
  for (const auto& rows : outcome.rows) {
    rows_.Write(rows);
    batch_.counts.rows += rows->num_rows();
  }
  if (!outcome.rejections.empty()) AddLetters(records, outcome.rejections);
  for (const kafka::Record& record : records) {
    batch_.input_bytes += std::ssize(record.key.value_or("")) + std::ssize(record.value.value_or(""));
    batch_.last_timestamp_ms = std::max(batch_.last_timestamp_ms, record.timestamp_ms);
  }
  batch_.counts += {std::ssize(records), outcome.filtered, outcome.tombstones};
}

void BatchWriter::AddLetters(Records records, const query::Rejections& rejections) {
  if (spec_.drops_bad_records) {
    batch_.counts += {.rejected = std::ssize(rejections), .dropped = std::ssize(rejections)};
    return;
  }
  if (!letters_) letters_.emplace(services_.dead_letters.letters().staging(), services_.memory);
  letters_->Write(services_.dead_letters.MakeRows(spec_.name, spec_.topic, records, rejections));
  const auto& [index, reason] = *rejections.begin();
  batch_.Merge({.counts = {.rejected = std::ssize(rejections)},
                .first_rejection = DescribeRejection(spec_.topic, records[index], reason)});
}

Batch BatchWriter::Finish() {
  batch_.files = rows_.Finish();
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

}  // namespace lakepipe::flow
