#include "planning/core/warehouse.h"

#include <filesystem>

#include "base/error.h"
#include "base/text.h"
#include "iceberg/io/object_uri.h"

namespace lakepipe::planning {
namespace {

bool HasAnyOf(std::string_view text, std::string_view characters) {
  return text.find_first_of(characters) != std::string_view::npos;
}

// A login or a query would put a secret into every file's name.
bool IsPlain(const iceberg::ObjectUri& uri) {
  return !uri.bucket.empty() && !HasAnyOf(uri.bucket + uri.host, "?#@:") && !HasAnyOf(uri.key, "?#@");
}

// An object store takes these as they are, and other engines' clients do not.
bool HasOddSegment(const iceberg::ObjectUri& uri) {
  const std::string path = "/" + uri.key + "/";
  return !uri.key.empty() && (path.contains("//") || path.contains("/./") || path.contains("/../"));
}

}  // namespace

std::string CheckedWarehouse(std::string_view text) {
  text = Trim(text);
  while (text.size() > 1 && text.ends_with('/')) text.remove_suffix(1);
  if (text.starts_with("file://")) text.remove_prefix(7);
  const auto remote = iceberg::ObjectUri::Parse(text);
  if (remote ? !IsPlain(*remote) : text.empty() || HasAnyOf(text, "?#@:")) {
    throw Error(kInvalid,
                "a place for tables is a folder, s3://bucket/prefix, gs://bucket/prefix or "
                "abfss://container@account.dfs.core.windows.net/prefix, without ?, # or any other @");
  }
  if (remote && HasOddSegment(*remote))
    throw Error(kInvalid, "a path in an object store cannot have two slashes in a row, or a folder . or ..");
  if (!remote) return "file://" + std::filesystem::weakly_canonical(std::filesystem::absolute(text)).string();
  // Azure's schemes go with different hosts.
  if (remote->store == iceberg::ObjectUri::kAzure) return std::string(text);
  return fmt::format("{}{}", iceberg::UsualScheme(text), text.substr(text.find(':')));
}

}  // namespace lakepipe::planning
