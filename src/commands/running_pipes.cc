#include "commands/running_pipes.h"

#include <sched.h>

#include <utility>

#include "base/log.h"
#include "commands/pipe_options.h"
#include "commands/queries.h"
#include "commands/statements.h"

namespace lakepipe::commands {
namespace {

int AvailableCores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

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
    const auto input = FindKafkaInput(context, settings, reference);
    return input ? input->table : ResolveIceberg(context, settings, reference);
  };
  return query::CompileFlow(*sql::ParseQuery(pipe.query), resolver, settings,
                            commands::TargetOf(target, pipe.columns));
}

void RunningPipes::StartAll() {
  for (const auto& cluster : context_.definitions.List<store::Cluster>()) Configure(cluster);
  for (const auto& pipe : context_.definitions.List<store::Pipe>()) {
    try {
      // A crash may have come between a batch's commit and the delivery of its dead letters.
      if (pipe.status != store::Pipe::Status::kRunning) Stop(pipe);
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
  flows_[pipe.id] =
      std::make_shared<flow::Flow>(context_.services, std::move(spec),
                                   [this, name = pipe.name](const Error& error) { MarkFailed(name, error); });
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
  try {
    const iceberg::Table target = TargetOf(pipe);
    if (const auto position = flow::ReadPosition(target, pipe.position_key))
      context_.dead_letters.Deliver(target, pipe.position_key, *position);
  } catch (const Error& error) {
    // A pipe whose table is gone or damaged must still stop. The letters stay named in its position.
    if (error.code() != kNotFound)
      LogWarning(fmt::format("pipe {}: {}", pipe.name.ToString(), error.message()));
  }
}

void RunningPipes::Change(const store::ObjectName& name, const std::function<void(store::Pipe&)>& edit) {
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
    context_.definitions.Put(pipe);
  } catch (...) {
    start();
    throw;
  }
  start();
}

void RunningPipes::Forget(const store::Pipe& pipe) {
  const std::scoped_lock lock(mutex_);
  brokers_.erase(pipe.id);
}

std::shared_ptr<flow::Flow> RunningPipes::FlowOf(const store::Pipe& pipe) {
  const std::scoped_lock lock(mutex_);
  const auto found = flows_.find(pipe.id);
  return found == flows_.end() ? nullptr : found->second;
}

iceberg::Table RunningPipes::TargetOf(const store::Pipe& pipe) {
  auto table = context_.catalog->FindTable(pipe.target.name);
  if (table && table->metadata->uuid() == pipe.target.uuid) return *std::move(table);
  throw Error(kNotFound, "table {} was dropped", pipe.target.name.ToString())
      .Hint("Drop the pipe, and create it again");
}

std::shared_ptr<kafka::Broker> RunningPipes::BrokerOf(const store::Pipe& pipe) {
  kafka::Options identity = pipe.kafka_options;
  identity[""] = pipe.brokers;
  const std::scoped_lock lock(mutex_);
  CachedBroker& cached = brokers_[pipe.id];
  if (cached.options != identity)
    cached = {identity, kafka::Connect(kafka::MakeSettings(pipe.brokers, pipe.group, pipe.kafka_options))};
  return cached.broker;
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
                  .cluster = ClusterNamed(ClusterOf(pipe)),
                  .max_bad_records = pipe.max_bad_records};
  ApplyPipeOptions(pipe, spec);
  return spec;
}

void RunningPipes::Configure(const store::Cluster& cluster) {
  const flow::Cluster::Settings settings{
      cluster.threads > 0 ? cluster.threads : AvailableCores(), cluster.suspended,
      std::chrono::seconds(cluster.auto_suspend_seconds), cluster.auto_resume};
  const std::scoped_lock lock(mutex_);
  auto& pool = clusters_[cluster.name.name];
  if (!pool) pool = std::make_shared<flow::Cluster>(settings);
  pool->Configure(settings);
}

void RunningPipes::ForgetCluster(const std::string& name) {
  const std::scoped_lock lock(mutex_);
  clusters_.erase(name);
}

std::shared_ptr<flow::Cluster> RunningPipes::ClusterNamed(const std::string& name) {
  const std::scoped_lock lock(mutex_);
  if (!clusters_.contains(name)) throw Error(kNotFound, "virtual cluster {} does not exist", name);
  return clusters_[name];
}

}  // namespace lakepipe::commands
