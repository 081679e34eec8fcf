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
  const uint64_t cents = Below(50'000);
  const uint64_t customer = Below(1'000'000);
  const uint64_t picks = random_();
  const std::array session = {random_(), random_()};
  const uint64_t sku = Below(20'000);
  const uint64_t quantity = Below(9) + 1;
  const uint64_t country = Below(kCountries.size());
  const bool express = Below(5) == 0;
  const auto word = [&](int position) { return kWords[(picks >> (4 * position)) % kWords.size()]; };
  std::string created = FormatTimestamp(created_ms / 1000 * kMicrosPerSecond);
  created[created.find(' ')] = 'T';

  order_.paid_and_positive = paid && cents > 0;
  order_.json.clear();
  fmt::format_to(
      std::back_inserter(order_.json),
      R"({{"order_id":{},"customer_id":{},"status":"{}","country":"{}","sku":"SKU-{:05}","quantity":{},"amount":{}.{:02},)"
      R"("express":{},"session":"{:016x}{:016x}","note":"{} {} {} {} {}","created_at":"{}.{:03}Z"}})",
      order_id, customer, paid ? "paid" : kUnpaid[(picks >> 32) % kUnpaid.size()], kCountries[country], sku,
      quantity, cents / 100, cents % 100, express, session[0], session[1], word(0), word(1), word(2), word(3),
      word(4), created, created_ms % 1000);
  return order_;
}

}  // namespace lakepipe::cli
