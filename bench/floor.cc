// The least that these libraries need for the orders workload: librdkafka, simdjson and Arrow's Parquet
// writer in one loop, with no SQL, no sync, no commit, and no check of what it does not use.
#include <arrow/builder.h>
#include <arrow/io/file.h>
#include <arrow/record_batch.h>
#include <librdkafka/rdkafka.h>
#include <parquet/arrow/writer.h>
#include <simdjson.h>

#include <fstream>
#include <iostream>
#include <span>

#include "base/arrow/status.h"
#include "base/calendar.h"
#include "base/numbers.h"

namespace lakepipe {
namespace {

constexpr int64_t kRowsPerWrite = 8192;

class Orders {
 public:
  explicit Orders(const std::string& path) {
    parquet::WriterProperties::Builder properties;
    properties.compression(arrow::Compression::ZSTD)->compression_level(1)->memory_pool(pool_);
    for (const char* unique : {"order_id", "customer_id", "session", "note", "created_at"})
      properties.disable_dictionary(unique);
    for (const char* rising : {"order_id", "created_at"})
      properties.encoding(rising, parquet::Encoding::DELTA_BINARY_PACKED);
    arrow::FieldVector fields;
    for (const auto& [name, builder] : columns_) fields.push_back(arrow::field(name, builder->type()));
    schema_ = arrow::schema(fields);
    writer_ = Unwrap(parquet::arrow::FileWriter::Open(
        *schema_, pool_, Unwrap(arrow::io::FileOutputStream::Open(path)), properties.build()));
  }

  void Add(std::string_view message) {
    padded_.assign(message).append(simdjson::SIMDJSON_PADDING, ' ');
    simdjson::ondemand::document order = parser_.iterate(padded_.data(), message.size(), padded_.size());
    const int64_t id = order["order_id"];
    const int64_t customer = order["customer_id"];
    const std::string_view status = order["status"];
    const std::string_view country = order["country"];
    const std::string_view sku = order["sku"];
    const int64_t quantity = order["quantity"];
    const double amount = order["amount"];
    const bool express = order["express"];
    const std::string_view session = order["session"];
    const std::string_view note = order["note"];
    const int64_t created = ParseTimestamp(order["created_at"], {}).value();
    if (status != "paid" || amount <= 0) return;
    for (const arrow::Status& appended :
         {id_.Append(id), customer_.Append(customer), status_.Append(status), country_.Append(country),
          sku_.Append(sku), quantity_.Append(static_cast<int32_t>(quantity)), amount_.Append(amount),
          express_.Append(express), session_.Append(session), note_.Append(note), created_.Append(created),
          taxed_.Append(amount * 1.10)}) {
      Check(appended);
    }

    if (++rows_ % kRowsPerWrite == 0) Write();
  }

  void Finish() {
    Write();
    Check(writer_->Close());
  }

 private:
  void Write() {
    arrow::ArrayVector arrays;
    for (const auto& [name, builder] : columns_) arrays.push_back(Unwrap(builder->Finish()));
    Check(writer_->WriteRecordBatch(*arrow::RecordBatch::Make(schema_, arrays[0]->length(), arrays)));
  }

  arrow::MemoryPool* pool_ = arrow::system_memory_pool();
  arrow::Int64Builder id_{pool_}, customer_{pool_};
  arrow::StringBuilder status_{pool_}, country_{pool_}, sku_{pool_}, session_{pool_}, note_{pool_};
  arrow::Int32Builder quantity_{pool_};
  arrow::DoubleBuilder amount_{pool_}, taxed_{pool_};
  arrow::BooleanBuilder express_{pool_};
  arrow::TimestampBuilder created_{arrow::timestamp(arrow::TimeUnit::MICRO, "UTC"), pool_};
  std::vector<std::pair<const char*, arrow::ArrayBuilder*>> columns_ = {{"order_id", &id_},
                                                                        {"customer_id", &customer_},
                                                                        {"status", &status_},
                                                                        {"country", &country_},
                                                                        {"sku", &sku_},
                                                                        {"quantity", &quantity_},
                                                                        {"amount", &amount_},
                                                                        {"express", &express_},
                                                                        {"session", &session_},
                                                                        {"note", &note_},
                                                                        {"created_at", &created_},
                                                                        {"amount_with_tax", &taxed_}};
  std::shared_ptr<arrow::Schema> schema_;
  std::unique_ptr<parquet::arrow::FileWriter> writer_;
  simdjson::ondemand::parser parser_;
  std::string padded_;
  int64_t rows_ = 0;
};

// The figure from wait4 would include the parent's memory.
int64_t PeakBytes() {
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word && word != "VmHWM:";) {
  }
  int64_t kibibytes = 0;
  status >> kibibytes;
  return kibibytes * 1024;
}

rd_kafka_queue_t* Consume(const char* brokers, const char* topic, int partitions) {
  rd_kafka_conf_t* settings = rd_kafka_conf_new();
  for (const auto& [key, value] : {std::pair("bootstrap.servers", brokers),
                                   {"group.id", "floor"},
                                   {"enable.auto.commit", "false"},
                                   {"enable.auto.offset.store", "false"},
                                   {"check.crcs", "true"},
                                   {"fetch.queue.backoff.ms", "1"},
                                   {"queued.max.messages.kbytes", "8192"},
                                   {"queued.min.messages", "1000000"},
                                   {"max.partition.fetch.bytes", "262144"}}) {
    rd_kafka_conf_set(settings, key, value, nullptr, 0);
  }
  rd_kafka_t* consumer = rd_kafka_new(RD_KAFKA_CONSUMER, settings, nullptr, 0);
  rd_kafka_topic_partition_list_t* list = rd_kafka_topic_partition_list_new(partitions);
  for (int partition = 0; partition < partitions; ++partition)
    rd_kafka_topic_partition_list_add(list, topic, partition)->offset = 0;
  rd_kafka_assign(consumer, list);
  return rd_kafka_queue_get_consumer(consumer);
}

}  // namespace
}  // namespace lakepipe

int main(int argc, char** argv) try {
  using namespace lakepipe;
  if (argc != 6) throw Error(kInvalid, "usage: bench_floor BROKERS TOPIC PARTITIONS RECORDS OUTPUT");
  rd_kafka_queue_t* queue = Consume(argv[1], argv[2], static_cast<int>(ParseInteger(argv[3]).value()));
  Orders orders(argv[5]);
  std::array<rd_kafka_message_t*, 1024> messages{};
  for (int64_t left = ParseInteger(argv[4]).value(); left > 0;) {
    const ssize_t count =
        rd_kafka_consume_batch_queue(queue, 30'000, messages.data(), std::min<size_t>(left, messages.size()));
    if (count <= 0) throw Error(kKafkaUnavailable, "the topic ended early");
    for (rd_kafka_message_t* message : std::span(messages.data(), count)) {
      if (message->err != RD_KAFKA_RESP_ERR_NO_ERROR)
        throw Error(kKafkaUnavailable, "{}", rd_kafka_message_errstr(message));
      orders.Add({static_cast<const char*>(message->payload), message->len});
      rd_kafka_message_destroy(message);
    }
    left -= count;
  }
  orders.Finish();
  std::cout << PeakBytes() << '\n' << std::flush;
  std::_Exit(0);
} catch (...) {
  std::cerr << lakepipe::CurrentError().Describe() << '\n';
  return 1;
}
