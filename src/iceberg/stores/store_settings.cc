#include "iceberg/stores/store_settings.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/log.h"
#include "base/numbers.h"

namespace lakepipe::iceberg {
namespace {

// For credentials that do not say when they expire.
constexpr Millis kUnknownLifetime{600'000};
constexpr Millis kLeastRenewalPause{1000};

bool IsExpiry(const std::string& name) {
  return name == "s3.session-token-expires-at-ms" || name == "gcs.oauth2.token-expires-at" ||
         name.starts_with("adls.sas-token-expires-at-ms") || name == "expiration-time";
}

int64_t LifetimeMillis(const Properties& settings) {
  std::optional<int64_t> first;
  for (const auto& [name, value] : settings) {
    if (const auto time = IsExpiry(name) ? ParseInteger(value) : std::nullopt)
      first = std::min(first.value_or(INT64_MAX), std::max<int64_t>(*time, 0));
  }
  return first ? *first - NowMillis() : kUnknownLifetime.count();
}

// Some libraries put a value into a header as it is, where a line break would cut the request short.
std::string Cleaned(const std::string& name, std::string_view value) {
  value = Trim(value);
  const bool is_document = name.ends_with("-json");
  if (!is_document && std::ranges::any_of(value, [](unsigned char c) { return c < ' '; }))
    throw Error(kInvalid, "{} holds a line break or another control character", name);
  return std::string(value);
}

}  // namespace

StoreSettings::StoreSettings(Properties settings, std::function<void()> renew) : renew_(std::move(renew)) {
  Set(std::move(settings));
}

void StoreSettings::Set(Properties settings) {
  const std::scoped_lock lock(mutex_);
  if (renew_) renew_at_ms_ = NowMillis() + std::max(LifetimeMillis(settings) / 2, kLeastRenewalPause.count());
  if (!settings_ || *settings_ != settings)
    settings_ = std::make_shared<const Properties>(std::move(settings));
}

std::shared_ptr<const Properties> StoreSettings::Get() {
  std::unique_lock lock(mutex_);
  if (NowMillis() >= renew_at_ms_) {
    renew_at_ms_ = NowMillis() + kLeastRenewalPause.count();
    lock.unlock();
    try {
      renew_();
    } catch (const Error& error) {
      // The old ones may still be good.
      LogWarning("cannot renew the credentials for a table's files: " + error.message());
    }
    lock.lock();
  }
  return settings_;
}

std::string FirstOf(const Properties& settings, const Strings& names, const Strings& variables) {
  for (const std::string& name : names) {
    if (settings.contains(name) && !Trim(settings.at(name)).empty()) return Cleaned(name, settings.at(name));
  }
  for (const std::string& name : variables) {
    if (const char* value = std::getenv(name.c_str()); value != nullptr && *value != '\0')
      return Cleaned(name, value);
  }
  return "";
}

bool IsInDomain(std::string_view url, std::string_view domain) {
  constexpr std::string_view kScheme = "https://";
  if (!url.starts_with(kScheme)) return false;
  url.remove_prefix(kScheme.size());
  const std::string host = Lower(url.substr(0, url.find('/')));
  const auto is_plain = [](char c) { return IsLetter(c) || IsDigit(c) || c == '.' || c == '-'; };
  return std::ranges::all_of(host, is_plain) && host.ends_with(fmt::format(".{}", domain));
}

}  // namespace lakepipe::iceberg
