#pragma once

#include <condition_variable>
#include <list>
#include <thread>

#include "kafka/client.h"

namespace lakepipe::kafka {

// Serves Broker::WatchEnds for many topics with one thread and few requests. Thread-safe.
class EndWatcher {
 public:
  explicit EndWatcher(Client& client) : client_(client) {}
  ~EndWatcher();

  std::unique_ptr<Watch> Add(const std::string& topic, const Offsets& ends, Millis period,
                             std::function<void()> on_change);

 private:
  struct Entry {
    std::string topic;
    Offsets ends;
    Millis period;
    std::function<void()> on_change;
    bool is_asked = false;  // In the requests that are under way.
  };
  class Registration;
  using Ends = std::map<std::string, Offsets>;

  void Work();
  Ends Ask(const Ends& wanted) const;

  Client& client_;
  std::mutex mutex_;
  std::condition_variable changed_;
  bool closing_ = false;
  std::list<Entry> entries_;
  std::jthread thread_;
};

}  // namespace lakepipe::kafka
