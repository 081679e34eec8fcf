#pragma once

#include "base/text.h"

// Draws rows as Spark's show() does.
namespace lakepipe::server::connect {

// What DataFrame.show() prints. `rows` starts with the columns' names. A `truncate` of 0 cuts nothing.
std::string DrawRows(std::vector<Strings> rows, bool has_more, int truncate, bool vertical);

}  // namespace lakepipe::server::connect
