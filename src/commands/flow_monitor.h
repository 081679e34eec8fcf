#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "base/clock.h"
#include "base/json.h"
#include "base/text.h"

namespace lakepipe::commands {

struct Context;

// Pipes and pipelines in one shape, the API's Flow, for whoever watches them. It has no thread: it costs
// nothing while nobody asks. Thread-safe.
class FlowMonitor {
 public:
  explicit FlowMonitor(Context& context) : context_(context) {}

  // In order of name.
  Strings Ids();
  // Each with `history` of its past. Leaves out those that have gone.
  Json Describe(const Strings& ids, Millis history);

 private:
  struct Subject;
  struct Record;

  Json Examine(const Subject& subject, Millis history);
  std::shared_ptr<Record> RecordOf(const std::string& id);

  Context& context_;
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Record>> records_;  // By the flow's id.
};

}  // namespace lakepipe::commands
