#pragma once

#include <map>
#include <random>

#include "kafka/producer.h"

namespace lakepipe::cli {

// The demo's database table. It sends its changes as Debezium does, and begins with a snapshot.
class Customers {
 public:
  static constexpr const char* kTopic = "crm.public.customers";

  explicit Customers(const std::string& brokers);

  void Change(int count);
  void Close() { producer_.Flush(); }

  int64_t changes() const { return changes_; }
  int64_t count() const { return std::ssize(points_); }
  int64_t points() const;

 private:
  void Send(char op, int id);

  kafka::Producer producer_;
  std::mt19937 random_{1};
  std::map<int, int64_t> points_;  // By id.
  int64_t changes_ = 0;
};

}  // namespace lakepipe::cli
