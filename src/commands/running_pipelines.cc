#include "commands/running_pipelines.h"

#include "base/log.h"
#include "commands/flows.h"
#include "commands/pipelines.h"

namespace lakepipe::commands {
namespace {

using flow::State;
using End = store::Pipeline::End;
using StopMode = store::Pipeline::StopMode;

std::string ExplainFailure(const store::Pipeline& pipeline, const Error& error) {
  const std::string name = QuoteFullName(pipeline.name);
  std::string first = "When that is mended,";
  if (error.code() == kDataLoss) {
    // Unless the error says why they mean nothing any more, the healthy partitions keep their offsets.
    first = fmt::format(
        "To go on from what the topic has now, run ALTER STREAMING PIPELINE {} SET (reset_offsets = '{}'), "
        "then",
        name, error.hint().empty() ? "valid" : "earliest");
  } else if (error.code() == kBadValue) {
    first = "Mend the query or the source with CREATE OR REPLACE STREAMING PIPELINE, or";
  }
  return fmt::format("{}. {} run RESTART PIPELINE {}", error.Describe(), first, name);
}

}  // namespace

void RunningPipelines::StartAll() {
  const std::scoped_lock lock(context_.definitions_mutex);
  for (const auto& pipeline : context_.definitions.List<store::Pipeline>()) {
    Reconcile(pipeline.name);
    if (!FlowOf(pipeline) && pipeline.target.name.catalog.empty())
      DeliverLetters(context_, pipeline.target, PositionKey(pipeline));
  }
  watcher_ = std::thread(&RunningPipelines::Watch, this);
}

void RunningPipelines::Close() {
  std::unique_lock lock(mutex_);
  if (std::exchange(closed_, true)) return;
  changed_.notify_all();
  const auto flows = flows_;
  lock.unlock();
  for (const auto& [id, flow] : flows) flow->RequestStop();
  for (const auto& [id, flow] : flows) flow->Stop();
  if (watcher_.joinable()) watcher_.join();
}

void RunningPipelines::Watch() {
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [&] { return closed_ || !ended_.empty(); });
    if (closed_) return;
    const std::string id = ended_.extract(ended_.begin()).value();
    lock.unlock();
    try {
      const std::scoped_lock definitions_lock(context_.definitions_mutex);
      if (const auto pipeline = context_.definitions.FindById<store::Pipeline>(id)) Reconcile(pipeline->name);
      lock.lock();
    } catch (...) {
      LogWarning(fmt::format("cannot record how pipeline {} ended: {}", id, CurrentError().message()));
      lock.lock();
      ended_.insert(id);
      changed_.wait_for(lock, std::chrono::seconds(1), [&] { return closed_; });
    }
  }
}

std::shared_ptr<flow::Flow> RunningPipelines::FlowOf(const store::Pipeline& pipeline) {
  const std::scoped_lock lock(mutex_);
  const auto found = flows_.find(pipeline.id);
  return found == flows_.end() ? nullptr : found->second;
}

RunningPipelines::Status RunningPipelines::StatusOf(const store::Pipeline& given) {
  if (const auto flow = FlowOf(given)) {
    const State state = flow->state();
    const std::optional<Error> trouble = flow->trouble();
    if (state == State::kFailed) return {state, ExplainFailure(given, trouble.value())};
    return {state, trouble ? trouble->Describe() : "", flow->workers()};
  }
  // Its flow may have ended since the caller read the definition.
  const store::Pipeline pipeline = context_.definitions.Find<store::Pipeline>(given.name).value_or(given);
  if (pipeline.end != End::kNone)
    return {pipeline.end == End::kFailed ? State::kFailed : State::kFinished, pipeline.failure};
  return {pipeline.stop_mode == StopMode::kNone ? State::kCreated : State::kStopped};
}

store::Pipeline RunningPipelines::Settle(const store::ObjectName& name) {
  store::Pipeline pipeline = context_.definitions.Find<store::Pipeline>(name).value();
  const auto flow = FlowOf(pipeline);
  if (!flow || flow::IsActive(flow->state())) return pipeline;
  flow->Stop();
  if (const Status status = StatusOf(pipeline); status.state != State::kStopped) {
    pipeline.end = status.state == State::kFailed ? End::kFailed : End::kFinished;
    pipeline.failure = status.error;
    context_.definitions.Put(pipeline);
  }
  // One that is about to start again keeps its flow until then, so that it never looks newly created.
  if (pipeline.end != End::kNone || pipeline.stop_mode != StopMode::kNone) {
    const std::scoped_lock lock(mutex_);
    flows_.erase(pipeline.id);
  }
  return pipeline;
}

void RunningPipelines::Launch(const store::Pipeline& pipeline) {
  flow::Spec spec = SpecOf(context_, pipeline);
  const std::scoped_lock lock(mutex_);
  if (closed_) return;
  flows_[pipeline.id] = std::make_shared<flow::Flow>(context_.services, std::move(spec),
                                                     [this, id = pipeline.id](const std::optional<Error>&) {
                                                       const std::scoped_lock ended_lock(mutex_);
                                                       ended_.insert(id);
                                                       changed_.notify_all();
                                                     });
}

store::Pipeline RunningPipelines::Reconcile(const store::ObjectName& name) {
  const auto flow = FlowOf(context_.definitions.Find<store::Pipeline>(name).value());
  // Read before it is settled, since one that ends in between comes back through the watcher.
  const bool was_active = flow && flow::IsActive(flow->state());
  store::Pipeline pipeline = Settle(name);
  if (was_active && pipeline.stop_mode != StopMode::kNone) {
    flow->RequestStop(pipeline.stop_mode == StopMode::kImmediate ? flow::Event::kStopAtOnce
                                                                 : flow::Event::kStop);
  }
  if (was_active || pipeline.stop_mode != StopMode::kNone || pipeline.end != End::kNone) return pipeline;
  try {
    Launch(pipeline);
  } catch (const Error& error) {
    pipeline.end = End::kFailed;
    pipeline.failure = ExplainFailure(pipeline, error);
    context_.definitions.Put(pipeline);
    const std::scoped_lock lock(mutex_);
    flows_.erase(pipeline.id);
  }
  return pipeline;
}

void RunningPipelines::WhileHalted(const store::ObjectName& name,
                                   const std::function<void(store::Pipeline&)>& change) {
  if (const auto flow = FlowOf(Settle(name))) flow->Stop();
  try {
    store::Pipeline pipeline = Settle(name);
    change(pipeline);
  } catch (...) {
    Reconcile(name);
    throw;
  }
  Reconcile(name);
}

void RunningPipelines::Forget(const store::Pipeline& pipeline) {
  context_.brokers.Forget(pipeline.id);
  std::unique_lock lock(mutex_);
  // A flow takes the lock as it ends, so it must not be destroyed under it.
  const auto flow = flows_.extract(pipeline.id);
  lock.unlock();
}

}  // namespace lakepipe::commands
