#pragma once

#include <string>
#include <vector>

// Shell completion, made from the commands and flags that the program really has.
namespace lakepipe::cli {

struct CommandWords {
  std::string name;  // Empty for the program itself.
  std::vector<std::string> words;
};

// A script for bash, zsh or fish that offers each command's words, and otherwise file names.
std::string CompletionScript(const std::string& shell, const std::vector<CommandWords>& commands);

}  // namespace lakepipe::cli
