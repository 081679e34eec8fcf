#include "base/ids.h"

#include <fmt/ranges.h>
#include <openssl/sha.h>
#include <unistd.h>

#include <array>
#include <charconv>

#include "base/error.h"

namespace lakepipe {
namespace {

uint64_t RandomBits() {
  uint64_t bits = 0;
  if (getentropy(&bits, sizeof bits) != 0) throw Error(kInternal, "the system gives no random numbers");
  return bits;
}

}  // namespace

std::string NewUuid() {
  const uint64_t high = RandomBits();
  const uint64_t low = RandomBits();
  return fmt::format("{:08x}-{:04x}-4{:03x}-{:04x}-{:012x}", high >> 32, (high >> 16) & 0xFFFF, high & 0xFFF,
                     0x8000 | (low >> 50), low & 0xFFFF'FFFF'FFFF);
}

int64_t NewPositiveId() { return static_cast<int64_t>((RandomBits() >> 1) | 1); }

std::string Digest(std::string_view bytes) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(), digest.data());
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

std::string UuidBytes(std::string_view text) {
  std::string bytes;
  for (size_t at = 0; text.size() == 36 && at < text.size(); at += 2) {
    if ((at == 8 || at == 13 || at == 18 || at == 23) && text[at++] != '-') return "";
    uint8_t byte = 0;
    if (std::from_chars(&text[at], &text[at] + 2, byte, 16).ptr != &text[at] + 2) return "";
    bytes += static_cast<char>(byte);
  }
  return bytes;
}

std::string UuidText(std::string_view bytes) {
  std::string text;
  for (size_t i = 0; i < bytes.size(); ++i)
    text += fmt::format("{}{:02x}", i == 4 || i == 6 || i == 8 || i == 10 ? "-" : "",
                        static_cast<uint8_t>(bytes[i]));
  return text;
}

}  // namespace lakepipe
