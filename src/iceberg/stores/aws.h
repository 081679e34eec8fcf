#pragma once

#include "base/http_client.h"
#include "iceberg/stores/store_settings.h"

// What S3 and AWS's catalogs share.
namespace lakepipe::iceberg {

// Keys for AWS: those in the settings, or else from the standard chain. Thread-safe.
class AwsKeys {
 public:
  // Without a region and a service.
  AwsSigning For(const Properties& settings);

 private:
  struct Chain;

  std::mutex mutex_;
  std::shared_ptr<Chain> chain_;
};

// The region in the settings, or else the environment's. It is never asked of AWS.
std::string RegionOf(const Properties& settings);
// Likewise for S3's endpoint. Empty for AWS's own.
std::string EndpointOf(const Properties& settings);

void StartAws();
// The AWS library must be shut down before the process ends, when nothing uses it any more.
void ShutDownS3();

}  // namespace lakepipe::iceberg
