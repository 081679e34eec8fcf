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
    uint64_t customer = 0;
    std::string_view status;
    std::string_view country;
    std::string sku;
    uint64_t quantity = 0;
    uint64_t cents = 0;
    bool express = false;
    std::string session;
    std::string note;
  };
  const Order& Next(int64_t order_id, int64_t created_ms);

 private:
  uint64_t Below(uint64_t limit) { return random_() % limit; }

  std::mt19937_64 random_;
  Order order_;
};

}  // namespace lakepipe::cli
