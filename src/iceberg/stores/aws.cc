#include "iceberg/stores/aws.h"

#include <arrow/filesystem/s3fs.h>
#include <aws/core/auth/AWSCredentialsProviderChain.h>
#include <aws/core/config/ConfigAndCredentialsCacheManager.h>

#include "base/arrow/status.h"

namespace lakepipe::iceberg {

struct AwsKeys::Chain : Aws::Auth::DefaultAWSCredentialsProviderChain {};

AwsSigning AwsKeys::For(const Properties& settings) {
  if (const std::string key_id = FirstOf(settings, {"s3.access-key-id"}); !key_id.empty()) {
    return {.key_id = key_id,
            .secret = FirstOf(settings, {"s3.secret-access-key"}),
            .session_token = FirstOf(settings, {"s3.session-token"})};
  }
  StartAws();
  const std::scoped_lock lock(mutex_);
  if (!chain_) chain_ = std::make_shared<Chain>();
  const Aws::Auth::AWSCredentials found = chain_->GetAWSCredentials();
  return {.key_id = found.GetAWSAccessKeyId(),
          .secret = found.GetAWSSecretKey(),
          .session_token = found.GetSessionToken()};
}

std::string EndpointOf(const Properties& settings) {
  return FirstOf(settings, {"s3.endpoint"}, {"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"});
}

std::string RegionOf(const Properties& settings) {
  std::string region =
      FirstOf(settings, {"s3.region", "client.region"}, {"AWS_REGION", "AWS_DEFAULT_REGION"});
  if (!region.empty()) return region;
  StartAws();
  region = Aws::Config::GetCachedConfigValue("region");
  return region.empty() ? "us-east-1" : region;
}

void StartAws() { Check(arrow::fs::EnsureS3Initialized()); }

void ShutDownS3() { std::ignore = arrow::fs::EnsureS3Finalized(); }

}  // namespace lakepipe::iceberg
