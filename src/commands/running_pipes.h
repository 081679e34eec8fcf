#pragma once

#include "flow/cluster.h"
#include "flow/flow.h"
#include "store/definitions.h"

namespace lakepipe::commands {

struct Context;
struct Invocation;

// Keeps a flow running for each pipe whose definition says so.
// Thread-safe, but those who start, stop or change a pipe must hold the definitions' lock.
class RunningPipes {
 public:
  explicit RunningPipes(Context& context) : context_(context) {}

  void StartAll();
  // Stops every flow, for good.
  void Close();

  // Does nothing for a paused or failed pipe.
  void Start(const store::Pipe& pipe);
  // Commits the batch in hand. The definition stays as it is, unless that batch fails the pipe.
  void Stop(const store::Pipe& pipe);
  // Stops the pipe, stores what `edit` makes of it, and starts it again, as it was if `edit` throws.
  // `call` is the statement, if this is its change.
  void Change(const store::ObjectName& name, const std::function<void(store::Pipe&)>& edit,
              Invocation* call = nullptr);

  // Null unless it is running.
  std::shared_ptr<flow::Flow> FlowOf(const store::Pipe& pipe);
  // Runs a paused pipe, without changing its definition.
  std::shared_ptr<flow::Flow> RunWhilePaused(const store::Pipe& pipe);
  // Throws kNotFound if its table is gone.
  iceberg::Table TargetOf(const store::Pipe& pipe);
  flow::Spec SpecOf(const store::Pipe& pipe);
  std::shared_ptr<kafka::Broker> BrokerOf(const store::Pipe& pipe);

 private:
  void Launch(const store::Pipe& pipe);
  void MarkFailed(const store::ObjectName& name, const Error& error);

  Context& context_;
  std::mutex mutex_;
  bool closed_ = false;
  std::map<std::string, std::shared_ptr<flow::Flow>> flows_;  // By the pipe's id.
};

// Plans a pipe's stored query for the target as it is now.
query::Plan CompilePipe(Context& context, const store::Pipe& pipe, const iceberg::Table& target);

}  // namespace lakepipe::commands
