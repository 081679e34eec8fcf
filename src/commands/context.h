#pragma once

#include "commands/running_pipes.h"
#include "flow/dead_letters.h"
#include "store/definitions.h"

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
  Context(const std::string& data_directory, int64_t memory_limit);

  DirectoryLock directory;
  std::unique_ptr<iceberg::FileIo> files;
  std::unique_ptr<iceberg::Catalog> catalog;
  store::Definitions definitions;
  store::JobHistory jobs;
  query::Engine engine;
  MemoryBudget memory;
  flow::DeadLetters dead_letters;
  flow::Services services;
  // Held by every statement that changes a definition.
  std::mutex definitions_mutex;
  RunningPipes pipes;
};

}  // namespace lakepipe::commands
