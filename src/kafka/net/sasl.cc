#include "kafka/net/sasl.h"

#include <openssl/crypto.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>

#include <array>

#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"
#include "kafka/net/msk.h"

namespace lakepipe::kafka {
namespace {

// Fewer would let a false broker guess the password cheaply, and more would keep us busy.
constexpr int64_t kLeastIterations = 4096;
constexpr int64_t kMostIterations = 1'000'000;

const uint8_t* Octets(std::string_view bytes) { return reinterpret_cast<const uint8_t*>(bytes.data()); }

class ScramHash {
 public:
  explicit ScramHash(const std::string& name) : digest_(EVP_get_digestbyname(name.c_str())) {}

  std::string Of(std::string_view text) const {
    return Filled([&](uint8_t* out) {
      return EVP_Digest(text.data(), text.size(), out, nullptr, digest_, nullptr) == 1;
    });
  }
  std::string Hmac(std::string_view key, std::string_view text) const {
    return Filled([&](uint8_t* out) {
      return HMAC(digest_, key.data(), static_cast<int>(key.size()), Octets(text), text.size(), out,
                  nullptr) != nullptr;
    });
  }
  std::string Salted(std::string_view password, std::string_view salt, int64_t iterations) const {
    return Filled([&](uint8_t* out) {
      return PKCS5_PBKDF2_HMAC(password.data(), static_cast<int>(password.size()), Octets(salt),
                               static_cast<int>(salt.size()), static_cast<int>(iterations), digest_,
                               EVP_MD_get_size(digest_), out) == 1;
    });
  }

 private:
  std::string Filled(const std::function<bool(uint8_t*)>& fill) const {
    std::string bytes(EVP_MD_get_size(digest_), '\0');
    if (!fill(reinterpret_cast<uint8_t*>(bytes.data())))
      throw Error(kInternal, "OpenSSL cannot compute SCRAM's hash");
    return bytes;
  }

  const EVP_MD* digest_;
};

std::string AttributeOf(std::string_view message, char name) {
  for (const std::string& attribute : SplitList(message)) {
    if (attribute.starts_with(std::string{name, '='})) return attribute.substr(2);
  }
  return "";
}

std::string NewNonce() {
  std::array<uint8_t, 24> bytes{};
  if (RAND_bytes(bytes.data(), bytes.size()) != 1) throw Error(kInternal, "OpenSSL has no random bytes");
  return Base64({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

[[noreturn]] void RefuseBroker(std::string_view why) {
  throw Error(kKafkaUnavailable, "SASL authentication failed: the broker {}", why);
}

BearerToken NewToken(const ClientSettings& settings) {
  if (settings.Text("sasl.oauthbearer.method") == kMskMethod) return NewMskToken(settings);
  return RequestToken({.token_url = settings.Text("sasl.oauthbearer.token.endpoint.url"),
                       .id = settings.Text("sasl.oauthbearer.client.id"),
                       .secret = settings.Text("sasl.oauthbearer.client.secret"),
                       .scope = settings.Text("sasl.oauthbearer.scope")},
                      kKafkaUnavailable);
}

}  // namespace

std::shared_ptr<TokenCache> TokensFor(const ClientSettings& settings) {
  if (settings.Text("sasl.mechanism") != "OAUTHBEARER") return nullptr;
  static std::mutex mutex;
  static std::map<Options, std::weak_ptr<TokenCache>> caches;
  const std::scoped_lock lock(mutex);
  std::erase_if(caches, [](const auto& entry) { return entry.second.expired(); });
  auto& known = caches[settings.options];
  std::shared_ptr<TokenCache> cache = known.lock();
  if (!cache) known = cache = std::make_shared<TokenCache>([settings] { return NewToken(settings); });
  return cache;
}

void LogInByScram(const std::string& digest, std::string_view user, std::string_view password,
                  const std::string& nonce, const SaslExchange& exchange) {
  const std::string first =
      fmt::format("n={},r={}", ReplaceAll(ReplaceAll(user, "=", "=3D"), ",", "=2C"), nonce);
  const std::string challenge = exchange("n,," + first);
  const std::string joint_nonce = AttributeOf(challenge, 'r');
  const auto salt = FromBase64(AttributeOf(challenge, 's'));
  const int64_t iterations = ParseInteger(AttributeOf(challenge, 'i')).value_or(0);
  if (!joint_nonce.starts_with(nonce) || !salt) RefuseBroker("sent a challenge that is not for us");
  if (iterations < kLeastIterations || iterations > kMostIterations)
    RefuseBroker(
        fmt::format("asks for {} iterations, not {} to {}", iterations, kLeastIterations, kMostIterations));

  const ScramHash hash(digest);
  const std::string salted = hash.Salted(password, *salt, iterations);
  const std::string last = fmt::format("c={},r={}", Base64("n,,"), joint_nonce);
  const std::string transcript = Join({first, challenge, last}, ",");
  std::string proof = hash.Hmac(salted, "Client Key");
  std::ranges::transform(proof, hash.Hmac(hash.Of(proof), transcript), proof.begin(), std::bit_xor<char>());

  const std::string signature =
      FromBase64(AttributeOf(exchange(last + ",p=" + Base64(proof)), 'v')).value_or("");
  const std::string expected = hash.Hmac(hash.Hmac(salted, "Server Key"), transcript);
  if (signature.size() != expected.size() ||
      CRYPTO_memcmp(signature.data(), expected.data(), expected.size()) != 0)
    RefuseBroker("cannot prove that it knows the password");
}

bool SaslClient::Supports(const ClientSettings& settings) {
  const std::string mechanism = settings.Text("sasl.mechanism");
  return mechanism == "PLAIN" || mechanism == "SCRAM-SHA-256" || mechanism == "SCRAM-SHA-512" ||
         mechanism == "OAUTHBEARER";
}

void SaslClient::LogIn(const SaslExchange& exchange) {
  if (mechanism() == "OAUTHBEARER") return PresentToken(exchange);
  const std::string user = settings_.Text("sasl.username");
  const std::string password = settings_.Text("sasl.password");
  if (mechanism() == "PLAIN") {
    exchange('\0' + user + '\0' + password);
    return;
  }
  LogInByScram(mechanism() == "SCRAM-SHA-256" ? "SHA256" : "SHA512", user, password, NewNonce(), exchange);
}

// RFC 7628.
void SaslClient::PresentToken(const SaslExchange& exchange) {
  Strings parts = {"n,,", "auth=Bearer " + tokens_->Get().value};
  for (const std::string& extension : SplitList(settings_.Text("sasl.oauthbearer.extensions")))
    parts.push_back(extension);
  const std::string objection = exchange(Join(parts, "\x01") + "\x01\x01");
  if (!objection.empty()) RefuseBroker("does not accept the token: " + Excerpt(objection, 200));
}

}  // namespace lakepipe::kafka
