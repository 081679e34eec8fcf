#include <unicode/uregex.h>
#include <unicode/utext.h>

#include <map>
#include <utility>

#include "base/cancellation.h"
#include "base/error.h"
#include "base/handle.h"
#include "query/native/native.h"

// ICU's regular expressions follow Java's, look-around and back-references included. DuckDB's do not.
namespace lakepipe::query {
namespace {

constexpr size_t kPatternsKept = 64;
// In ICU's steps of about a millisecond.
constexpr int kMatchTimeLimit = 2000;

using Text = Handle<UText, utext_close>;

// Java's \d, \w and \s are ASCII, and ICU's are Unicode.
std::string WithAsciiClasses(std::string_view pattern) {
  static const std::map<char, std::string> kClasses = {{'d', "[0-9]"},
                                                       {'D', "[^0-9]"},
                                                       {'w', "[a-zA-Z0-9_]"},
                                                       {'W', "[^a-zA-Z0-9_]"},
                                                       {'s', R"([\x20\t\n\x0B\f\r])"},
                                                       {'S', R"([^\x20\t\n\x0B\f\r])"}};
  std::string out;
  for (size_t i = 0; i < pattern.size(); ++i) {
    size_t length = pattern[i] == '\\' ? 2 : 1;
    if (pattern.substr(i).starts_with("\\Q")) length = std::min(pattern.find("\\E", i), pattern.size()) - i;
    const bool shorthand = pattern[i] == '\\' && i + 1 < pattern.size() && kClasses.contains(pattern[i + 1]);
    out += shorthand ? kClasses.at(pattern[i + 1]) : pattern.substr(i, length);
    i += length - 1;
  }
  return out.empty() ? "(?:)" : out;
}

URegularExpression* Compile(std::string_view pattern) {
  thread_local std::map<std::string, Handle<URegularExpression, uregex_close>, std::less<>> compiled;
  if (const auto known = compiled.find(pattern); known != compiled.end()) return known->second.get();
  const std::string source = WithAsciiClasses(pattern);
  UErrorCode status = U_ZERO_ERROR;
  const Text text(utext_openUTF8(nullptr, source.data(), std::ssize(source), &status));
  Handle<URegularExpression, uregex_close> regex(uregex_openUText(text.get(), 0, nullptr, &status));
  uregex_setTimeLimit(regex.get(), kMatchTimeLimit, &status);
  if (U_FAILURE(status) != 0)
    throw Error(kInvalid, "'{}' is not a regular expression ({})", Excerpt(pattern), u_errorName(status));
  if (compiled.size() == kPatternsKept) compiled.clear();
  return compiled.emplace(pattern, std::move(regex)).first->second.get();
}

class Matcher {
 public:
  explicit Matcher(const NativeCall& call) : Matcher(call.Text(0), call.Text(1)) {}
  Matcher(std::string_view subject, std::string_view pattern) : subject_(subject), regex_(Compile(pattern)) {
    const Text text(utext_openUTF8(nullptr, subject_.data(), std::ssize(subject_), &status_));
    uregex_setUText(regex_, text.get(), &status_);
  }

  bool Next() {
    Cancellation::Check();
    const bool found = uregex_findNext(regex_, &status_) != 0;
    if (U_FAILURE(status_) != 0)
      throw Error(kBadValue, "the regular expression takes too long on '{}'", Excerpt(subject_));
    return found;
  }

  void SkipTo(size_t offset) { uregex_reset64(regex_, static_cast<int64_t>(offset), &status_); }
  size_t begin() { return uregex_start64(regex_, 0, &status_); }
  size_t end() { return uregex_end64(regex_, 0, &status_); }
  int64_t groups() { return uregex_groupCount(regex_, &status_); }

  std::string_view Group(int64_t group) {
    if (group < 0 || group > groups())
      throw Error(kBadValue, "the regular expression has no group {}", group);
    const int64_t from = uregex_start64(regex_, static_cast<int32_t>(group), &status_);
    return from < 0
               ? ""
               : subject_.substr(from, uregex_end64(regex_, static_cast<int32_t>(group), &status_) - from);
  }

  // $1 and ${name} are groups, and a backslash escapes.
  void Expand(std::string_view replacement, std::string& out) {
    for (size_t i = 0; i < replacement.size(); ++i) {
      if (replacement[i] != '$') {
        out += replacement[replacement[i] == '\\' && i + 1 < replacement.size() ? ++i : i];
        continue;
      }
      int64_t group = -1;
      if (const size_t close = replacement.find('}', i);
          replacement.substr(i).starts_with("${") && close != std::string_view::npos) {
        group = uregex_groupNumberFromCName(regex_, replacement.data() + i + 2,
                                            static_cast<int32_t>(close - i - 2), &status_);
        i = close;
      }
      while (replacement[i] != '}' && i + 1 < replacement.size() && IsDigit(replacement[i + 1])) {
        const int64_t longer = std::max<int64_t>(group, 0) * 10 + (replacement[i + 1] - '0');
        if (group >= 0 && longer > groups()) break;
        group = longer;
        ++i;
      }
      if (group < 0 || U_FAILURE(status_) != 0)
        throw Error(kBadValue, "a $ in the replacement names no group").Hint("Escape it with a backslash");
      RequireRoomForValue(out.size() + Group(group).size());
      out += Group(group);
    }
  }

 private:
  std::string_view subject_;
  URegularExpression* regex_;
  UErrorCode status_ = U_ZERO_ERROR;
};

void Replace(NativeCall& call) {
  const std::string_view subject = call.Text(0);
  if (call.Long(3) < 1) return call.Fail("the position must be at least 1");
  if (call.Long(3) > 1 && std::cmp_greater(call.Long(3), CountCodePoints(subject)))
    return call.ReturnText(subject);
  Matcher matcher(call);
  matcher.SkipTo(FirstCodePoints(subject, call.Long(3) - 1).size());
  std::string out;
  size_t copied = 0;
  for (; matcher.Next(); copied = matcher.end()) {
    out += subject.substr(copied, matcher.begin() - copied);
    RequireRoomForValue(out.size() + call.Text(2).size());
    matcher.Expand(call.Text(2), out);
  }
  call.ReturnText(out.append(subject.substr(copied)));
}

void AddPart(std::vector<std::string_view>& parts, std::string_view part) {
  // The list moves to one of twice the size.
  if (parts.size() == parts.capacity()) RequireMemory(3 * parts.size() * sizeof(std::string_view));
  parts.push_back(part);
}

void Split(NativeCall& call) {
  const std::string_view subject = call.Text(0);
  const int64_t limit = call.Long(2);
  Matcher matcher(call);
  std::vector<std::string_view> parts;
  size_t from = 0;
  while ((limit <= 0 || std::ssize(parts) + 1 < limit) && matcher.Next()) {
    if (matcher.end() == 0 || (call.Text(1).empty() && matcher.end() == subject.size())) continue;
    AddPart(parts, subject.substr(from, matcher.begin() - from));
    from = matcher.end();
  }
  parts.push_back(subject.substr(from));
  call.ReturnList(parts);
}

}  // namespace

void CheckRegex(std::string_view pattern) { Compile(pattern); }

bool RegexMatchesWhole(std::string_view text, std::string_view pattern) {
  CheckRegex(pattern);
  return Matcher(text, fmt::format("^(?:{})$", pattern)).Next();
}

std::string FirstGroupOfWhole(std::string_view text, std::string_view pattern) {
  Matcher matcher(text, fmt::format("^(?:{})$", pattern));
  return std::string(matcher.Next() && matcher.groups() > 0 ? matcher.Group(1) : "");
}

void AddRegexNatives(NativeFunctions& functions) {
  functions.insert(
      functions.end(),
      {
          {"regex_position",
           {kText, kText},
           kLong,
           [](NativeCall& call) {
             Matcher matcher(call);
             call.ReturnInteger(matcher.Next() ? CountCodePoints(call.Text(0).substr(0, matcher.begin())) + 1
                                               : 0);
           }},
          {"regex_first",
           {kText, kText, kLong},
           kText,
           [](NativeCall& call) {
             Matcher matcher(call);
             call.ReturnText(matcher.Next() ? matcher.Group(call.Long(2)) : "");
           }},
          {"regex_all",
           {kText, kText, kLong},
           kTexts,
           [](NativeCall& call) {
             std::vector<std::string_view> found;
             for (Matcher matcher(call); matcher.Next();) AddPart(found, matcher.Group(call.Long(2)));
             call.ReturnList(found);
           }},
          {"regex_replace", {kText, kText, kText, kLong}, kText, Replace},
          {"regex_split", {kText, kText, kLong}, kTexts, Split},
      });
}

}  // namespace lakepipe::query
