#include "formats/protobuf/protobuf_types.h"

#include <fmt/ranges.h>
#include <google/protobuf/descriptor.pb.h>

#include "base/limits.h"
#include "base/text.h"
#include "formats/protobuf/known_files.h"
#include "formats/registry/proto_file.h"
#include "formats/registry/schema_readers.h"
#include "formats/values/value_types.h"

namespace lakepipe::formats {
namespace {

namespace pb = google::protobuf;
using Field = pb::FieldDescriptor;

constexpr size_t kMostTypes = 20 * limits::kColumns;

struct FirstError final : pb::DescriptorPool::ErrorCollector {
  void RecordError(absl::string_view, absl::string_view, const pb::Message*, ErrorLocation,
                   absl::string_view message) override {
    if (text.empty()) text = message;
  }

  std::string text;
};

const pb::FileDescriptor* LinkedFile(const std::string& name) {
  return name.starts_with("google/protobuf/") ? pb::DescriptorPool::generated_pool()->FindFileByName(name)
                                              : nullptr;
}

// Null if the indexes lead nowhere, or to a map's entry, which nobody sends by itself.
const pb::Descriptor* MessageAt(const pb::FileDescriptor& file, const std::vector<int>& indexes,
                                bool counts_entries) {
  const int first = indexes.empty() ? 0 : indexes[0];
  if (first >= file.message_type_count()) return nullptr;
  const pb::Descriptor* message = file.message_type(first);
  for (size_t level = 1; level < indexes.size(); ++level) {
    std::vector<const pb::Descriptor*> counted;
    for (int i = 0; i < message->nested_type_count(); ++i) {
      const pb::Descriptor* nested = message->nested_type(i);
      if (counts_entries || !nested->options().map_entry()) counted.push_back(nested);
    }
    if (indexes[level] >= std::ssize(counted)) return nullptr;
    message = counted[indexes[level]];
  }
  return message->options().map_entry() ? nullptr : message;
}

class TypeFinder {
 public:
  std::optional<ValueType> Fields(const pb::Descriptor& message) {
    path_.push_back(&message);
    ValueType type{ValueType::kStruct};
    for (int i = 0; i < message.field_count(); ++i)
      AddSchemaField(type, message.field(i)->name(), Find(*message.field(i)));
    path_.pop_back();
    return UnlessEmpty(std::move(type));
  }

  std::optional<ValueType> Find(const Field& field) {
    if (++types_ > kMostTypes) throw Error(kCorrupt, "the schema has more than {} fields", kMostTypes);
    if (!field.is_map()) return field.is_repeated() ? One(field).transform(ArrayOf) : One(field);
    return One(*field.message_type()->map_value()).transform([&](const ValueType& value) {
      return MapOf(*One(*field.message_type()->map_key()), value);
    });
  }

 private:
  std::optional<ValueType> One(const Field& field) {
    switch (field.cpp_type()) {
      case Field::CPPTYPE_INT32: return Plain(ScalarType::kInteger, 32);
      case Field::CPPTYPE_INT64:
      case Field::CPPTYPE_UINT32: return Plain(ScalarType::kInteger, 64);
      case Field::CPPTYPE_UINT64: return DecimalOf(20, 0);
      case Field::CPPTYPE_DOUBLE: return Plain(ScalarType::kDouble);
      case Field::CPPTYPE_FLOAT: return Plain(ScalarType::kFloat);
      case Field::CPPTYPE_BOOL: return Plain(ScalarType::kBoolean);
      case Field::CPPTYPE_MESSAGE: break;
      default: return Plain(field.type() == Field::TYPE_BYTES ? ScalarType::kBinary : ScalarType::kString);
    }
    const pb::Descriptor& message = *field.message_type();
    switch (WellKnownOf(message)) {
      case WellKnown::kTimestamp: return Plain(ScalarType::kTimestamp);
      case WellKnown::kWrapper: return One(*message.field(0));
      // Each value has a scale of its own.
      case WellKnown::kDecimal: return DecimalOf(kMaxDecimalPrecision, 18);
      case WellKnown::kDate: return Plain(ScalarType::kDate);
      case WellKnown::kJson: return Plain(ScalarType::kJson);
      default:
        // A type that holds itself has no end as columns.
        return std::ranges::contains(path_, &message) ||
                       std::cmp_greater(path_.size(), limits::kProtobufDepth)
                   ? Plain(ScalarType::kJson)
                   : Fields(message);
    }
  }

  std::vector<const pb::Descriptor*> path_;
  size_t types_ = 0;
};

// The changes of type that Protobuf allows a field are those within such a family.
int FamilyOf(const Field& field) {
  const bool is_whole = field.cpp_type() < Field::CPPTYPE_DOUBLE || field.cpp_type() == Field::CPPTYPE_BOOL ||
                        field.cpp_type() == Field::CPPTYPE_ENUM;
  return is_whole ? Field::CPPTYPE_INT64 : field.cpp_type();
}

void WidenStruct(ValueType& column, const pb::Descriptor& message, ProtobufResolver& resolver) {
  const std::vector<int> places = resolver.Fields(message, column);
  for (int i = 0; i < message.field_count(); ++i) {
    const Field& field = *message.field(i);
    const size_t place = std::ranges::find(places, i) - places.begin();
    if (place == places.size()) {
      AddSchemaField(column, field.name(), TypeFinder().Find(field));
      continue;
    }
    ValueType* part = &column.children[place];
    if (field.is_repeated() && part->shape == (field.is_map() ? ValueType::kMap : ValueType::kArray))
      part = &part->children.back();
    const pb::Descriptor* inner =
        (field.is_map() ? *field.message_type()->map_value() : field).message_type();
    if (part->shape == ValueType::kStruct && inner != nullptr && WellKnownOf(*inner) == WellKnown::kNone) {
      WidenStruct(*part, *inner, resolver);
    } else if (const auto type = TypeFinder().Find(field)) {
      Widen(column.children[place], *type);
    }
  }
}

}  // namespace

WellKnown WellKnownOf(const pb::Descriptor& message) {
  const std::string_view name = message.full_name();
  if (name == "google.protobuf.Timestamp") return WellKnown::kTimestamp;
  if (name == "confluent.type.Decimal") return WellKnown::kDecimal;
  if (name == "google.type.Date") return WellKnown::kDate;
  if (message.file()->name() == "google/protobuf/struct.proto") return WellKnown::kJson;
  const bool wrapper = message.file()->name() == "google/protobuf/wrappers.proto" &&
                       message.field_count() == 1 && message.field(0)->message_type() == nullptr;
  return wrapper ? WellKnown::kWrapper : WellKnown::kNone;
}

const pb::FileDescriptor& ProtobufSchema::Build(const std::string& name, pb::FileDescriptorProto& file) {
  file.set_name(name);
  for (const std::string& import : file.dependency()) {
    if (const auto known = KnownProtoFile(import); known || LinkedFile(import) != nullptr)
      Import(import, known.value_or(""));
  }
  FirstError error;
  const pb::FileDescriptor* built = pool_.BuildFileCollectingErrors(file, &error);
  if (built == nullptr)
    throw Error(kCorrupt, "the Protobuf schema cannot be read: {}", Excerpt(error.text, 200));
  return *built;
}

void ProtobufSchema::Import(const std::string& name, const std::string& text) {
  if (pool_.FindFileByName(name) != nullptr) return;
  pb::FileDescriptorProto file;
  if (const pb::FileDescriptor* linked = LinkedFile(name)) {
    linked->CopyTo(&file);
  } else {
    ReadProtoFile(text, file);
  }
  Build(name, file);
}

ProtobufSchema::ProtobufSchema(const WriterSchema& schema, const std::vector<int>& indexes) {
  // Options need not be understood, nor their imports present.
  pool_.AllowUnknownDependencies();
  for (const auto& [name, text] : schema.references) Import(name, text);
  pb::FileDescriptorProto written;
  const bool counts_entries = ReadProtoFile(schema.text, written) == MapEntries::kSpeltOut;
  const pb::FileDescriptor* file = &Build("writer.proto", written);
  // Confluent's lets a file that only passes another on stand for it.
  while (file->message_type_count() == 0 && file->public_dependency_count() == 1)
    file = file->public_dependency(0);
  // Its Java clients count the messages that the registry's text shows, and the others a descriptor's.
  root_ = MessageAt(*file, indexes, counts_entries);
  if (root_ == nullptr) root_ = MessageAt(*file, indexes, !counts_entries);
  if (root_ == nullptr)
    throw Error(kCorrupt, "the Protobuf schema has no message type number {}",
                indexes.empty() ? "0" : fmt::to_string(fmt::join(indexes, ".")));
}

bool ProtobufResolver::WasNamed(const Field& field, const std::string& name) {
  if (!versions_ && history_ != nullptr) {
    SchemaHistory::Schemas schemas = history_->Versions(writer_);
    if (auto reader = history_->Reader(writer_)) schemas.push_back(std::move(reader));
    versions_.emplace();
    for (const auto& schema : schemas) {
      try {
        versions_->push_back(std::make_unique<ProtobufSchema>(*schema, std::vector<int>()));
      } catch (const Error& error) {
        // Another version's faults are not this writer's.
        if (error.code() != kCorrupt) throw;
      }
    }
  }
  return versions_ && std::ranges::any_of(*versions_, [&](const auto& version) {
           const pb::Descriptor* message =
               version->pool().FindMessageTypeByName(field.containing_type()->full_name());
           const Field* other = message == nullptr ? nullptr : message->FindFieldByNumber(field.number());
           return other != nullptr && EqualsIgnoreCase(other->name(), name) &&
                  FamilyOf(*other) == FamilyOf(field);
         });
}

std::vector<int> ProtobufResolver::Fields(const pb::Descriptor& message, const ValueType& column) {
  Strings names;
  for (int i = 0; i < message.field_count(); ++i) names.emplace_back(message.field(i)->name());
  std::vector<int> places = MatchNames(column.names, names);
  MatchRenamed(places, names.size(), [&](size_t wanted, size_t given) {
    return WasNamed(*message.field(static_cast<int>(given)), column.names[wanted]);
  });
  return places;
}

void WidenForProtobuf(ValueType& columns, const WriterSchema& schema, const std::vector<int>& indexes,
                      SchemaHistory* history) {
  const ProtobufSchema parsed(schema, indexes);
  if (columns.children.empty()) {
    columns = TypeFinder().Fields(parsed.root()).value_or(columns);
    return;
  }
  ProtobufResolver resolver(schema, history);
  WidenStruct(columns, parsed.root(), resolver);
}

}  // namespace lakepipe::formats
