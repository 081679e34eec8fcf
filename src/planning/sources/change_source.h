#pragma once

#include "formats/change_format.h"
#include "planning/core/connector_options.h"
#include "planning/sources/topics.h"

// What sources have to do with keys and changes: Debezium's formats and options, PRIMARY KEY and key.format.
namespace lakepipe::planning {

inline constexpr const char* kKeyFormatOption = "key.format";
inline constexpr const char* kLogicalTypesOption = "debezium.types";
inline constexpr const char* kChangeOptions =
    "key.format, debezium.types, debezium.decimal_handling, debezium.truncate, "
    "debezium.unavailable_value_placeholder";

bool IsDebezium(const ConnectorOptions& options);
bool SkipsTruncates(const ConnectorOptions& options);
// Whether it is METADATA FROM 'op', or from another field of Debezium's envelope.
bool IsFromEnvelope(const sql::ColumnDefinition& column);

// `table` has a column for each of the source's, and `format` those that come from a row. This adds the rest.
void AddKeysAndChanges(const store::Connector& source, const ConnectorOptions& options,
                       formats::MessageFormat& format, query::ResolvedTable& table);
void CheckChangeOptions(const store::Connector& source, const ConnectorOptions& options);

// What a topic's messages have beyond their rows.
struct FoundChanges {
  bool has_envelope = false;
  Strings key;  // Columns, in lower case.
  std::string key_format;
};

// Makes `columns` those of the rows, with any that only the key has. Unless `looks_for_any`, it finds only
// what the options speak of.
FoundChanges FindChanges(const TopicSample& sample, const KafkaInput& input, const ConnectorOptions& options,
                         bool looks_for_any, formats::ValueType& columns);

// The column for the whole key, if a topic whose values have no fields is one of changes.
std::optional<sql::ColumnDefinition> KeyOfRawValues(const TopicSample& sample, const KafkaInput& input,
                                                    const ConnectorOptions& options);

}  // namespace lakepipe::planning
