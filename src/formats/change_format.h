#pragma once

#include "formats/message_decoder.h"

// How to read messages that change rows, and the keys of records.
namespace lakepipe::formats {

struct KeyFormat {
  enum Encoding {
    kJson,
    kAvro,
    kProtobuf,
    kText,
    kBytes,  // An integer is big-endian.
    kRaw,    // Either of the two, where only one can be meant.
    kNone,   // It is not the row's key.
  };

  Encoding encoding = kJson;
  std::shared_ptr<SchemaRegistry> registry;
  std::shared_ptr<SchemaHistory> history;
};

inline constexpr auto kKeyFormatNames = NamesOf<KeyFormat::Encoding>({{KeyFormat::kJson, "json"},
                                                                      {KeyFormat::kAvro, "avro"},
                                                                      {KeyFormat::kProtobuf, "protobuf"},
                                                                      {KeyFormat::kText, "raw_string"},
                                                                      {KeyFormat::kBytes, "raw_bytes"},
                                                                      {KeyFormat::kRaw, "raw"},
                                                                      {KeyFormat::kNone, "none"}});

// What Debezium's flattening adds to a row.
inline constexpr const char* kDeletedField = "__deleted";
inline constexpr const char* kOpField = "__op";
inline constexpr const char* kUsualPlaceholder = "__debezium_unavailable_value";

// Debezium's envelope, or plain rows among which a tombstone or `__deleted` deletes.
struct ChangeFormat {
  // Which row of a change the columns get.
  enum Image {
    kEither,  // The new one, or else the old.
    kNew,
    kRemoved,  // All that is certain of the one that it takes out of a table, or else the new one.
  };
  // A field of the envelope, such as op or source.lsn.
  struct Metadata {
    std::vector<std::string> path;
    ValueType type;
  };

  bool has_envelope = false;
  std::vector<int> key_columns;  // Where the message lacks them, its key has them.
  KeyFormat key;
  std::vector<Metadata> metadata;
  std::string placeholder = kUsualPlaceholder;  // For a value that has not changed.
  Image image = kEither;
};

}  // namespace lakepipe::formats
