// Fills a topic with a workload, and prints the row count and id sum that loading it must give.
#include <iostream>
#include <thread>

#include "base/clock.h"
#include "base/error.h"
#include "base/numbers.h"
#include "cli/orders.h"
#include "encodings.h"
#include "events.h"
#include "kafka/producer.h"

namespace lakepipe::bench {
namespace {

using Order = cli::OrderGenerator::Order;

constexpr std::string_view kUsage =
    "usage: bench_produce BROKERS TOPIC PARTITIONS RECORDS orders|events FORMAT CODEC [RECORDS_A_SECOND]\n"
    "FORMAT is json, avro, protobuf, bare_avro or bare_protobuf; for orders also wide or bad";

Value AsRecord(int64_t id, const Order& order, int64_t created_ms) {
  Value record{.kind = Value::Kind::kRecord};
  record.Add("order_id", Value::Integer(id));
  record.Add("customer_id", Value::Integer(order.customer));
  record.Add("status", Value::Text(order.status));
  record.Add("country", Value::Text(order.country));
  record.Add("sku", Value::Text(order.sku));
  record.Add("quantity", Value::Integer(order.quantity));
  record.Add("amount", Value::Hundredths(order.cents));
  record.Add("express", Value::Boolean(order.express));
  record.Add("session", Value::Text(order.session));
  record.Add("note", Value::Text(order.note));
  record.Add("created_at", Value::Millis(created_ms));
  return record;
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

// Protobuf's schema has the id after Avro's. workloads.py registers them in that order.
std::string AsBinary(const Value& record, std::string_view format, char avro_schema_id) {
  std::string bytes;
  if (format == "avro") bytes = {0, 0, 0, 0, avro_schema_id};
  // The last zero stands for the schema's first message.
  if (format == "protobuf") bytes = {0, 0, 0, 0, static_cast<char>(avro_schema_id + 1), 0};
  if (format == "avro" || format == "bare_avro") {
    AppendAvro(record, bytes);
  } else if (format == "protobuf" || format == "bare_protobuf") {
    AppendProtobuf(record, bytes);
  } else {
    throw Error(kInvalid, "{}", kUsage);
  }
  return bytes;
}

struct Message {
  std::string bytes;
  bool wanted = false;
  bool bad = false;
};

class Messages {
 public:
  explicit Messages(std::string_view format) : format_(format) {}

  Message NextOrder(int64_t id, int64_t created_ms, bool spoil) {
    const Order& order = orders_.Next(id, created_ms);
    if (format_ == "bad" && spoil) {
      // Half are cut short, and half have a value of the wrong type.
      return {.bytes = ++spoiled_ % 2 == 0 ? order.json.substr(0, 100)
                                           : R"({"status":"paid","amount":1,"quantity":"many"})",
              .bad = true};
    }
    return {format_ == "json" || format_ == "bad" ? order.json
            : format_ == "wide"                   ? AsWide(order)
                                                  : AsBinary(AsRecord(id, order, created_ms), format_, 1),
            order.paid_and_positive};
  }

  Message NextEvent(int64_t id, int64_t created_ms) {
    const auto [record, wanted] = events_.Next(id, created_ms);
    if (format_ != "json") return {AsBinary(record, format_, 3), wanted};
    Message message{.wanted = wanted};
    AppendJson(record, key_order_, message.bytes);
    return message;
  }

 private:
  std::string_view format_;
  cli::OrderGenerator orders_{1};
  EventGenerator events_{1};
  // Apart from the events' own randomness, so that every format gets the same rows.
  std::minstd_rand key_order_{1};
  int64_t spoiled_ = 0;
};

}  // namespace
}  // namespace lakepipe::bench

int main(int argc, char** argv) try {
  using namespace lakepipe;
  const std::string_view dataset = argc == 8 || argc == 9 ? argv[5] : "";
  if (dataset != "orders" && dataset != "events") throw Error(kInvalid, "{}", bench::kUsage);
  constexpr int64_t kFirstMillis = 1'772'409'600'000;
  constexpr int64_t kMillisApart = 7;
  const std::string topic = argv[2];
  const int64_t partitions = ParseInteger(argv[3]).value();
  const int64_t records = ParseInteger(argv[4]).value();
  const int64_t rate = argc == 9 ? ParseInteger(argv[8]).value() : 0;

  // At a steady rate it waits as long as Java's producer does by default.
  kafka::Producer producer(argv[1], rate > 0 ? 5 : 50, argv[7]);
  bench::Messages messages(argv[6]);
  const auto start = SteadyClock::now();
  int64_t rows = 0;
  int64_t id_sum = 0;
  int64_t bad = 0;
  size_t bytes = 0;
  for (int64_t id = 0; id < records; ++id) {
    if (rate > 0) std::this_thread::sleep_until(start + Millis(id * 1000 / rate));
    const int64_t created_ms = rate > 0 ? NowMillis() : kFirstMillis + id * kMillisApart;
    const bench::Message message = dataset == "events"
                                       ? messages.NextEvent(id, created_ms)
                                       : messages.NextOrder(id, created_ms, id / partitions % 100 == 0);
    producer.Send(topic, static_cast<int>(id % partitions), message.bytes);
    rows += message.wanted ? 1 : 0;
    id_sum += message.wanted ? id : 0;
    bad += message.bad ? 1 : 0;
    bytes += message.bytes.size();
  }
  producer.Flush();
  std::cout << fmt::format(R"({{"rows":{},"id_sum":{},"bad":{},"message_bytes":{}}})", rows, id_sum, bad,
                           bytes)
            << '\n';
  return 0;
} catch (...) {
  std::cerr << lakepipe::CurrentError().Describe() << '\n';
  return 1;
}
