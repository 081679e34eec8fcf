#include "query/functions/function.h"
#include "query/native/number_format.h"

namespace lakepipe::query {
namespace {

Value BytesAsText(Call& call) {
  const std::string format = Lower(call.Literal(1, "the format"));
  if (format == "base64" || format == "hex") return call.binder.Derive(format + "(a)", call.args);
  if (format != "utf-8") call.Refuse("'base64', 'hex' or 'utf-8' as the format of bytes");
  return call.binder.Cast(call.args[0], Type::kString);
}

Value ToChar(Call& call) {
  Binder& binder = call.binder;
  const Type type = call.args[0].type;
  if (type.is_datetime()) return binder.Derive("date_format(a, b)", call.args);
  if (type.kind == Type::kBinary) return BytesAsText(call);
  const std::string& format = call.Literal(1, "the format");
  const NumberFormat checked(format);
  // Spark makes a decimal of it first.
  const Type exact = type.is_integer() || type.kind == Type::kDecimal ? type
                     : type.kind == Type::kFloat                      ? Type::Decimal(14, 7)
                     : type.kind == Type::kDouble                     ? Type::Decimal(30, 15)
                                                                      : Type::Decimal(38, 18);
  return {
      binder.Native("format_decimal", fmt::format("({})::VARCHAR, {}", binder.Coerce(call.args[0], exact).sql,
                                                  TextLiteral(format).sql)),
      Type::kString};
}

Value ToNumber(Call& call) {
  const std::string& format = call.Literal(1, "the format");
  const NumberFormat checked(format);
  const std::string text = call.binder.Coerce(call.args[0], Type::kString).sql;
  const OnError on_error = call.name() == "to_number" ? OnError::kFail : OnError::kNull;
  return Typed(call.binder.Native("parse_formatted", text + ", " + TextLiteral(format).sql, on_error),
               Type::Decimal(checked.precision(), checked.scale()));
}

}  // namespace

void AddFormatFunctions(FunctionTable& table) {
  table.Add("to_char", 2, 2, ToChar);
  table.Add("to_number try_to_number", 2, 2, ToNumber);
}

}  // namespace lakepipe::query
