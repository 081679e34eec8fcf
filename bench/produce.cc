// Fills a topic with the orders workload, and prints the row count and id sum that loading it must give.
#include <iostream>
#include <thread>

#include "base/clock.h"
#include "base/error.h"
#include "base/numbers.h"
#include "cli/orders.h"
#include "kafka/producer.h"

namespace lakepipe {
namespace {

using Order = cli::OrderGenerator::Order;

// In a registry's framing, with the schema id 1.
std::string AsAvro(int64_t id, const Order& order, int64_t created_ms) {
  std::string bytes("\0\0\0\0\1", 5);
  const auto add_natural = [&](uint64_t value) {
    for (value <<= 1; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
    bytes += static_cast<char>(value);
  };
  const auto add_text = [&](std::string_view text) {
    add_natural(text.size());
    bytes += text;
  };
  add_natural(id);
  add_natural(order.customer);
  add_text(order.status);
  add_text(order.country);
  add_text(order.sku);
  add_natural(order.quantity);
  const double amount = static_cast<double>(order.cents) / 100;
  bytes.append(reinterpret_cast<const char*>(&amount), sizeof amount);
  bytes += static_cast<char>(order.express);
  add_text(order.session);
  add_text(order.note);
  add_natural(created_ms);
  return bytes;
}

// With 189 more fields: integers, decimal fractions and short codes in turn.
std::string AsWide(const Order& order) {
  constexpr int kExtraFields = 189;
  std::minstd_rand random(order.customer + 1);
  std::string json = order.json.substr(0, order.json.size() - 1);
  for (int field = 0; field < kExtraFields; field += 3) {
    const auto pick = random();
    fmt::format_to(std::back_inserter(json), R"(,"extra_{}":{},"extra_{}":{}.{:02},"extra_{}":"code-{}")",
                   field, pick % 100'000, field + 1, pick % 997, pick % 97, field + 2, pick % 53);
  }
  return json + "}";
}

}  // namespace
}  // namespace lakepipe

int main(int argc, char** argv) try {
  using namespace lakepipe;
  if (argc != 6 && argc != 7)
    throw Error(
        kInvalid,
        "usage: bench_produce BROKERS TOPIC PARTITIONS RECORDS json|avro|wide|bad [RECORDS_A_SECOND]");
  constexpr int64_t kFirstMillis = 1'772'409'600'000;
  constexpr int64_t kMillisApart = 7;
  const std::string topic = argv[2];
  const int64_t partitions = ParseInteger(argv[3]).value();
  const int64_t records = ParseInteger(argv[4]).value();
  const std::string_view kind = argv[5];
  const int64_t rate = argc == 7 ? ParseInteger(argv[6]).value() : 0;

  // At a steady rate it waits as long as Java's producer does by default.
  kafka::Producer producer(argv[1], rate > 0 ? 5 : 50);
  cli::OrderGenerator orders(1);
  const auto start = SteadyClock::now();
  int64_t rows = 0;
  int64_t id_sum = 0;
  int64_t bad = 0;
  for (int64_t id = 0; id < records; ++id) {
    if (rate > 0) std::this_thread::sleep_until(start + Millis(id * 1000 / rate));
    const int64_t created_ms = rate > 0 ? NowMillis() : kFirstMillis + id * kMillisApart;
    const Order& order = orders.Next(id, created_ms);
    const auto partition = static_cast<int>(id % partitions);
    if (kind == "bad" && id / partitions % 100 == 0) {
      // Half are cut short, and half have a value of the wrong type.
      producer.Send(
          topic, partition,
          ++bad % 2 == 0 ? order.json.substr(0, 100) : R"({"status":"paid","amount":1,"quantity":"many"})");
      continue;
    }
    producer.Send(topic, partition,
                  kind == "avro"   ? AsAvro(id, order, created_ms)
                  : kind == "wide" ? AsWide(order)
                                   : order.json);
    rows += order.paid_and_positive ? 1 : 0;
    id_sum += order.paid_and_positive ? id : 0;
  }
  producer.Flush();
  std::cout << fmt::format(R"({{"rows":{},"id_sum":{},"bad":{}}})", rows, id_sum, bad) << '\n';
  return 0;
} catch (...) {
  std::cerr << lakepipe::CurrentError().Describe() << '\n';
  return 1;
}
