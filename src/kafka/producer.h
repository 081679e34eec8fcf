#pragma once

#include <memory>
#include <string>

#include "kafka/record.h"

// For the demo, the benchmark and the tests. The server itself never produces.
namespace lakepipe::kafka {

class Producer {
 public:
  explicit Producer(const std::string& brokers, int linger_millis = 50, const std::string& codec = "lz4");
  ~Producer();

  // Blocks while too much is in flight.
  void Send(const std::string& topic, int partition, std::string_view value) {
    Send(topic, partition, std::nullopt, value);
  }
  // Without a value, it is a tombstone.
  void Send(const std::string& topic, int partition, Bytes key, Bytes value);
  // Throws if any message was not delivered.
  void Flush();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// librdkafka's in-process broker, on a free loopback port. A partition keeps only its last 5 MiB.
class MockCluster {
 public:
  MockCluster();
  ~MockCluster();

  void CreateTopic(const std::string& topic, int partitions);
  std::string address() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace lakepipe::kafka
