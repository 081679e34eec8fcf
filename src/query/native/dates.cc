#include <algorithm>
#include <map>

#include "base/error.h"
#include "query/native/native.h"

// Time zones, and Java's date patterns in English.
namespace lakepipe::query {
namespace {

const Strings kMonths =
    SplitList("January,February,March,April,May,June,July,August,September,October,November,December");
const Strings kWeekdays = SplitList("Thursday,Friday,Saturday,Sunday,Monday,Tuesday,Wednesday");
const Strings kHalves = {"AM", "PM"};

// A run of one letter, a bracket of an optional section, or text.
struct Element {
  char letter = 0;
  size_t count = 0;
  std::string text;

  bool is_number() const {
    return std::string_view("ydDHhkKms").contains(letter) || (letter == 'M' && count < 3);
  }
};
using Pattern = std::vector<Element>;

Pattern Tokenize(std::string_view text) {
  Pattern pattern;
  for (size_t at = 0, end = 0; at < text.size(); at = end) {
    const char c = text[at];
    end = at + 1;
    if (c == '\'') {
      end = text.find('\'', end);
      if (end++ == std::string_view::npos)
        throw Error(kInvalid, "the date pattern '{}' has an unclosed quote", Excerpt(text));
      const bool doubled = end == at + 2 || (at > 0 && text[at - 1] == '\'');
      pattern.push_back({.text = (doubled ? "'" : "") + std::string(text.substr(at + 1, end - at - 2))});
    } else if (c == '[' || c == ']') {
      pattern.push_back({c});
    } else if (!IsLetter(c)) {
      pattern.push_back({.text = std::string(1, c)});
    } else if (std::string_view("yMLdDEQqaHhkKmsSVzXxZ").contains(c)) {
      end = std::min(text.find_first_not_of(c, at), text.size());
      pattern.push_back({c == 'L' ? 'M' : c == 'q' ? 'Q' : c, end - at});
    } else {
      throw Error(kInvalid, "the date pattern '{}' has the unsupported letter {}", Excerpt(text), c)
          .Hint("{}", c == 'Y' || c == 'u' ? "Write the year as yyyy"
                                           : "Put plain text in quotes, as in \"yyyy-MM-dd'T'HH:mm:ss\"");
    }
  }
  return pattern;
}

const Pattern& PatternOf(std::string_view text) {
  constexpr size_t kPatternsKept = 64;
  thread_local std::map<std::string, Pattern, std::less<>> patterns;
  if (const auto known = patterns.find(text); known != patterns.end()) return known->second;
  if (patterns.size() == kPatternsKept) patterns.clear();
  return patterns.emplace(text, Tokenize(text)).first->second;
}

std::string FormatOffset(const Element& element, int64_t offset) {
  if (offset == 0 && (element.letter == 'X' || (element.letter == 'Z' && element.count == 5))) return "Z";
  const int64_t minutes = std::abs(offset) / kMicrosPerMinute;
  std::string hours = fmt::format("{}{:02}", offset < 0 ? '-' : '+', minutes / 60);
  if (element.letter != 'Z' && element.count == 1 && minutes % 60 == 0) return hours;
  const bool colon = element.count == 5 || (element.letter != 'Z' && element.count == 3);
  return fmt::format("{}{}{:02}", hours, colon ? ":" : "", minutes % 60);
}

void Format(NativeCall& call) {
  const TimeZone& zone = call.Zone(2);
  const int64_t local = zone.ToLocal(call.Long(0));
  const int64_t days = FloorDivide(local, kMicrosPerDay);
  const int64_t time = FloorModulo(local, kMicrosPerDay);
  const int64_t hour = time / kMicrosPerHour;
  const CivilDate date = DateFromDays(days);
  std::string out;
  for (const Element& element : PatternOf(call.Text(1))) {
    const auto number = [&](int64_t value) {
      fmt::format_to(std::back_inserter(out), "{:0{}}", value, element.count);
    };
    const auto name = [&](const std::string& full) { out += element.count < 4 ? full.substr(0, 3) : full; };
    switch (element.letter) {
      case 'y': number(element.count == 2 ? FloorModulo(date.year, 100) : date.year); break;
      case 'M': element.count < 3 ? number(date.month) : name(kMonths[date.month - 1]); break;
      case 'd': number(date.day); break;
      case 'D': number(days - DaysFromDate({date.year}).value_or(0) + 1); break;
      case 'E': name(kWeekdays[FloorModulo(days, 7)]); break;
      case 'Q':
        element.count < 3 ? number((date.month + 2) / 3) : name(fmt::format("Q{}", (date.month + 2) / 3));
        break;
      case 'a': out += kHalves[hour / 12]; break;
      case 'H': number(hour); break;
      case 'k': number((hour + 23) % 24 + 1); break;
      case 'h': number((hour + 11) % 12 + 1); break;
      case 'K': number(hour % 12); break;
      case 'm': number(time / kMicrosPerMinute % 60); break;
      case 's': number(time / kMicrosPerSecond % 60); break;
      case 'S': out += fmt::format("{:06}000", time % kMicrosPerSecond).substr(0, element.count); break;
      case 'V': out += call.Text(2); break;
      case 'z': out += zone.Abbreviation(call.Long(0)); break;
      case 'X':
      case 'x':
      case 'Z': out += FormatOffset(element, local - call.Long(0)); break;
      default: out += element.text;
    }
  }
  call.ReturnText(out);
}

// What has been read so far. It is copied before an optional section, to go back to if that fails.
struct Parsing {
  std::string_view rest;
  std::array<std::optional<int64_t>, 128> fields{};  // By letter.
  std::optional<TimeZone> zone;

  bool Number(const Element& element, bool packed) {
    const size_t most = element.letter == 'S'                                     ? element.count
                        : packed || (element.count == 2 && element.letter != 'D') ? element.count
                        : element.letter == 'y' ? std::max<size_t>(element.count, 4)
                        : element.letter == 'D' ? 3
                                                : 2;
    const size_t length = std::min({rest.find_first_not_of("0123456789"), rest.size(), most, size_t{9}});
    if (length < (element.letter == 'S' ? 1 : element.count)) return false;
    int64_t value = *ParseInteger(rest.substr(0, length));
    if (element.letter == 'S')
      value = value * static_cast<int64_t>(PowerOfTen(9 - static_cast<int>(length))) / 1000;
    fields[element.letter] = value + (element.letter == 'y' && element.count == 2 ? 2000 : 0);
    rest.remove_prefix(length);
    return true;
  }

  bool Word(const Element& element, const Strings& names) {
    for (size_t i = 0; i < names.size(); ++i) {
      if (!Text(element.count < 4 ? names[i].substr(0, 3) : names[i])) continue;
      fields[element.letter] = static_cast<int64_t>(i) + 1;
      return true;
    }
    return false;
  }

  bool Text(std::string_view text) {
    if (!EqualsIgnoreCase(rest.substr(0, text.size()), text)) return false;
    rest.remove_prefix(text.size());
    return true;
  }

  bool Zone() {
    size_t length = 0;
    while (length < rest.size() && (IsLetter(rest[length]) || IsDigit(rest[length]) ||
                                    std::string_view("+-:/_").contains(rest[length])))
      ++length;
    zone = TimeZone::Find(rest.substr(0, length));
    rest.remove_prefix(length);
    return zone.has_value();
  }

  bool Read(const Element& element, bool packed) {
    if (element.is_number() || element.letter == 'S') return Number(element, packed);
    if (element.letter == 'M' || element.letter == 'E' || element.letter == 'a') {
      return Word(element, element.letter == 'M' ? kMonths : element.letter == 'E' ? kWeekdays : kHalves);
    }
    return element.letter == 0 ? Text(element.text) : element.letter != 'Q' && Zone();
  }

  std::optional<int64_t> Local() const {
    const auto field = [&](char letter, int64_t fallback) { return fields[letter].value_or(fallback); };
    auto days =
        DaysFromDate({field('y', 1970), static_cast<int>(field('M', 1)), static_cast<int>(field('d', 1))});
    if (!days || field('H', 0) > 23 || field('h', 1) > 12 || field('h', 1) < 1 || field('K', 0) > 11 ||
        field('k', 1) > 24 || field('m', 0) > 59 || field('s', 0) > 59) {
      return std::nullopt;
    }
    const int64_t day = *days + field('D', 1) - 1;
    if (DateFromDays(day).year != field('y', 1970)) return std::nullopt;
    const int64_t hour =
        field('H', field('k', (field('h', field('K', 0)) % 12) + 12 * (field('a', 1) - 1)) % 24);
    return day * kMicrosPerDay + hour * kMicrosPerHour + field('m', 0) * kMicrosPerMinute +
           field('s', 0) * kMicrosPerSecond + field('S', 0);
  }
};

// Without a zone to fall back on, the result is the local time as written.
void Parse(NativeCall& call) {
  const Pattern& pattern = PatternOf(call.Text(1));
  Parsing parsing{call.Text(0)};
  std::vector<Parsing> before_sections;
  bool matched = true;
  for (size_t i = 0; i < pattern.size() && (matched || !before_sections.empty()); ++i) {
    if (pattern[i].letter == '[') {
      before_sections.push_back(parsing);
      if (!matched) before_sections.back().rest = {};
    } else if (pattern[i].letter == ']' && !before_sections.empty()) {
      if (!matched && before_sections.back().rest.data() != nullptr) {
        parsing = before_sections.back();
        matched = true;
      }
      before_sections.pop_back();
    } else if (matched) {
      matched = parsing.Read(pattern[i], i + 1 < pattern.size() && pattern[i + 1].is_number());
    }
  }
  const auto local = matched && parsing.rest.empty() ? parsing.Local() : std::nullopt;
  if (!local)
    return call.Fail(fmt::format("'{}' does not match the date pattern '{}'", Excerpt(call.Text(0)),
                                 Excerpt(call.Text(1))));
  call.ReturnInteger(call.Text(2).empty() ? *local
                                          : (parsing.zone ? *parsing.zone : call.Zone(2)).ToUtc(*local));
}

void FormatPlain(NativeCall& call) {
  std::string text = FormatTimestamp(call.Long(0));
  if (text.contains('.')) text.erase(text.find_last_not_of('0') + 1);
  call.ReturnText(text);
}

void MakeDate(NativeCall& call) {
  const auto days =
      DaysFromDate({call.Long(0), static_cast<int>(call.Long(1)), static_cast<int>(call.Long(2))});
  days ? call.ReturnInteger(*days)
       : call.Fail(fmt::format("there is no date {}-{}-{}", call.Long(0), call.Long(1), call.Long(2)));
}

}  // namespace

void CheckDatePattern(std::string_view pattern) { PatternOf(pattern); }

void AddDateNatives(NativeFunctions& functions) {
  functions.push_back({"time_of_day", {kText, kText}, kText, [](NativeCall& call) {
                         if (const auto time = ParseTimeOfDay(call.Text(0)))
                           return call.ReturnText(FormatTimeOfDay(*time));
                         const std::string column =
                             call.Text(1).empty() ? "" : fmt::format("column {}: ", call.Text(1));
                         call.Fail(fmt::format("{}'{}' is not a TIME, such as 08:30:00.123456", column,
                                               Excerpt(call.Text(0))));
                       }});
  functions.insert(
      functions.end(),
      {
          {"now", {}, kTime, [](NativeCall& call) { call.ReturnInteger(QueryStartMicros()); }, true},
          {"to_local",
           {kTime, kText},
           kTime,
           [](NativeCall& call) { call.ReturnInteger(call.Zone(1).ToLocal(call.Long(0))); }},
          {"to_utc",
           {kTime, kText},
           kTime,
           [](NativeCall& call) { call.ReturnInteger(call.Zone(1).ToUtc(call.Long(0))); }},
          {"format_timestamp", {kTime}, kText, FormatPlain},
          {"format_date",
           {kTime},
           kText,
           [](NativeCall& call) { call.ReturnText(FormatDate(FloorDivide(call.Long(0), kMicrosPerDay))); }},
          {"format_pattern", {kTime, kText, kText}, kText, Format},
          {"parse_pattern", {kText, kText, kText}, kTime, Parse},
          {"make_date", {kLong, kLong, kLong}, kLong, MakeDate},
      });
}

}  // namespace lakepipe::query
