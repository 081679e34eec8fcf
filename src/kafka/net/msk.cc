#include "kafka/net/msk.h"

#include <arrow/filesystem/s3fs.h>
#include <aws/core/auth/AWSCredentialsProviderChain.h>
#include <aws/core/auth/signer/AWSAuthV4Signer.h>
#include <aws/core/client/DefaultRetryStrategy.h>
#include <aws/core/http/standard/StandardHttpRequest.h>
#include <aws/sts/STSClient.h>
#include <aws/sts/model/AssumeRoleRequest.h>

#include "base/arrow/status.h"
#include "base/clock.h"
#include "base/text.h"

namespace lakepipe::kafka {
namespace {

using Aws::Auth::AWSCredentials;

constexpr int64_t kMskTokenSeconds = 900;
constexpr int64_t kStsTimeoutMillis = 5000;

AWSCredentials OwnKeys(const ClientSettings& settings) {
  if (settings.options.contains("aws.access_key_id"))
    return {settings.Text("aws.access_key_id"), settings.Text("aws.secret_access_key"),
            settings.Text("aws.session_token")};
  const std::string profile = settings.Text("aws.profile");
  AWSCredentials keys =
      profile.empty()
          ? Aws::Auth::DefaultAWSCredentialsProviderChain().GetAWSCredentials()
          : Aws::Auth::ProfileConfigFileAWSCredentialsProvider(profile.c_str()).GetAWSCredentials();
  if (!keys.GetAWSAccessKeyId().empty() && !keys.GetAWSSecretKey().empty()) return keys;
  throw Error(kKafkaUnavailable, "there are no AWS keys for MSK's IAM login{}",
              profile.empty() ? "" : fmt::format(" in the profile '{}'", Excerpt(profile)))
      .Hint("Give the server an IAM role, or set aws.access_key_id and aws.secret_access_key");
}

AWSCredentials KeysOfRole(const ClientSettings& settings, const AWSCredentials& own) {
  Aws::STS::STSClientConfiguration config(
      Aws::Client::ClientConfigurationInitValues{.shouldDisableIMDS = true});
  config.region = settings.Text("aws.sts_region", settings.Text("aws.region"));
  if (const char* endpoint = std::getenv("AWS_ENDPOINT_URL_STS")) config.endpointOverride = endpoint;
  if (const char* authorities = std::getenv("SSL_CERT_FILE")) config.caFile = authorities;
  config.connectTimeoutMs = config.requestTimeoutMs = kStsTimeoutMillis;
  config.retryStrategy = std::make_shared<Aws::Client::DefaultRetryStrategy>(1);

  Aws::STS::Model::AssumeRoleRequest request;
  request.SetRoleArn(settings.Text("aws.role_arn"));
  request.SetRoleSessionName(settings.Text("aws.role_session_name", "lakepipe"));
  if (settings.options.contains("aws.role_external_id"))
    request.SetExternalId(settings.Text("aws.role_external_id"));
  const auto outcome = Aws::STS::STSClient(own, nullptr, config).AssumeRole(request);
  if (!outcome.IsSuccess()) {
    throw Error(kKafkaUnavailable, "cannot assume the role {}: {} {}", Excerpt(request.GetRoleArn(), 200),
                outcome.GetError().GetExceptionName(), Excerpt(outcome.GetError().GetMessage(), 200))
        .Hint("Check that the role trusts the server's keys for sts:AssumeRole");
  }
  const Aws::STS::Model::Credentials& given = outcome.GetResult().GetCredentials();
  return {given.GetAccessKeyId(), given.GetSecretAccessKey(), given.GetSessionToken(), given.GetExpiration()};
}

// Nothing is ever sent to this host.
std::string SignedConnectUrl(const std::string& region, const AWSCredentials& keys) {
  const std::string host = fmt::format("https://kafka.{}.amazonaws.com/", region);
  Aws::Http::Standard::StandardHttpRequest request(host, Aws::Http::HttpMethod::HTTP_GET);
  request.AddQueryStringParameter("Action", "kafka-cluster:Connect");
  const Aws::Client::AWSAuthV4Signer signer(std::make_shared<Aws::Auth::SimpleAWSCredentialsProvider>(keys),
                                            "kafka-cluster", region);
  if (!signer.PresignRequest(request, kMskTokenSeconds))
    throw Error(kKafkaUnavailable, "cannot sign the token for MSK's IAM login");
  // AWS's own signers add this after the signature too.
  return host + request.GetQueryString() + "&User-Agent=lakepipe%2F" LAKEPIPE_VERSION;
}

std::string UrlSafeBase64(std::string_view bytes) {
  return ReplaceAll(ReplaceAll(ReplaceAll(Base64(bytes), "+", "-"), "/", "_"), "=", "");
}

}  // namespace

BearerToken NewMskToken(const ClientSettings& settings) {
  // Arrow starts and ends the AWS library for the whole process.
  Check(arrow::fs::EnsureS3Initialized());
  AWSCredentials keys = OwnKeys(settings);
  if (settings.options.contains("aws.role_arn")) keys = KeysOfRole(settings, keys);
  const int64_t expires_at_ms =
      std::min(NowMillis() + 1000 * kMskTokenSeconds, keys.GetExpiration().Millis());
  return {UrlSafeBase64(SignedConnectUrl(settings.Text("aws.region"), keys)), expires_at_ms};
}

}  // namespace lakepipe::kafka
