#include <thread>

#include "iceberg/catalog/catalog.h"
#include "iceberg/catalog/rest_client.h"

namespace lakepipe::iceberg {
namespace {

constexpr int kSendAttempts = 3;

// The table's own settings win over the catalog's, and the credentials for its longest prefix over both.
Properties StorageSettings(Properties settings, const Json& loaded, const std::string& location) {
  const auto add = [&](const Json& config) {
    if (config.contains("s3.access-key-id"))
      std::erase_if(settings, [](const auto& entry) { return entry.first.starts_with("s3.session-token"); });
    for (const auto& [key, value] : config.items()) {
      if (value.is_string()) settings[key] = value;
    }
  };
  add(loaded.value("config", Json()));
  std::map<size_t, Json> by_length;
  for (const Json& credential : loaded.value("storage-credentials", Json())) {
    if (const std::string prefix = credential.at("prefix"); (location + "/").starts_with(prefix))
      by_length[prefix.size()] = credential.at("config");
  }
  if (!by_length.empty()) add(by_length.rbegin()->second);
  return settings;
}

void AddLayout(const TableMetadata& base, const TableUpdate& update, Json& requirements, Json& updates) {
  // Files are written for a schema, and a change of layout is planned against the present one.
  if (update.schema || update.snapshot || update.spec || update.sort_order)
    requirements.push_back({{"type", "assert-current-schema-id"}, {"current-schema-id", base.schema().id}});
  if (update.format_version)
    updates.push_back({{"action", "upgrade-format-version"}, {"format-version", *update.format_version}});
  if (update.schema) {
    requirements.push_back(
        {{"type", "assert-last-assigned-field-id"}, {"last-assigned-field-id", base.last_column_id()}});
    const bool is_new = !base.FindSchema(update.schema->id);
    if (is_new) {
      updates.push_back({{"action", "add-schema"},
                         {"schema", SchemaToJson(*update.schema)},
                         {"last-column-id", update.last_column_id}});
    }
    updates.push_back({{"action", "set-current-schema"}, {"schema-id", is_new ? -1 : update.schema->id}});
  }
  if (update.spec) {
    requirements.push_back({{"type", "assert-default-spec-id"}, {"default-spec-id", base.spec().id}});
    requirements.push_back({{"type", "assert-last-assigned-partition-id"},
                            {"last-assigned-partition-id", base.last_partition_id()}});
    const bool is_new = !std::ranges::contains(base.specs(), update.spec->id, &PartitionSpec::id);
    if (is_new) updates.push_back({{"action", "add-spec"}, {"spec", PartitionSpecToJson(*update.spec)}});
    updates.push_back({{"action", "set-default-spec"}, {"spec-id", is_new ? -1 : update.spec->id}});
  }
  if (const auto& order = update.sort_order) {
    const bool is_known = base.HasSortOrder(order->id);
    if (!is_known) updates.push_back({{"action", "add-sort-order"}, {"sort-order", SortOrderToJson(*order)}});
    updates.push_back({{"action", "set-default-sort-order"}, {"sort-order-id", is_known ? order->id : -1}});
  }
}

Json CommitRequest(const TableMetadata& base, const TableUpdate& update) {
  Json requirements = Json::array({{{"type", "assert-table-uuid"}, {"uuid", base.uuid()}}});
  const auto require_reference = [&](const std::string& name, const Json& id) {
    requirements.push_back({{"type", "assert-ref-snapshot-id"}, {"ref", name}, {"snapshot-id", id}});
  };
  // No requirement can test a property, but positions change only together with main.
  if (!base.CurrentSnapshot()) require_reference("main", nullptr);
  auto references = base.references();
  for (const auto& [name, reference] : references) {
    if (name == "main" || !update.removed_snapshots.empty() || update.references.contains(name))
      require_reference(name, reference.snapshot_id);
  }
  Json updates = Json::array();
  AddLayout(base, base.Numbered(update), requirements, updates);
  const auto set_reference = [&](const std::string& name, const Reference& reference) {
    updates.emplace_back(ReferenceToJson(reference))
        .update({{"action", "set-snapshot-ref"}, {"ref-name", name}});
  };
  for (const auto& [name, reference] : update.references) {
    if (!references.contains(name)) require_reference(name, nullptr);
    set_reference(name, reference);
  }
  if (update.snapshot) {
    updates.push_back({{"action", "add-snapshot"}, {"snapshot", SnapshotToJson(*update.snapshot)}});
    references["main"].snapshot_id = update.snapshot->id;
    set_reference("main", references["main"]);
  }
  if (!update.removed_properties.empty()) {
    updates.push_back({{"action", "remove-properties"}, {"removals", update.removed_properties}});
  }
  for (const std::string& name : update.removed_references)
    updates.push_back({{"action", "remove-snapshot-ref"}, {"ref-name", name}});
  // Older servers take one snapshot an update.
  for (const int64_t id : update.removed_snapshots)
    updates.push_back({{"action", "remove-snapshots"}, {"snapshot-ids", Json::array({id})}});
  Properties changed = update.properties;
  std::erase_if(changed, [&](const auto& entry) {
    return base.properties().contains(entry.first) && base.Property(entry.first) == entry.second;
  });
  if (!changed.empty()) updates.push_back({{"action", "set-properties"}, {"updates", changed}});
  return {{"requirements", requirements}, {"updates", updates}};
}

class RestCatalog final : public Catalog {
 public:
  explicit RestCatalog(const Properties& settings) : client_(settings) {}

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
    RestClient::Answer answer = client_.Call("GET", PathOf(name));
    // A proxy's own 404 does not mean that the table is gone.
    if (answer.status == 404 && answer.body.contains("/error/type"_json_pointer)) return std::nullopt;
    Expect("load " + name.ToString(), answer);
    return Loaded(name, answer);
  }

  Table CreateTable(const TableName& name, TableDefinition definition) override {
    definition.properties.insert({{"format-version", std::to_string(definition.format_version)},
                                  {"write.metadata.delete-after-commit.enabled", "true"},
                                  {"write.parquet.compression-codec", "zstd"}});
    Json request = {{"name", name.name},
                    {"schema", SchemaToJson(definition.schema)},
                    {"properties", definition.properties},
                    {"partition-spec", {{"spec-id", 0}, {"fields", PartitionFieldsToJson(definition.spec)}}}};
    if (!definition.sort_order.fields.empty())
      request["write-order"] = SortOrderToJson(definition.sort_order);
    RestClient::Answer answer = client_.Call("POST", client_.NamespacePath(name.schema) + "/tables", request);
    if (!Expect("create " + name.ToString(), answer, 409))
      throw Error(kAlreadyExists, "table {} already exists", name.ToString());
    return Loaded(name, answer);
  }

  void DropTable(const Table& table, bool purge) override {
    // Never left out, since some servers then purge.
    const std::string path = fmt::format("{}?purgeRequested={}", PathOf(table.name), purge);
    Expect("drop " + table.name.ToString(), client_.Call("DELETE", path), 404);
  }

  void RenameTable(const Table& table, const TableName& name) override {
    const auto identifier = [](const TableName& one) {
      return Json{{"namespace", SplitList(one.schema, '.')}, {"name", one.name}};
    };
    const Json request = {{"source", identifier(table.name)}, {"destination", identifier(name)}};
    if (!Expect("rename " + table.name.ToString(), client_.Call("POST", "tables/rename", request), 409))
      throw Error(kAlreadyExists, "table {} already exists", name.ToString());
  }

  std::optional<Table> Commit(const Table& base, const TableUpdate& update) override {
    const Json request = CommitRequest(*base.metadata, update);
    const std::string action = "commit to " + base.name.ToString();
    for (int attempt = 1;; ++attempt) {
      RestClient::Answer answer = client_.Call("POST", PathOf(base.name), request, TokenOf(base));
      if (answer.ok() && answer.body.contains("metadata")) return WithMetadata(base, answer.body);
      // A proxy may have sent it twice, so even a conflict can follow a commit that landed.
      Table head = Reload(base);
      if (update.snapshot && head.metadata->FindSnapshot(update.snapshot->id) != nullptr) return head;
      const bool conflict =
          answer.status == 409 || (answer.status == 400 && head.metadata_file != base.metadata_file);
      if (conflict && attempt == 1) return std::nullopt;
      // Sending it again is safe, since main must not have moved. But the first may still land, so from here
      // on a refusal proves nothing.
      const bool unknown = answer.status == 0 || answer.status >= 500;
      if (!unknown || !update.snapshot || attempt == kSendAttempts) {
        if (attempt > 1) answer.status = 0;
        client_.Fail(action, answer);
      }
      std::this_thread::sleep_for(Millis(100) * attempt);
    }
  }

 private:
  // What goes with a table for as long as it exists.
  struct Access {
    Properties place;  // The settings that are not keys.
    std::shared_ptr<AwsKeys> keys;
    std::shared_ptr<FileIo> io;
    std::string token;
  };

  std::string PathOf(const TableName& name) {
    return client_.NamespacePath(name.schema) + "/tables/" + PathEncode(name.name);
  }

  // False for the one other status that is an answer.
  bool Expect(std::string_view action, const RestClient::Answer& answer, int other = -1) const {
    if (!answer.ok() && answer.status != other) client_.Fail(action, answer);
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
  Table Loaded(const TableName& name, RestClient::Answer& answer) {
    if (!answer.body.contains("metadata")) client_.Fail("load " + name.ToString(), answer);
    Table table = WithMetadata({.name = name, .catalog = this}, answer.body);
    Properties settings = StorageSettings(client_.settings(), answer.body, table.metadata->location());
    Properties place;
    for (const char* key : {"s3.endpoint", "s3.region", "client.region", "s3.path-style-access"})
      place[key] = settings[key];

    const std::scoped_lock lock(mutex_);
    Access& access = access_[name];
    if (!access.keys) access.keys = std::make_shared<AwsKeys>(settings, [this, name] { FindTable(name); });
    access.keys->Set(settings);
    if (!access.io || access.place != place) access.io = NewFileIo(access.place = place, access.keys);
    const Json& token = answer.body["config"]["token"];
    access.token = token.is_string() ? token : "";
    table.io = access.io;
    return table;
  }

  RestClient client_;
  std::mutex mutex_;
  std::map<TableName, Access> access_;
};

}  // namespace

std::unique_ptr<Catalog> NewRestCatalog(const Properties& settings) {
  return std::make_unique<RestCatalog>(settings);
}

}  // namespace lakepipe::iceberg
