#include "iceberg/io/s3.h"

#include <arrow/filesystem/s3fs.h>
#include <arrow/io/interfaces.h>
#include <aws/core/auth/AWSCredentialsProviderChain.h>
#include <aws/core/client/DefaultRetryStrategy.h>
#include <aws/core/config/ConfigAndCredentialsCacheManager.h>
#include <aws/s3/S3Client.h>
#include <aws/s3/model/DeleteObjectRequest.h>

#include <cmath>

#include "base/arrow/status.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/numbers.h"

namespace lakepipe::iceberg {
namespace {

// For keys that do not say when they expire.
constexpr Millis kUnknownLifetime{600'000};
constexpr Millis kLeastRenewalPause{1000};
constexpr int64_t kAttempts = 4;

std::string First(const Properties& settings, const Strings& names, const Strings& variables = {}) {
  for (const std::string& name : names) {
    if (settings.contains(name) && !settings.at(name).empty()) return settings.at(name);
  }
  for (const std::string& name : variables) {
    if (const char* value = std::getenv(name.c_str()); value != nullptr && *value != '\0') return value;
  }
  return "";
}

void StartAws() { Check(arrow::fs::EnsureS3Initialized()); }

std::string KeyOf(const std::string& uri) { return uri.substr(uri.find("://") + 3); }

// It is asked for each request, so keys can change in the middle of an upload.
class KeysProvider final : public Aws::Auth::AWSCredentialsProvider {
 public:
  explicit KeysProvider(std::shared_ptr<AwsKeys> keys) : keys_(std::move(keys)) {}

  Aws::Auth::AWSCredentials GetAWSCredentials() override {
    const AwsSigning keys = keys_->Get();
    return {keys.key_id, keys.secret, keys.session_token};
  }

 private:
  std::shared_ptr<AwsKeys> keys_;
};

// Arrow's own stream would finish the upload when it is destroyed, and leave half a file.
class Upload final : public arrow::io::OutputStream {
 public:
  explicit Upload(std::shared_ptr<arrow::io::OutputStream> stream) : stream_(std::move(stream)) {}
  ~Upload() override { std::ignore = stream_->Abort(); }

  arrow::Status Write(const void* data, int64_t size) override { return Noted(stream_->Write(data, size)); }
  arrow::Result<int64_t> Tell() const override { return stream_->Tell(); }
  bool closed() const override { return stream_->closed(); }
  arrow::Status Close() override { return Noted(failure_.ok() ? stream_->Close() : failure_); }

 private:
  arrow::Status Noted(const arrow::Status& status) { return status.ok() ? status : failure_ = status; }

  std::shared_ptr<arrow::io::OutputStream> stream_;
  arrow::Status failure_;
};

std::unique_ptr<Aws::S3::S3Client> ClientLike(const arrow::fs::S3Options& options) {
  Aws::S3::S3ClientConfiguration config(
      Aws::Client::ClientConfigurationInitValues{.shouldDisableIMDS = true});
  config.region = options.region;
  config.endpointOverride = options.endpoint_override;
  config.useVirtualAddressing = options.endpoint_override.empty() || options.force_virtual_addressing;
  config.caFile = options.tls_ca_file_path;
  config.connectTimeoutMs = std::lround(options.connect_timeout * 1000);
  config.requestTimeoutMs = std::lround(options.request_timeout * 1000);
  config.retryStrategy = std::make_shared<Aws::Client::DefaultRetryStrategy>(kAttempts);
  return std::make_unique<Aws::S3::S3Client>(options.credentials_provider, nullptr, config);
}

class S3FileIo final : public FileIo {
 public:
  S3FileIo(Properties settings, std::shared_ptr<AwsKeys> keys)
      : settings_(std::move(settings)), keys_(std::move(keys)) {}

  std::shared_ptr<arrow::io::RandomAccessFile> Open(const std::string& uri) override {
    return IsS3(uri) ? Unwrap(S3().OpenInputFile(KeyOf(uri))) : local_->Open(uri);
  }

  std::shared_ptr<arrow::io::OutputStream> Create(const std::string& uri) override {
    return IsS3(uri) ? std::make_shared<Upload>(Unwrap(S3().OpenOutputStream(KeyOf(uri))))
                     : local_->Create(uri);
  }

  std::vector<StoredFile> List(const std::string& folder) override {
    if (!IsS3(folder)) return local_->List(folder);
    arrow::fs::FileSelector selector;
    selector.base_dir = KeyOf(folder);
    selector.recursive = selector.allow_not_found = true;
    std::vector<StoredFile> files;
    for (const arrow::fs::FileInfo& info : Unwrap(S3().GetFileInfo(selector))) {
      if (info.IsFile())
        files.push_back(
            {"s3://" + info.path(), std::chrono::floor<Millis>(info.mtime().time_since_epoch()).count()});
    }
    return files;
  }

  void Discard(const std::string& uri) noexcept override {
    IsS3(uri) ? Try([&] { return DeleteObject(KeyOf(uri)); }) : local_->Discard(uri);
  }

  void DiscardFolder(const std::string& folder) noexcept override {
    IsS3(folder) ? Try([&] { return S3().DeleteDir(KeyOf(folder)); }) : local_->DiscardFolder(folder);
  }

 private:
  static void Try(const std::function<arrow::Status()>& removal) noexcept try {
    std::ignore = removal();
  } catch (...) {
    LogWarning("cannot remove a file: " + CurrentError().message());
  }

  // Arrow would put a marker in the file's place, named after its folder and so after a partition's value.
  arrow::Status DeleteObject(const std::string& key) {
    S3();
    const size_t slash = key.find('/');
    const auto outcome = deleter_->DeleteObject(Aws::S3::Model::DeleteObjectRequest()
                                                    .WithBucket(key.substr(0, slash))
                                                    .WithKey(key.substr(slash + 1)));
    return outcome.IsSuccess() ? arrow::Status::OK()
                               : arrow::Status::IOError(outcome.GetError().GetMessage());
  }

  arrow::fs::S3FileSystem& S3() {
    const std::scoped_lock lock(mutex_);
    if (s3_) return *s3_;
    StartAws();
    arrow::fs::S3Options options;
    options.region = RegionOf(settings_);
    options.credentials_provider = std::make_shared<KeysProvider>(keys_);
    options.credentials_kind = arrow::fs::S3CredentialsKind::Explicit;
    options.endpoint_override = EndpointOf(settings_);
    if (options.endpoint_override.starts_with("http://")) options.scheme = "http";
    options.force_virtual_addressing = ParseBoolean(First(settings_, {"s3.path-style-access"})) == false;
    options.tls_ca_file_path = First({}, {}, {"AWS_CA_BUNDLE", "SSL_CERT_FILE"});
    options.connect_timeout = 5;
    options.request_timeout = 30;
    options.retry_strategy = arrow::fs::S3RetryStrategy::GetAwsDefaultRetryStrategy(kAttempts);
    // A small file then takes one request, and a large one holds one part in memory.
    options.allow_delayed_open = true;
    options.background_writes = false;
    deleter_ = ClientLike(options);
    return *(s3_ = Unwrap(arrow::fs::S3FileSystem::Make(options)));
  }

  Properties settings_;
  std::shared_ptr<AwsKeys> keys_;
  std::shared_ptr<FileIo> local_ = NewLocalFileIo();
  std::mutex mutex_;
  std::shared_ptr<arrow::fs::S3FileSystem> s3_;
  std::unique_ptr<Aws::S3::S3Client> deleter_;
};

}  // namespace

const Strings& S3SettingNames() {
  static const Strings kNames = SplitList(
      "s3.endpoint, s3.region, s3.access-key-id, s3.secret-access-key, s3.session-token, "
      "s3.path-style-access, client.region");
  return kNames;
}

void CheckS3Settings(const Properties& settings) {
  if (settings.contains("s3.endpoint")) CheckedUrl(settings.at("s3.endpoint"), "s3.endpoint");
  if (settings.contains("s3.access-key-id") != settings.contains("s3.secret-access-key"))
    throw Error(kInvalid, "s3.access-key-id and s3.secret-access-key go together");
  if (settings.contains("s3.path-style-access") && !ParseBoolean(settings.at("s3.path-style-access")))
    throw Error(kInvalid, "s3.path-style-access must be true or false");
}

struct AwsKeys::Chain : Aws::Auth::DefaultAWSCredentialsProviderChain {};

AwsKeys::AwsKeys(const Properties& settings, std::function<void()> renew) : renew_(std::move(renew)) {
  Set(settings);
}

void AwsKeys::Set(const Properties& settings) {
  const std::scoped_lock lock(mutex_);
  keys_ = {.key_id = First(settings, {"s3.access-key-id"}),
           .secret = First(settings, {"s3.secret-access-key"}),
           .session_token = First(settings, {"s3.session-token"})};
  const int64_t now = NowMillis();
  const int64_t expiry = ParseInteger(First(settings, {"s3.session-token-expires-at-ms", "expiration-time"}))
                             .value_or(now + kUnknownLifetime.count());
  renew_at_ms_ = renew_ ? now + std::max((expiry - now) / 2, kLeastRenewalPause.count()) : INT64_MAX;
}

AwsSigning AwsKeys::Get() {
  std::unique_lock lock(mutex_);
  if (NowMillis() >= renew_at_ms_) {
    renew_at_ms_ = NowMillis() + kLeastRenewalPause.count();
    lock.unlock();
    try {
      renew_();
    } catch (const Error& error) {
      // The old keys may still be good.
      LogWarning("cannot renew the keys for S3: " + error.message());
    }
    lock.lock();
  }
  if (!keys_.key_id.empty()) return keys_;
  StartAws();
  if (!chain_) chain_ = std::make_shared<Chain>();
  const Aws::Auth::AWSCredentials found = chain_->GetAWSCredentials();
  return {.key_id = found.GetAWSAccessKeyId(),
          .secret = found.GetAWSSecretKey(),
          .session_token = found.GetSessionToken()};
}

std::string EndpointOf(const Properties& settings) {
  return First(settings, {"s3.endpoint"}, {"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"});
}

std::string RegionOf(const Properties& settings) {
  std::string region = First(settings, {"s3.region", "client.region"}, {"AWS_REGION", "AWS_DEFAULT_REGION"});
  if (!region.empty()) return region;
  StartAws();
  region = Aws::Config::GetCachedConfigValue("region");
  return region.empty() ? "us-east-1" : region;
}

std::shared_ptr<FileIo> NewFileIo(const Properties& settings, std::shared_ptr<AwsKeys> keys) {
  return std::make_shared<S3FileIo>(settings, keys ? std::move(keys) : std::make_shared<AwsKeys>(settings));
}

void ShutDownS3() { std::ignore = arrow::fs::EnsureS3Finalized(); }

}  // namespace lakepipe::iceberg
