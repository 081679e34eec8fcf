// Arrow reads and lists. Its uploads take neither encryption nor a choice of checksums, and its deletes leave
// markers that are named after a partition's value, so AWS's client does those.

#include <arrow/filesystem/s3fs.h>
#include <aws/core/client/DefaultRetryStrategy.h>
#include <aws/core/utils/HashingUtils.h>
#include <aws/core/utils/stream/PreallocatedStreamBuf.h>
#include <aws/s3/S3Client.h>
#include <aws/s3/model/AbortMultipartUploadRequest.h>
#include <aws/s3/model/CompleteMultipartUploadRequest.h>
#include <aws/s3/model/CreateMultipartUploadRequest.h>
#include <aws/s3/model/DeleteObjectRequest.h>
#include <aws/s3/model/PutObjectRequest.h>
#include <aws/s3/model/UploadPartRequest.h>

#include <cmath>

#include "base/arrow/status.h"
#include "base/numbers.h"
#include "base/secrets/secrets.h"
#include "iceberg/stores/aws.h"
#include "iceberg/stores/object_store.h"

namespace lakepipe::iceberg {
namespace {

namespace model = Aws::S3::Model;

constexpr int64_t kS3Retries = 4;
constexpr size_t kCustomerKeyBytes = 32;

// All settings but the keys.
struct S3Recipe {
  std::string region;
  std::string endpoint;
  bool has_bucket_in_host = false;
  bool sends_checksums = false;
  std::string encryption;
  std::string encryption_key;

  bool has_customer_key() const { return encryption == "custom"; }
  bool operator==(const S3Recipe&) const = default;
};

S3Recipe S3RecipeOf(const Properties& settings, const std::string& bucket) {
  const std::string endpoint = EndpointOf(settings);
  // The library sends a checksum after the body, which only S3 proper is sure to take.
  const bool is_plain_s3 = endpoint.empty() && !bucket.ends_with("--table-s3");
  return {RegionOf(settings),
          endpoint,
          ParseBoolean(FirstOf(settings, {"s3.path-style-access"})) == false,
          ParseBoolean(FirstOf(settings, {"s3.checksum-enabled"})).value_or(is_plain_s3),
          Lower(FirstOf(settings, {"s3.sse.type"})),
          FirstOf(settings, {"s3.sse.key"})};
}

// It is asked for each request, so keys can change in the middle of an upload.
class KeysProvider final : public Aws::Auth::AWSCredentialsProvider {
 public:
  explicit KeysProvider(std::shared_ptr<StoreSettings> settings) : settings_(std::move(settings)) {}

  Aws::Auth::AWSCredentials GetAWSCredentials() override {
    const AwsSigning keys = keys_.For(*settings_->Get());
    return {keys.key_id, keys.secret, keys.session_token};
  }

 private:
  std::shared_ptr<StoreSettings> settings_;
  AwsKeys keys_;
};

struct S3Clients {
  S3Recipe recipe;
  std::shared_ptr<arrow::fs::S3FileSystem> arrow;
  std::unique_ptr<Aws::S3::S3Client> aws;
};

std::unique_ptr<Aws::S3::S3Client> ClientLike(const arrow::fs::S3Options& options, bool sends_checksums) {
  using enum Aws::Client::RequestChecksumCalculation;
  Aws::S3::S3ClientConfiguration config(
      Aws::Client::ClientConfigurationInitValues{.shouldDisableIMDS = true});
  config.region = options.region;
  config.endpointOverride = options.endpoint_override;
  config.useVirtualAddressing = options.endpoint_override.empty() || options.force_virtual_addressing;
  config.caFile = options.tls_ca_file_path;
  config.connectTimeoutMs = std::lround(options.connect_timeout * 1000);
  config.requestTimeoutMs = std::lround(options.request_timeout * 1000);
  config.retryStrategy = std::make_shared<Aws::Client::DefaultRetryStrategy>(kS3Retries);
  config.checksumConfig.requestChecksumCalculation = sends_checksums ? WHEN_SUPPORTED : WHEN_REQUIRED;
  // S3 Tables refuses it.
  config.disableExpectHeader = true;
  return std::make_unique<Aws::S3::S3Client>(options.credentials_provider, nullptr, config);
}

std::shared_ptr<S3Clients> ConnectToS3(const S3Recipe& recipe, std::shared_ptr<StoreSettings> settings) {
  StartAws();
  arrow::fs::S3Options options;
  options.region = recipe.region;
  options.credentials_provider = std::make_shared<KeysProvider>(std::move(settings));
  options.credentials_kind = arrow::fs::S3CredentialsKind::Explicit;
  options.endpoint_override = recipe.endpoint;
  if (recipe.endpoint.starts_with("http://")) options.scheme = "http";
  options.force_virtual_addressing = recipe.has_bucket_in_host;
  options.tls_ca_file_path = FirstOf({}, {}, {"AWS_CA_BUNDLE", "SSL_CERT_FILE"});
  options.connect_timeout = 5;
  options.request_timeout = 30;
  options.retry_strategy = arrow::fs::S3RetryStrategy::GetAwsDefaultRetryStrategy(kS3Retries);
  if (recipe.has_customer_key()) options.sse_customer_key = FromBase64(recipe.encryption_key).value_or("");
  auto aws = ClientLike(options, recipe.sends_checksums);
  return std::make_shared<S3Clients>(recipe, Unwrap(arrow::fs::S3FileSystem::Make(options)), std::move(aws));
}

template <typename Outcome>
auto ResultOf(Outcome outcome) {
  if (outcome.IsSuccess()) return outcome.GetResultWithOwnership();
  const auto& error = outcome.GetError();
  const int status = static_cast<int>(error.GetResponseCode());
  if (status <= 0) throw Error(kStorage, "{}", error.GetMessage());
  throw Error(kStorage, "status {}, {}: {}", status, error.GetExceptionName(), error.GetMessage());
}

// Lends bytes to a request.
class S3Body {
 public:
  explicit S3Body(std::string_view bytes)
      : buffer_(reinterpret_cast<unsigned char*>(const_cast<char*>(bytes.data())), bytes.size()) {}

  std::shared_ptr<Aws::IOStream> Stream() { return std::make_shared<Aws::IOStream>(&buffer_); }

 private:
  Aws::Utils::Stream::PreallocatedStreamBuf buffer_;
};

class S3Upload final : public Upload {
 public:
  S3Upload(std::shared_ptr<S3Clients> clients, ObjectUri file)
      : clients_(std::move(clients)), file_(std::move(file)) {}

  ~S3Upload() override {
    if (id_.empty()) return;
    clients_->aws->AbortMultipartUpload(
        model::AbortMultipartUploadRequest().WithBucket(file_.bucket).WithKey(file_.key).WithUploadId(id_));
  }

  void Add(std::string_view part) override {
    if (id_.empty()) {
      const auto begin = FirstRequest<model::CreateMultipartUploadRequest>();
      id_ = ResultOf(clients_->aws->CreateMultipartUpload(begin)).GetUploadId();
    }
    const int number = static_cast<int>(parts_.GetParts().size()) + 1;
    S3Body body(part);
    auto request = NextRequest<model::UploadPartRequest>();
    request.WithUploadId(id_).WithPartNumber(number).SetBody(body.Stream());
    const std::string tag = ResultOf(clients_->aws->UploadPart(request)).GetETag();
    parts_.AddParts(model::CompletedPart().WithPartNumber(number).WithETag(tag));
  }

  void Finish(std::string_view last_part) override {
    if (id_.empty()) return Put(last_part);
    Add(last_part);
    auto request = NextRequest<model::CompleteMultipartUploadRequest>();
    ResultOf(clients_->aws->CompleteMultipartUpload(request.WithUploadId(id_).WithMultipartUpload(parts_)));
    id_.clear();
  }

 private:
  void Put(std::string_view whole) {
    S3Body body(whole);
    auto request = FirstRequest<model::PutObjectRequest>();
    request.SetBody(body.Stream());
    ResultOf(clients_->aws->PutObject(request));
  }

  template <typename Request>
  Request FirstRequest() const {
    using enum model::ServerSideEncryption;
    const S3Recipe& recipe = clients_->recipe;
    auto request = NextRequest<Request>();
    request.SetContentType("application/octet-stream");
    if (recipe.encryption == "s3") request.SetServerSideEncryption(AES256);
    if (recipe.encryption == "kms" || recipe.encryption == "dsse-kms") {
      request.SetServerSideEncryption(recipe.encryption == "kms" ? aws_kms : aws_kms_dsse);
      if (!recipe.encryption_key.empty()) request.SetSSEKMSKeyId(recipe.encryption_key);
    }
    return request;
  }

  template <typename Request>
  Request NextRequest() const {
    using Aws::Utils::HashingUtils;
    Request request;
    request.WithBucket(file_.bucket).WithKey(file_.key);
    if (!clients_->recipe.has_customer_key()) return request;
    const std::string key = FromBase64(clients_->recipe.encryption_key).value_or("");
    request.WithSSECustomerAlgorithm("AES256")
        .WithSSECustomerKey(Base64(key))
        .WithSSECustomerKeyMD5(HashingUtils::Base64Encode(HashingUtils::CalculateMD5(key)));
    return request;
  }

  std::shared_ptr<S3Clients> clients_;
  ObjectUri file_;
  std::string id_;  // While an upload in parts is unfinished.
  model::CompletedMultipartUpload parts_;
};

class S3Store final : public ObjectStore {
 public:
  S3Store(std::string bucket, std::shared_ptr<StoreSettings> settings)
      : bucket_(std::move(bucket)), settings_(std::move(settings)) {}

  std::shared_ptr<arrow::io::RandomAccessFile> Open(const ObjectUri& file) override {
    return OpenWith(*Clients()->arrow, file);
  }

  std::unique_ptr<Upload> StartUpload(const ObjectUri& file) override {
    return std::make_unique<S3Upload>(Clients(), file);
  }

  std::vector<ListedObject> List(const ObjectUri& folder) override {
    return ListWith(*Clients()->arrow, folder);
  }

  void Delete(const ObjectUri& file) override {
    auto outcome =
        Clients()->aws->DeleteObject(model::DeleteObjectRequest().WithBucket(file.bucket).WithKey(file.key));
    if (outcome.IsSuccess() || outcome.GetError().GetErrorType() == Aws::S3::S3Errors::NO_SUCH_KEY) return;
    ResultOf(std::move(outcome));
  }

  // A thousand files a request, which not every server that speaks S3 can do.
  bool DeleteFolder(const ObjectUri& folder) override {
    return Clients()->arrow->DeleteDir(folder.path()).ok();
  }

 private:
  std::shared_ptr<S3Clients> Clients() {
    const auto settings = settings_->Get();
    const S3Recipe recipe = S3RecipeOf(*settings, bucket_);
    return clients_.For(recipe, [&] {
      // What a catalog has vended was not checked before.
      CheckS3Settings(*settings);
      return ConnectToS3(recipe, settings_);
    });
  }

  std::string bucket_;
  std::shared_ptr<StoreSettings> settings_;
  CachedClient<S3Recipe, S3Clients> clients_;
};

}  // namespace

std::unique_ptr<ObjectStore> NewS3Store(const ObjectUri& root, std::shared_ptr<StoreSettings> settings) {
  return std::make_unique<S3Store>(root.bucket, std::move(settings));
}

void CheckS3Settings(const Properties& settings) {
  if (const std::string endpoint = FirstOf(settings, {"s3.endpoint"}); !endpoint.empty())
    CheckedUrl(endpoint, "s3.endpoint");
  if (settings.contains("s3.access-key-id") != settings.contains("s3.secret-access-key"))
    throw Error(kInvalid, "s3.access-key-id and s3.secret-access-key go together");
  const std::string encryption = Lower(FirstOf(settings, {"s3.sse.type"}));
  const std::string key = FirstOf(settings, {"s3.sse.key"});
  if (!encryption.empty() && !std::ranges::contains(SplitList("none,s3,kms,dsse-kms,custom"), encryption))
    throw Error(kInvalid, "s3.sse.type must be none, s3, kms, dsse-kms or custom");
  if (encryption.empty() && !key.empty())
    throw Error(kInvalid, "s3.sse.key does nothing without s3.sse.type").Hint("Set that to kms or custom");
  if (encryption == "custom" && !IsSecretReference(key) &&
      FromBase64(key).value_or("").size() != kCustomerKeyBytes)
    throw Error(kInvalid, "with s3.sse.type = 'custom', s3.sse.key must be 32 bytes in Base64");
}

}  // namespace lakepipe::iceberg
