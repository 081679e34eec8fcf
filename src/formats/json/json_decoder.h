#pragma once

#include <arrow/type_fwd.h>

#include <optional>

#include "formats/values/scalar.h"

namespace lakepipe::formats {

// One value that a query takes from every message.
struct JsonField {
  JsonPath path;
  ScalarType type;
  bool null_if_malformed = false;  // The message is not JSON.
  bool null_if_refused = false;    // The value does not convert.

  bool operator==(const JsonField&) const = default;
};

// Where a field has a problem, its value is null and `problems` says why. Whether that rejects the record
// is up to the query, which may never look at the field.
struct DecodedField {
  std::shared_ptr<arrow::Array> values;
  std::shared_ptr<arrow::Array> problems;
};

// Parses each message once, straight into Arrow columns. Not thread-safe.
class JsonDecoder {
 public:
  JsonDecoder(const std::vector<JsonField>& fields, const TimeZone& zone);
  ~JsonDecoder();

  // JsonReader::kPadding readable bytes must follow the message. A null one gives nulls.
  void Add(const std::optional<std::string_view>& message);
  std::vector<DecodedField> Finish();

 private:
  class Column;

  JsonReader reader_;
  TimeZone zone_;
  Scalar scalar_;
  std::vector<Column> columns_;
};

}  // namespace lakepipe::formats
