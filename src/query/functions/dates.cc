#include <algorithm>

#include "base/calendar.h"
#include "base/numbers.h"
#include "query/functions/function.h"
#include "query/native/native.h"

namespace lakepipe::query {
namespace {

struct Unit {
  int64_t months = 0;
  int64_t micros = 0;
};

Unit UnitOf(const Call& call) {
  static const std::map<std::string, Unit> kUnits = {{"year", {12}},
                                                     {"quarter", {3}},
                                                     {"month", {1}},
                                                     {"week", {0, 7 * kMicrosPerDay}},
                                                     {"day", {0, kMicrosPerDay}},
                                                     {"dayofyear", {0, kMicrosPerDay}},
                                                     {"hour", {0, kMicrosPerHour}},
                                                     {"minute", {0, kMicrosPerMinute}},
                                                     {"second", {0, kMicrosPerSecond}},
                                                     {"millisecond", {0, 1000}},
                                                     {"microsecond", {0, 1}}};
  std::string name = Lower(call.Literal(0, "the unit"));
  if (name.ends_with('s')) name.pop_back();
  if (!kUnits.contains(name)) {
    throw Error(kInvalid, "unknown unit '{}'", Excerpt(name))
        .Hint("Use YEAR, QUARTER, MONTH, WEEK, DAY, HOUR, MINUTE, SECOND, MILLISECOND or MICROSECOND");
  }
  return kUnits.at(name);
}

Value AsTime(Binder& binder, const Value& value) {
  return value.type.kind == Type::kTimestampNtz ? value : binder.Coerce(value, Type::kTimestamp);
}

Value Add(Call& call) {
  if (call.args.size() < 3) return ApplyOverloads(call);
  const Unit unit = UnitOf(call);
  const std::string count = fmt::format("({} * {})", call.binder.Coerce(call.args[1], Type::kBigInt).sql,
                                        unit.months + unit.micros);
  const Value time = AsTime(call.binder, call.args[2]);
  // 24 hours are elapsed time here, and not a day on the calendar.
  if (unit.months == 0 && unit.micros < kMicrosPerDay)
    return Typed(fmt::format("{} + to_microseconds({})", time.sql, count), time.type);
  return ShiftTime(call.binder, time, {count, unit.months > 0 ? Type::kMonthInterval : Type::kDayInterval});
}

// Whole units between two wall-clock times.
Value Difference(Call& call) {
  if (call.args.size() < 3) return ApplyOverloads(call);
  const Unit unit = UnitOf(call);
  const auto local = [&](size_t i) {
    return call.binder.Cast(AsTime(call.binder, call.args[i]), Type::kTimestampNtz).sql;
  };
  const std::string from = local(1);
  const std::string to = local(2);
  if (unit.micros > 0)
    return Typed(fmt::format("(epoch_us({}) - epoch_us({})) // {}", to, from, unit.micros), Type::kBigInt);
  // On a scale of 32-day months, a month has passed exactly when the same day and time come again.
  const auto scaled = [](const std::string& time) {
    return fmt::format(
        "((year({0}) * 12 + month({0})) * {1} + epoch_us({0}) - epoch_us(date_trunc('month', "
        "{0})::TIMESTAMP))",
        time, 32 * kMicrosPerDay);
  };
  return Typed(fmt::format("({} - {}) // {}", scaled(to), scaled(from), unit.months * 32 * kMicrosPerDay),
               Type::kBigInt);
}

std::string CanonicalField(const std::string& written) {
  static const Strings kSpellings = SplitList(
      "year y years yr yrs yyyy yy,quarter qtr,month mon mons months mm,week w weeks,day d days dd,hour h "
      "hours hr hrs,"
      "minute m min mins minutes,second s sec secs seconds,millisecond,microsecond,dayofweek "
      "dow,dayofweek_iso dow_iso,doy,yearofweek");
  for (const std::string& spellings : kSpellings) {
    if (const Strings names = SplitList(spellings, ' '); std::ranges::contains(names, Lower(written)))
      return names[0];
  }
  return "";
}

Value Extract(Call& call) {
  static const std::map<std::string, std::string> kFields = {
      {"year", "year(a)"},
      {"quarter", "quarter(a)"},
      {"month", "month(a)"},
      {"week", "weekofyear(a)"},
      {"day", "day(a)"},
      {"hour", "hour(a)"},
      {"minute", "minute(a)"},
      {"second", "CAST(date_format(a, 'ss.SSSSSS') AS DECIMAL(8,6))"},
      {"dayofweek", "dayofweek(a)"},
      {"dayofweek_iso", "weekday(a) + 1"},
      {"doy", "dayofyear(a)"},
      {"yearofweek", "year(date_add(a, 3 - weekday(a)))"}};
  const auto field = kFields.find(CanonicalField(call.Literal(0, "the field")));
  if (field == kFields.end())
    call.Refuse("YEAR, QUARTER, MONTH, WEEK, DAY, DAYOFWEEK, DOY, HOUR, MINUTE or SECOND as its field");
  return call.binder.Derive(field->second, {call.args[1]});
}

Value Truncate(Call& call) {
  Binder& binder = call.binder;
  const bool to_date = call.name() == "trunc";
  const std::string unit = CanonicalField(call.Literal(to_date ? 1 : 0, "the unit"));
  const Strings known =
      SplitList(to_date ? "year,quarter,month,week"
                        : "year,quarter,month,week,day,hour,minute,second,millisecond,microsecond");
  if (!std::ranges::contains(known, unit)) call.Refuse("one of the units " + Join(known));
  if (to_date)
    return Typed(fmt::format("date_trunc('{}', {})", unit, binder.Coerce(call.args[0], Type::kDate).sql),
                 Type::kDate);
  const std::string instant = binder.Coerce(call.args[1], Type::kTimestamp).sql;
  const std::string local = binder.ToLocal(instant);
  const std::string truncated = fmt::format("date_trunc('{}', {})::TIMESTAMP", unit, local);
  // Below a day the offset is kept, or the hour that occurs twice would collapse into its first time.
  const bool below_day = std::ranges::find(known, unit) > std::ranges::find(known, "day");
  if (!below_day || local == instant) return {binder.ToInstant(truncated), Type::kTimestamp};
  return {
      fmt::format("make_timestamp(epoch_us({}) - epoch_us({}) + epoch_us({}))", instant, local, truncated),
      Type::kTimestamp};
}

Value Parse(Call& call) {
  Binder& binder = call.binder;
  const Type type = call.name().ends_with("date")  ? Type::kDate
                    : call.name().ends_with("ntz") ? Type::kTimestampNtz
                                                   : Type::kTimestamp;
  const bool lenient = call.name().starts_with("try_") || binder.compilation().settings.tolerant_casts;
  const OnError on_error = lenient ? OnError::kNull : OnError::kFail;
  if (call.args.size() == 1 || call.args[0].type.is_datetime())
    return binder.Cast(call.args[0], type, on_error);
  const Value pattern = binder.Coerce(call.args[1], Type::kString);
  if (pattern.literal) CheckDatePattern(*pattern.literal);
  const bool zoned = type.kind != Type::kTimestampNtz;
  const std::string args = fmt::format("{}, {}, {}", binder.Coerce(call.args[0], Type::kString).sql,
                                       pattern.sql, zoned ? binder.zone() : "''");
  return binder.Cast(
      {binder.Native("parse_pattern", args, on_error), zoned ? Type::kTimestamp : Type::kTimestampNtz}, type);
}

Value Now(Call& call) {
  const Compilation& compilation = call.binder.compilation();
  if (compilation.is_flow) return {fmt::format("lp_now({})", kThrowOnError), Type::kTimestamp};
  return {.sql = fmt::format("make_timestamp({})", compilation.now_micros),
          .type = Type::kTimestamp,
          .constant = true};
}

}  // namespace

Value ShiftTime(Binder& binder, const Value& time, const Value& interval) {
  if (interval.type.kind == Type::kMonthInterval) {
    const bool zoned = time.type.kind == Type::kTimestamp;
    const Value shifted =
        Typed(fmt::format("{} + to_months({})", zoned ? binder.ToLocal(time.sql) : time.sql, interval.sql),
              time.type);
    return {zoned ? binder.ToInstant(shifted.sql) : shifted.sql, time.type};
  }
  if (time.type.kind == Type::kDate) {
    const bool whole_days = interval.literal && *ParseInteger(*interval.literal) % kMicrosPerDay == 0;
    if (whole_days)
      return Typed(fmt::format("{} + to_microseconds({})", time.sql, interval.sql), Type::kDate);
    return ShiftTime(binder, binder.Cast(time, Type::kTimestamp), interval);
  }
  if (time.type.kind == Type::kTimestampNtz || binder.ToLocal(time.sql) == time.sql) {
    return Typed(fmt::format("{} + to_microseconds({})", time.sql, interval.sql), time.type);
  }
  // Days move the wall clock, across a change of offset too. The rest is elapsed time.
  const std::string days = fmt::format("({} // {})", interval.sql, kMicrosPerDay);
  return Typed(fmt::format("CASE WHEN {} = 0 THEN {} ELSE {} END + to_microseconds({} % {})", days, time.sql,
                           binder.ToInstant(fmt::format("{} + to_days({})", binder.ToLocal(time.sql), days)),
                           interval.sql, kMicrosPerDay),
               time.type);
}

void AddDateFunctions(FunctionTable& table) {
  table.Add("current_timestamp now", 0, 0, Now, Function::kVolatile);
  table.Add("current_timezone", 0, 0,
            [](Call& call) { return TextLiteral(call.binder.compilation().settings.time_zone); });
  table.Add("date_add dateadd", 2, 3, Add);
  table.Add("timestampadd", 3, 3, Add);
  table.Add("date_diff datediff", 2, 3, Difference);
  table.Add("timestampdiff", 3, 3, Difference);
  table.Add("extract date_part datepart", 2, 2, Extract);
  table.Add("date_trunc trunc", 2, 2, Truncate);
  table.Add("to_date try_to_date to_timestamp to_timestamp_ltz to_timestamp_ntz try_to_timestamp", 1, 2,
            Parse);
  table.Add(
      {
          {"current_date curdate", "", "date(now())"},
          {"localtimestamp", "", "CAST(now() AS TIMESTAMP_NTZ)"},
          {"unix_timestamp", "", "bigint(now())"},
          {"unix_timestamp to_unix_timestamp", "any", "bigint(to_timestamp(a, 'yyyy-MM-dd HH:mm:ss'))"},
          {"unix_timestamp to_unix_timestamp", "any pattern", "bigint(to_timestamp(a, b))"},
      },
      Function::kVolatile);
  table.Add({
      {"add_months", "date int -> date", "$1 + to_months($2)"},
      {"convert_timezone", "string timestamp_ntz", "convert_timezone(current_timezone(), a, b)"},
      {"convert_timezone", "string string timestamp_ntz -> timestamp_ntz",
       "lp_to_local(lp_to_utc($3, $1, $E), $2, $E)"},
      {"date_add dateadd", "date integral -> date", "$1 + $2::INTEGER"},
      {"date_diff datediff", "date date -> int", "$1 - $2"},
      {"date_format", "timestamp pattern -> string", "lp_format_pattern($1, $2, $Z, $E)"},
      {"date_format", "timestamp_ntz pattern -> string", "lp_format_pattern($1, $2, 'UTC', $E)"},
      {"date_from_unix_date", "int -> date", "DATE '1970-01-01' + $1"},
      {"date_sub", "date integral -> date", "$1 - $2::INTEGER"},
      {"day dayofmonth", "date -> int", "day($1)"},
      {"dayname", "date", "date_format(a, 'E')"},
      {"dayofweek", "date -> int", "dayofweek($1) + 1"},
      {"dayofyear", "date -> int", "dayofyear($1)"},
      {"from_unixtime", "bigint", "from_unixtime(a, 'yyyy-MM-dd HH:mm:ss')"},
      {"from_unixtime", "bigint pattern", "date_format(timestamp_seconds(a), b)"},
      {"from_utc_timestamp", "timestamp string -> timestamp", "lp_to_local($1, $2, $E)"},
      {"hour", "local -> int", "hour($1)"},
      {"last_day", "date -> date", "last_day($1)"},
      {"make_date", "int int int -> date", "DATE '1970-01-01' + lp_make_date($1, $2, $3, $E)::INTEGER"},
      {"make_timestamp", "int int int int int decimal(16,6)",
       "timestamp(make_timestamp_ntz(a, b, c, d, e, f))"},
      {"make_timestamp", "int int int int int decimal(16,6) string",
       "to_timestamp(concat(make_timestamp_ntz(a, b, c, d, e, f), ' ', g))"},
      {"make_timestamp_ntz", "int int int int int decimal(16,6)",
       "CAST(concat(make_date(a, b, c), ' ', d, ':', e, ':', f) AS TIMESTAMP_NTZ)"},
      {"minute", "local -> int", "minute($1)"},
      {"month", "date -> int", "month($1)"},
      {"monthname", "date", "date_format(a, 'MMM')"},
      {"months_between", "local local", "months_between(a, b, true)"},
      {"months_between", "local local boolean -> double",
       "(year($1) - year($2)) * 12 + month($1) - month($2) + "
       "CASE WHEN day($1) = day($2) OR ($1::DATE = last_day($1) AND $2::DATE = last_day($2)) THEN 0 ELSE "
       "round("
       "((day($1) - day($2)) * 86400 + floor(epoch($1::TIME)) - floor(epoch($2::TIME))) / 2678400, CASE WHEN "
       "$3 THEN 8 ELSE 20 END) END"},
      {"next_day", "date string",
       "date_add(a, 7 - pmod(weekday(a) + 1 - int(nullif(array_position(array('MO', 'TU', 'WE', 'TH', 'FR', "
       "'SA', 'SU'), upper(left(b, 2))), 0)), 7))"},
      {"quarter", "date -> int", "quarter($1)"},
      {"second", "local -> int", "second($1)"},
      {"timestamp_micros", "bigint -> timestamp", "make_timestamp(lp_epoch_micros($1, 1, $E))"},
      {"timestamp_millis", "bigint -> timestamp", "make_timestamp(lp_epoch_micros($1, 1000, $E))"},
      {"timestamp_seconds", "double", "CAST(CAST(a AS DECIMAL(19,6)) AS TIMESTAMP)"},
      {"timestamp_seconds", "integral", "CAST(a AS TIMESTAMP)"},
      {"to_utc_timestamp", "timestamp string -> timestamp", "lp_to_utc($1, $2, $E)"},
      {"unix_date", "date -> int", "$1 - DATE '1970-01-01'"},
      {"unix_micros", "timestamp -> bigint", "epoch_us($1)"},
      {"unix_millis", "timestamp -> bigint", "floor(epoch_us($1)::DECIMAL(19,0) * 0.001)"},
      {"unix_seconds", "timestamp", "bigint(a)"},
      {"weekday", "date -> int", "isodow($1) - 1"},
      {"weekofyear", "date -> int", "week($1)"},
      {"year", "date -> int", "year($1)"},
  });
}

}  // namespace lakepipe::query
