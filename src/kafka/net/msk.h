#pragma once

#include "base/secrets/oauth.h"
#include "kafka/settings.h"

// Amazon MSK's IAM login, in which the token of OAUTHBEARER is a URL that is signed as for any AWS service.
namespace lakepipe::kafka {

// By the settings aws.*. It may ask AWS for keys. Throws kKafkaUnavailable.
BearerToken NewMskToken(const ClientSettings& settings);

}  // namespace lakepipe::kafka
