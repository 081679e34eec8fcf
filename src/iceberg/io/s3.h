#pragma once

#include "base/http_client.h"
#include "base/text.h"
#include "iceberg/io/file_io.h"
#include "iceberg/spec/metadata.h"

namespace lakepipe::iceberg {

// Iceberg's names for the settings, such as s3.endpoint.
const Strings& S3SettingNames();
// Throws kInvalid. It asks no server.
void CheckS3Settings(const Properties& settings);

// Keys for AWS: those in the settings, or else from the standard chain. Thread-safe.
class AwsKeys {
 public:
  // `renew` is called when keys that expire are about to. It must call Set().
  explicit AwsKeys(const Properties& settings, std::function<void()> renew = {});

  void Set(const Properties& settings);
  // Without a region and a service.
  AwsSigning Get();

 private:
  struct Chain;

  std::function<void()> renew_;
  std::mutex mutex_;
  AwsSigning keys_;
  int64_t renew_at_ms_ = INT64_MAX;
  std::shared_ptr<Chain> chain_;
};

// The region in the settings, or else the environment's. It is never asked of AWS.
std::string RegionOf(const Properties& settings);
// Likewise. Empty for AWS's own.
std::string EndpointOf(const Properties& settings);

// For S3, and for local files too.
std::shared_ptr<FileIo> NewFileIo(const Properties& settings, std::shared_ptr<AwsKeys> keys = nullptr);

// The AWS library must be shut down before the process ends, when nothing uses it any more.
void ShutDownS3();

}  // namespace lakepipe::iceberg
