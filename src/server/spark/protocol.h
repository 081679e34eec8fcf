#pragma once

#include <connect.pb.h>

#include "base/error.h"
#include "query/source.h"
#include "sql/type.h"

namespace lakepipe::server::connect {

namespace wire = ::spark::connect;

// A part of Spark's API, as opposed to a statement, that lakepipe does not have.
struct NotServed : Error {
  explicit NotServed(std::string_view what)
      : Error(Error(kUnsupported, "lakepipe's Spark Connect server does not support {}", what)
                  .Hint("Write it in SQL, with spark.sql(...)")) {}
};

// The number of the first field that connect.proto leaves out, or 0.
int UnknownField(const google::protobuf::Message& message);

wire::DataType ToWire(const sql::Type& type);
sql::Type FromWire(const wire::DataType& type);
sql::Type RowType(const std::vector<query::Column>& columns);
// As printSchema() prints it.
std::string TreeString(const sql::Type& row);

}  // namespace lakepipe::server::connect
