#include "query/native/number_format.h"

#include <algorithm>
#include <ranges>

#include "base/error.h"
#include "base/text.h"
#include "query/native/native.h"

namespace lakepipe::query {
namespace {

bool TakePrefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

bool TakeSuffix(std::string_view& text, std::string_view suffix) {
  if (!text.ends_with(suffix)) return false;
  text.remove_suffix(suffix.size());
  return true;
}

// Moves what comes before a number, such as its sign, up to its first character.
std::string AfterPadding(std::string text, std::string_view mark) {
  return text.insert(std::min(text.find_first_not_of(' '), text.size()), mark);
}

}  // namespace

NumberFormat::NumberFormat(std::string_view format) {
  const std::string upper = Upper(format);
  std::string_view rest = upper;
  dollar_is_first_ = TakePrefix(rest, "$");
  sign_ = TakePrefix(rest, "S") ? Sign::kPlusOrMinus : TakePrefix(rest, "MI") ? Sign::kMinus : Sign::kNone;
  has_dollar_ = dollar_is_first_ || TakePrefix(rest, "$");
  if (sign_ == Sign::kNone) {
    sign_ = TakeSuffix(rest, "S")    ? Sign::kPlusOrMinus
            : TakeSuffix(rest, "MI") ? Sign::kMinus
            : TakeSuffix(rest, "PR") ? Sign::kBrackets
                                     : Sign::kNone;
    sign_is_last_ = true;
  }
  ReadDigits(ReplaceAll(ReplaceAll(rest, "G", ","), "D", "."));
  const bool has_stray_comma = whole_.starts_with(',') || whole_.ends_with(',') || whole_.contains(",,");
  if (precision_ == 0 || precision_ > kMaxDecimalPrecision || has_stray_comma ||
      whole_.find_first_not_of("09,") != std::string::npos ||
      fraction_.find_first_not_of("09") != std::string::npos) {
    throw Error(kInvalid, "'{}' is not a number format", Excerpt(format))
        .Hint(
            "It has 1 to {} of the digits 0 and 9, with , . $ and one of S, MI and PR, as in 'S$999,990.00'",
            kMaxDecimalPrecision);
  }
}

void NumberFormat::ReadDigits(std::string_view digits) {
  has_point_ = digits.contains('.');
  whole_ = digits.substr(0, digits.find('.'));
  fraction_ = has_point_ ? digits.substr(whole_.size() + 1) : "";
  precision_ = static_cast<int>(std::ranges::count_if(digits, IsDigit));
}

std::string NumberFormat::FormatWhole(std::string_view digits) const {
  const auto places = static_cast<size_t>(std::ranges::count_if(whole_, IsDigit));
  std::string filled = digits.size() > places
                           ? std::string(places, '#')
                           : std::string(places - digits.size(), ' ') + std::string(digits);
  std::string text;
  // A group of digits that starts with 0 is padded with zeros.
  char padding = ' ';
  for (size_t i = 0, next = 0; i < whole_.size(); ++i) {
    if (whole_[i] == ',') {
      text += text.back() == ' ' ? ' ' : ',';
      continue;
    }
    if (i == 0 || whole_[i - 1] == ',') padding = whole_[i] == '0' ? '0' : ' ';
    text += filled[next] == ' ' ? padding : filled[next];
    ++next;
  }
  return text;
}

std::string NumberFormat::Format(std::string_view decimal) const {
  const bool is_negative = TakePrefix(decimal, "-");
  std::string_view whole = decimal.substr(0, decimal.find('.'));
  std::string_view fraction = decimal.substr(std::min(whole.size() + 1, decimal.size()));
  while (TakeSuffix(fraction, "0")) {
  }
  if (whole == "0") whole = "";
  const bool fits =
      fraction.size() <= fraction_.size() && std::cmp_less_equal(whole.size(), precision_ - scale());
  std::string text = FormatWhole(fits ? whole : std::string(precision_ + 1, '#'));
  const bool has_leading_mark = (sign_ == Sign::kPlusOrMinus && !sign_is_last_) ||
                                (is_negative && sign_ == Sign::kBrackets) ||
                                (is_negative && sign_ == Sign::kMinus && !sign_is_last_);
  if (has_point_ && !has_leading_mark && text.ends_with(' ')) text.back() = '0';
  if (has_point_)
    text += fraction_.empty() ? " "
                              : "." + (fits ? fmt::format("{:0<{}}", fraction, fraction_.size())
                                            : std::string(fraction_.size(), '#'));
  if (sign_ == Sign::kBrackets && is_negative) text = AfterPadding(text, "<") + ">";
  if (sign_ == Sign::kBrackets && !is_negative) text += "  ";
  const std::string mark = sign_ == Sign::kPlusOrMinus ? (is_negative ? "-" : "+")
                           : sign_ == Sign::kMinus     ? (is_negative ? "-" : " ")
                                                       : "";
  if (sign_is_last_) text.insert(text.find_last_not_of(' ') + 1, mark);
  if (has_dollar_ && !dollar_is_first_) text.insert(0, "$");
  if (!sign_is_last_) text = AfterPadding(text, mark);
  return dollar_is_first_ ? "$" + text : text;
}

bool NumberFormat::MatchesWhole(std::string_view text) const {
  const auto groups = [](std::string_view digits) {
    return digits | std::views::split(',') | std::ranges::to<Strings>();
  };
  const Strings wanted = groups(whole_);
  const Strings found = groups(text);
  if (found.size() > wanted.size() || text.find_first_not_of("0123456789,") != std::string_view::npos)
    return false;
  for (size_t from_end = 1; from_end <= wanted.size(); ++from_end) {
    const std::string& group = wanted[wanted.size() - from_end];
    const size_t length = from_end <= found.size() ? found[found.size() - from_end].size() : 0;
    if (group.starts_with('0') ? length != group.size() : length > group.size()) return false;
  }
  return true;
}

std::optional<std::string> NumberFormat::Parse(std::string_view text) const {
  const std::string compact = ReplaceAll(Trim(text), " ", "");
  text = compact;
  const auto take_sign = [&](std::string_view mark) {
    return sign_is_last_ ? TakeSuffix(text, mark) : TakePrefix(text, mark);
  };
  bool is_negative =
      sign_ == Sign::kBrackets && text.starts_with('<') && TakeSuffix(text, ">") && TakePrefix(text, "<");
  if (dollar_is_first_ && !TakePrefix(text, "$")) return std::nullopt;
  if (sign_ == Sign::kPlusOrMinus || sign_ == Sign::kMinus) is_negative = take_sign("-");
  if (sign_ == Sign::kPlusOrMinus && !is_negative) take_sign("+");
  if (has_dollar_ && !dollar_is_first_ && !TakePrefix(text, "$")) return std::nullopt;
  const std::string_view whole = text.substr(0, has_point_ ? text.find('.') : text.size());
  const std::string_view fraction = text.substr(std::min(whole.size() + 1, text.size()));
  if (std::ranges::none_of(text, IsDigit) || !MatchesWhole(whole) || fraction.size() > fraction_.size() ||
      !std::ranges::all_of(fraction, IsDigit))
    return std::nullopt;
  return fmt::format("{}0{}.{}0", is_negative ? "-" : "", ReplaceAll(whole, ",", ""), fraction);
}

void AddNumberFormatNatives(NativeFunctions& functions) {
  functions.push_back({"format_decimal", {kText, kText}, kText, [](NativeCall& call) {
                         call.ReturnText(NumberFormat(call.Text(1)).Format(call.Text(0)));
                       }});
  functions.push_back({"parse_formatted", {kText, kText}, kText, [](NativeCall& call) {
                         if (const auto number = NumberFormat(call.Text(1)).Parse(call.Text(0)))
                           return call.ReturnText(*number);
                         call.Fail(fmt::format("'{}' does not match the number format '{}'",
                                               Excerpt(call.Text(0)), Excerpt(call.Text(1))));
                       }});
}

}  // namespace lakepipe::query
