// Fills a topic with the orders workload, and prints the row count and id sum that loading it must give.
#include <iostream>

#include "base/error.h"
#include "base/numbers.h"
#include "cli/orders.h"
#include "kafka/producer.h"

int main(int argc, char** argv) try {
  using namespace lakepipe;
  if (argc != 6) throw Error(kInvalid, "usage: bench_produce BROKERS TOPIC PARTITIONS RECORDS BAD_EVERY");
  constexpr int64_t kFirstMillis = 1'772'409'600'000;
  constexpr int64_t kMillisApart = 7;
  const std::string topic = argv[2];
  const int64_t partitions = ParseInteger(argv[3]).value();
  const int64_t records = ParseInteger(argv[4]).value();
  const int64_t bad_every = ParseInteger(argv[5]).value();

  kafka::Producer producer(argv[1]);
  cli::OrderGenerator orders(1);
  int64_t rows = 0;
  int64_t id_sum = 0;
  int64_t bad = 0;
  for (int64_t id = 0; id < records; ++id) {
    const auto& order = orders.Next(id, kFirstMillis + id * kMillisApart);
    const auto partition = static_cast<int>(id % partitions);
    if (bad_every > 0 && id / partitions % bad_every == 0) {
      // Half are cut short, and half have a value that fails in the query.
      producer.Send(
          topic, partition,
          ++bad % 2 == 0 ? order.json.substr(0, 100) : R"({"status":"paid","amount":1,"quantity":"many"})");
      continue;
    }
    producer.Send(topic, partition, order.json);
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
