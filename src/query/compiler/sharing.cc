// Computes a value once where a function's SQL needs it several times.

#include "query/compiler/binder.h"

namespace lakepipe::query {
namespace {

// A short expression is quicker to compute again than to share.
constexpr size_t kLongestRepeated = 1000;

// DuckDB takes neither a subquery nor a window function there.
bool FitsInLambda(const std::string& sql) { return !sql.contains("(SELECT ") && !sql.contains(" OVER ("); }

}  // namespace

bool IsRepeatable(const Value& value) {
  if (value.literal) return true;
  return value.sql.size() <= kLongestRepeated && !value.sql.contains("random()") &&
         !value.sql.contains("uuid()");
}

Value Binder::Once(const Value& value, const std::function<Value(const Value&)>& body) {
  if (IsRepeatable(value)) return body(value);
  const Override deeper(shared_depth_, shared_depth_ + 1);
  // No literal holds a control character. The prefix is what MayFail() looks for.
  const std::string variable = fmt::format("{}shared{}", MayFail(value) ? "lp_" : "", shared_depth_);
  Value placeholder = value;
  placeholder.sql = "\1" + variable + "\1";
  Value result = body(placeholder);

  const bool is_repeated = result.sql.find(placeholder.sql) != result.sql.rfind(placeholder.sql);
  if (is_repeated && FitsInLambda(result.sql)) {
    result.sql = fmt::format("list_transform([{}], lambda {}: {})[1]", value.sql, variable,
                             ReplaceAll(result.sql, placeholder.sql, variable));
  } else {
    result.sql = ReplaceAll(result.sql, placeholder.sql, value.sql);
  }
  return result;
}

}  // namespace lakepipe::query
