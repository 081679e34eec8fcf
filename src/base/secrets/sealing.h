// Encryption, under the keys that the process was started with, of what others must not read in a shared
// database.

#pragma once

#include <string>
#include <string_view>

namespace lakepipe {

// How every sealed text begins.
inline constexpr std::string_view kSealedPrefix = "sealed:";

// Keys separated by commas or spaces: the first seals, and any opens. Call it once, before any thread starts.
void SetStateKeys(std::string_view keys);
bool HasStateKey();

// It opens only under the same `name`, which errors also use. Requires a key.
std::string Seal(std::string_view text, std::string_view name);
// Throws kInvalid without the key that sealed it, and kCorrupt if it was changed.
std::string Unseal(std::string_view sealed, std::string_view name);
bool IsSealedWithFirstKey(std::string_view text);

}  // namespace lakepipe
