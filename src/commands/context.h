#pragma once

#include "commands/brokers.h"
#include "commands/catalogs.h"
#include "commands/pools.h"
#include "commands/receipt.h"
#include "commands/running_pipelines.h"
#include "commands/running_pipes.h"
#include "flow/dead_letters.h"
#include "flow/maintenance.h"
#include "flow/seats.h"
#include "store/definitions.h"
#include "store/sessions.h"
#include "store/state.h"

namespace lakepipe::commands {

// Holds a data directory against other servers, until the process ends however it does.
class DirectoryLock {
 public:
  explicit DirectoryLock(const std::string& directory);
  DirectoryLock(const DirectoryLock&) = delete;
  DirectoryLock& operator=(const DirectoryLock&) = delete;
  ~DirectoryLock();

  const std::string& path() const { return path_; }

 private:
  std::string path_;
  int descriptor_ = -1;
};

// The server's long-lived parts. Each depends only on those above it.
struct Context {
  explicit Context(const ServiceSettings& settings);

  DirectoryLock directory;
  store::State state;
  store::Definitions definitions{state};
  store::Receipts receipts{state};
  store::Sessions sessions{state};
  IdentityLocks identity_locks;
  store::JobHistory jobs;
  query::Engine engine;
  MemoryBudget memory;
  Catalogs catalogs;
  flow::Maintenance maintenance;
  flow::DeadLetters dead_letters;
  flow::Seats seats;
  flow::Services services;
  // Held by every statement that changes a definition.
  std::mutex definitions_mutex;
  Pools pools;
  Brokers brokers;
  RunningPipes pipes;
  RunningPipelines pipelines;
};

}  // namespace lakepipe::commands
