#pragma once

#include <map>

#include "formats/json_decoder.h"
#include "kafka/record.h"
#include "query/source.h"

namespace lakepipe::query {

// Kafka records in memory, as rows: the eight columns of read_kafka, the record's index, and then a value
// and a problem for each JSON field. Only the columns that a query uses are built. Not thread-safe.
class RecordSource final : public Source {
 public:
  static constexpr int kKeyColumn = 6;
  static constexpr int kValueColumn = 7;
  static constexpr int kIndexColumn = 8;
  static const std::vector<Column>& KafkaColumns();

  // The fields in `kept` are decoded whether or not the query asks for them.
  RecordSource(std::string topic, std::vector<formats::JsonField> fields, const TimeZone& zone,
               std::vector<int> kept);

  // For the cursors opened from now on. They must outlive those.
  void set_records(std::span<const kafka::Record> records);
  // A kept field of all the records, once a cursor has been opened.
  const formats::DecodedField& field(int index) const { return decoded_.at(index); }

  std::vector<Type> types() const override;
  Cursor Open(const std::vector<int>& columns) override;
  // More than any table, so that the records stream past a join's hash table rather than fill it.
  int64_t EstimateRows() const override { return int64_t{1} << 40; }

 private:
  std::map<int, formats::DecodedField> Decode(std::span<const kafka::Record> records,
                                              const std::vector<int>& wanted);

  std::string topic_;
  std::vector<formats::JsonField> fields_;
  TimeZone zone_;
  std::vector<int> kept_;
  std::span<const kafka::Record> records_;
  std::map<int, formats::DecodedField> decoded_;
  // By the fields that they decode. A decoder's buffers and its guess at the key order carry over.
  std::map<std::vector<int>, formats::JsonDecoder> decoders_;
};

// One of the eight columns, as an array of the type ArrowType(its type).
std::shared_ptr<arrow::Array> KafkaColumn(int column, std::string_view topic,
                                          std::span<const kafka::Record> records);

}  // namespace lakepipe::query
