#pragma once

#include "formats/values/scalar.h"

// The logical types of Kafka Connect and Debezium: their names, their columns, and their values as text.
namespace lakepipe::formats {

// By its full name, as a schema has it. Without its size.
LogicalType LogicalNamed(std::string_view name);
// By the last part of that, as users write it: MicroTimestamp, Decimal(2). Throws kInvalid.
LogicalType ParseLogicalType(std::string_view text);

// The column that holds each of its values. Nothing if that of its encoding does.
std::optional<ValueType> ColumnFor(const LogicalType& type, std::optional<int> precision);

// A date, a time or a timestamp in ISO 8601, with all its digits. For one that `column` cannot hold, it gives
// text that no such column takes and that says why.
std::string SpellCount(const LogicalType& type, int64_t count);
// As a database shows them, with the highest bit first.
std::string SpellBits(const LogicalType& type, std::string_view bytes);
// The bits as a number. Nothing if they are more than a decimal holds.
std::optional<std::string> BitsAsNumber(std::string_view bytes);
// The text itself if it is JSON, and otherwise as a JSON string.
std::string AsJsonText(std::string_view text);

}  // namespace lakepipe::formats
