#include "statements/core/receipt.h"

#include <nlohmann/json.hpp>

#include "base/clock.h"
#include "base/ids.h"
#include "sql/masking.h"

namespace lakepipe::statements {
namespace {

constexpr int kFormatVersion = 1;
constexpr const char* kProperty = "lakepipe.receipts";
// Other servers that write the table leave receipts whose fate is not known here.
constexpr size_t kMostInTable = 100;

Json Encode(const Result& result) {
  Json columns = Json::array();
  for (const query::Column& column : result.columns)
    columns.push_back({{"name", column.name}, {"type", column.type.ToString()}});
  return {{"version", kFormatVersion},
          {"columns", columns},
          {"rows", result.rows ? result.rows->Parse() : Json()},
          {"warnings", result.warnings},
          {"resource_id", result.resource_id}};
}

Result Decode(const Json& json) {
  Result result{.warnings = json.at("warnings"), .resource_id = json.at("resource_id")};
  for (const Json& column : json.at("columns"))
    result.columns.push_back({column.at("name"), sql::ParseType(column.at("type").get<std::string>())});
  if (!json.at("rows").is_null()) result.rows = std::make_shared<const query::ResultRows>(json["rows"]);
  return result;
}

std::string Dump(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

// The history has the rest of the statement, so others who open the database could test guesses at a password
// against a digest that covered it.
std::string Comparable(const Database& state, std::string_view statement) {
  return state.is_shared() ? sql::MaskSecrets(statement) : std::string(statement);
}

Json EntriesIn(const iceberg::Table* table) {
  const Json entries =
      Json::parse(table != nullptr ? table->metadata->Property(kProperty) : "", nullptr, false);
  return entries.is_array() ? entries : Json::array();
}

}  // namespace

Receipt::Receipt(Database& state, store::Receipts& receipts, const Request& request)
    : state_(state),
      receipts_(receipts),
      statement_(Trim(request.sql)),
      identity_lock_(state, "request " + Dump({request.user, request.session_id, request.operation_id})) {
  if (request.operation_id.empty()) return;
  const store::Identity identity{request.user, request.session_id, request.operation_id};
  const std::string id = NewUuid();
  held_ = std::unique_lock(identity_lock_);
  receipt_ = receipts.Find(identity).value_or(
      store::Receipt{identity, id, Digest(id + Comparable(state, statement_)), "", "", NowMillis()});
  earlier_note_ = receipt_.note;
}

void Receipt::RequireSameStatement() const {
  const auto is_of = [&](const std::string& text) { return receipt_.digest == Digest(receipt_.id + text); };
  // The receipt may be from before the state moved into a cluster, or out of one.
  if (!active() || is_of(std::string(statement_)) || is_of(sql::MaskSecrets(statement_))) return;
  throw Error(kAlreadyExists, "the operation id '{}' was already used in this session, for different content",
              Excerpt(receipt_.identity.operation_id))
      .Hint("Retry with the same request, or give a new request a new operation id");
}

std::optional<Result> Receipt::outcome() const {
  return receipt_.outcome.empty() ? std::nullopt : std::optional(Decode(Json::parse(receipt_.outcome)));
}

void Receipt::Seal(const std::function<void()>& change, const Result& result) {
  store::Receipt sealed = receipt_;
  sealed.outcome = Dump(Encode(result));
  state_.Transaction([&] {
    change();
    if (active()) receipts_.Put(sealed);
  });
  receipt_ = std::move(sealed);
}

void Receipt::Finish(Result& result) {
  if (const auto sealed = outcome()) result.resource_id = sealed->resource_id;
  if (active() && receipt_.outcome != Dump(Encode(result))) Seal([] {}, result);
}

void Receipt::Begin(const std::string& note) {
  if (!active() || receipt_.note == note) return;
  receipt_.note = note;
  state_.Transaction([&] { receipts_.Put(receipt_); });
}

void Receipt::AddTo(const iceberg::Table* head, iceberg::Properties& properties, const Result& result) {
  if (!active()) return;
  if (receipt_.note.empty()) Begin();
  // A property outlives the expiry of snapshots. It keeps each id until the store has the outcome.
  Json entries = Json::array();
  for (const Json& entry : EntriesIn(head)) {
    if (entry.at("id") == receipt_.id)
      throw Error(kFenced, "an earlier attempt at this request has just landed")
          .Hint("Retry it to get its answer");
    if (entry.at("created_ms") >= store::OldestReceiptMillis() && !receipts_.IsSettled(entry.at("id")))
      entries.push_back(entry);
  }
  if (entries.size() >= kMostInTable) entries.erase(0);
  entries.push_back({{"id", receipt_.id}, {"created_ms", receipt_.created_ms}, {"outcome", Encode(result)}});
  properties[kProperty] = Dump(entries);
}

std::optional<Result> Receipt::FindIn(const iceberg::Table& table) const {
  if (earlier_note_.empty()) return std::nullopt;
  for (const Json& entry : EntriesIn(&table)) {
    if (entry.at("id") == receipt_.id) return Decode(entry.at("outcome"));
  }
  return std::nullopt;
}

}  // namespace lakepipe::statements
