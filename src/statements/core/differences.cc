#include "statements/core/differences.h"

#include "sql/lexer.h"

namespace lakepipe::statements {

Differences& Differences::Compare(const std::string& part, bool is_same) {
  if (!is_same) parts_.push_back(part);
  return *this;
}

Differences& Differences::Compare(const store::Options& existing, const store::Options& wanted) {
  for (const auto& [key, value] : wanted) Compare(key, existing.contains(key) && existing.at(key) == value);
  for (const auto& [key, value] : existing) Compare(key, wanted.contains(key));
  return *this;
}

void Differences::Warn(Invocation& call, std::string_view kind, const sql::Create& statement) const {
  if (parts_.empty() || !statement.if_not_exists) return;
  call.warnings.push_back(
      fmt::format("{} {} already exists and stays as it is, though it differs from this statement in: {}",
                  kind, Join(statement.name.parts, "."), Excerpt(Join(parts_), 500)));
}

bool IsSameSql(std::string_view left, std::string_view right) {
  const auto same = [](const sql::Token& one, const sql::Token& other) {
    return one.kind == other.kind && one.text == other.text;
  };
  return std::ranges::equal(sql::Tokenize(left), sql::Tokenize(right), same);
}

bool AreSameColumns(const std::vector<sql::ColumnDefinition>& existing,
                    const std::vector<sql::ColumnDefinition>& wanted) {
  const auto text = [](const std::optional<sql::StoredExpr>& expr) { return expr ? expr->text : ""; };
  return std::ranges::equal(existing, wanted, [&](const auto& one, const auto& other) {
    return EqualsIgnoreCase(one.name, other.name) && one.type.ToString() == other.type.ToString() &&
           one.not_null == other.not_null && one.is_key == other.is_key && one.metadata == other.metadata &&
           IsSameSql(text(one.default_value), text(other.default_value)) &&
           IsSameSql(text(one.generated), text(other.generated));
  });
}

bool AreSameEntries(const std::vector<sql::PartitionEntry>& existing,
                    const std::vector<sql::PartitionEntry>& wanted) {
  const auto parts = [](const sql::PartitionEntry& entry) {
    return std::tie(entry.transform, entry.column, entry.width, entry.fields);
  };
  return std::ranges::equal(existing, wanted, {}, parts, parts);
}

bool Holds(Invocation& call, const std::function<bool()>& is_same) {
  const Strings warnings = call.warnings;
  bool holds = true;
  try {
    holds = is_same();
  } catch (const Error& error) {
    holds = !error.is_mistake();
  }
  call.warnings = warnings;
  return holds;
}

bool IsTakenBy(Invocation& call, std::string_view kind, const sql::Create& statement) {
  const std::string_view found =
      planning::KindOfRelation(call.environment, planning::Qualify(call.session.settings, statement.name));
  if (!found.empty() && found != kind) Differences().Compare("kind", false).Warn(call, found, statement);
  return found == kind;
}

}  // namespace lakepipe::statements
