#include <map>

#include "base/calendar.h"
#include "base/numbers.h"
#include "sql/parser/token_stream.h"

namespace lakepipe::sql {
namespace {

struct Unit {
  Type::Kind kind;
  int64_t size;  // In months or microseconds.
};

std::optional<Unit> FindUnit(const Token& token) {
  static const std::map<std::string, Unit> kUnits = {{"year", {Type::kMonthInterval, 12}},
                                                     {"month", {Type::kMonthInterval, 1}},
                                                     {"week", {Type::kDayInterval, 7 * kMicrosPerDay}},
                                                     {"day", {Type::kDayInterval, kMicrosPerDay}},
                                                     {"hour", {Type::kDayInterval, kMicrosPerHour}},
                                                     {"minute", {Type::kDayInterval, kMicrosPerMinute}},
                                                     {"second", {Type::kDayInterval, kMicrosPerSecond}},
                                                     {"millisecond", {Type::kDayInterval, 1000}},
                                                     {"microsecond", {Type::kDayInterval, 1}}};
  const auto found =
      kUnits.find(token.text.substr(0, token.text.size() - (token.text.ends_with('s') ? 1 : 0)));
  return token.kind == Token::kWord && found != kUnits.end() ? std::optional(found->second) : std::nullopt;
}

struct Sum {
  Type::Kind kind = Type::kNull;
  Int128 total = 0;

  void Add(std::string_view amount, const Unit& unit, bool negative) {
    const bool seconds = unit.size == kMicrosPerSecond;
    const auto value = ParseDecimal(amount, 18, seconds ? 6 : 0, Rounding::kExact);
    if (!value) throw Error(kSyntax, "'{}' is not a whole number of that unit", Excerpt(amount));
    if (kind != Type::kNull && kind != unit.kind) {
      throw Error(kSyntax, "an interval cannot mix years or months with smaller units")
          .Hint("Add two intervals in turn");
    }
    kind = unit.kind;
    total += *value * (seconds ? 1 : unit.size) * (negative ? -1 : 1);
    const Int128 limit = kind == Type::kMonthInterval ? INT32_MAX : INT64_MAX;
    if (total > limit || total < -limit) throw Error(kSyntax, "the interval is too large");
  }
};

// '1 02:03:04' DAY TO SECOND, or '1-2' YEAR TO MONTH.
void AddCompound(Sum& sum, std::string_view text, Unit unit, const Unit& last) {
  text = Trim(text);
  const bool negative = text.starts_with('-');
  const Strings parts = SplitList(ReplaceAll(ReplaceAll(text, "-", ":"), " ", ":"), ':');
  for (size_t i = 0; i < parts.size() && unit.size >= last.size; ++i) {
    sum.Add(parts[i], unit, negative);
    if (unit.size == last.size && i + 1 == parts.size()) return;
    unit.size /= unit.kind == Type::kMonthInterval ? 12 : unit.size == kMicrosPerDay ? 24 : 60;
  }
  throw Error(kSyntax, "'{}' does not match the interval's units", Excerpt(text));
}

bool AtAmount(const TokenStream& tokens) {
  const size_t sign = tokens.At("-") || tokens.At("+") ? 1 : 0;
  const Token::Kind kind = tokens.Peek(sign).kind;
  return (kind == Token::kNumber || kind == Token::kString) && FindUnit(tokens.Peek(sign + 1));
}

void ReadAmounts(TokenStream& tokens, Sum& sum) {
  if (!AtAmount(tokens)) tokens.Fail("an amount and a unit, such as 7 DAYS");
  while (AtAmount(tokens)) {
    const bool negative = !tokens.Accept("+") && tokens.Accept("-");
    const std::string amount = tokens.Take().text;
    const Unit unit = *FindUnit(tokens.Take());
    if (tokens.At("to") && FindUnit(tokens.Peek(1)) && !negative) {
      tokens.Take();
      AddCompound(sum, amount, unit, *FindUnit(tokens.Take()));
    } else {
      sum.Add(amount, unit, negative);
    }
  }
}

}  // namespace

Expr ReadInterval(TokenStream& tokens) {
  Sum sum;
  const Span span = tokens.Peek().span;
  try {
    if (tokens.Peek().kind == Token::kString && !AtAmount(tokens)) {
      TokenStream inner(tokens.Take().text);
      inner.Accept("interval");
      ReadAmounts(inner, sum);
      inner.ExpectEnd();
    } else {
      ReadAmounts(tokens, sum);
    }
  } catch (Error& error) {
    error.set_span(span);
    throw;
  }
  return {.text = std::to_string(static_cast<int64_t>(sum.total)), .type = sum.kind};
}

}  // namespace lakepipe::sql
