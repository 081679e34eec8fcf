#pragma once

// What the program takes from its environment variables.
namespace lakepipe::cli {

// Sets the variables that steer our libraries, unless the user has. Call it before any thread starts.
void PrepareEnvironment();

}  // namespace lakepipe::cli
