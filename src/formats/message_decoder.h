#pragma once

#include <arrow/type_fwd.h>

#include <functional>
#include <map>
#include <memory>
#include <span>

#include "base/enum_names.h"
#include "formats/values/scalar.h"
#include "formats/values/value_types.h"

namespace lakepipe::formats {

struct ChangeFormat;
struct KeyFormat;
class SchemaHistory;
class SchemaRegistry;

// Lets the columns grow with the messages.
struct Growth {
  bool adds_columns = false;             // Otherwise only those in use gain fields or widen.
  std::vector<std::string> taken_names;  // Of columns that come from elsewhere, in lower case.
  // Why these cannot be the columns. Empty if they can.
  std::function<std::string(const ValueType& columns)> check;
  // Makes these the columns from now on and throws kSchemaChanged, or returns why they cannot be.
  std::function<std::string(const ValueType& columns)> apply;
};

// How a source's messages become rows of declared columns.
struct MessageFormat {
  enum Encoding { kRaw, kJson, kAvro, kProtobuf };

  Encoding encoding = kRaw;
  bool lines = false;  // Each line of a message is a row.
  // How many decimal digits of a second a number counts in a timestamp column: 3 for milliseconds.
  std::optional<int> epoch_digits;
  ValueType columns{ValueType::kStruct};  // None for kRaw.
  std::vector<int> required;              // The columns that may not be null.
  // The one column is a struct of the whole message, and is null for a record without a value.
  bool as_struct = false;
  // The columns came from a writer's schema, so text in place of a number, or the reverse, is a changed
  // schema.
  bool follows_schema = false;
  std::shared_ptr<SchemaRegistry> registry;
  std::shared_ptr<SchemaHistory> history;  // Without it, each writer's schema stands alone.
  std::optional<Growth> growth;
  std::shared_ptr<const ChangeFormat> changes;  // If a message can also delete a row.
  std::shared_ptr<const KeyFormat> key;         // If the record's key is decoded, as `key_type`.
  ValueType key_type;
  // In an envelope, the one column that can grow, as the columns of a plain message do.
  std::optional<size_t> row_column;
  bool takes_scalar = false;  // A message may be just the value of the one column.

  // What a message's top-level fields are matched with.
  const ValueType& fields() const { return as_struct ? columns.children[0] : columns; }
};

inline constexpr auto kEncodingNames =
    NamesOf<MessageFormat::Encoding>({{MessageFormat::kRaw, "raw"},
                                      {MessageFormat::kJson, "json"},
                                      {MessageFormat::kAvro, "avro"},
                                      {MessageFormat::kProtobuf, "protobuf"}});

constexpr bool NeedsRegistry(MessageFormat::Encoding encoding) {
  return encoding == MessageFormat::kAvro || encoding == MessageFormat::kProtobuf;
}

// JsonReader::kPadding readable bytes follow the bytes.
struct Message {
  std::optional<std::string_view> bytes;
  std::string_view schema_header;  // __value_schema_id, if the record has it.
  std::optional<std::string_view> key;
  std::string_view key_schema_header;
};

// What a message does, in Debezium's letters.
struct ChangeKind {
  enum Op : char {
    kUnknown = 0,
    kCreate = 'c',
    kRead = 'r',
    kUpdate = 'u',
    kDelete = 'd',
    kTruncate = 't',
    kNothing = 'm',
  };

  Op op = kUnknown;
  bool changes_key = false;     // An update, whose old row had another.
  bool may_be_made_up = false;  // A delete that Debezium has flattened, with 0 for what it does not know.

  bool gives_row() const { return op == kCreate || op == kRead || op == kUpdate; }
};

struct DecodedRows {
  // One row for each message, in the format's columns. Those not asked for may be null pointers.
  std::vector<std::shared_ptr<arrow::Array>> columns;
  // Why messages were rejected, by their index. Their rows hold nulls.
  std::map<int32_t, std::string> problems;
  // Under Growth, the messages that may have more than the columns hold.
  std::vector<int32_t> unfamiliar;
  // The messages that have fields, but none for any column. They are bad if they give a row.
  std::map<int32_t, std::string> strays;

  // The rest is for a ChangeFormat.
  std::vector<ChangeKind> changes;
  std::vector<std::shared_ptr<arrow::Array>> metadata;
  // The columns that hold a placeholder, by the message's index.
  std::map<int32_t, std::vector<int>> unsent;
};

// Not thread-safe.
class MessageDecoder {
 public:
  virtual ~MessageDecoder() = default;
  // Throws kRegistryUnavailable, which is no message's fault.
  virtual DecodedRows Decode(std::span<const Message> messages) = 0;
  // Adds to `columns` what the message needs, as far as Iceberg can change a table.
  virtual void Widen(const Message&, ValueType& /*columns*/) {}
};

// Decodes `wanted` and the required columns. A fault in any other is not noticed.
std::unique_ptr<MessageDecoder> NewDecoder(const MessageFormat& format, const std::vector<int>& wanted,
                                           const TimeZone& zone);

}  // namespace lakepipe::formats
