#include <algorithm>

#include "base/limits.h"
#include "commands/flows.h"
#include "commands/pipe_options.h"
#include "commands/statements.h"
#include "flow/replay.h"

// ALTER PIPE and DROP PIPE.
namespace lakepipe::commands {
namespace {

using Status = store::Pipe::Status;

void ResetPosition(Context& context, const store::Pipe& pipe, const flow::Reset& reset) {
  const auto broker = context.pipes.BrokerOf(pipe);
  const kafka::Topic topic = broker->Describe(pipe.topic, Deadline(limits::kKafkaTimeout));
  const auto settings = kafka::MakeSettings(pipe.brokers, pipe.group, pipe.kafka_options);
  try {
    flow::EstablishPosition(context.pipes.TargetOf(pipe), pipe.position_key, *broker, settings, topic, reset);
  } catch (const Error& error) {
    if (error.code() != kDataLoss) throw;
    throw Error(error).Hint("Reset to 'earliest', 'latest' or a time instead");
  }
}

void Set(Invocation& call, const sql::AlterPipe& statement) {
  Context& context = call.context;
  const std::scoped_lock lock(context.definitions_mutex);
  const auto current = Require<store::Pipe>(call, statement.name);
  store::Options options = ReadPipeOptions(call, statement.options);
  const auto paused_option = options.extract(kPausedOption);
  const bool resumes = paused_option && !*ParseBoolean(paused_option.mapped());
  const bool pauses = paused_option && !resumes;
  if (options.contains(kResetOption) && current.status == Status::kRunning && !pauses) {
    throw Error(kInvalid, "RESET_KAFKA_GROUP_OFFSETS can only be set on a paused or failed pipe")
        .Hint("First run ALTER PIPE {} SET PIPE_EXECUTION_PAUSED = true", QuoteFullName(current.name));
  }
  if (resumes) context.pipes.TargetOf(current);
  context.pipes.Change(
      current.name,
      [&](store::Pipe& pipe) {
        if (options.contains(kResetOption)) ResetPosition(context, pipe, ResetOf(options));
        if (auto comment = options.extract("comment")) pipe.comment = comment.mapped();
        for (const auto& [key, value] : options) pipe.options[key] = value;
        pipe.modified_ms = NowMillis();
        // If the batch in hand has just failed the pipe, a pause must not hide that.
        if (pauses && pipe.status == Status::kFailed)
          call.warnings.push_back("the pipe is FAILED: " + pipe.failure);
        if (pauses && pipe.status == Status::kRunning) pipe.status = Status::kPaused;
        if (resumes) pipe.status = Status::kRunning;
        if (pipe.status != Status::kFailed) pipe.failure.clear();
      },
      &call);
}

void Refresh(Invocation& call, const sql::Name& name) {
  Context& context = call.context;
  auto pipe = Require<store::Pipe>(call, name);
  const auto broker = context.pipes.BrokerOf(pipe);
  const Deadline deadline(limits::kKafkaTimeout);
  const kafka::Topic topic = broker->Describe(pipe.topic, deadline);
  const kafka::Offsets ends = broker->Latest(topic, deadline);
  // Another statement may replace the flow meanwhile. Then the wait goes on with the new one.
  for (bool loaded = false; !loaded;) {
    std::unique_lock lock(context.definitions_mutex);
    const Status before = pipe.status;
    pipe = Require<store::Pipe>(call, name);
    if (pipe.status == Status::kFailed) throw Error(kInvalid, "the pipe is FAILED: {}", pipe.failure);
    if (pipe.status == Status::kPaused && before == Status::kRunning)
      throw Error(kCancelled, "the pipe was paused before it had caught up");
    // The flow would notice these only at its next probe, and believe until then that it has caught up.
    const flow::Position position = flow::RequirePosition(context.pipes.TargetOf(pipe), pipe.position_key);
    flow::CheckSameTopic(position, topic);
    if (position.rolled_back) context.pipes.Change(pipe.name, [](store::Pipe&) {});
    const auto flow = context.pipes.RunWhilePaused(pipe);
    if (!flow) throw Error(kCancelled, "the server is stopping");
    lock.unlock();
    std::optional<Error> failure;
    try {
      flow->LoadUpTo(ends);
      loaded = true;
    } catch (const Error& error) {
      failure = error;
    }
    lock.lock();
    if (pipe.status == Status::kPaused && context.pipes.FlowOf(pipe) == flow) context.pipes.Stop(pipe);
    if (failure && failure->code() != kCancelled) throw Error(*failure);
  }
}

}  // namespace

Result Execute(Invocation& call, const sql::AlterPipe& statement) {
  if (statement.action == sql::AlterPipe::kReplay)
    return ReplayLetters(call, call.context.pipes.SpecOf(Require<store::Pipe>(call, statement.name)));
  statement.action == sql::AlterPipe::kRefresh ? Refresh(call, statement.name) : Set(call, statement);
  return {};
}

void DropPipe(Invocation& call, const sql::Drop& drop) {
  const auto pipe = Existing<store::Pipe>(call, drop);
  if (!pipe) return;
  call.context.pipes.Stop(*pipe);
  Erase(call, *pipe);
  call.context.brokers.Forget(pipe->id);
}

}  // namespace lakepipe::commands
