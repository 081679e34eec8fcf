#pragma once

#include "flow/maintenance.h"

namespace lakepipe::commands {

struct Context;

flow::Maintenance::Hooks MaintenanceHooks(Context& context);

}  // namespace lakepipe::commands
