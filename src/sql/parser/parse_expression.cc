#include <algorithm>
#include <array>
#include <functional>

#include "base/numbers.h"
#include "sql/parser/kafka_arguments.h"
#include "sql/parser/token_stream.h"
#include "sql/secret_places.h"
#include "sql/statement.h"

namespace lakepipe::sql {
namespace {

// From the loosest to the tightest.
const std::array<Strings, 6> kBinaryOperators = {{{"=", "==", "<>", "!=", "<", "<=", ">", ">=", "<=>"},
                                                  {"|"},
                                                  {"^"},
                                                  {"&"},
                                                  {"+", "-", "||"},
                                                  {"*", "/", "%", "div"}}};
constexpr size_t kArithmeticLevel = 1;

// These take a bare word such as DAY first.
bool TakesUnit(const Expr& call) {
  static const Strings kNames = SplitList("datediff,date_diff,timestampdiff,dateadd,date_add,timestampadd");
  return call.args.size() == 3 && std::ranges::contains(kNames, call.text);
}

// Elsewhere x -> 'key' is a step into JSON.
bool TakesLambda(const std::string& function) {
  static const Strings kHigherOrder = SplitList(
      "transform,filter,exists,forall,aggregate,reduce,zip_with,transform_keys,transform_values,map_filter");
  return std::ranges::contains(kHigherOrder, function);
}

Expr Text(std::string text) { return {.text = std::move(text), .type = Type::kString}; }

Expr NumberLiteral(std::string text) {
  const size_t suffix_begin = text.find_last_of("0123456789.") + 1;
  const std::string suffix = text.substr(suffix_begin);
  text.resize(suffix_begin);
  if (suffix == "f") return {.text = text, .type = Type::kFloat};
  if (suffix == "d" || (suffix.empty() && text.contains('e'))) return {.text = text, .type = Type::kDouble};
  const auto integer = ParseInteger(text);
  if (suffix != "bd" && (integer || !suffix.empty())) {
    Type type = suffix == "y"   ? Type::kTinyInt
                : suffix == "s" ? Type::kSmallInt
                : suffix == "l" ? Type::kBigInt
                                : Type::kInt;
    const Int128 limit = Int128{1} << (type.integer_bits() - 1);
    const bool fits = integer && *integer >= -limit && *integer < limit;
    if (!fits && !suffix.empty())
      throw Error(kSyntax, "{} is not a {}", Excerpt(text), Upper(type.ToString()));
    return {.text = std::to_string(*integer), .type = fits ? type : Type::kBigInt};
  }
  const size_t exponent = std::min(text.find('e'), text.size());
  const int64_t fraction = text.contains('.') ? static_cast<int64_t>(exponent - text.find('.') - 1) : 0;
  const int64_t shift =
      exponent < text.size()
          ? std::clamp<int64_t>(ParseInteger(text.substr(exponent + 1)).value_or(0), -99, 99)
          : 0;
  const int scale = static_cast<int>(std::clamp<int64_t>(fraction - shift, 0, kMaxDecimalPrecision));
  const auto unscaled = ParseDecimal(text, kMaxDecimalPrecision, scale, Rounding::kExact);
  if (!unscaled)
    throw Error(kSyntax, "a decimal has at most {} digits", kMaxDecimalPrecision)
        .Hint("Add D to make it a DOUBLE");
  const auto digits = static_cast<int>(FormatDecimal(*unscaled < 0 ? -*unscaled : *unscaled, 0).size());
  return {.text = FormatDecimal(*unscaled, scale), .type = Type::Decimal(std::max(digits, scale), scale)};
}

class ExpressionParser {
 public:
  explicit ExpressionParser(TokenStream& tokens) : tokens_(tokens) {}

  Expr Parse() {
    const TokenStream::Nesting nesting(tokens_);
    return Logical("or");
  }

 private:
  Expr Finish(Expr expr, size_t begin) {
    expr.span = tokens_.SpanFrom(begin);
    for (const Expr& arg : expr.args) expr.height = std::max(expr.height, arg.height + 1);
    tokens_.RequireDepth(expr.height);
    return expr;
  }

  template <typename... Args>
  Expr Call(std::string name, size_t begin, Args&&... args) {
    Expr call{.kind = Expr::kCall, .text = std::move(name)};
    (call.args.push_back(std::forward<Args>(args)), ...);
    return Finish(std::move(call), begin);
  }

  // AND and OR take any number of operands, so that a long list of conditions is not a deep tree.
  Expr Logical(const std::string& word) {
    const size_t begin = tokens_.position();
    Expr chain{.kind = Expr::kCall, .text = word};
    do {
      chain.args.push_back(word == "or" ? Logical("and") : Negation());
    } while (tokens_.Accept(word));
    return chain.args.size() == 1 ? std::move(chain.args[0]) : Finish(std::move(chain), begin);
  }

  Expr Negation() {
    const size_t begin = tokens_.position();
    if (!tokens_.Accept("not") && !tokens_.Accept("!")) return Predicate();
    const TokenStream::Nesting nesting(tokens_);
    return Call("not", begin, Negation());
  }

  Expr Predicate() {
    const size_t begin = tokens_.position();
    Expr left = Binary(0);
    const bool is = tokens_.Accept("is");
    const bool negated = tokens_.Accept("not");
    if (is) {
      left = IsTest(std::move(left), begin);
    } else if (tokens_.Accept("between")) {
      Expr low = Binary(kArithmeticLevel);
      tokens_.Expect("and");
      left = Call("between", begin, std::move(left), std::move(low), Binary(kArithmeticLevel));
    } else if (tokens_.Accept("in")) {
      left = In(std::move(left), begin);
    } else if (tokens_.At("like") || tokens_.At("ilike") || tokens_.At("rlike") || tokens_.At("regexp")) {
      const std::string name = tokens_.Take().text;
      left = Call(name, begin, std::move(left), Binary(kArithmeticLevel));
      if (tokens_.Accept("escape")) left.args.push_back(Text(tokens_.ExpectString()));
    } else if (negated) {
      tokens_.Fail("BETWEEN, IN, LIKE or RLIKE");
    }
    return negated ? Call("not", begin, std::move(left)) : left;
  }

  Expr IsTest(Expr left, size_t begin) {
    if (tokens_.Accept("null") || tokens_.Accept("unknown")) return Call("isnull", begin, std::move(left));
    if (tokens_.At("true") || tokens_.At("false")) return Call("<=>", begin, std::move(left), Primary());
    if (!tokens_.Accept("distinct from")) tokens_.Fail("NULL, TRUE, FALSE or DISTINCT FROM");
    return Call("not", begin, Call("<=>", begin, std::move(left), Binary(kArithmeticLevel)));
  }

  Expr In(Expr left, size_t begin) {
    tokens_.Expect("(");
    Expr in = Call("in", begin, std::move(left));
    if (AtQuery(tokens_)) {
      in.kind = Expr::kSubquery;
      in.query = ReadQuery(tokens_);
    } else {
      do {
        in.args.push_back(Parse());
      } while (tokens_.Accept(","));
    }
    tokens_.Expect(")");
    return Finish(std::move(in), begin);
  }

  Expr Binary(size_t level) {
    if (level == kBinaryOperators.size()) return Unary();
    const size_t begin = tokens_.position();
    Expr left = Binary(level + 1);
    while (std::ranges::any_of(kBinaryOperators[level],
                               [&](const std::string& one) { return tokens_.Peek().Is(one); })) {
      const std::string name = tokens_.Take().text;
      left = Call(name == "=="   ? "="
                  : name == "!=" ? "<>"
                  : name == "||" ? "concat"
                                 : name,
                  begin, std::move(left), Binary(level + 1));
    }
    return left;
  }

  Expr Unary() {
    const size_t begin = tokens_.position();
    const bool negative_number = tokens_.At("-") && tokens_.Peek(1).kind == Token::kNumber;
    if (negative_number || !(tokens_.At("-") || tokens_.At("+") || tokens_.At("~"))) return Postfix();
    const TokenStream::Nesting nesting(tokens_);
    const std::string sign = tokens_.Take().text;
    return Call(sign == "-" ? "negative" : sign == "+" ? "positive" : sign, begin, Unary());
  }

  Expr Postfix() {
    const size_t begin = tokens_.position();
    Expr expr = Finish(Primary(), begin);
    while (true) {
      if (tokens_.Accept("[")) {
        Expr index = Parse();
        tokens_.Expect("]");
        expr = Call("[]", begin, std::move(expr), std::move(index));
      } else if (tokens_.Accept(". *")) {
        return Finish(Star({std::move(expr)}), begin);
      } else if (tokens_.Accept(".")) {
        expr = Call(tokens_.ExpectNameAsWritten(), begin, std::move(expr));
        expr.kind = Expr::kField;
      } else if (tokens_.Accept("::")) {
        expr = Cast("cast", std::move(expr), ReadType(tokens_), begin);
      } else if (tokens_.At(":") && (tokens_.AtName(1) || tokens_.Peek(1).Is("[")) && tokens_.Accept(":")) {
        expr = Call(":", begin, std::move(expr), FirstJsonStep());
      } else if (tokens_.At("->") || tokens_.At("->>")) {
        const std::string arrow = tokens_.Take().text;
        const size_t key_begin = tokens_.position();
        expr = Call(arrow, begin, std::move(expr), Finish(Primary(), key_begin));
      } else {
        return expr;
      }
    }
  }

  // Of j:a.b, j:['a b'] or j:[0]. The steps after it are ordinary ones.
  Expr FirstJsonStep() {
    const size_t begin = tokens_.position();
    if (!tokens_.Accept("[")) return Finish(Text(tokens_.ExpectNameAsWritten()), begin);
    Expr step = Parse();
    tokens_.Expect("]");
    return step;
  }

  Expr Cast(std::string name, Expr operand, Type type, size_t begin) {
    Expr cast = Call(std::move(name), begin, std::move(operand));
    cast.kind = Expr::kCast;
    cast.type = std::move(type);
    return cast;
  }

  Expr Star(std::vector<Expr> owner) {
    Expr star{.kind = Expr::kStar, .args = std::move(owner)};
    if (tokens_.At("except (") && !AtQuery(tokens_, 2) && tokens_.Accept("except"))
      star.names = tokens_.ExpectNameList();
    return star;
  }

  Expr Primary() {
    const size_t begin = tokens_.position();
    const Token& token = tokens_.Peek();
    if (token.kind == Token::kNumber || (token.Is("-") && tokens_.Peek(1).kind == Token::kNumber)) {
      const std::string sign = tokens_.Accept("-") ? "-" : "";
      return Located(token.span, [&] { return NumberLiteral(sign + tokens_.Take().text); });
    }
    if (token.kind == Token::kString) {
      std::string text;
      while (tokens_.Peek().kind == Token::kString) text += tokens_.Take().text;
      return Text(std::move(text));
    }
    if (token.kind == Token::kBinary) return {.text = tokens_.Take().text, .type = Type::kBinary};
    if (tokens_.Accept("null")) return {};
    if (token.Is("true") || token.Is("false")) return {.text = tokens_.Take().text, .type = Type::kBoolean};
    if (tokens_.Accept("*")) return Star({});
    if (tokens_.Accept("(")) return Parenthesized();
    if (tokens_.Accept("case")) return Case();
    if (token.Is("exists") && tokens_.Peek(1).Is("(") && AtQuery(tokens_, 2) && tokens_.Accept("exists ("))
      return Subquery("exists");
    if (token.Is("interval") && AtIntervalValue() && tokens_.Accept("interval")) return ReadInterval(tokens_);
    const bool typed = token.Is("date") || token.Is("time") || token.Is("json") ||
                       (token.kind == Token::kWord && token.text.starts_with("timestamp"));
    if (typed && tokens_.Peek(1).kind == Token::kString) {
      Type type = ReadType(tokens_);
      Expr text = Text(tokens_.Take().text);
      if (type.kind == Type::kJson) return Call("parse_json", begin, std::move(text));
      return Cast("cast", std::move(text), std::move(type), begin);
    }
    const bool call = tokens_.Peek(1).Is("(");
    const bool function_word =
        token.Is("left") || token.Is("right") || token.text.ends_with("like") || token.Is("regexp");
    if (token.kind == Token::kWord && IsReserved(token.text) && !(call && function_word))
      tokens_.Fail("an expression");
    std::string name = tokens_.ExpectName("an expression");
    if (tokens_.Accept("(")) return Function(std::move(name), begin);
    return {.kind = Expr::kColumn, .text = std::move(name)};
  }

  bool AtIntervalValue() const {
    const bool sign = tokens_.Peek(1).Is("-") || tokens_.Peek(1).Is("+");
    const Token::Kind kind = tokens_.Peek(sign ? 2 : 1).kind;
    return (kind == Token::kNumber || kind == Token::kString) && (!sign || tokens_.AtName(3));
  }

  Expr Subquery(std::string form) {
    Expr subquery{.kind = Expr::kSubquery, .text = std::move(form), .query = ReadQuery(tokens_)};
    tokens_.Expect(")");
    return subquery;
  }

  Expr Parenthesized() {
    if (AtQuery(tokens_)) return Subquery("scalar");
    Expr row{.kind = Expr::kCall, .text = "struct"};
    do {
      row.args.push_back(Parse());
    } while (tokens_.Accept(","));
    tokens_.Expect(")");
    return row.args.size() == 1 ? std::move(row.args[0]) : std::move(row);
  }

  // The arguments are condition, result, ..., and the ELSE result last.
  Expr Case() {
    Expr expr{.kind = Expr::kCall, .text = tokens_.At("when") ? "case-when" : "case-of"};
    if (!tokens_.At("when")) expr.args.push_back(Parse());
    do {
      tokens_.Expect("when");
      expr.args.push_back(Parse());
      tokens_.Expect("then");
      expr.args.push_back(Parse());
    } while (tokens_.At("when"));
    expr.args.push_back(tokens_.Accept("else") ? Parse() : Expr());
    tokens_.Expect("end");
    return expr;
  }

  Expr Function(std::string name, size_t begin) {
    if (name == "cast" || name == "try_cast") {
      Expr operand = Parse();
      tokens_.Expect("as");
      Type type = ReadType(tokens_);
      tokens_.Expect(")");
      return Cast(std::move(name), std::move(operand), std::move(type), begin);
    }
    Expr call{.kind = Expr::kCall, .text = std::move(name)};
    call.distinct = tokens_.Accept("distinct");
    if (!tokens_.At(")") && !KeywordArguments(call)) {
      do {
        if (call.text == "read_kafka") call.names.push_back(ArgumentName());
        call.args.push_back(!call.args.empty() && TakesLambda(call.text) ? Lambda() : Parse());
        if (call.text != "struct") continue;
        call.names.push_back(tokens_.Accept("as") ? tokens_.ExpectNameAsWritten() : "");
      } while (tokens_.Accept(",") || AcceptSeparatorWord(call.text));
    }
    if (call.text == "read_kafka" && std::ranges::any_of(call.names, std::not_fn(&std::string::empty)))
      PlaceKafkaArguments(call);
    if (TakesUnit(call) && call.args[0].kind == Expr::kColumn) call.args[0] = Text(call.args[0].text);
    for (const Span& secret : SecretsOfCall(call)) tokens_.NoteSecret(secret);
    call.ignore_nulls = tokens_.Accept("ignore nulls");
    tokens_.Expect(")");
    if (tokens_.Accept("filter ( where")) {
      call.filter = std::make_shared<Expr>(Parse());
      tokens_.Expect(")");
    }
    if (!tokens_.Accept("respect nulls")) call.ignore_nulls |= tokens_.Accept("ignore nulls");
    if (tokens_.Accept("over (")) call.window = std::make_shared<Window>(Over());
    return call;
  }

  // Empty if the argument goes by position.
  std::string ArgumentName() {
    if (!tokens_.AtName() || !tokens_.Peek(1).Is("=>")) return "";
    std::string name = tokens_.ExpectName();
    tokens_.Take();
    return name;
  }

  bool AcceptSeparatorWord(const std::string& function) {
    return (function.starts_with("substr") || function == "overlay") &&
           (tokens_.Accept("from") || tokens_.Accept("for") || tokens_.Accept("placing"));
  }

  // The standard's forms that have words in place of commas.
  bool KeywordArguments(Expr& call) {
    if (call.text == "extract") {
      if (!tokens_.AtName() && tokens_.Peek().kind != Token::kString) tokens_.Fail("a field, such as YEAR");
      call.args.push_back(Text(tokens_.Take().text));
      tokens_.Expect("from");
      call.args.push_back(Parse());
    } else if (call.text == "position") {
      call.args.push_back(Binary(kArithmeticLevel));
      while (tokens_.Accept("in") || tokens_.Accept(",")) call.args.push_back(Parse());
    } else if (call.text == "trim") {
      const bool side = !tokens_.Peek(1).Is(")") && !tokens_.Peek(1).Is(",");
      if (side && tokens_.Accept("leading")) call.text = "ltrim";
      if (side && tokens_.Accept("trailing")) call.text = "rtrim";
      if (side) tokens_.Accept("both");
      if (!tokens_.At("from")) call.args.push_back(Parse());
      if (tokens_.Accept("from") || tokens_.Accept(",")) call.args.push_back(Parse());
    }
    return !call.args.empty();
  }

  // Gives an ordinary expression where there is no lambda.
  Expr Lambda() {
    const size_t begin = tokens_.position();
    size_t last_name = tokens_.At("(") ? 1 : 0;
    while (last_name > 0 && tokens_.AtName(last_name) && tokens_.Peek(last_name + 1).Is(",")) last_name += 2;
    if (!tokens_.AtName(last_name) || !tokens_.Peek(last_name + (last_name > 0 ? 2 : 1)).Is("->"))
      return Parse();
    Expr lambda{.kind = Expr::kLambda,
                .names = last_name > 0 ? tokens_.ExpectNameList() : Strings{tokens_.ExpectName()}};
    tokens_.Expect("->");
    lambda.args.push_back(Parse());
    return Finish(std::move(lambda), begin);
  }

  Window::Bound FrameBound() {
    if (tokens_.Accept("current row")) return {};
    Window::Bound bound;
    if (!tokens_.Accept("unbounded")) bound.distance = Binary(kArithmeticLevel);
    bound.kind = tokens_.Accept("preceding") ? Window::Bound::kPreceding : Window::Bound::kFollowing;
    if (bound.kind == Window::Bound::kFollowing) tokens_.Expect("following");
    return bound;
  }

  Window Over() {
    Window window;
    if (tokens_.Accept("partition by")) {
      do {
        window.partition_by.push_back(Parse());
      } while (tokens_.Accept(","));
    }
    if (tokens_.Accept("order by")) window.order_by = ReadSortKeys(tokens_);
    if (tokens_.At("rows") || tokens_.At("range")) {
      Window::Frame& frame = window.frame.emplace();
      frame.rows = tokens_.Take().Is("rows");
      const bool between = tokens_.Accept("between");
      frame.from = FrameBound();
      if (between) {
        tokens_.Expect("and");
        frame.to = FrameBound();
      }
    }
    tokens_.Expect(")");
    return window;
  }

  TokenStream& tokens_;
};

}  // namespace

Expr ReadExpression(TokenStream& tokens) { return ExpressionParser(tokens).Parse(); }

std::vector<SortKey> ReadSortKeys(TokenStream& tokens) {
  std::vector<SortKey> keys;
  do {
    SortKey& key = keys.emplace_back(ReadExpression(tokens));
    key.descending = !tokens.Accept("asc") && tokens.Accept("desc");
    key.nulls_first = tokens.Accept("nulls first") || (!tokens.Accept("nulls last") && !key.descending);
  } while (tokens.Accept(","));
  return keys;
}

Expr ParseExpression(std::string_view text) {
  TokenStream tokens(text);
  Expr expr = ReadExpression(tokens);
  tokens.ExpectEnd();
  return expr;
}

}  // namespace lakepipe::sql
