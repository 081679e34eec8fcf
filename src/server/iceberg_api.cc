#include "server/iceberg_api.h"

#include <nlohmann/json.hpp>

#include "iceberg/stores/aws.h"

namespace lakepipe::server {
namespace {

Reply Failure(int status, std::string_view type, const std::string& message) {
  return {status, Dump({{"error", {{"message", message}, {"type", type}, {"code", status}}}})};
}

Reply Config() {
  // Without this list, clients would assume that they can write, and would send metrics.
  Json endpoints = Json::array();
  for (const char* route : {"", "/{namespace}", "/{namespace}/tables", "/{namespace}/tables/{table}"})
    endpoints.push_back(std::string("GET /v1/{prefix}/namespaces") + route);
  return {200, Dump({{"defaults", Json::object()}, {"overrides", Json::object()}, {"endpoints", endpoints}})};
}

std::string NamespaceOf(std::string_view levels) { return ReplaceAll(levels, "\x1F", "."); }

Reply NoNamespace(const std::string& name) {
  return Failure(404, "NoSuchNamespaceException", "Namespace does not exist: " + Excerpt(name));
}

Reply ListNamespaces(iceberg::Catalog& catalog, const HttpRequest& request) {
  std::string parent =
      NamespaceOf(request.parameters.contains("parent") ? request.parameters.at("parent") : "");
  // PyIceberg escapes it twice.
  if (parent.contains('%') && !catalog.HasNamespace(parent)) parent = NamespaceOf(FormDecode(parent));
  const std::string prefix = parent.empty() ? "" : parent + ".";
  std::set<Strings> children;
  for (const std::string& name : catalog.ListNamespaces()) {
    if (name.starts_with(prefix))
      children.insert(SplitList(name.substr(0, name.find('.', prefix.size())), '.'));
  }
  if (children.empty() && !catalog.HasNamespace(parent)) return NoNamespace(parent);
  Json list = Json::array();
  for (const Strings& levels : children) list.push_back(levels);
  return {200, Dump({{"namespaces", list}})};
}

// Clients learn where the files are, but bring their own keys.
Reply LoadTable(statements::Service& service, const iceberg::TableName& name) {
  const auto table = service.catalog().FindTable(name);
  if (!table)
    return Failure(404, "NoSuchTableException", "Table does not exist: " + Excerpt(name.ToString()));
  iceberg::Properties config;
  if (iceberg::IsS3(table->metadata_file)) {
    config["s3.region"] = config["client.region"] = iceberg::RegionOf(service.settings().s3);
    if (const std::string endpoint = iceberg::EndpointOf(service.settings().s3); !endpoint.empty())
      config.insert({{"s3.endpoint", endpoint}, {"s3.path-style-access", "true"}});
  }
  return {200, fmt::format(R"({{"metadata-location":{},"config":{},"metadata":{}}})",
                           Dump(table->metadata_file), Dump(config), table->metadata->Serialize())};
}

Reply Route(statements::Service& service, const HttpRequest& request) {
  Strings path = SplitList(request.path, '/');
  for (std::string& part : path) part = FormDecode(part);
  if (request.method != "GET" && request.method != "HEAD")
    return Failure(403, "ForbiddenException", "lakepipe serves its catalog read-only");
  if (path == Strings{"iceberg", "v1", "config"}) return Config();
  if (path.size() < 3 || path.size() > 6 || path[1] != "v1" || path[2] != "namespaces" ||
      (path.size() > 4 && path[4] != "tables"))
    return Failure(404, "NotFoundException", "There is no " + Excerpt(request.path));
  iceberg::Catalog& catalog = service.catalog();
  if (path.size() == 3) return ListNamespaces(catalog, request);
  const std::string schema = NamespaceOf(path[3]);
  // Java tries db.t.snapshots as a table first, and goes on only after this very exception.
  if (path.size() == 6) return LoadTable(service, {schema, path[5]});
  if (!catalog.HasNamespace(schema)) return NoNamespace(schema);
  const Json levels = SplitList(schema, '.');
  if (path.size() == 4) return {200, Dump({{"namespace", levels}, {"properties", Json::object()}})};
  Json tables = Json::array();
  for (const std::string& name : catalog.ListTables(schema))
    tables.push_back({{"namespace", levels}, {"name", name}});
  return {200, Dump({{"identifiers", tables}})};
}

}  // namespace

Reply HandleIceberg(statements::Service& service, const HttpRequest& request) try {
  Reply reply = Route(service, request);
  return request.method == "HEAD" && reply.status == 200 ? Reply{204} : reply;
} catch (...) {
  return Failure(500, "ServiceFailureException", CurrentError().message());
}

Reply IcebergRefusal(const Error& error) {
  return error.code() == kUnauthenticated ? Failure(401, "NotAuthorizedException", error.Describe())
                                          : Failure(403, "ForbiddenException", error.Describe());
}

}  // namespace lakepipe::server
