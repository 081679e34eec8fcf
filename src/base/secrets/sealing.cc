#include "base/secrets/sealing.h"

#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>

#include <algorithm>

#include "base/error.h"
#include "base/handle.h"
#include "base/ids.h"
#include "base/text.h"

// The stored form is sealed:1:<key id>:<Base64 of nonce, text under AES-256-GCM, and tag>.
namespace lakepipe {
namespace {

constexpr std::string_view kFormatVersion = "1";
constexpr size_t kShortestKey = 32;
constexpr size_t kKeyBytes = 32;
constexpr size_t kKeyIdCharacters = 8;
constexpr int kNonceBytes = 12;
constexpr int kTagBytes = 16;

struct Key {
  std::string id;
  std::string bytes;
};

std::vector<Key> state_keys;

const unsigned char* Bytes(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}
unsigned char* Room(std::string& text) { return reinterpret_cast<unsigned char*>(text.data()); }

void Require(bool succeeded) {
  if (!succeeded) throw Error(kInternal, "OpenSSL failed to encrypt or decrypt");
}

std::string Derive(std::string_view key, std::string_view purpose) {
  std::string derived(kKeyBytes, '\0');
  Require(HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()), Bytes(purpose), purpose.size(),
               Room(derived), nullptr) != nullptr);
  return derived;
}

std::string Heading(const Key& key) { return fmt::format("{}{}:{}:", kSealedPrefix, kFormatVersion, key.id); }

enum Direction { kDecrypt, kEncrypt };

// Encrypting fills `tag`. Decrypting checks it, and gives nothing if it is wrong.
std::optional<std::string> RunCipher(Direction direction, const Key& key, std::string_view nonce,
                                     std::string_view name, std::string_view input, std::string& tag) {
  const Handle<EVP_CIPHER_CTX, EVP_CIPHER_CTX_free> owner(EVP_CIPHER_CTX_new());
  EVP_CIPHER_CTX* const cipher = owner.get();
  std::string output(input.size(), '\0');
  int size = 0;
  Require(cipher != nullptr && EVP_CipherInit_ex(cipher, EVP_aes_256_gcm(), nullptr, Bytes(key.bytes),
                                                 Bytes(nonce), direction) == 1);
  Require(EVP_CipherUpdate(cipher, nullptr, &size, Bytes(name), static_cast<int>(name.size())) == 1);
  Require(EVP_CipherUpdate(cipher, Room(output), &size, Bytes(input), static_cast<int>(input.size())) == 1);
  if (direction == kDecrypt)
    Require(EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_AEAD_SET_TAG, kTagBytes, tag.data()) == 1);
  if (EVP_CipherFinal_ex(cipher, Room(output) + size, &size) != 1) return std::nullopt;
  if (direction == kEncrypt)
    Require(EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_AEAD_GET_TAG, kTagBytes, tag.data()) == 1);
  return output;
}

}  // namespace

void SetStateKeys(std::string_view keys) {
  state_keys.clear();
  for (const std::string& key : SplitList(ReplaceAll(ReplaceAll(keys, " ", ","), "\n", ","))) {
    if (key.size() < kShortestKey)
      throw Error(kInvalid, "a state key has at least {} characters", kShortestKey)
          .Hint("Make one with: openssl rand -hex 32");
    state_keys.push_back(
        {Digest(Derive(key, "lakepipe key id")).substr(0, kKeyIdCharacters), Derive(key, "lakepipe state")});
  }
}

bool HasStateKey() { return !state_keys.empty(); }

bool IsSealedWithFirstKey(std::string_view text) {
  return HasStateKey() && text.starts_with(Heading(state_keys[0]));
}

std::string Seal(std::string_view text, std::string_view name) {
  const Key& key = state_keys.at(0);
  std::string nonce(kNonceBytes, '\0');
  Require(RAND_bytes(Room(nonce), kNonceBytes) == 1);
  std::string tag(kTagBytes, '\0');
  const auto encrypted = RunCipher(kEncrypt, key, nonce, name, text, tag);
  Require(encrypted.has_value());
  return Heading(key) + Base64(nonce + *encrypted + tag);
}

std::string Unseal(std::string_view sealed, std::string_view name) {
  if (!sealed.starts_with(fmt::format("{}{}:", kSealedPrefix, kFormatVersion)))
    throw Error(kUnsupported, "{} is encrypted in a newer format", name)
        .Hint("Run the newer release that wrote it");
  const auto key =
      std::ranges::find_if(state_keys, [&](const Key& one) { return sealed.starts_with(Heading(one)); });
  if (key == state_keys.end()) {
    throw Error(kInvalid, "{} is encrypted under a state key that this process was not given", name)
        .Hint("Set LAKEPIPE_STATE_KEY to the cluster's key. It may list several, separated by commas");
  }
  const std::string bytes = FromBase64(sealed.substr(Heading(*key).size())).value_or("");
  if (bytes.size() >= kNonceBytes + kTagBytes) {
    std::string tag = bytes.substr(bytes.size() - kTagBytes);
    const std::string encrypted = bytes.substr(kNonceBytes, bytes.size() - kNonceBytes - kTagBytes);
    if (auto text = RunCipher(kDecrypt, *key, bytes.substr(0, kNonceBytes), name, encrypted, tag))
      return *std::move(text);
  }
  throw Error(kCorrupt, "{} was changed after it was encrypted", name).Hint("Restore it from a backup");
}

}  // namespace lakepipe
