// Azure's and Google's libraries take no file of certificate authorities through Arrow. libcurl would look
// under the prefix that it was built for, which a package has left. So the program stands in for two of
// libcurl's functions, and every handle starts with SSL_CERT_FILE.

#include <curl/curl.h>
#include <dlfcn.h>

#include <cstdlib>

namespace {

void TrustAuthorities(CURL* handle) {
  const char* file = std::getenv("SSL_CERT_FILE");
  if (handle != nullptr && file != nullptr && *file != '\0') curl_easy_setopt(handle, CURLOPT_CAINFO, file);
}

}  // namespace

CURL* curl_easy_init() {
  static const auto kOriginal =
      reinterpret_cast<decltype(&curl_easy_init)>(dlsym(RTLD_NEXT, "curl_easy_init"));
  CURL* handle = kOriginal();
  TrustAuthorities(handle);
  return handle;
}

void curl_easy_reset(CURL* handle) {
  static const auto kOriginal =
      reinterpret_cast<decltype(&curl_easy_reset)>(dlsym(RTLD_NEXT, "curl_easy_reset"));
  kOriginal(handle);
  TrustAuthorities(handle);
}
