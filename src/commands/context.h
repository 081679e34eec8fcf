#pragma once

#include "commands/brokers.h"
#include "commands/catalogs.h"
#include "commands/data_directory.h"
#include "commands/heartbeat.h"
#include "commands/peers.h"
#include "commands/pools.h"
#include "commands/receipt.h"
#include "commands/runner.h"
#include "flow/dead_letters.h"
#include "flow/maintenance.h"
#include "flow/seats.h"
#include "store/definitions.h"
#include "store/sessions.h"
#include "store/state.h"

namespace lakepipe::commands {

// The server's long-lived parts. Each depends only on those above it.
struct Context {
  explicit Context(const ServiceSettings& settings);
  // Flows use the heartbeat, and it uses the runner.
  ~Context() { runner.Close(); }

  std::unique_ptr<DataDirectory> directory;  // A node of a cluster has none.
  store::State state;
  store::Definitions definitions{state};
  store::Receipts receipts{state};
  store::Sessions sessions{state};
  Peers peers;
  store::JobHistory jobs;
  query::Engine engine;
  MemoryBudget memory;
  Catalogs catalogs;
  flow::Maintenance maintenance;
  flow::DeadLetters dead_letters;
  flow::Seats seats;
  flow::Services services;
  // Held by every statement that changes a definition, on whichever node.
  Database::Lock definitions_mutex{state, "definitions"};
  Pools pools{definitions, peers.is_cluster()};
  Brokers brokers;
  Runner runner{*this};
  Heartbeat heartbeat{*this};
};

}  // namespace lakepipe::commands
