#pragma once

#include <cstdint>
#include <string>

namespace lakepipe {

std::string NewUuid();
int64_t NewPositiveId();

}  // namespace lakepipe
