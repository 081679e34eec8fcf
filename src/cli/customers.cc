#include "cli/customers.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "base/clock.h"

namespace lakepipe::cli {
namespace {

constexpr int kIds = 500;
constexpr int kChangesPerDelete = 20;
constexpr int kGoldPoints = 100;

}  // namespace

Customers::Customers(const std::string& brokers) : producer_(brokers) {
  for (int id = 1; id <= kIds / 2; ++id) Send('r', id);
  producer_.Flush();
}

void Customers::Change(int count) {
  for (int i = 0; i < count; ++i) {
    const int id = std::uniform_int_distribution(1, kIds)(random_);
    Send(!points_.contains(id) ? 'c' : changes_ % kChangesPerDelete == 0 ? 'd' : 'u', id);
  }
}

int64_t Customers::points() const {
  return std::ranges::fold_left(std::views::values(points_), 0, std::plus());
}

void Customers::Send(char op, int id) {
  const int64_t points = points_[id] += std::uniform_int_distribution(1, 50)(random_);
  const std::string key = fmt::format(R"({{"id":{}}})", id);
  const std::string row = fmt::format(R"({{"id":{},"tier":"{}","points":{}}})", id,
                                      points < kGoldPoints ? "silver" : "gold", points);
  producer_.Send(
      kTopic, 0, key,
      fmt::format(R"({{"before":{},"after":{},"source":{{"lsn":{}}},"op":"{}","ts_ms":{}}})",
                  op == 'd' ? key : "null", op == 'd' ? "null" : row, ++changes_, op, NowMillis()));
  if (op == 'd') points_.erase(id);
}

}  // namespace lakepipe::cli
