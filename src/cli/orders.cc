#include "cli/orders.h"

#include <fmt/format.h>

#include <array>

#include "base/calendar.h"

namespace lakepipe::cli {

const OrderGenerator::Order& OrderGenerator::Next(int64_t order_id, int64_t created_ms) {
  static constexpr std::array kUnpaid = {"pending", "cancelled", "refunded"};
  static constexpr std::array kCountries = {"US", "DE", "FR", "GB", "JP", "BR", "IN", "CA", "AU", "NO"};
  static constexpr std::array kWords = {"leave", "parcel", "front", "door",    "please", "ring",
                                        "twice", "gift",   "wrap",  "fragile", "call",   "before",
                                        "noon",  "side",   "gate",  "thanks"};
  const bool paid = Below(10) < 7;
  order_.cents = Below(50'000);
  order_.customer = Below(1'000'000);
  const uint64_t picks = random_();
  const std::array session = {random_(), random_()};
  order_.session = fmt::format("{:016x}{:016x}", session[0], session[1]);
  order_.sku = fmt::format("SKU-{:05}", Below(20'000));
  order_.quantity = Below(9) + 1;
  order_.country = kCountries[Below(kCountries.size())];
  order_.express = Below(5) == 0;
  order_.paid_and_positive = paid && order_.cents > 0;
  order_.status = paid ? "paid" : kUnpaid[(picks >> 32) % kUnpaid.size()];
  const auto word = [&](int position) { return kWords[(picks >> (4 * position)) % kWords.size()]; };
  std::string created = FormatTimestamp(created_ms / 1000 * kMicrosPerSecond);
  created[created.find(' ')] = 'T';

  order_.note = fmt::format("{} {} {} {} {}", word(0), word(1), word(2), word(3), word(4));
  order_.json.clear();
  fmt::format_to(
      std::back_inserter(order_.json),
      R"({{"order_id":{},"customer_id":{},"status":"{}","country":"{}","sku":"{}","quantity":{},"amount":{}.{:02},)"
      R"("express":{},"session":"{}","note":"{}","created_at":"{}.{:03}Z"}})",
      order_id, order_.customer, order_.status, order_.country, order_.sku, order_.quantity,
      order_.cents / 100, order_.cents % 100, order_.express, order_.session, order_.note, created,
      created_ms % 1000);
  return order_;
}

}  // namespace lakepipe::cli
