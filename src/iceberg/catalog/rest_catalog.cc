#include <thread>

#include "base/ids.h"
#include "base/numbers.h"
#include "iceberg/catalog/catalog.h"
#include "iceberg/catalog/commit_fate.h"
#include "iceberg/catalog/commit_request.h"
#include "iceberg/catalog/hidden_tables.h"
#include "iceberg/catalog/rest_client.h"
#include "iceberg/catalog/table_folder.h"
#include "iceberg/io/object_uri.h"
#include "iceberg/stores/storage.h"

namespace lakepipe::iceberg {
namespace {

constexpr int kSendAttempts = 3;

// S3 Tables vends nothing, so its files are reached as its catalog is.
void DefaultToSigningKeys(Properties& settings) {
  if (settings.contains("rest.signing-region"))
    settings.try_emplace("client.region", settings["rest.signing-region"]);
  if (settings.contains("s3.access-key-id")) return;
  for (const std::string part : {"access-key-id", "secret-access-key", "session-token"}) {
    if (settings.contains("rest." + part)) settings["s3." + part] = settings["rest." + part];
  }
}

// The table's own settings win over the catalog's, and the credentials for its longest prefix over both.
Properties StorageSettings(Properties settings, const Json& loaded, const std::string& location) {
  const auto add = [&](const Json& config) {
    // What went with the credentials that these replace.
    const auto drop_with = [&](const char* name, std::string_view prefix) {
      if (config.contains(name))
        std::erase_if(settings, [&](const auto& entry) { return entry.first.starts_with(prefix); });
    };
    drop_with("s3.access-key-id", "s3.session-token");
    drop_with("gcs.oauth2.token", "gcs.oauth2.token");
    for (const auto& [key, value] : config.items()) {
      if (value.is_string()) settings[key] = value;
    }
  };
  DefaultToSigningKeys(settings);
  add(loaded.value("config", Json()));
  std::map<size_t, Json> by_length;
  for (const Json& credential : loaded.value("storage-credentials", Json())) {
    if (const std::string prefix = credential.at("prefix"); (location + "/").starts_with(prefix))
      by_length[prefix.size()] = credential.at("config");
  }
  if (!by_length.empty()) add(by_length.rbegin()->second);
  return settings;
}

Properties NewTableProperties(const TableDefinition& definition, const Properties& settings) {
  Properties properties = definition.properties;
  for (const auto& [key, value] : settings) {
    if (key.starts_with(kTableDefaultPrefix))
      properties.try_emplace(key.substr(kTableDefaultPrefix.size()), value);
  }
  const int64_t least_version = ParseInteger(properties["format-version"]).value_or(0);
  properties["format-version"] = std::to_string(std::max<int64_t>(definition.format_version, least_version));
  properties.insert(
      {{"write.metadata.delete-after-commit.enabled", "true"}, {"write.parquet.compression-codec", "zstd"}});
  return properties;
}

// Any other copy of the request, such as a gateway's second try, meets the same. That is not so for 429.
bool IsLastingRefusal(int status) {
  return std::ranges::contains(std::array{400, 401, 403, 405, 406, 413, 422}, status);
}

class RestCatalog final : public Catalog, public HidesTables {
 public:
  explicit RestCatalog(const Properties& settings)
      : client_(settings), storage_url_(FirstOf(settings, {"storage_url"})) {}

  bool is_remote() const override { return true; }

  Strings ListNamespaces() override {
    Strings names;
    for (const Json& levels : client_.List("namespaces", "namespaces")) names.push_back(Join(levels, "."));
    std::ranges::sort(names);
    return names;
  }

  bool HasNamespace(const std::string& name) override {
    return Expect("look for a namespace", client_.Call("GET", client_.NamespacePath(name)), 404);
  }

  bool CreateNamespace(const std::string& name) override {
    // A user may be allowed to create tables in it, but not to create it.
    return !HasNamespace(name) &&
           Expect("create the namespace " + name,
                  client_.Call("POST", "namespaces",
                               {{"namespace", SplitList(name, '.')}, {"properties", Json::object()}}),
                  409);
  }

  void DropNamespace(const std::string& name) override {
    Expect("drop the namespace " + name, client_.Call("DELETE", client_.NamespacePath(name)), 404);
  }

  Strings ListTables(const std::string& name_space) override {
    Strings names;
    for (const Json& identifier : client_.List(client_.NamespacePath(name_space) + "/tables", "identifiers"))
      names.push_back(identifier.at("name"));
    std::ranges::sort(names);
    return names;
  }

  std::optional<Table> FindTable(const TableName& name) override {
    RestAnswer answer = client_.Call("GET", PathOf(name));
    // Neither a proxy's own 404 nor one for the whole warehouse means that the table is gone.
    const bool is_missing = answer.status == 404 && !answer.error_type.empty() &&
                            !Lower(answer.error_type).contains("warehouse") &&
                            !Lower(answer.error_type).contains("bucket");
    if (!is_missing) Expect("load " + name.ToString(), answer);
    // The first is how Lakekeeper puts it.
    NoteHidden(name, is_missing && answer.Mentions("error getting tabular,access denied,forbidden for"));
    return is_missing ? std::nullopt : std::optional(Loaded(name, answer));
  }

  bool MayHide(const TableName& name) override {
    const std::scoped_lock lock(mutex_);
    return hidden_.contains(name);
  }

  Table CreateTable(const TableName& name, TableDefinition definition) override {
    Json request = {{"name", name.name},
                    {"schema", SchemaToJson(definition.schema)},
                    {"properties", NewTableProperties(definition, client_.settings())},
                    {"partition-spec", {{"spec-id", 0}, {"fields", PartitionFieldsToJson(definition.spec)}}},
                    // Optional in the protocol, but not for S3 Tables and Nessie.
                    {"stage-create", false}};
    if (!definition.sort_order.fields.empty())
      request["write-order"] = SortOrderToJson(definition.sort_order);
    if (!storage_url_.empty()) request["location"] = TableFolder(storage_url_, name, NewUuid());
    const std::string path = client_.NamespacePath(name.schema) + "/tables";
    RestAnswer answer = client_.Call("POST", path, request);
    // Only Glue wants to be told. The others choose, and some refuse or mistake a place that they are given.
    if (answer.status == 400 && storage_url_.empty() &&
        answer.Mentions("location information cannot be null,missing string: location")) {
      request["location"] = PlaceInNamespace(name);
      answer = client_.Call("POST", path, request);
    }
    if (!Expect("create " + name.ToString(), answer, 409))
      throw Error(kAlreadyExists, "table {} already exists", name.ToString());
    return Loaded(name, answer);
  }

  void DropTable(const Table& table, bool purge) override {
    // Never left out, since some servers then purge.
    const auto drop = [&](bool with_files) {
      return client_.Call("DELETE", fmt::format("{}?purgeRequested={}", PathOf(table.name), with_files));
    };
    RestAnswer answer = drop(purge);
    const bool wants_the_other = !answer.ok() && answer.Mentions("purge");
    // A table that never had rows has no files to keep. A CREATE TABLE AS that fails leaves such a one.
    if (wants_the_other && !purge && table.metadata->last_sequence_number() == SequenceNumber::kNone) {
      answer = drop(true);
    } else if (wants_the_other && (answer.status == 400 || answer.status == 403)) {
      throw Error(kInvalid, "cannot drop {}: {}", table.name.ToString(), answer.problem)
          .Hint("{}", purge ? "Leave out PURGE, and delete the files yourself"
                            : "Add PURGE, which deletes the files too");
    }
    Expect("drop " + table.name.ToString(), answer, 404);
  }

  void RenameTable(const Table& table, const TableName& name) override {
    const auto identifier = [](const TableName& one) {
      return Json{{"namespace", SplitList(one.schema, '.')}, {"name", one.name}};
    };
    const Json request = {{"source", identifier(table.name)}, {"destination", identifier(name)}};
    const RestAnswer answer = client_.Call("POST", "tables/rename", request);
    if (answer.status == 404) {
      throw Error(kInvalid, "cannot rename {}: {}", table.name.ToString(), answer.problem)
          .Hint("The namespace must exist, and not every catalog renames tables");
    }
    if (!Expect("rename " + table.name.ToString(), answer, 409))
      throw Error(kAlreadyExists, "table {} already exists", name.ToString());
  }

  std::optional<Table> Commit(const Table& base, const TableUpdate& update) override {
    const Json request = CommitRequest(*base.metadata, update);
    const std::string action = "commit to " + base.name.ToString();
    for (int attempt = 1;; ++attempt) {
      RestAnswer answer = client_.Call("POST", PathOf(base.name), request, TokenOf(base));
      if (answer.ok() && answer.body.contains("metadata")) return WithMetadata(base, answer.body);
      // A proxy may have sent it twice, so even a conflict can follow a commit that landed.
      Table head = Reload(base);
      const Fate fate = update.snapshot ? FateOf(*update.snapshot, head) : Fate::kAbsent;
      if (fate == Fate::kLanded) return head;
      const bool conflict =
          answer.status == 409 || (answer.status == 400 && head.metadata_file != base.metadata_file);
      const bool unanswered = answer.status == 0 || answer.status >= 500;
      // An earlier copy may still land, unless another commit has its place.
      const bool was_repeated = attempt > 1 || answer.was_repeated;
      const bool cannot_land =
          fate == Fate::kBeaten || (fate == Fate::kAbsent && !was_repeated && !unanswered);
      if (cannot_land && (conflict || unanswered)) return std::nullopt;
      if (cannot_land && IsLastingRefusal(answer.status))
        throw CommitRefused(client_.Failure(action, answer));
      // Sending it again is safe, since main must not have moved.
      const bool is_worth_sending =
          unanswered && update.snapshot && fate == Fate::kAbsent && !answer.retry_after;
      if (!is_worth_sending || attempt == kSendAttempts) {
        // Whatever the status, the outcome is unknown.
        answer.status = 0;
        throw client_.Failure(action, answer);
      }
      std::this_thread::sleep_for(Millis(100) * attempt);
    }
  }

 private:
  // What goes with a table for as long as it exists.
  struct Access {
    std::shared_ptr<StoreSettings> settings;
    std::shared_ptr<FileIo> io;
    std::string token;
  };

  // The uuid keeps it clear of the files that a dropped namesake has left.
  std::string PlaceInNamespace(const TableName& name) {
    RestAnswer answer = client_.Call("GET", client_.NamespacePath(name.schema));
    Expect("look for a namespace", answer);
    const Json& properties = answer.body["properties"];
    std::string folder =
        properties.contains("location") && properties["location"].is_string() ? properties["location"] : "";
    while (folder.ends_with('/')) folder.pop_back();
    if (IsRemote(folder)) return folder + "/" + FileName(TableFolder("", name, NewUuid()));
    throw Error(kInvalid, "the catalog must be told where {} goes, and the namespace has no location",
                name.ToString())
        .Hint("Give the namespace one, or give the catalog a storage_url such as 's3://bucket/prefix'");
  }

  void NoteHidden(const TableName& name, bool may_be_hidden) {
    const std::scoped_lock lock(mutex_);
    may_be_hidden ? void(hidden_.insert(name)) : void(hidden_.erase(name));
  }

  std::string PathOf(const TableName& name) {
    return client_.NamespacePath(name.schema) + "/tables/" + PathEncode(name.name);
  }

  // False for the one other status that is an answer.
  bool Expect(std::string_view action, const RestAnswer& answer, int other = -1) const {
    if (!answer.ok() && answer.status != other) throw client_.Failure(action, answer);
    return answer.ok();
  }

  static Table WithMetadata(Table table, Json& answer) {
    table.metadata_file = answer["metadata-location"].is_string() ? answer["metadata-location"] : "";
    table.metadata =
        std::make_shared<const TableMetadata>(TableMetadata::FromJson(std::move(answer["metadata"])));
    return table;
  }

  std::string TokenOf(const Table& table) {
    const std::scoped_lock lock(mutex_);
    return access_[table.name].token;
  }

  // Each load brings fresh vended keys, also for the files that are being written.
  Table Loaded(const TableName& name, RestAnswer& answer) {
    if (!answer.body.contains("metadata")) throw client_.Failure("load " + name.ToString(), answer);
    Table table = WithMetadata({.name = name, .catalog = this}, answer.body);
    Properties settings = StorageSettings(client_.settings(), answer.body, table.metadata->location());

    const std::scoped_lock lock(mutex_);
    Access& access = access_[name];
    if (!access.io) {
      access.settings = std::make_shared<StoreSettings>(settings, [this, name] { FindTable(name); });
      access.io = NewFileIo(access.settings);
    }
    access.settings->Set(std::move(settings));
    const Json& token = answer.body["config"]["token"];
    access.token = token.is_string() ? token : "";
    table.io = access.io;
    return table;
  }

  RestClient client_;
  std::string storage_url_;  // Empty to leave the place of new tables to the catalog.
  std::mutex mutex_;
  std::set<TableName> hidden_;
  std::map<TableName, Access> access_;
};

}  // namespace

std::unique_ptr<Catalog> NewRestCatalog(const Properties& settings) {
  return std::make_unique<RestCatalog>(settings);
}

}  // namespace lakepipe::iceberg
