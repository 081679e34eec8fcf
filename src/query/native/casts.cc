#include <fmt/format.h>

#include "formats/values/scalar.h"
#include "query/native/native.h"

namespace lakepipe::query {
namespace {

using formats::JsonValue;
using formats::ScalarType;

// The arguments are the text, whether it is JSON, the zone, the members of a ScalarType, and the column.
void ConvertScalar(NativeCall& call) {
  thread_local formats::JsonReader reader;
  thread_local formats::Scalar scalar;
  const ScalarType type{static_cast<ScalarType::Kind>(call.Long(3)), static_cast<int>(call.Long(4)),
                        static_cast<int>(call.Long(5)), static_cast<formats::Fidelity>(call.Long(6))};
  JsonValue value{JsonValue::kString, {}, call.Text(0)};
  if (call.Long(1) != 0) {
    if (!reader.Read(call.Text(0)))
      return call.Fail(formats::ExplainMalformed(call.Text(0), reader.problem()));
    value = reader.value(formats::JsonReader::kRoot);
    if (value.absent()) return;
  }
  static const TimeZone kUtc;
  const TimeZone& zone = type.kind == ScalarType::kTimestamp ? call.Zone(2) : kUtc;
  if (!formats::Convert(value, type, zone, scalar)) {
    if (call.wants_reason())
      call.Fail(formats::BlameColumn(call.Text(7), formats::ExplainRefusal(value, type, zone)));
  } else if (type.is_text()) {
    call.ReturnText(scalar.text);
  } else if (type.kind == ScalarType::kFloat || type.kind == ScalarType::kDouble) {
    call.ReturnDouble(scalar.real);
  } else {
    call.ReturnInteger(scalar.integer);
  }
}

// The arguments are a count since 1970, and the microseconds of its unit.
void EpochMicros(NativeCall& call) {
  const Int128 micros = Int128{call.Long(0)} * call.Long(1);
  if (micros >= formats::kFirstEpochMicros && micros < formats::kEndEpochMicros)
    return call.ReturnInteger(micros);
  call.Fail(fmt::format("{} {} since 1970 lie outside the years 1 to 9999, so the number has another unit",
                        call.Long(0), call.Long(1) == 1 ? "microseconds" : "milliseconds"));
}

void DecodeUtf8(NativeCall& call) {
  const std::string_view bytes = call.Text(0);
  IsUtf8(bytes) ? call.ReturnText(bytes)
                : call.Fail(fmt::format("the bytes are not UTF-8 text: '{}'", Excerpt(bytes)));
}

}  // namespace

void AddCastNatives(NativeFunctions& functions) {
  const std::vector<Type> conversion = {kText, kLong, kText, kLong, kLong, kLong, kLong, kText};
  functions.insert(
      functions.end(),
      {
          {"to_integer", conversion, kLong, ConvertScalar},
          {"to_double", conversion, kReal, ConvertScalar},
          {"to_text", conversion, kText, ConvertScalar},
          {"epoch_micros", {kLong, kLong}, kLong, EpochMicros},
          {"utf8", {kBytes}, kText, DecodeUtf8},
          {"format_double",
           {kReal},
           kText,
           [](NativeCall& call) { call.ReturnText(FormatDouble(call.Double(0))); }},
          {"format_float",
           {kReal},
           kText,
           [](NativeCall& call) { call.ReturnText(FormatFloat(static_cast<float>(call.Double(0)))); }},
          // Volatile, so that DuckDB never lifts it out of the branch that guards it.
          {"fail",
           {kText},
           Type::kBoolean,
           [](NativeCall& call) { call.Fail(Excerpt(call.Text(0), 1000)); },
           true},
          {"fail_cast",
           {kText, kText},
           Type::kBoolean,
           [](NativeCall& call) {
             call.Fail(formats::BlameColumn(call.Text(1), Excerpt(call.Text(0), 1000)));
           },
           true},
      });
  // A function's result type is fixed, and a decimal's scale is part of its type.
  for (int scale = 0; scale <= kMaxDecimalPrecision; ++scale) {
    functions.push_back({fmt::format("to_decimal_{}", scale), conversion,
                         Type::Decimal(kMaxDecimalPrecision, scale), ConvertScalar});
  }
}

}  // namespace lakepipe::query
