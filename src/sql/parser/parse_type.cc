#include <algorithm>
#include <map>

#include "base/numbers.h"
#include "sql/foreign_syntax.h"
#include "sql/parser/token_stream.h"
#include "sql/statement.h"

namespace lakepipe::sql {
namespace {

constexpr int64_t kMaxCharacters = int64_t{1} << 24;

const std::map<std::string, Type::Kind> kKinds = {{"boolean", Type::kBoolean},
                                                  {"bool", Type::kBoolean},
                                                  {"tinyint", Type::kTinyInt},
                                                  {"byte", Type::kTinyInt},
                                                  {"smallint", Type::kSmallInt},
                                                  {"short", Type::kSmallInt},
                                                  {"int", Type::kInt},
                                                  {"integer", Type::kInt},
                                                  {"bigint", Type::kBigInt},
                                                  {"long", Type::kBigInt},
                                                  {"float", Type::kFloat},
                                                  {"real", Type::kFloat},
                                                  {"double", Type::kDouble},
                                                  {"decimal", Type::kDecimal},
                                                  {"dec", Type::kDecimal},
                                                  {"numeric", Type::kDecimal},
                                                  {"string", Type::kString},
                                                  {"text", Type::kString},
                                                  {"varchar", Type::kString},
                                                  {"char", Type::kString},
                                                  {"binary", Type::kBinary},
                                                  {"fixed", Type::kBinary},
                                                  {"time", Type::kString},
                                                  {"date", Type::kDate},
                                                  {"timestamp", Type::kTimestamp},
                                                  {"timestamp_ltz", Type::kTimestamp},
                                                  {"timestamp_ntz", Type::kTimestampNtz},
                                                  {"json", Type::kJson},
                                                  {"array", Type::kArray},
                                                  {"map", Type::kMap},
                                                  {"struct", Type::kStruct}};

void ReadParameters(TokenStream& tokens, const std::string& name, Type& type) {
  if (type.kind == Type::kDecimal) {
    type.precision = static_cast<int>(tokens.ExpectInteger(1, kMaxDecimalPrecision, "a precision"));
    if (tokens.Accept(",")) type.scale = static_cast<int>(tokens.ExpectInteger(0, type.precision, "a scale"));
  } else if (name == "fixed") {
    type.precision = static_cast<int>(tokens.ExpectInteger(1, kMaxCharacters, "a length"));
  } else if (type.kind == Type::kString && !type.is_time) {
    type.precision = static_cast<int>(tokens.ExpectInteger(1, kMaxCharacters, "a length"));
    type.padded = name == "char";
  } else if (type.kind == Type::kTimestamp || type.kind == Type::kTimestampNtz || type.is_time) {
    tokens.ExpectInteger(0, 6, "a precision");
  } else {
    tokens.Fail("no size for " + Upper(name));
  }
  tokens.Expect(")");
}

}  // namespace

Type ReadFields(TokenStream& tokens) {
  Type type(Type::kStruct);
  do {
    const Span span = tokens.Peek().span;
    std::string name = tokens.ExpectNameAsWritten();
    if (std::ranges::any_of(type.names,
                            [&](const std::string& other) { return EqualsIgnoreCase(name, other); })) {
      throw Error(kInvalid, "the field {} appears twice", QuoteName(name)).At(span);
    }
    type.names.push_back(std::move(name));
    tokens.Accept(":");
    type.children.push_back(ReadType(tokens));
  } while (tokens.Accept(","));
  return type;
}

Type ReadType(TokenStream& tokens) {
  const TokenStream::Nesting nesting(tokens);
  const auto known = kKinds.find(tokens.Peek().text);
  if (known == kKinds.end() || !tokens.AtName()) {
    if (tokens.AtName())
      Located(tokens.Peek().span, [&] { RefuseForeign(Foreign::kType, tokens.Peek().text); });
    Strings names;
    for (const auto& [name, kind] : kKinds) names.push_back(Upper(name));
    tokens.Fail("a type", names);
  }
  tokens.Take();
  Type type = known->second == Type::kDecimal ? Type::Decimal(10, 0) : Type(known->second);
  type.is_time = known->first == "time";
  if (known->first == "fixed" && !tokens.At("(")) tokens.Fail("a length in parentheses");
  if (type.is_nested()) {
    tokens.Expect("<");
    if (type.kind == Type::kStruct) type = ReadFields(tokens);
    if (type.kind != Type::kStruct) type.children.push_back(ReadType(tokens));
    if (type.kind == Type::kMap) {
      tokens.Expect(",");
      type.children.push_back(ReadType(tokens));
    }
    tokens.Expect(">");
  } else if (tokens.Accept("(")) {
    ReadParameters(tokens, known->first, type);
  }
  if (type.kind == Type::kDouble) tokens.Accept("precision");
  if (type.kind == Type::kTimestamp && tokens.Accept("without time zone")) type = Type::kTimestampNtz;
  if (type.kind == Type::kTimestamp && !tokens.Accept("with time zone"))
    tokens.Accept("with local time zone");
  for (int depth = 1; tokens.Accept("[ ]"); ++depth) {
    tokens.RequireDepth(depth);
    type = Type::Array(std::move(type));
  }
  return type;
}

Type ParseType(std::string_view text) {
  TokenStream tokens(text);
  const bool fields = tokens.Peek(1).kind == Token::kWord || tokens.Peek(1).Is(":");
  Type type = fields ? ReadFields(tokens) : ReadType(tokens);
  tokens.ExpectEnd();
  return type;
}

}  // namespace lakepipe::sql
