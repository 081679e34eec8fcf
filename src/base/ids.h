#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace lakepipe {

std::string NewUuid();
int64_t NewPositiveId();
// SHA-256, in hexadecimal.
std::string Digest(std::string_view bytes);

}  // namespace lakepipe
