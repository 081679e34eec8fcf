#pragma once

#include "formats/values/scalar.h"
#include "query/source.h"

// Between SQL's types and those of Arrow, DuckDB and the decoders.
namespace lakepipe::query {

// Inside DuckDB a timestamp is plain UTC, an interval a count, JSON is text, and struct fields are f0, f1...
// So neither its time zones nor its own casts decide a result, and no user's name enters its SQL.
std::string DuckType(const Type& type);
std::shared_ptr<arrow::DataType> ArrowType(const Type& type);

// Applies `change` to every type inside `type` that is not nested.
Type MapLeaves(Type type, const std::function<Type(Type)>& change);
// Without what only table columns have: the lengths of VARCHAR, CHAR and FIXED, and the form of a TIME.
Type WithoutLengths(const Type& type);

// The decimal that holds every value of an integer type. A decimal stays as it is.
Type AsDecimal(const Type& type);
// Whether Spark casts the one to the other without being asked.
bool CanCoerce(const Type& from, const Type& to);

// The type in which both can be compared or combined, by Spark's ANSI rules.
std::optional<Type> CommonType(const Type& a, const Type& b);

// Between SQL's types and those of decoded columns.
formats::ValueType DecodedType(const Type& type, formats::Fidelity fidelity = formats::Fidelity::kUnrounded);
Type SqlType(const formats::ValueType& type);

}  // namespace lakepipe::query
