#include "store/stored_definition.h"

#include <nlohmann/json.hpp>
#include <set>

#include "base/json.h"
#include "base/log.h"
#include "base/secrets/sealing.h"
#include "base/text.h"
#include "sql/masking.h"

namespace lakepipe::store {
namespace {

// In every list of options, at any depth. A pipe's settings are in one too, as its query gave them.
std::set<std::string> SecretsIn(const Json& definition) {
  std::set<std::string> secrets;
  for (const auto& [name, member] : definition.items()) {
    if (!member.is_object()) continue;
    secrets.merge(SecretsIn(member));
    if (!name.ends_with("options") && name != "settings") continue;
    for (const auto& [key, value] : member.items()) {
      if (value.is_string() && sql::IsSecret(key, value.get_ref<const std::string&>()))
        secrets.insert(value.get<std::string>());
    }
  }
  return secrets;
}

bool HasSecretInQuery(const Json& definition) {
  const std::string query = definition.value(Json::json_pointer("/query/text"), "");
  return sql::MaskSecrets(query) != query;
}

}  // namespace

StoredDefinition StoredDefinition::FromRow(const Row& row) {
  const auto text = [&](size_t column) { return std::get<std::string>(row.at(column)); };
  return {text(0), text(1), text(2), text(3), text(4)};
}

std::string StoredDefinition::Label() const {
  return fmt::format("{} {}{}{}", kind, schema, schema.empty() ? "" : ".", name);
}

std::string StoredDefinition::Text() const {
  return body.starts_with(kSealedPrefix) ? Unseal(body, Label()) : body;
}

std::string StoredDefinition::SharedBody(Database* target) const {
  std::string text = Text();
  const Json definition = Json::parse(text);
  std::set<std::string> secrets = SecretsIn(definition);
  if (HasStateKey()) return !secrets.empty() || HasSecretInQuery(definition) ? Seal(text, Label()) : text;
  if (!secrets.empty() && target != nullptr) {
    for (const Row& row : target->Query(kSelectAll)) {
      for (const std::string& known : SecretsIn(Json::parse(FromRow(row).Text()))) secrets.erase(known);
    }
  }
  if (!secrets.empty()) throw NoKeyFor(Label());
  return text;
}

Error NoKeyFor(std::string_view what) {
  return Error(
             kInvalid,
             "{} has a secret written out, and there is no key to encrypt it with for the cluster's database",
             what)
      .Hint("Write secret('name') in its place, or give every node the same LAKEPIPE_STATE_KEY");
}

void SealStoredDefinitions(Database& state) {
  std::vector<StoredDefinition> changed;
  Strings in_the_clear;
  for (const Row& row : state.Query(StoredDefinition::kSelectAll)) {
    const auto stored = StoredDefinition::FromRow(row);
    const std::string text = stored.Text();
    if (HasStateKey()) {
      if (!IsSealedWithFirstKey(stored.body)) changed.push_back(stored);
    } else if (!SecretsIn(Json::parse(text)).empty()) {
      in_the_clear.push_back(stored.Label());
    }
  }
  // Only now, so that a node with the wrong key changes nothing.
  for (const StoredDefinition& stored : changed) {
    const std::string body = stored.SharedBody();
    if (body == stored.body) continue;
    state.Execute(
        "UPDATE definitions SET body = ?5 WHERE kind = ?1 AND schema_name = ?2 AND name = ?3 AND body = ?4",
        {stored.kind, stored.schema, stored.name, stored.body, body});
  }
  if (!in_the_clear.empty()) {
    LogWarning(fmt::format(
        "whoever opens the database can read the secrets of {}. Set LAKEPIPE_STATE_KEY to encrypt them",
        Excerpt(Join(in_the_clear), 1000)));
  }
}

}  // namespace lakepipe::store
