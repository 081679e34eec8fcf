#pragma once

#include <cstdint>
#include <string>
#include <string_view>

// Random identifiers and digests. Thread-safe.
namespace lakepipe {

std::string NewUuid();
// Between the 36 characters and the 16 bytes. Text that is no UUID gives no bytes.
std::string UuidBytes(std::string_view text);
std::string UuidText(std::string_view bytes);
int64_t NewPositiveId();
// SHA-256, in hexadecimal.
std::string Digest(std::string_view bytes);

}  // namespace lakepipe
