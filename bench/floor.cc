// The least that the orders workload needs: our Fetch client, a parser for just this message, and our Parquet
// writer in one loop, with no SQL, no sync, no commit, and no look at the keys.
#include <arrow/array.h>
#include <arrow/io/file.h>

#include <fstream>
#include <iostream>
#include <numeric>

#include "base/arrow/status.h"
#include "base/numbers.h"
#include "formats/json/minute_cache.h"
#include "formats/json/parser/json_scanner.h"
#include "iceberg/encode/parquet_writer.h"
#include "kafka/broker.h"

namespace lakepipe {
namespace {

using formats::ColumnBuilder;
using formats::ScalarType;

constexpr int64_t kRowsPerWrite = 4096;
constexpr int64_t kRowGroupBytes = int64_t{32} << 20;
constexpr size_t kRecordsPerPoll = 1024;
const Strings kNames = {"order_id", "customer_id", "status",  "country", "sku",        "quantity",
                        "amount",   "express",     "session", "note",    "created_at", "amount_with_tax"};
enum Column : uint8_t {
  kId,
  kCustomer,
  kStatus,
  kCountry,
  kSku,
  kQuantity,
  kAmount,
  kExpress,
  kSession,
  kNote,
  kCreated,
  kTaxed
};

class Orders {
 public:
  explicit Orders(const std::string& path) {
    const ScalarType big{ScalarType::kInteger, 64};
    const ScalarType text{ScalarType::kString};
    const ScalarType real{ScalarType::kDouble};
    arrow::FieldVector fields;
    for (const ScalarType& type : {big,
                                   big,
                                   text,
                                   text,
                                   text,
                                   {ScalarType::kInteger, 32},
                                   real,
                                   {ScalarType::kBoolean},
                                   text,
                                   text,
                                   {ScalarType::kTimestamp},
                                   real}) {
      const auto stored = columns_.emplace_back(formats::ValueType{.scalar = type}).Finish()->type();
      const bool is_time = type.kind == ScalarType::kTimestamp;
      fields.push_back(arrow::field(kNames[fields.size()],
                                    is_time ? arrow::timestamp(arrow::TimeUnit::MICRO, "UTC") : stored));
    }
    schema_ = arrow::schema(fields);
    writer_.emplace(schema_, Unwrap(arrow::io::FileOutputStream::Open(path)),
                    iceberg::PageSettings{.codec = {arrow::Compression::ZSTD, 1}, .uses_deltas = true});
    std::iota(all_rows_.begin(), all_rows_.end(), 0);
  }

  void Add(std::string_view message) {
    scanner_.Start(message);
    std::array<formats::JsonValue, kTaxed> values;
    const char* at = message.data();
    for (size_t column = 0; column < values.size(); ++column) {
      constexpr size_t kPunctuation = 4;
      at = scanner_.ReadScalar(at + kNames[column].size() + kPunctuation, values.at(column));
      if (column == kStatus && values[kStatus].text != "paid") return;
    }
    const double amount = ParseDouble(values[kAmount].text).value();
    if (amount <= 0) return;
    for (const Column number : {kId, kCustomer, kQuantity})
      formats::AddUsualNumber(values.at(number).text, columns_[number]);
    for (const Column text : {kStatus, kCountry, kSku, kSession, kNote})
      columns_[text].AddPaddedBytes(values.at(text).text);
    columns_[kAmount].AddReal(amount);
    columns_[kTaxed].AddReal(amount * 1.10);
    columns_[kExpress].AddInteger(values[kExpress].text == "true" ? 1 : 0);
    minutes_.Add(values[kCreated].raw.data(), columns_[kCreated]);
    if (columns_[kId].rows() == kRowsPerWrite) Write();
  }

  void Finish() {
    Write();
    writer_->Finish();
  }

 private:
  void Write() {
    PickedRows rows{schema_, columns_[kId].rows()};
    for (ColumnBuilder& column : columns_) rows.columns.push_back({column.Finish()->data()});
    writer_->Write(rows, std::span(all_rows_).first(rows.count));
    if (writer_->memory_bytes() > kRowGroupBytes) writer_->EndRowGroup();
  }

  std::vector<ColumnBuilder> columns_;
  std::shared_ptr<arrow::Schema> schema_;
  std::optional<iceberg::ParquetWriter> writer_;
  std::array<int32_t, kRowsPerWrite> all_rows_{};
  formats::JsonScanner scanner_;
  formats::MinuteCache minutes_;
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

}  // namespace
}  // namespace lakepipe

int main(int argc, char** argv) try {
  using namespace lakepipe;
  if (argc != 6) throw Error(kInvalid, "usage: bench_floor BROKERS TOPIC PARTITIONS RECORDS OUTPUT");
  std::vector<kafka::Range> ranges(ParseInteger(argv[3]).value());
  for (int32_t partition = 0; kafka::Range& range : ranges) range.partition = partition++;
  const auto consumer = kafka::Connect(kafka::MakeSettings(argv[1], "", {}))->NewConsumer({});
  consumer->Assign(argv[2], ranges);
  Orders orders(argv[5]);
  kafka::RecordBuffer buffer;
  for (int64_t left = ParseInteger(argv[4]).value(); left > 0; buffer.Clear()) {
    kafka::Offsets ends;
    if (!consumer->Poll(buffer, kRecordsPerPoll, Millis(30'000), ends))
      throw Error(kKafkaUnavailable, "the topic ended early");
    for (const kafka::Record& record : buffer.records()) orders.Add(record.value.value());
    left -= std::ssize(buffer.records());
  }
  orders.Finish();
  std::cout << PeakBytes() << '\n' << std::flush;
  std::_Exit(0);
} catch (...) {
  std::cerr << lakepipe::CurrentError().Describe() << '\n';
  return 1;
}
