#include <arrow/filesystem/gcsfs.h>
#include <arrow/io/interfaces.h>

#include <nlohmann/json.hpp>

#include "base/arrow/status.h"
#include "base/http_client.h"
#include "base/numbers.h"
#include "base/secrets/secrets.h"
#include "iceberg/stores/object_store.h"

namespace lakepipe::iceberg {
namespace {

// The library would go on for 15 minutes, with nothing shown.
constexpr double kGcsRetrySeconds = 10;

// Without a token, a key or anonymity, it is Google's default credentials.
struct GcsRecipe {
  std::string url;  // Empty for Google's own.
  std::string token;
  std::string key;
  bool is_anonymous = false;

  bool operator==(const GcsRecipe&) const = default;
};

GcsRecipe GcsRecipeOf(const Properties& settings) {
  GcsRecipe recipe{FirstOf(settings, {"gcs.service.host"}), FirstOf(settings, {"gcs.oauth2.token"}),
                   FirstOf(settings, {"gcs.credentials-json", "gcp.auth.credentials-json"}),
                   ParseBoolean(FirstOf(settings, {"gcs.no-auth"})) == true};
  const bool has_login = !recipe.token.empty() || !recipe.key.empty() || recipe.is_anonymous;
  // Google's own clients take this variable, with or without a scheme, and send it no credentials.
  if (const std::string emulator = FirstOf({}, {}, {"STORAGE_EMULATOR_HOST"});
      recipe.url.empty() && !emulator.empty()) {
    recipe.url =
        CheckedUrl(emulator.contains("://") ? emulator : "http://" + emulator, "STORAGE_EMULATOR_HOST");
    recipe.is_anonymous = true;
  } else if (!recipe.url.empty()) {
    recipe.url = CheckedUrl(recipe.url, "gcs.service.host");
    if (!has_login && !IsInDomain(recipe.url, "googleapis.com")) {
      throw Error(kInvalid, "{} is not Google's, so it gets only credentials that are given with it",
                  recipe.url)
          .Hint("Give gcs.oauth2.token or gcs.credentials-json, or set gcs.no-auth = true");
    }
  }
  return recipe;
}

arrow::fs::GcsOptions LoginOf(const GcsRecipe& recipe) {
  using arrow::fs::GcsOptions;
  // The store says when a token has expired. The library could not renew it.
  if (!recipe.token.empty()) return GcsOptions::FromAccessToken(recipe.token, arrow::fs::TimePoint::max());
  if (!recipe.key.empty()) return GcsOptions::FromServiceAccountCredentials(recipe.key);
  return recipe.is_anonymous ? GcsOptions::Anonymous() : GcsOptions::Defaults();
}

std::shared_ptr<arrow::fs::GcsFileSystem> ConnectToGcs(const GcsRecipe& recipe) {
  arrow::fs::GcsOptions options = LoginOf(recipe);
  options.retry_limit_seconds = kGcsRetrySeconds;
  options.scheme = recipe.url.starts_with("http://") ? "http" : "https";
  if (!recipe.url.empty()) options.endpoint_override = recipe.url.substr(recipe.url.find("://") + 3);
  return Unwrap(arrow::fs::GcsFileSystem::Make(options));
}

// It keeps the token that it had at its first part.
class GcsUpload final : public Upload {
 public:
  GcsUpload(std::function<std::shared_ptr<arrow::fs::FileSystem>()> connect, std::string path)
      : connect_(std::move(connect)), path_(std::move(path)) {}

  // Arrow can only finish an upload, and would leave half a file.
  ~GcsUpload() override {
    if (stream_ && stream_->Close().ok()) std::ignore = files_->DeleteFile(path_);
  }

  void Add(std::string_view part) override {
    if (!stream_) {
      files_ = connect_();
      stream_ = Unwrap(files_->OpenOutputStream(path_));
    }
    if (!part.empty()) Check(stream_->Write(part));
  }

  void Finish(std::string_view last_part) override {
    Add(last_part);
    Check(std::exchange(stream_, nullptr)->Close());
  }

 private:
  std::function<std::shared_ptr<arrow::fs::FileSystem>()> connect_;
  std::string path_;
  std::shared_ptr<arrow::fs::FileSystem> files_;
  std::shared_ptr<arrow::io::OutputStream> stream_;
};

class GcsStore final : public ObjectStore {
 public:
  explicit GcsStore(std::shared_ptr<StoreSettings> settings) : settings_(std::move(settings)) {}

  std::shared_ptr<arrow::io::RandomAccessFile> Open(const ObjectUri& file) override {
    return OpenWith(*Files(), file);
  }

  // Arrow starts a download of the whole file before any other, so that one is used where it serves.
  int64_t Read(arrow::io::RandomAccessFile& file, int64_t position, int64_t bytes, void* out) override {
    // Tell() also says why that download failed, which ReadAt() would not.
    const bool is_unread = Unwrap(file.Tell()) == 0;
    const bool is_whole = position == 0 && bytes == Unwrap(file.GetSize());
    return Unwrap(is_unread && is_whole ? file.Read(bytes, out) : file.ReadAt(position, bytes, out));
  }

  std::unique_ptr<Upload> StartUpload(const ObjectUri& file) override {
    Files();  // A wrong setting shows now, and not as an outage.
    return std::make_unique<GcsUpload>([this] { return Files(); }, file.path());
  }

  std::vector<ListedObject> List(const ObjectUri& folder) override { return ListWith(*Files(), folder); }

  void Delete(const ObjectUri& file) override {
    if (const arrow::Status status = Files()->DeleteFile(file.path()); !SaysMissing(status)) Check(status);
  }

 private:
  std::shared_ptr<arrow::fs::FileSystem> Files() {
    const GcsRecipe recipe = GcsRecipeOf(*settings_->Get());
    return files_.For(recipe, [&] { return ConnectToGcs(recipe); });
  }

  std::shared_ptr<StoreSettings> settings_;
  CachedClient<GcsRecipe, arrow::fs::FileSystem> files_;
};

}  // namespace

std::unique_ptr<ObjectStore> NewGcsStore(std::shared_ptr<StoreSettings> settings) {
  return std::make_unique<GcsStore>(std::move(settings));
}

void CheckGcsSettings(const Properties& settings) {
  if (settings.contains("gcs.service.host")) CheckedUrl(settings.at("gcs.service.host"), "gcs.service.host");
  for (const char* name : {"gcs.credentials-json", "gcp.auth.credentials-json"}) {
    if (!settings.contains(name) || IsSecretReference(settings.at(name))) continue;
    Json key = Json::parse(settings.at(name), nullptr, false);
    // The other types of credentials name files to read and programs to run.
    if (key.is_object() && key["type"] == "service_account" && key["private_key"].is_string() &&
        key["client_email"].is_string())
      continue;
    throw Error(kInvalid, "{} must be the JSON of a service account's key", name)
        .Hint("Put the key's file in --secrets-dir, and give secret('its name')");
  }
}

}  // namespace lakepipe::iceberg
