#include "commands/running_pipes.h"

#include <utility>

#include "base/log.h"
#include "commands/flows.h"
#include "commands/pipe_options.h"
#include "commands/queries.h"
#include "commands/statements.h"
#include "commands/topics.h"

namespace lakepipe::commands {
namespace {

std::string WayOut(const store::Pipe& pipe, const Error& error) {
  const std::string alter = "ALTER PIPE " + QuoteFullName(pipe.name);
  if (error.code() == kDataLoss) {
    // Unless the error says why they mean nothing any more, the healthy partitions keep their offsets.
    const char* reset = error.hint().empty() ? "valid" : "earliest";
    return fmt::format(
        "To go on from what the topic has now: {} SET RESET_KAFKA_GROUP_OFFSETS = '{}', "
        "PIPE_EXECUTION_PAUSED = false",
        alter, reset);
  }
  if (error.code() == kBadValue) {
    return fmt::format(
        "Mend the query with CREATE OR REPLACE PIPE, or let bad records go to system.dead_letters by raising "
        "MAX_SKIP_BATCH_COUNT_ON_ERROR or read_kafka's argument 11; then run {} SET PIPE_EXECUTION_PAUSED = "
        "false",
        alter);
  }
  return fmt::format("When that is mended, run {} SET PIPE_EXECUTION_PAUSED = false", alter);
}

}  // namespace

query::Plan CompilePipe(Context& context, const store::Pipe& pipe, const iceberg::Table& target) {
  const query::Settings settings = SettingsOf(pipe);
  const auto resolver = [&](const sql::TableRef& reference) {
    auto input = FindKafkaInput(context, settings, reference);
    if (input && !pipe.value_type.empty()) DecodeValueAs(*input, sql::ParseType(pipe.value_type));
    return input ? input->table : ResolveIceberg(context, settings, reference);
  };
  return query::CompileFlow(*sql::ParseQuery(pipe.query), resolver, settings,
                            commands::TargetOf(target, CurrentNames(target, pipe.columns, pipe.column_ids)));
}

void RunningPipes::StartAll() {
  for (const auto& pipe : context_.definitions.List<store::Pipe>()) {
    try {
      // A crash may have come between a batch's commit and the delivery of its dead letters.
      // Another server's catalog must not hold up the start, so those wait for maintenance.
      if (pipe.status != store::Pipe::Status::kRunning && pipe.target.name.catalog.empty()) Stop(pipe);
      Start(pipe);
    } catch (const Error& error) {
      MarkFailed(pipe.name, error);
    }
  }
}

void RunningPipes::Close() {
  std::unique_lock lock(mutex_);
  closed_ = true;
  const auto flows = std::exchange(flows_, {});
  lock.unlock();
  for (const auto& [id, flow] : flows) flow->RequestStop();
  for (const auto& [id, flow] : flows) flow->Stop();
}

void RunningPipes::MarkFailed(const store::ObjectName& name, const Error& error) try {
  // Whoever else writes this definition has stopped the flow first.
  store::Pipe pipe = context_.definitions.Find<store::Pipe>(name).value();
  pipe.status = store::Pipe::Status::kFailed;
  pipe.failure = fmt::format("{}. {}", error.Describe(), WayOut(pipe, error));
  context_.definitions.Put(pipe);
} catch (...) {
  LogWarning(fmt::format("cannot record that pipe {} failed: {}", name.ToString(), CurrentError().message()));
}

void RunningPipes::Launch(const store::Pipe& pipe) {
  flow::Spec spec = SpecOf(pipe);
  const std::scoped_lock lock(mutex_);
  if (closed_) return;
  flows_[pipe.id] = std::make_shared<flow::Flow>(
      context_.services, std::move(spec), [this, name = pipe.name](const std::optional<Error>& failure) {
        if (failure) MarkFailed(name, *failure);
      });
}

void RunningPipes::Start(const store::Pipe& pipe) {
  if (pipe.status == store::Pipe::Status::kRunning) Launch(pipe);
}

std::shared_ptr<flow::Flow> RunningPipes::RunWhilePaused(const store::Pipe& pipe) {
  if (!FlowOf(pipe)) Launch(pipe);
  return FlowOf(pipe);
}

void RunningPipes::Stop(const store::Pipe& pipe) {
  if (const auto flow = FlowOf(pipe)) {
    flow->Stop();
    const std::scoped_lock lock(mutex_);
    flows_.erase(pipe.id);
  }
  DeliverLetters(context_, pipe.target, pipe.position_key);
}

void RunningPipes::Change(const store::ObjectName& name, const std::function<void(store::Pipe&)>& edit,
                          Invocation* call) {
  const auto stored = [&] { return context_.definitions.Find<store::Pipe>(name).value(); };
  const auto start = [&] {
    try {
      Start(stored());
    } catch (const Error& error) {
      MarkFailed(name, error);
    }
  };
  Stop(stored());
  try {
    store::Pipe pipe = stored();
    edit(pipe);
    call != nullptr ? Save(*call, pipe) : context_.definitions.Put(pipe);
  } catch (...) {
    start();
    throw;
  }
  start();
}

std::shared_ptr<flow::Flow> RunningPipes::FlowOf(const store::Pipe& pipe) {
  const std::scoped_lock lock(mutex_);
  const auto found = flows_.find(pipe.id);
  return found == flows_.end() ? nullptr : found->second;
}

iceberg::Table RunningPipes::TargetOf(const store::Pipe& pipe) {
  return RequireLinked(context_, pipe.target, store::Pipe::kKind);
}

std::shared_ptr<kafka::Broker> RunningPipes::BrokerOf(const store::Pipe& pipe) {
  return context_.brokers.For(pipe.id, kafka::MakeSettings(pipe.brokers, pipe.group, pipe.kafka_options));
}

flow::Spec RunningPipes::SpecOf(const store::Pipe& pipe) {
  flow::Spec spec{.name = FullName(pipe.name),
                  .job = store::Job{"COPY", CopyStatement(pipe, {}), pipe.creator,
                                    ClusterDisplayName(ClusterOf(pipe)), "pipe." + FullName(pipe.name)},
                  .broker = BrokerOf(pipe),
                  .topic = pipe.topic,
                  .position_key = pipe.position_key,
                  .load_target = [this, pipe] { return TargetOf(pipe); },
                  .compile = [&context = context_, pipe](
                                 const iceberg::Table& target) { return CompilePipe(context, pipe, target); },
                  .time_zone = TimeZone::Named(SettingsOf(pipe).time_zone),
                  .cluster = context_.pools.Named(ClusterOf(pipe)),
                  .max_bad_records = pipe.max_bad_records};
  ApplyPipeOptions(pipe, spec);
  return spec;
}

}  // namespace lakepipe::commands
