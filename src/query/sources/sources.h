#pragma once

#include "db/database.h"
#include "iceberg/catalog/catalog.h"
#include "kafka/broker.h"
#include "query/compile.h"

// Each kind of thing that a query can read, as a table of Arrow batches.
namespace lakepipe::query {

// Integers serve for booleans, and for dates and timestamps in days and microseconds.
ResolvedTable RowsTable(const std::vector<Column>& columns, std::vector<Row> rows);

// For more rows than memory should hold. `open` gives a reader of up to kChunkRows a call, and none at the
// end.
using RowReader = std::function<std::vector<Row>()>;
ResolvedTable RowsTable(const std::vector<Column>& columns, std::function<RowReader()> open);

// Rows in memory, whose arrays have the layout of ArrowType.
ResolvedTable ArrowTable(const std::vector<Column>& columns,
                         std::vector<std::shared_ptr<arrow::RecordBatch>> batches);

struct TopicRanges {
  std::string topic;
  std::vector<kafka::Range> ranges;
};
// Removes records before a query sees them.
using RecordFilter = std::function<void(const std::string& topic, std::vector<kafka::Record>& records)>;
// Reads no further than the query asks. Every range needs an end.
std::shared_ptr<Source> TopicSource(std::shared_ptr<kafka::Broker> broker, std::vector<TopicRanges> topics,
                                    RecordFilter filter = {});

// The same with a format's columns, laid out as in a RecordSource. A record that does not fit is an error.
// `check_strays` gets those that have nothing for any column, and throws if the query would use them.
std::shared_ptr<Source> DecodedTopicSource(std::shared_ptr<kafka::Broker> broker, const TopicRanges& topic,
                                           std::shared_ptr<const formats::MessageFormat> format,
                                           const TimeZone& zone, RecordFilter filter,
                                           RecordFilter check_strays);

// Each column of `source`, under these names.
ResolvedTable AsTable(const std::vector<Column>& columns, std::shared_ptr<Source> source);

}  // namespace lakepipe::query
