#pragma once

#include "base/http_client.h"
#include "iceberg/spec/metadata.h"

// Signing in to a catalog of Google's, whose tokens last an hour.
namespace lakepipe::iceberg {

bool UsesGoogleLogin(const Properties& settings);
// The request that is answered with a token, in OAuth2's form. It signs in with gcp.auth.credentials-json, or
// else with the file in GOOGLE_APPLICATION_CREDENTIALS, or else as the machine. Throws kInvalid.
HttpCall GoogleTokenCall(const Properties& settings);

}  // namespace lakepipe::iceberg
