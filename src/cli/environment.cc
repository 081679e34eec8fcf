#include "cli/environment.h"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>

namespace lakepipe::cli {
namespace {

void DefaultTo(const char* variable, std::initializer_list<std::filesystem::path> candidates) {
  for (const std::filesystem::path& path : candidates) {
    if (access(path.c_str(), R_OK) == 0) setenv(variable, path.c_str(), 0);
  }
}

}  // namespace

void PrepareEnvironment() {
  // Arrow would otherwise bring an allocator of its own.
  setenv("ARROW_DEFAULT_MEMORY_POOL", "system", 1);

  // The libraries look for these under the prefix that they were built for, which a package has left.
  std::error_code ignored;
  const std::filesystem::path bundle =
      std::filesystem::read_symlink("/proc/self/exe", ignored).parent_path().parent_path() / "lib/lakepipe";
  DefaultTo("SSL_CERT_FILE", {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                              "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem", bundle / "ssl/cacert.pem"});
  DefaultTo("SASL_PATH", {bundle / "lib/sasl2"});
  DefaultTo("KRB5_CONFIG", {"/etc/krb5.conf"});
  setenv("TERMINFO_DIRS", "/etc/terminfo:/lib/terminfo:/usr/share/terminfo:", 0);
}

}  // namespace lakepipe::cli
