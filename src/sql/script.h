#pragma once

#include <string>
#include <vector>

#include "base/error.h"

// Handles SQL as text, without parsing it.
namespace lakepipe::sql {

struct Script {
  std::vector<Span> statements;  // Without their semicolons. Empty ones are left out.
  bool last_is_open = false;     // The last has no semicolon yet, or ends inside a quote or a comment.
};
Script SplitScript(std::string_view text);

// Without comments, and with one space wherever there was any.
std::string OnOneLine(std::string_view text);

// Both count from 1; the column in characters.
struct LineAndColumn {
  int line = 1;
  int column = 1;
};
LineAndColumn Locate(std::string_view text, size_t offset);

inline constexpr std::string_view kMask = "******";
bool IsSecretKey(std::string_view key);
// An option's value as it may be shown: masked if it is a secret, or a list of settings that holds one.
std::string ShownValue(std::string_view key, std::string_view value);
// Replaces the value after each secret's key. Errs towards hiding when the text is broken.
std::string MaskSecrets(std::string_view text);

}  // namespace lakepipe::sql
