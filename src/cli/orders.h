#pragma once

#include <cstdint>
#include <random>
#include <string>

namespace lakepipe::cli {

// Makes up orders as JSON, for the demo and the benchmark. The same seed gives the same orders.
class OrderGenerator {
 public:
  explicit OrderGenerator(uint64_t seed) : random_(seed) {}

  struct Order {
    std::string json;
    bool paid_and_positive = false;
  };
  const Order& Next(int64_t order_id, int64_t created_ms);

 private:
  uint64_t Below(uint64_t limit) { return random_() % limit; }

  std::mt19937_64 random_;
  Order order_;
};

}  // namespace lakepipe::cli
