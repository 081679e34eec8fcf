#include "server/spark/expressions.h"

#include <fmt/ranges.h>

#include "base/calendar.h"
#include "base/numbers.h"
#include "sql/lexer.h"
#include "sql/script.h"
#include "sql/statement.h"

namespace lakepipe::server::connect {
namespace {

using wire::Expression;
using wire::Literal;

std::string Cast(std::string_view text, std::string_view type) {
  return fmt::format("CAST({} AS {})", sql::QuoteText(text), type);
}

// The client's precision and scale say nothing of the value.
std::string DecimalLiteral(const std::string& text) {
  for (int scale = 0; scale <= kMaxDecimalPrecision; ++scale) {
    const size_t point = text.find('.');
    if (point != std::string::npos && text.find_first_of("eE") == std::string::npos &&
        std::cmp_less(scale, text.size() - point - 1))
      continue;
    if (const auto value = ParseDecimal(text, kMaxDecimalPrecision, scale, Rounding::kExact))
      return FormatDecimal(*value, scale) + "BD";
  }
  throw Error(kInvalid, "'{}' is not a decimal of at most {} digits", Excerpt(text), kMaxDecimalPrecision);
}

std::string LiteralSql(const Literal& value) {
  switch (value.kind_case()) {
    case Literal::kNull:
      return value.null().has_void_type()
                 ? "NULL"
                 : fmt::format("CAST(NULL AS {})", FromWire(value.null()).ToString());
    case Literal::kBinary:
      return fmt::format("X'{:02X}'",
                         fmt::join(std::vector<uint8_t>(value.binary().begin(), value.binary().end()), ""));
    case Literal::kBoolean: return value.boolean() ? "true" : "false";
    case Literal::kTinyint: return fmt::format("{}Y", value.tinyint());
    case Literal::kSmallint: return fmt::format("{}S", value.smallint());
    case Literal::kInteger: return std::to_string(value.integer());
    case Literal::kBigint:
      return fmt::format("{}{}", value.bigint(), std::in_range<int32_t>(value.bigint()) ? "L" : "");
    case Literal::kReal: return Cast(FormatFloat(value.real()), "FLOAT");
    case Literal::kDoublePrecision: return Cast(FormatDouble(value.double_precision()), "DOUBLE");
    case Literal::kDecimal: return DecimalLiteral(value.decimal().value());
    case Literal::kText: return sql::QuoteText(value.text());
    case Literal::kDate: return "DATE " + sql::QuoteText(FormatDate(value.date()));
    case Literal::kTimestamp: return "TIMESTAMP " + sql::QuoteText(FormatTimestamp(value.timestamp()) + "Z");
    case Literal::kTimestampNtz: return Cast(FormatTimestamp(value.timestamp_ntz()), "TIMESTAMP_NTZ");
    case Literal::kDayInterval: return fmt::format("INTERVAL '{} microseconds'", value.day_interval());
    case Literal::kArray: {
      Strings elements;
      for (const Literal& element : value.array().elements()) elements.push_back(LiteralSql(element));
      return "array(" + Join(elements) + ")";
    }
    default: throw NotServed("a value of this type");
  }
}

std::string CallSql(const Expression::Call& call) {
  static const Strings kInfix = SplitList("+,-,*,/,%,==,=,!=,<,<=,>,>=,<=>,&,|,^,and,or,like,ilike,rlike");
  static const std::map<std::string, std::string> kUnary = {{"not", "(NOT {})"},
                                                            {"!", "(NOT {})"},
                                                            {"negative", "(- {})"},
                                                            {"isnull", "({} IS NULL)"},
                                                            {"isnotnull", "({} IS NOT NULL)"}};
  const std::string name = Lower(call.name());
  Strings args;
  for (const Expression& argument : call.arguments()) args.push_back(ToSql(argument));
  if (args.size() == 2 && std::ranges::contains(kInfix, name))
    return fmt::format("({} {} {})", args[0], name == "==" ? "=" : Upper(name), args[1]);
  if (args.size() == 1 && kUnary.contains(name)) return fmt::format(fmt::runtime(kUnary.at(name)), args[0]);
  if (name == "in" && !args.empty())
    return args.size() == 1 ? "false"
                            : fmt::format("({} IN ({}))", args[0], Join({args.begin() + 1, args.end()}));
  if (name == "when") {
    std::string text = "CASE";
    for (size_t i = 0; i < args.size(); i += 2)
      text +=
          i + 1 < args.size() ? fmt::format(" WHEN {} THEN {}", args[i], args[i + 1]) : " ELSE " + args[i];
    return text + " END";
  }
  if (name.empty() ||
      !std::ranges::all_of(name, [](char c) { return IsLetter(c) || IsDigit(c) || c == '_'; }))
    throw NotServed("the function " + Excerpt(name));
  return fmt::format("{}({}{})", name, call.distinct() ? "DISTINCT " : "", Join(args));
}

}  // namespace

Strings SplitName(std::string_view name) {
  Strings parts(1);
  bool quoted = false;
  for (size_t i = 0; i < name.size(); ++i) {
    if (name[i] == '`' && !(quoted && name.substr(i, 2) == "``" && ++i > 0)) {
      quoted = !quoted;
    } else if (name[i] == '.' && !quoted) {
      parts.emplace_back();
    } else {
      parts.back() += name[i];
    }
  }
  if (quoted || std::ranges::contains(parts, "")) throw Error(kSyntax, "'{}' is not a name", Excerpt(name));
  return parts;
}

std::string QuotePath(const Strings& parts) {
  Strings quoted;
  for (const std::string& part : parts) quoted.push_back(sql::QuoteName(part));
  return Join(quoted, ".");
}

std::string ToSql(const Expression& expression) {
  switch (expression.kind_case()) {
    case Expression::kLiteral: return LiteralSql(expression.literal());
    case Expression::kAttribute:
      return expression.attribute().value() == "*" ? "*"
                                                   : QuotePath(SplitName(expression.attribute().value()));
    case Expression::kCall: return CallSql(expression.call());
    case Expression::kSql: {
      sql::ParseExpression(expression.sql().value());
      return "(" + sql::OnOneLine(expression.sql().value()) + ")";
    }
    case Expression::kStar: {
      const std::string& target = expression.star().value();
      return target.size() > 2 ? QuotePath(SplitName(target.substr(0, target.size() - 2))) + ".*" : "*";
    }
    case Expression::kAlias: return ToSql(expression.alias().child());
    case Expression::kCast: {
      constexpr int kTry = 3;
      const Expression::Cast& cast = expression.cast();
      const sql::Type type = cast.has_type() ? FromWire(cast.type()) : sql::ParseType(cast.type_text());
      return fmt::format("{}({} AS {})", cast.mode() == kTry ? "TRY_CAST" : "CAST", ToSql(cast.child()),
                         Upper(type.ToString()));
    }
    case Expression::kExtract: {
      const Expression& key = expression.extract().key();
      // A name serves for a struct's field and a map's key alike, if it is a plain one.
      if (const std::string& name = key.literal().text(); !name.empty() && sql::QuoteName(name) == name)
        return ToSql(expression.extract().child()) + "." + name;
      return fmt::format("{}[{}]", ToSql(expression.extract().child()), ToSql(key));
    }
    default:
      throw NotServed(UnknownField(expression) == 15 ? "user-defined functions"
                                                     : "this kind of column expression");
  }
}

std::string SelectItem(const Expression& expression) {
  if (expression.has_sql()) {
    const std::string& text = expression.sql().value();
    const auto query = sql::ParseQuery("SELECT " + text);
    const bool alone = query->items.size() == 1 && !query->from && !query->where && query->order_by.empty() &&
                       !query->limit && query->group_by.empty();
    if (!alone) throw Error(kSyntax, "'{}' is not one expression", Excerpt(text));
    return sql::OnOneLine(text);
  }
  // Spark names a cast after its column.
  if (expression.has_cast() && expression.cast().child().has_attribute())
    return ToSql(expression) + " AS " +
           sql::QuoteName(SplitName(expression.cast().child().attribute().value()).back());
  if (!expression.has_alias()) return ToSql(expression);
  Strings names;
  for (const std::string& name : expression.alias().names()) names.push_back(sql::QuoteName(name));
  return fmt::format("{} AS {}", ToSql(expression), names.size() == 1 ? names[0] : "(" + Join(names) + ")");
}

std::string SortKey(const Expression::SortOrder& order) {
  return fmt::format("{}{}{}", ToSql(order.child()), order.direction() == 2 ? " DESC" : "",
                     order.nulls() == 0   ? ""
                     : order.nulls() == 1 ? " NULLS FIRST"
                                          : " NULLS LAST");
}

std::string BindArguments(const wire::Sql& statement) {
  std::map<std::string, Expression> named(statement.named_arguments().begin(),
                                          statement.named_arguments().end());
  for (const auto& [name, literal] : statement.named_literals()) *named[name].mutable_literal() = literal;
  std::vector<Expression> positional(statement.positional_arguments().begin(),
                                     statement.positional_arguments().end());
  for (const Literal& literal : statement.positional_literals())
    *positional.emplace_back().mutable_literal() = literal;

  const std::string& text = statement.text();
  const std::vector<sql::Token> tokens = sql::Tokenize(text);
  std::string bound;
  size_t copied = 0;
  size_t used = 0;
  int type_depth = 0;  // Inside STRUCT<a:INT>, a colon marks nothing.
  for (size_t i = 0; i + 1 < tokens.size(); ++i) {
    const sql::Token& token = tokens[i];
    if (token.Is("<") && (type_depth > 0 || (i > 0 && tokens[i - 1].Is("struct")))) ++type_depth;
    if (token.Is(">") && type_depth > 0) --type_depth;
    const sql::Token& next = tokens[i + 1];
    const bool by_name = token.Is(":") && type_depth == 0 && next.kind == sql::Token::kWord &&
                         next.span.begin == token.span.end;
    if (!by_name && !token.Is("?")) continue;
    size_t first = i;
    const std::string name =
        by_name ? text.substr(next.span.begin, tokens[++i].span.end - next.span.begin) : "";
    if (by_name ? !named.contains(name) : used == positional.size()) {
      throw Error(kInvalid, "the parameter {} has no value",
                  by_name ? ":" + name : fmt::format("? number {}", used + 1))
          .Hint("Pass it in args");
    }
    const Expression& argument = by_name ? named[name] : positional[used++];
    std::string value = ToSql(argument);
    if (first >= 2 && tokens[first - 2].Is("identifier") && tokens[first - 1].Is("(") &&
        tokens[i + 1].Is(")")) {
      value = QuotePath(SplitName(argument.literal().text()));
      first -= 2;
      ++i;
    }
    // The spaces keep it from joining its neighbours, as in 1-:x.
    bound += fmt::format("{} {} ", text.substr(copied, tokens[first].span.begin - copied), value);
    copied = tokens[i].span.end;
  }
  return bound + text.substr(copied);
}

}  // namespace lakepipe::server::connect
