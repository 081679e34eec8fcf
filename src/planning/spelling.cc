#include "planning/spelling.h"

#include "sql/masking.h"
#include "sql/print.h"

namespace lakepipe::planning {
namespace {

struct Advice {
  std::string_view after_loss;
  std::string_view after_bad_records;
  std::string_view otherwise;
};

constexpr Advice kForPipes = {
    "To go on from what the topic has now: ALTER PIPE {name} SET RESET_KAFKA_GROUP_OFFSETS = '{reset}', "
    "PIPE_EXECUTION_PAUSED = false",
    "Mend the query with CREATE OR REPLACE PIPE, or let bad records go to system.dead_letters by raising "
    "MAX_SKIP_BATCH_COUNT_ON_ERROR or read_kafka's argument 11; then run ALTER PIPE {name} SET "
    "PIPE_EXECUTION_PAUSED = false",
    "When that is mended, run ALTER PIPE {name} SET PIPE_EXECUTION_PAUSED = false"};

constexpr Advice kForPipelines = {
    "To go on from what the topic has now, run ALTER STREAMING PIPELINE {name} SET (reset_offsets = "
    "'{reset}'), then run RESTART PIPELINE {name}",
    "Mend the query with CREATE OR REPLACE STREAMING PIPELINE, or the source with CREATE OR REPLACE TABLE "
    "and then run RESTART PIPELINE {name}",
    "When that is mended, run RESTART PIPELINE {name}"};

}  // namespace

std::string CopyStatement(const store::Flow& pipe, const Strings& columns) {
  if (pipe.target.merges) return sql::MaskSecrets(pipe.query.text);
  return fmt::format("COPY INTO TABLE {}{} FROM ({})", store::QuoteFullName(pipe.target.table.name),
                     pipe.target.by_name && columns.empty() ? " BY NAME" : sql::PrintNameList(columns),
                     sql::MaskSecrets(pipe.query.text));
}

store::Job JobOf(const store::Flow& flow) {
  const bool is_pipe = flow.spelling == sql::FlowSpelling::kPipe;
  return {flow.target.merges ? "MERGE"
          : is_pipe          ? "COPY"
                             : "PIPELINE",
          is_pipe ? CopyStatement(flow, {}) : sql::MaskSecrets(flow.query.text), flow.creator,
          store::VirtualClusterName(flow.policy.virtual_cluster),
          fmt::format("{}.{}", flow.kind(), store::FullName(flow.name))};
}

std::string WayOut(const store::Flow& flow, const Error& failure) {
  const Advice& advice = flow.spelling == sql::FlowSpelling::kPipe ? kForPipes : kForPipelines;
  const std::string_view text = failure.code() == kDataLoss   ? advice.after_loss
                                : failure.code() == kBadValue ? advice.after_bad_records
                                                              : advice.otherwise;
  const char* reset = failure.loss() == Loss::kWholePosition ? "earliest" : "valid";
  return fmt::format(fmt::runtime(text), fmt::arg("name", store::QuoteFullName(flow.name)),
                     fmt::arg("reset", reset));
}

}  // namespace lakepipe::planning
