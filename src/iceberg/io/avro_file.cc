#include "iceberg/io/avro_file.h"

#include <fmt/format.h>

#include "avro/container.h"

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

const Json* TypeOfField(const Json& record, std::string_view name) {
  for (const Json& field : record.at("fields")) {
    if (field.at("name") == name) return &field.at("type");
  }
  return nullptr;
}

// The reader keys partition values by their ids, and the writer wants their names.
void NamePartitionValues(const Json& partition_type, Json& entry) {
  Json& values = entry.at("data_file")["partition"];
  Json named = Json::object();
  for (const Json& field : partition_type.at("fields")) {
    const std::string name = field.at("name");
    const int id = field.value("field-id", 0);
    if (const auto value = values.find(id >= avro::kFirstKeyedId ? std::to_string(id) : name);
        value != values.end())
      named[name] = *value;
  }
  values = std::move(named);
}

}  // namespace

AvroFile AvroFile::Parse(std::string_view bytes) {
  AvroFile file;
  avro::ReadContainer(bytes, [&](Json record) { file.records.push_back(std::move(record)); });
  file.header = avro::ReadHeader(bytes);
  return file;
}

std::string AvroFile::Serialize() const {
  Json schema = Json::parse(header.at("avro.schema"));
  ReferenceInliner().Inline(schema);
  const Json* data_file = TypeOfField(schema, "data_file");
  const Json* partition = data_file != nullptr ? TypeOfField(*data_file, "partition") : nullptr;
  return avro::WriteContainer(schema, header, records.size(), [&](size_t index) {
    Json record = records[index];
    if (partition != nullptr) NamePartitionValues(*partition, record);
    return record;
  });
}

}  // namespace lakepipe::iceberg
