// Sends changes of an orders table as Debezium's PostgreSQL connector would. Each line of input says how many
// more to send, and is answered with what a mirror must hold once it has them all.
#include <fmt/compile.h>
#include <zlib.h>

#include <iostream>
#include <vector>

#include "base/error.h"
#include "base/numbers.h"
#include "cli/orders.h"
#include "kafka/producer.h"

namespace lakepipe {
namespace {

using Order = cli::OrderGenerator::Order;

constexpr int64_t kFirstMillis = 1'772'409'600'000;
constexpr int64_t kMillisApart = 7;
constexpr uint64_t kChangesPerDelete = 20;

int64_t MillisOf(int64_t number) { return kFirstMillis + number * kMillisApart; }

// SplitMix64's last step.
uint64_t Scramble(uint64_t bits) {
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

struct Image {
  std::string json = "null";
  int64_t checksum = 0;
};

// Revisions of an order differ in quantity and amount. The checksum is that of CHECKSUM in spark_reader.py.
Image ImageOf(int64_t id, const Order& order, uint32_t revision) {
  const uint64_t picks = Scramble(static_cast<uint64_t>(id) << 32 | revision);
  const uint64_t quantity = picks % 9 + 1;
  const uint64_t cents = (picks >> 32) % 50'000;
  const std::string_view json = order.json;
  const std::string cells = fmt::format(FMT_COMPILE("{}|{}|{}|{}|{}|{}|{}|{}|{}|{}|{}"), id, order.customer,
                                        order.status, order.country, order.sku, quantity, cents,
                                        order.express, order.session, order.note, MillisOf(id) * 1000);
  return {fmt::format(FMT_COMPILE(R"({}"quantity":{},"amount":{}.{:02},{})"),
                      json.substr(0, json.find(R"("quantity")")), quantity, cents / 100, cents % 100,
                      json.substr(json.find(R"("express")"))),
          static_cast<int64_t>(crc32_z(0, reinterpret_cast<const Bytef*>(cells.data()), cells.size()))};
}

// Each change is a transaction of its own.
std::string Envelope(int64_t number, char operation, const Image& before, const Image& after) {
  constexpr int64_t kLogBytesApart = 424;
  const int64_t lsn = 24'023'128 + number * kLogBytesApart;
  const uint64_t jitter = Scramble(number);
  const int64_t committed_us = MillisOf(number) * 1000 + static_cast<int64_t>(jitter % 1000);
  const int64_t seen_ns = committed_us * 1000 + static_cast<int64_t>((jitter >> 32) % 5'000'000);
  return fmt::format(
      FMT_COMPILE(
          R"({{"before":{},"after":{},"source":{{"version":"3.7.1.Final","connector":"postgresql",)"
          R"("name":"shop","ts_ms":{},"snapshot":"false","db":"shop","sequence":"[\"{}\",\"{}\"]",)"
          R"("ts_us":{},"ts_ns":{},"schema":"public","table":"orders","txId":{},"lsn":{},"xmin":null}},)"
          R"("transaction":null,"op":"{}","ts_ms":{},"ts_us":{},"ts_ns":{}}})"),
      before.json, after.json, committed_us / 1000, lsn - 48, lsn, committed_us, committed_us * 1000,
      750 + number, lsn, operation, seen_ns / 1'000'000, seen_ns / 1000, seen_ns);
}

// Inserts every key in order, and then changes random ones. A deleted key comes back when it is next picked.
class Changes {
 public:
  Changes(const std::string& brokers, std::string topic, int64_t partitions, int64_t keys)
      : producer_(brokers), topic_(std::move(topic)), partitions_(partitions), keys_(keys) {}

  void Send(int64_t count) {
    while (count-- > 0) SendNext();
    producer_.Flush();
  }

  std::string Totals() const {
    return fmt::format(R"({{"changes":{},"rows":{},"checksum":{}}})", sent_, rows_, checksum_);
  }

 private:
  struct Key {
    uint32_t revision = 0;
    bool exists = false;
  };

  void SendNext() {
    const int64_t id = sent_ < std::ssize(keys_) ? sent_ : static_cast<int64_t>(random_() % keys_.size());
    Key& key = keys_[id];
    const char operation = !key.exists ? 'c' : random_() % kChangesPerDelete == 0 ? 'd' : 'u';
    // Seeded by the key, so that no row has to be remembered.
    cli::OrderGenerator orders(id);
    const Order& order = orders.Next(id, MillisOf(id));
    const Image before = operation == 'c' ? Image() : ImageOf(id, order, key.revision);
    const Image after = operation == 'd' ? Image() : ImageOf(id, order, ++key.revision);
    key.exists = operation != 'd';
    rows_ += (operation == 'c') - (operation == 'd');
    checksum_ += after.checksum - before.checksum;

    const std::string message_key = fmt::format(R"({{"order_id":{}}})", id);
    const auto partition = static_cast<int>(Scramble(id) % partitions_);
    const std::string value = Envelope(sent_++, operation, before, after);
    producer_.Send(topic_, partition, message_key, value);
    if (operation == 'd') producer_.Send(topic_, partition, message_key, std::nullopt);
  }

  kafka::Producer producer_;
  const std::string topic_;
  const uint64_t partitions_;
  std::vector<Key> keys_;
  std::mt19937_64 random_{1};
  int64_t sent_ = 0;
  int64_t rows_ = 0;
  int64_t checksum_ = 0;
};

}  // namespace
}  // namespace lakepipe

int main(int argc, char** argv) try {
  using namespace lakepipe;
  if (argc != 5) throw Error(kInvalid, "usage: bench_produce_changes BROKERS TOPIC PARTITIONS KEYS < COUNTS");
  Changes changes(argv[1], argv[2], ParseInteger(argv[3]).value(), ParseInteger(argv[4]).value());
  for (int64_t count = 0; std::cin >> count;) {
    changes.Send(count);
    std::cout << changes.Totals() << '\n' << std::flush;
  }
  return 0;
} catch (...) {
  std::cerr << lakepipe::CurrentError().Describe() << '\n';
  return 1;
}
