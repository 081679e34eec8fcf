#include "iceberg/io/avro_file.h"

#include <fmt/format.h>

#include "avro/container.h"
#include "base/error.h"
#include "base/limits.h"

namespace lakepipe::iceberg {
namespace {

// The writer follows no references, so a fixed type that is used again is spelt out under a new name. Readers
// go by field ids.
class ReferenceInliner {
 public:
  void Inline(Json& type) {
    if (type.is_array()) {
      for (Json& branch : type) Inline(branch);
    } else if (type.is_string()) {
      const auto& name = type.get_ref<const std::string&>();
      const auto known = fixed_.find(name.substr(name.rfind('.') + 1));
      if (known == fixed_.end()) return;
      type = known->second;
      type["name"] = fmt::format("{}_{}", known->first, ++copies_);
    } else if (type.at("type") == "fixed") {
      fixed_[type.at("name")] = type;
    } else if (type["type"] == "record") {
      for (Json& field : type.at("fields")) Inline(field.at("type"));
    } else if (type["type"] == "array") {
      Inline(type.at("items"));
    }
  }

 private:
  std::map<std::string, Json> fixed_;
  int copies_ = 0;
};

}  // namespace

Json SchemaInHeader(const Properties& header) {
  if (!header.contains("avro.schema")) throw Error(kCorrupt, "an Avro file has no schema");
  const auto is_shallow = [](int depth, Json::parse_event_t, const Json&) {
    if (depth > limits::kJsonDepth) throw Error(kCorrupt, "an Avro file's schema nests too deeply");
    return true;
  };
  Json schema = Json::parse(header.at("avro.schema"), is_shallow);
  ReferenceInliner().Inline(schema);
  return schema;
}

AvroFile AvroFile::Parse(std::string_view bytes) {
  AvroFile file;
  avro::ReadContainer(bytes, [&](Json record) { file.records.push_back(std::move(record)); });
  file.header = avro::ReadHeader(bytes);
  return file;
}

std::string AvroFile::Serialize() const {
  const Json schema = SchemaInHeader(header);
  return avro::WriteContainer(schema, header, records.size(), [&](size_t index) { return records[index]; });
}

}  // namespace lakepipe::iceberg
