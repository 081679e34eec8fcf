// A definition holds the text secret('name'), and whoever uses the setting asks for the value.

#pragma once

#include <string>
#include <string_view>

namespace lakepipe {

// Call it once, before any thread starts.
void SetSecretsFolder(const std::string& folder);

// Throws kInvalid for a name that no secret can have.
std::string SecretReference(std::string_view name);
bool IsSecretReference(std::string_view value);

// The secret that `value` refers to, or else `value`. Only a credential's setting may refer to one, since
// other settings are quoted in errors.
std::string RevealSecret(std::string_view key, const std::string& value);

}  // namespace lakepipe
