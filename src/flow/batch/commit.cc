#include "flow/batch/commit.h"

#include "base/ids.h"
#include "flow/position/ledger.h"

namespace lakepipe::flow {
namespace {

constexpr std::chrono::minutes kLongStall{10};

void PassFence(const Spec& spec, Epoch epoch, const Batch& batch, Position& position) {
  if (const std::string query = QueryDigest(spec); std::exchange(position.baseline.query, query) != query)
    position.baseline.offsets = position.progress.offsets;
  for (const Segment& segment : batch.segments) {
    if (batch.claim) position.RequireClaim(segment.partition, *batch.claim);
  }
  position.Advance(epoch, batch.segments);
}

void CountErrorBatch(const Spec& spec, const Batch& batch, Position& position) {
  if (batch.counts.read == 0) return;
  position.activity.error_batches =
      batch.counts.rejected > spec.max_bad_records ? position.activity.error_batches + 1 : 0;
  if (position.activity.error_batches <= spec.max_error_batches) return;
  throw Error(kBadValue,
              "bad record at {}. Its batch was not committed: it has {} bad record(s), {} are tolerated, and "
              "it follows {} such batch(es)",
              batch.first_rejection, batch.counts.rejected, spec.max_bad_records,
              position.activity.error_batches - 1);
}

}  // namespace

Position CommitBatch(const Services& services, const Spec& spec, const iceberg::Table& target, Epoch epoch,
                     const Batch& batch, store::Job& job) {
  job.input_bytes = batch.input_bytes;
  job.records_read = batch.counts.read;
  job.records_rejected = batch.counts.rejected;
  job.offsets = FormatSegments(batch.segments);
  // Somebody's clean-up may have taken the files of a batch that has stalled for long.
  const bool stalled =
      job.start_micros > 0 && std::chrono::microseconds(NowMicros() - job.start_micros) > kLongStall;
  for (const iceberg::DataFile& file : stalled ? batch.files : std::vector<iceberg::DataFile>())
    target.io->Open(file.path);
  const auto advance = [&](PositionChange& change) {
    try {
      Position& position = change.Continue(spec.position_key);
      PassFence(spec, epoch, batch, position);
      CountErrorBatch(spec, batch, position);
      if (batch.last_timestamp_ms >= 0) position.activity.last_timestamp_ms = batch.last_timestamp_ms;
      position.activity.last_batch_ms = NowMillis();
      position.activity.totals += batch.counts;
      position.owner.flow = spec.name;
    } catch (const Error&) {
      batch.Discard(*target.io, services.dead_letters);
      throw;
    }
    services.dead_letters.Name(change, spec.position_key, batch.letter_files, {});
    AddCounts(change.annotations().summary, spec.name, batch.counts);
    AddOffsets(change.annotations().summary, batch.segments);
  };
  Committed committed = CommitPositions(target, Action::kLoad, batch.files, advance);
  ReportCommit(job, batch.files, committed.table);
  return std::move(committed.positions.at(spec.position_key));
}

}  // namespace lakepipe::flow
