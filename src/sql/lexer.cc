#include "sql/lexer.h"

#include <algorithm>
#include <charconv>

#include "base/text.h"

namespace lakepipe::sql {
namespace {

constexpr std::string_view kSymbols[] = {"<=>", "->>", "::", "->", "=>", "<=", ">=", "<>", "!=", "==", "||"};
constexpr std::string_view kSingleSymbols = "()[],.;:+-*/%=<>&|^~!?";

// Text pasted from a page or a word processor brings these along.
bool IsWideSpace(char32_t c) {
  return c == 0xA0 || c == 0xFEFF || c == 0x3000 || c == 0x202F || c == 0x2028 ||
         (c >= 0x2000 && c <= 0x200B);
}
bool IsTypographicQuote(char32_t c) {
  return (c >= 0x2018 && c <= 0x201F) || c == 0xAB || c == 0xBB || c == 0xB4;
}
bool IsWidePunctuation(char32_t c) {
  return (c >= 0x80 && c <= 0xBF) || (c >= 0x2000 && c <= 0x2BFF) || (c >= 0x3000 && c <= 0x303F) ||
         (c >= 0xFF00 && c <= 0xFF20) || c == 0xFEFF;
}

std::optional<uint32_t> ParseDigits(std::string_view text, size_t count, int base) {
  uint32_t value = 0;
  if (text.size() < count ||
      std::from_chars(text.data(), text.data() + count, value, base).ptr != text.data() + count) {
    return std::nullopt;
  }
  return value;
}

class Lexer {
 public:
  explicit Lexer(std::string_view text) : text_(text) {}

  Token Next() {
    const bool closed = SkipSpaceAndComments();
    const size_t begin = at_;
    Token token = closed ? Read() : Unclosed("comment");
    token.span = {begin, at_};
    return token;
  }

 private:
  std::string_view rest() const { return text_.substr(at_); }
  char Peek(size_t ahead = 0) const { return at_ + ahead < text_.size() ? text_[at_ + ahead] : '\0'; }
  std::string_view Character() const { return FirstCodePoints(rest(), 1); }
  char32_t CodePoint() const { return at_ < text_.size() ? FirstCodePoint(rest()) : 0; }

  bool InWord() const {
    const char32_t c = CodePoint();
    return c < 0x80 ? IsLetter(Peek()) || IsDigit(Peek()) || c == '_' : !IsWidePunctuation(c);
  }

  Token Unclosed(std::string_view what) {
    at_ = text_.size();
    return {Token::kUnclosed, fmt::format("this {} is never closed", what)};
  }

  bool SkipSpaceAndComments() {
    while (at_ < text_.size()) {
      if (std::string_view(" \t\r\n\f\v").contains(Peek()) || IsWideSpace(CodePoint())) {
        at_ += Character().size();
      } else if (rest().starts_with("--")) {
        at_ = std::min(text_.find_first_of("\r\n", at_), text_.size());
      } else if (rest().starts_with("/*")) {
        size_t end = at_ + 2;
        for (int depth = 1; depth > 0;) {
          if (end >= text_.size()) return false;
          const std::string_view pair = text_.substr(end, 2);
          depth += pair == "/*" ? 1 : pair == "*/" ? -1 : 0;
          end += pair == "/*" || pair == "*/" ? 2 : 1;
        }
        at_ = end;
      } else {
        break;
      }
    }
    return true;
  }

  Token Read() {
    if (at_ == text_.size()) return {};
    const char c = Peek();
    if (c == '\'' || c == '"') return Quoted(Token::kString, true);
    if (c == '`') return Quoted(Token::kQuotedName, false);
    if (std::string_view("rRxX").contains(c) && (Peek(1) == '\'' || Peek(1) == '"')) {
      ++at_;
      Token token = Quoted(Token::kString, false);
      return c == 'r' || c == 'R' || token.kind != Token::kString ? token : Binary(token.text);
    }
    if (IsDigit(c) || (c == '.' && IsDigit(Peek(1)))) return Number();
    const size_t begin = at_;
    if (InWord()) {
      while (InWord()) at_ += Character().size();
      return {Token::kWord, Lower(text_.substr(begin, at_ - begin))};
    }
    const auto* symbol = std::ranges::find_if(kSymbols, [&](auto one) { return rest().starts_with(one); });
    const std::string spelling(symbol != std::end(kSymbols) ? *symbol : Character());
    const char32_t code_point = CodePoint();
    at_ += spelling.size();
    if (symbol != std::end(kSymbols) || kSingleSymbols.contains(c)) return {Token::kSymbol, spelling};
    if (IsTypographicQuote(code_point)) {
      return {Token::kInvalid, fmt::format("{} is a typographic quote; type a straight ' instead", spelling)};
    }
    return {Token::kInvalid, fmt::format("unexpected character {} (U+{:04X})", Excerpt(spelling),
                                         static_cast<uint32_t>(code_point))};
  }

  Token Number() {
    const size_t begin = at_;
    const auto digits = [&] {
      while (IsDigit(Peek())) ++at_;
    };
    digits();
    if (Peek() == '.') ++at_;
    digits();
    if ((Peek() == 'e' || Peek() == 'E') &&
        (IsDigit(Peek(1)) || ((Peek(1) == '-' || Peek(1) == '+') && IsDigit(Peek(2))))) {
      at_ += 2;
      digits();
    }
    const size_t suffix_begin = at_;
    while (InWord()) at_ += Character().size();
    const std::string spelling = Lower(text_.substr(begin, at_ - begin));
    const std::string_view suffix = std::string_view(spelling).substr(suffix_begin - begin);
    const bool typed = suffix.empty() || suffix == "bd" ||
                       (suffix.size() == 1 && std::string_view("lsydf").contains(suffix));
    if (!typed && spelling.contains('.')) return {Token::kInvalid, "this is neither a number nor a name"};
    return {typed ? Token::kNumber : Token::kWord, spelling};
  }

  Token Quoted(Token::Kind kind, bool escapes) {
    const char quote = text_[at_++];
    std::string content;
    while (at_ < text_.size()) {
      const char c = text_[at_++];
      if (c == quote && Peek() != quote) {
        if (!IsUtf8(content)) return {Token::kInvalid, "this string has an escape that is not a character"};
        return {kind, content};
      }
      if (c == quote) ++at_;
      if (c == '\\' && escapes && at_ < text_.size()) {
        Unescape(content);
      } else {
        content += c;
      }
    }
    return Unclosed(kind == Token::kString ? "string" : "name");
  }

  void Unescape(std::string& out) {
    constexpr std::string_view kLetters = "0bnrtZ";
    constexpr std::string_view kMeanings{"\0\b\n\r\t\x1A", 6};
    const char c = Peek();
    const size_t hex_digits = c == 'u' ? 4 : 8;
    if (auto code = c == 'u' || c == 'U' ? ParseDigits(rest().substr(1), hex_digits, 16) : std::nullopt) {
      at_ += 1 + hex_digits;
      const auto low = rest().starts_with("\\u") ? ParseDigits(rest().substr(2), 4, 16) : std::nullopt;
      if (*code >> 10 == 0x36 && low && *low >> 10 == 0x37) {
        code = 0x10000 + ((*code & 0x3FF) << 10) + (*low & 0x3FF);
        at_ += 6;
      }
      return AppendCodePoint(out, std::min(*code, 0x110000U));
    }
    if (const auto octal = c == '0' || c == '1' ? ParseDigits(rest(), 3, 8) : std::nullopt) {
      at_ += 3;
      return AppendCodePoint(out, *octal);
    }
    ++at_;
    if (c == '%' || c == '_') out += '\\';  // Kept for LIKE.
    out += kLetters.contains(c) ? kMeanings[kLetters.find(c)] : c;
  }

  static Token Binary(std::string hex) {
    if (hex.size() % 2 == 1) hex.insert(0, "0");
    std::string bytes;
    for (size_t i = 0; i < hex.size(); i += 2) {
      const auto byte = ParseDigits(std::string_view(hex).substr(i), 2, 16);
      if (!byte) return {Token::kInvalid, "a binary literal takes hexadecimal digits only"};
      bytes += static_cast<char>(*byte);
    }
    return {Token::kBinary, bytes};
  }

  std::string_view text_;
  size_t at_ = 0;
};

}  // namespace

std::vector<Token> Tokenize(std::string_view text) {
  if (!IsUtf8(text))
    return {{Token::kInvalid, "the text is not UTF-8; save it as UTF-8", {0, text.size()}}, {}};
  Lexer lexer(text);
  std::vector<Token> tokens;
  do {
    tokens.push_back(lexer.Next());
  } while (tokens.back().kind != Token::kEnd);
  return tokens;
}

size_t CountTokens(std::string_view text) {
  size_t count = 0;
  for (Lexer lexer(IsUtf8(text) ? text : ""); lexer.Next().kind != Token::kEnd;) ++count;
  return count;
}

bool IsReserved(std::string_view word) {
  static const Strings kReserved = SplitList(
      "and,anti,as,between,case,cross,distinct,else,end,except,false,from,full,group,having,ilike,in,inner,"
      "intersect,"
      "is,join,lateral,left,like,limit,minus,natural,not,null,on,or,order,regexp,right,rlike,select,semi,"
      "then,true,"
      "union,using,when,where,with");
  return std::ranges::binary_search(kReserved, word);
}

}  // namespace lakepipe::sql
