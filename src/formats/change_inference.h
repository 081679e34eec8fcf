#pragma once

#include "formats/change_format.h"
#include "formats/inference.h"

// Tells a topic of changes by what its messages and their keys look like.
namespace lakepipe::formats {

// The table's columns, if `columns` are those of Debezium's envelope.
std::optional<ValueType> RowInEnvelope(ValueType columns);
// Takes the mark of Debezium's flattening out of `columns`. False if there is none.
bool TakeDeletedField(ValueType& columns);

struct InferredKey {
  KeyFormat::Encoding encoding = KeyFormat::kJson;
  ValueType fields{ValueType::kStruct};
  bool is_bare = false;  // Each key is just a value, to which this has given a name.
};

// From the samples' keys, or the registry's subject. Nothing if they have none.
std::optional<InferredKey> InferKey(std::span<const Message> samples, SchemaRegistry* registry,
                                    const std::string& subject, bool is_raw);

}  // namespace lakepipe::formats
