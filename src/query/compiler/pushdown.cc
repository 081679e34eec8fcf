#include <algorithm>

#include "query/compiler/binder.h"

namespace lakepipe::query {
namespace {

using sql::Expr;

constexpr size_t kMostPushedConstants = 5000;

Filter Negated(Filter filter) { return {Filter::kNot, {std::move(filter)}}; }

// Says what it can of a condition in terms of one source's columns.
class FilterWriter {
 public:
  FilterWriter(Compilation& compilation, const Scope& scope, size_t source)
      : compilation_(compilation), binder_(compilation, scope), source_(source) {}

  bool has_tests() const { return has_tests_; }

  Filter Write(const Expr& expr) {
    if (expr.kind != Expr::kCall)
      return Compare(Filter::kIn, expr, {{{.text = "true", .type = Type::kBoolean}}});
    const std::string& name = expr.text;
    const std::span<const Expr> args = expr.args;
    if (name == "and" || name == "or" || name == "not") {
      Filter filter{name == "and" ? Filter::kAnd : name == "or" ? Filter::kOr : Filter::kNot};
      for (const Expr& arg : args) filter.operands.push_back(Write(arg));
      return filter;
    }
    if (name == "isnull") return Compare(Filter::kIsNull, args[0], {});
    if (name == "isnotnull") return Negated(Compare(Filter::kIsNull, args[0], {}));
    if (name == "in") return Compare(Filter::kIn, args[0], args.subspan(1));
    if (name == "between")
      return {Filter::kAnd, {Binary(">=", args[0], args[1]), Binary("<=", args[0], args[2])}};
    if (args.size() != 2) return {};
    if (name == "startswith") return Compare(Filter::kStartsWith, args[0], args.subspan(1));
    return name == "like" ? Like(args[0], args[1]) : Binary(name, args[0], args[1]);
  }

 private:
  // The column that an expression gives, perhaps as its date.
  struct Subject {
    std::vector<int> path;
    Value value;
    Type column_type;
  };

  std::optional<Subject> SubjectOf(const Expr& expr) {
    const bool is_date = expr.kind == Expr::kCast ? expr.type.kind == Type::kDate
                                                  : expr.kind == Expr::kCall && expr.args.size() == 1 &&
                                                        (expr.text == "date" || expr.text == "to_date");
    const Expr& name = is_date ? expr.args[0] : expr;
    if (name.kind != Expr::kColumn && name.kind != Expr::kField) return std::nullopt;
    const Value value = binder_.Bind(name);
    const auto column = compilation_.SourceOf(value.sql);
    if (!column || column->source != source_ || (is_date && !value.type.is_datetime())) return std::nullopt;
    return Subject{column->path, is_date ? binder_.Cast(value, Type::kDate) : value, value.type};
  }

  static bool HasSubquery(const Expr& expr) {
    return expr.query || std::ranges::any_of(expr.args, HasSubquery);
  }

  Filter Compare(Filter::Kind kind, const Expr& left, std::span<const Expr> constants) {
    if (HasSubquery(left) || std::ranges::any_of(constants, HasSubquery)) return {};
    const auto subject = SubjectOf(left);
    if (!subject || (constants_ += constants.size()) > kMostPushedConstants) return {};
    Values values = {subject->value};
    for (const Expr& constant : constants) {
      if (!values.emplace_back(binder_.Bind(constant)).constant) return {};
    }
    // JSON is compared by the value that it spells, and stored as that spelling.
    if (kind != Filter::kIsNull && subject->column_type.kind == Type::kJson) return {};
    const bool is_text =
        std::ranges::all_of(values, [](const Value& value) { return value.type.kind == Type::kString; });
    if (kind == Filter::kStartsWith && !is_text) return {};
    binder_.MatchSpellings(values);
    Filter filter{.kind = kind, .path = subject->path, .type = binder_.Unify(values)};
    // A date that is compared with a time has been cut first.
    if (subject->value.type != subject->column_type && filter.type.kind != Type::kDate) return {};
    filter.is_zoned = !TimeZone::Named(compilation_.settings.time_zone).is_utc();
    for (const Value& value : values | std::views::drop(1)) filter.constants.push_back(value.sql);
    has_tests_ = true;
    return filter;
  }

  Filter Binary(const std::string& name, const Expr& left, const Expr& right) {
    const auto either_way = [&](Filter::Kind kind, Filter::Kind mirrored) {
      Filter filter = Compare(kind, left, {&right, 1});
      return filter.kind != Filter::kUnknown ? filter : Compare(mirrored, right, {&left, 1});
    };
    if (name == "=") return either_way(Filter::kIn, Filter::kIn);
    if (name == "<") return either_way(Filter::kLess, Filter::kGreater);
    if (name == ">") return either_way(Filter::kGreater, Filter::kLess);
    if (name == "<>") return Negated(Binary("=", left, right));
    if (name == "<=") return Negated(Binary(">", left, right));
    if (name == ">=") return Negated(Binary("<", left, right));
    if (name != "<=>" || right.kind != Expr::kLiteral) return {};
    const Filter is_null = Compare(Filter::kIsNull, left, {});
    return right.type.kind == Type::kNull
               ? is_null
               : Filter{Filter::kAnd, {Negated(is_null), Binary("=", left, right)}};
  }

  Filter Like(const Expr& text, const Expr& pattern) {
    if (pattern.kind != Expr::kLiteral || pattern.type.kind != Type::kString) return {};
    Expr prefix = pattern;
    prefix.text.resize(std::min(prefix.text.find_first_of("%_\\"), prefix.text.size()));
    Filter starts = Compare(Filter::kStartsWith, text, {&prefix, 1});
    return pattern.text == prefix.text + "%" ? starts : Filter{Filter::kAnd, {std::move(starts), {}}};
  }

  Compilation& compilation_;
  Binder binder_;
  size_t source_;
  size_t constants_ = 0;
  bool has_tests_ = false;
};

}  // namespace

void PushDown(Compilation& compilation, const Expr& condition, const Scope& scope,
              const std::set<size_t>& sources) {
  for (const size_t index : sources) {
    FilterWriter writer(compilation, scope, index);
    const Filter filter = writer.Write(condition);
    std::shared_ptr<Source>& source = compilation.plan.sources[index];
    if (auto narrowed = writer.has_tests() ? source->Where(filter) : nullptr) source = std::move(narrowed);
  }
}

}  // namespace lakepipe::query
