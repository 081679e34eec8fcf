#pragma once

#include "formats/values/scalar.h"

// Columns for JSON that has no schema. `settled` is what is declared or in a table already: it can only
// widen. What `columns` has beyond it is still a guess, and can change freely.
namespace lakepipe::formats {

// Adds what one more object needs.
void Grow(const JsonNode& object, ValueType& columns, const ValueType& settled);

// Once the objects have been seen, makes a MAP of each new struct whose keys look like data.
void FinishGuesses(ValueType& columns, const ValueType& settled);

// From now on, the types beyond `declared` refuse any value that they would not keep whole.
void MarkGuesses(ValueType& columns, const ValueType& declared);

// Whether a key such as "a.b" may also be the path to a part of another of these fields.
bool IsPathIntoSibling(const ValueType& fields, std::string_view key);

// Whether a key can be the name of a column or a field.
bool IsNameable(std::string_view key);

}  // namespace lakepipe::formats
