#pragma once

#include "base/error.h"
#include "flow/position/start.h"
#include "store/flow.h"

// What a statement's options ask of a flow, beyond what its definition keeps.
namespace lakepipe::statements {

struct Asked {
  std::optional<store::DesiredState> desired;
  std::optional<flow::Reset> reset;
  Span reset_span;
};

}  // namespace lakepipe::statements
