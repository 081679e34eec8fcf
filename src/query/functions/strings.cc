#include <algorithm>
#include <span>

#include "base/numbers.h"
#include "query/functions/function.h"

namespace lakepipe::query {
namespace {

Value Concat(Call& call) {
  Binder& binder = call.binder;
  if (call.args.empty()) return TextLiteral("");
  const auto has_kind = [](Type::Kind kind) {
    return [kind](const Value& arg) { return arg.type.kind == kind; };
  };
  if (std::ranges::any_of(call.args, has_kind(Type::kArray))) {
    const Type type = binder.Unify(call.args);
    return Typed(fmt::format("CASE WHEN {} IS NOT NULL THEN list_concat({}) END",
                             JoinSql(call.args, " IS NOT NULL AND "), JoinSql(call.args)),
                 type);
  }
  const Type type = std::ranges::all_of(call.args, has_kind(Type::kBinary)) ? Type::kBinary : Type::kString;
  for (Value& arg : call.args) arg = binder.Coerce(arg, type);
  return Typed(JoinSql(call.args, " || "), type);
}

Value ConcatWithSeparator(Call& call) {
  Binder& binder = call.binder;
  const Value separator = binder.Coerce(call.args[0], Type::kString);
  Values lists = {{"[]::VARCHAR[]"}};
  for (const Value& arg : std::span(call.args).subspan(1)) {
    const bool array = arg.type.kind == Type::kArray;
    lists.push_back(array ? binder.Coerce(arg, Type::Array(Type::kString))
                          : Value{"[" + binder.Coerce(arg, Type::kString).sql + "]"});
  }
  return binder.Derive("array_join(a, b)",
                       {{"list_concat(" + JoinSql(lists) + ")", Type::Array(Type::kString)}, separator});
}

Value Pick(Call& call) {
  Values choices(call.args.begin() + 1, call.args.end());
  for (Value& choice : choices) choice = call.binder.Coerce(choice, Type::kString);
  return call.binder.Derive("a[b - 1]", {{"[" + JoinSql(choices) + "]", Type::Array(Type::kString)},
                                         call.binder.Coerce(call.args[0], Type::kInt)});
}

// DuckDB's search may take the product of both lengths, and cannot be interrupted.
bool IsShortLiteral(const Value& value) {
  constexpr size_t kLongest = 256;
  return value.literal && value.literal->size() <= kLongest;
}

// contains or instr.
Value Search(Call& call) {
  if (IsShortLiteral(call.args[1])) return ApplyOverloads(call);
  for (Value& arg : call.args) arg = call.binder.Coerce(arg, Type::kString);
  const std::string position = call.binder.Native("instr", JoinSql(call.args), OnError::kNull);
  return call.name() == "contains" ? Typed(position + " > 0", Type::kBoolean) : Typed(position, Type::kInt);
}

// DuckDB is quick while there is at most one % to go back to.
Value Like(Call& call) {
  if (IsShortLiteral(call.args[1]) && std::ranges::count(*call.args[1].literal, '%') <= 2)
    return ApplyOverloads(call);
  if (call.args.size() == 2) call.args.push_back(TextLiteral("\\"));
  for (Value& arg : call.args) arg = call.binder.Coerce(arg, Type::kString);
  return {call.binder.Native("like", JoinSql(call.args)), Type::kBoolean};
}

// A plain separator needs no regular expression.
Value Split(Call& call) {
  const auto& pattern = call.args[1].literal;
  if (call.args.size() > 2 || !IsShortLiteral(call.args[1]) || pattern->empty() ||
      pattern->find_first_of(".$|()[]{}^?*+\\") != std::string::npos)
    return ApplyOverloads(call);
  return {fmt::format("string_split({}, {})", call.binder.Coerce(call.args[0], Type::kString).sql,
                      TextLiteral(*pattern).sql),
          Type::Array(Type::kString)};
}

// One conversion of Java's Formatter, such as %05d or %.2f.
Value FormatOne(Binder& binder, std::string flags, char conversion, const Value& value) {
  const size_t point = flags.find('.');
  const int64_t precision =
      point == std::string::npos ? -1 : ParseInteger(flags.substr(point + 1)).value_or(-1);
  flags.resize(std::min(point, flags.size()));
  const size_t digits = std::min(flags.find_first_of("123456789"), flags.size());
  const int64_t width = std::min<int64_t>(ParseInteger(flags.substr(digits)).value_or(0), INT32_MAX);
  flags.resize(digits);
  std::string definition = precision >= 0 ? fmt::format("left(a, {})", precision) : "string(a)";
  if (conversion == 'd' || conversion == 'f') {
    if (precision > 18) throw Error(kUnsupported, "the format %f takes at most 18 places");
    const int64_t places = conversion == 'd' ? 0 : precision < 0 ? 6 : precision;
    definition = fmt::format("string(CAST(a AS DECIMAL(38, {})))", places);
    if (flags.contains(','))
      definition = "regexp_replace(" + definition + R"(, r'(?<![.]\d{0,18})\B(?=(\d{3})+\b)', ','))";
    if (flags.contains('+')) definition = "concat(if(a >= 0, '+', ''), " + definition + ")";
  } else if (conversion == 'x' || conversion == 'X') {
    definition = conversion == 'x' ? "lower(hex(a))" : "hex(a)";
  } else if (conversion != 's' && conversion != 'b') {
    throw Error(kUnsupported, "the format %{} is not supported", Excerpt({&conversion, 1}))
        .Hint("Use %s, %d, %f, %x or %b");
  }
  const Value text = binder.Derive(definition, {value});
  const std::string filler = flags.contains('0') ? "repeat('0', b - length(a))" : "space(b - length(a))";
  const std::string padded =
      flags.contains('-') ? "concat(a, " + filler + ")"
      : flags.contains('0')
          ? "regexp_replace(a, '^([-+]?)', concat('$1', regexp_replace(" + filler + ", '^0', r'\\\\0')))"
          : "concat(" + filler + ", a)";
  return binder.Derive(fmt::format("coalesce({}, lpad('null', greatest(b, 4)))", width > 0 ? padded : "a"),
                       {text, IntegerLiteral(width)});
}

Value FormatString(Call& call) {
  std::string_view format = call.Literal(0, "the format");
  Values parts;
  size_t next = 1;
  for (size_t at = 0; (at = format.find('%')) != std::string_view::npos;) {
    parts.push_back(TextLiteral(format.substr(0, at)));
    const size_t end = format.find_first_not_of("-+0123456789,.", at + 1);
    if (end == std::string_view::npos || (format[end] != '%' && next == call.args.size()))
      call.Refuse("an argument for each % in the format");
    parts.push_back(format[end] == '%'
                        ? TextLiteral("%")
                        : FormatOne(call.binder, std::string(format.substr(at + 1, end - at - 1)),
                                    format[end], call.args[next++]));
    format.remove_prefix(end + 1);
  }
  parts.push_back(TextLiteral(format));
  return Typed(JoinSql(parts, " || "), Type::kString);
}

Value FormatNumber(Call& call) {
  const auto places = ParseInteger(call.Literal(1, "the number of places"));
  if (!places || *places < 0 || *places > 18) call.Refuse("0 to 18 places");
  return call.binder.Derive(
      fmt::format("if(a IS NULL, NULL, format_string('%,.{0}f', bround(a, {0})))", *places), {call.args[0]});
}

Value ParseUrl(Call& call) {
  static const std::map<std::string, std::string> kParts = {
      {"PROTOCOL", "^([^:/?#]+):"},
      {"AUTHORITY", "^[^/?#]*//([^/?#]+)"},
      {"USERINFO", "^[^/?#]*//([^/?#@]*)@"},
      {"HOST", R"(^[^/?#]*//(?:[^/?#@]*@)?(\[[^\]]*\]|[^:/?#]+))"},
      {"PATH", "^(?:[^:/?#]+:)?(?://[^/?#]*)?([^?#]*)"},
      {"FILE", "^(?:[^:/?#]+:)?(?://[^/?#]*)?([^#]*)"},
      {"QUERY", "^[^?#]*[?]([^#]*)"},
      {"REF", "#(.*)"}};
  const auto part = kParts.find(call.Literal(1, "the part"));
  if (part == kParts.end() || (call.args.size() == 3 && part->first != "QUERY")) return NullOf(Type::kString);
  Value found =
      call.binder.Derive("get(regexp_extract_all(a, b), 0)", {call.args[0], TextLiteral(part->second)});
  if (call.args.size() == 2) return found;
  return call.binder.Derive("get(regexp_extract_all(a, concat('(?:^|&)', b, '=([^&]*)')), 0)",
                            {found, call.args[2]});
}

Value ToBinary(Call& call) {
  const std::string format =
      call.args.size() == 1 ? "hex" : ReplaceAll(Lower(call.Literal(1, "the format")), "-", "");
  const Value text = call.binder.Coerce(call.args[0], Type::kString);
  if (format == "utf8") return call.binder.Cast(text, Type::kBinary);
  if (format != "hex" && format != "base64") call.Refuse("the format 'hex', 'base64' or 'utf-8'");
  return {call.binder.Native("un" + format, text.sql,
                             call.name().starts_with("try_") ? OnError::kNull : OnError::kFail),
          Type::kBinary};
}

}  // namespace

void AddStringFunctions(FunctionTable& table) {
  table.Add("concat", 0, kAny, Concat);
  table.Add("concat_ws", 1, kAny, ConcatWithSeparator);
  table.Add("elt", 2, kAny, Pick);
  table.Add("contains instr", 2, 2, Search);
  table.Add("like", 2, 3, Like);
  table.Add("split", 2, 3, Split);
  table.Add("format_string printf", 1, kAny, FormatString);
  table.Add("format_number", 2, 2, FormatNumber);
  table.Add("parse_url", 2, 3, ParseUrl);
  table.Add("to_binary try_to_binary", 1, 2, ToBinary);
  table.Add({{"uuid", "-> string", "uuid()"}}, Function::kVolatile);
  table.Add({
      {"ascii", "string -> int", "ascii($1)"},
      {"base64", "binary -> string", "lp_base64($1, $E)"},
      {"bit_length", "any", "octet_length(a) * 8"},
      {"btrim trim", "string -> string", "trim($1, ' ')"},
      {"btrim", "string string -> string", "trim($1, $2)"},
      {"char chr", "bigint -> string", "CASE WHEN $1 < 0 THEN '' ELSE chr(($1 % 256)::INTEGER) END"},
      {"char_length character_length length len", "string -> int", "length($1)"},
      {"char_length character_length length len", "binary -> int", "octet_length($1)"},
      {"contains", "string string -> boolean", "contains($1, $2)"},
      {"decode", "binary string -> string", "lp_decode($1, $2, $E)"},
      {"encode", "string string -> binary", "lp_encode($1, $2, $E)"},
      {"endswith", "string string -> boolean", "ends_with($1, $2)"},
      {"find_in_set", "string string", "int(array_position(split(b, ','), a))"},
      {"hex", "string -> string", "hex(encode($1))"},
      {"hex", "binary -> string", "hex($1)"},
      {"hex", "integral -> string", "hex($1::BIGINT)"},
      {"ilike", "string string", "lower(a) LIKE lower(b)"},
      {"ilike", "string string string", "like(lower(a), lower(b), lower(c))"},
      {"initcap", "string -> string", "lp_initcap($1, $E)"},
      {"instr", "string string -> int", "instr($1, $2)"},
      {"is_valid_utf8", "binary -> boolean", "CASE WHEN $1 IS NOT NULL THEN lp_utf8($1, $N) IS NOT NULL END"},
      {"lcase lower", "string -> string", "lp_lower($1, $E)"},
      {"left", "string int", "substr(a, 1, b)"},
      {"levenshtein", "string string -> int", "lp_levenshtein($1, $2, $E)"},
      {"like", "string string -> boolean", "like_escape($1, $2, '\\')"},
      {"like", "string string string -> boolean", "like_escape($1, $2, $3)"},
      {"locate position", "string string", "instr(b, a)"},
      {"locate position", "string string int",
       "if(c < 1 OR instr(substr(b, c), a) = 0, 0, instr(substr(b, c), a) + c - 1)"},
      {"lpad", "string int", "lpad(a, b, ' ')"},
      {"lpad", "string int string -> string", "lp_lpad($1, $2, $3, $E)"},
      {"ltrim", "string -> string", "ltrim($1, ' ')"},
      {"ltrim", "string string -> string", "ltrim($2, $1)"},
      {"mask", "string", "mask(a, 'X')"},
      {"mask", "string string", "mask(a, b, 'x')"},
      {"mask", "string string string", "mask(a, b, c, 'n')"},
      {"mask", "string string string string", "mask(a, b, c, d, NULL)"},
      {"mask", "string string string string string -> string",
       "lp_mask($1, coalesce($2, ''), coalesce($3, ''), coalesce($4, ''), coalesce($5, ''), $E)"},
      {"octet_length", "string -> int", "strlen($1)"},
      {"octet_length", "binary -> int", "octet_length($1)"},
      {"overlay", "string string int", "overlay(a, b, c, -1)"},
      {"overlay", "string string int int",
       "concat(left(a, c - 1), b, substr(a, c + if(d < 0, length(b), d)))"},
      {"regexp rlike regexp_like", "string regex", "regexp_instr(a, b) > 0"},
      {"regexp_count", "string regex", "size(regexp_extract_all(a, b, 0))"},
      {"regexp_extract", "string regex", "regexp_extract(a, b, 1)"},
      {"regexp_extract", "string regex int -> string", "lp_regex_first($1, $2, $3, $E)"},
      {"regexp_extract_all", "string regex", "regexp_extract_all(a, b, 1)"},
      {"regexp_extract_all", "string regex int -> array<string>", "lp_regex_all($1, $2, $3, $E)"},
      {"regexp_instr", "string regex -> int", "lp_regex_position($1, $2, $E)"},
      {"regexp_replace", "string regex string", "regexp_replace(a, b, c, 1)"},
      {"regexp_replace", "string regex string int -> string", "lp_regex_replace($1, $2, $3, $4, $E)"},
      {"regexp_substr", "string regex", "nullif(regexp_extract(a, b, 0), '')"},
      {"repeat", "string int -> string", "lp_repeat($1, $2, $E)"},
      {"replace", "string string", "replace(a, b, '')"},
      {"replace", "string string string -> string", "lp_replace($1, $2, $3, $E)"},
      {"reverse", "string -> string", "lp_reverse($1, $E)"},
      {"right", "string int", "if(b <= 0, left(a, 0), substr(a, -b))"},
      {"rpad", "string int", "rpad(a, b, ' ')"},
      {"rpad", "string int string -> string", "lp_rpad($1, $2, $3, $E)"},
      {"rtrim", "string -> string", "rtrim($1, ' ')"},
      {"rtrim", "string string -> string", "rtrim($2, $1)"},
      {"space", "int", "repeat(' ', a)"},
      {"split", "string regex", "split(a, b, -1)"},
      {"split", "string regex int -> array<string>", "lp_regex_split($1, $2, $3, $E)"},
      {"split_part", "string string int -> string", "lp_split_part($1, $2, $3, $E)"},
      {"startswith", "string string -> boolean", "starts_with($1, $2)"},
      {"str_to_map", "string", "str_to_map(a, ',')"},
      {"str_to_map", "string regex", "str_to_map(a, b, ':')"},
      {"str_to_map", "string regex regex",
       "map_from_entries(transform(split(a, b), p -> struct(split(p, c, 2)[0], get(split(p, c, 2), 1))))"},
      {"substr substring", "any int", "substr(a, b, 2147483647)"},
      {"substr substring", "string int int -> string", "lp_substring($1, $2, $3, $E)"},
      {"substr substring", "binary int int -> binary", "lp_subbytes($1, $2, $3, $E)"},
      {"substring_index", "string string int -> string", "lp_substring_index($1, $2, $3, $E)"},
      {"translate", "string string string -> string", "translate($1, $2, $3)"},
      {"trim", "string string", "btrim(b, a)"},
      {"try_url_decode", "string -> string", "lp_url_decode($1, $N)"},
      {"ucase upper", "string -> string", "lp_upper($1, $E)"},
      {"unbase64", "string -> binary", "lp_unbase64($1, $E)"},
      {"unhex", "string", "try_to_binary(a)"},
      {"url_decode", "string -> string", "lp_url_decode($1, $E)"},
      {"url_encode", "string -> string", "lp_url_encode($1, $E)"},
  });
}

}  // namespace lakepipe::query
