#pragma once

#include <string>

#include "base/error.h"
#include "base/json.h"

// The server's answers as text.
namespace lakepipe::cli {

// `format` is table, csv or json.
std::string RenderResult(const Json& answer, const std::string& format);

// With the line of `script` that it is about and a caret, when it has a position in the statement at
// `statement`.
std::string RenderError(const Json& error, std::string_view script, Span statement);
std::string RenderError(const Error& error);

}  // namespace lakepipe::cli
