#include "formats/registry/proto_file.h"

#include <google/protobuf/compiler/parser.h>
#include <google/protobuf/descriptor.pb.h>
#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include "base/error.h"
#include "base/text.h"

namespace lakepipe::formats {
namespace {

namespace pb = google::protobuf;

// Confluent's registry prints a descriptor's map as a message with `option map_entry = true`. The parser
// refuses that option, so it is shown this one instead.
constexpr std::string_view kEntryMark = "lakepipe_map_entry";

struct FirstSyntaxError final : pb::io::ErrorCollector {
  void RecordError(int line, int, absl::string_view message) override {
    if (text.empty()) text = fmt::format("line {}: {}", line + 1, std::string(message));
  }

  std::string text;
};

// Every token stays on its line, for the sake of errors.
std::string WithEntriesMarked(const std::string& text, FirstSyntaxError& error) {
  pb::io::ArrayInputStream input(text.data(), static_cast<int>(text.size()));
  pb::io::Tokenizer tokens(&input, &error);
  std::string marked;
  for (int line = 0; tokens.Next();) {
    const pb::io::Tokenizer::Token& token = tokens.current();
    marked.append(token.line - std::exchange(line, token.line), '\n');
    const bool is_entry = token.text == "map_entry" && tokens.previous().text == "option";
    marked.append(is_entry ? kEntryMark : token.text).append(" ");
  }
  return marked;
}

// Returns whether any message had the mark.
bool RestoreEntries(pb::RepeatedPtrField<pb::DescriptorProto>& messages) {
  bool has_mark = false;
  for (pb::DescriptorProto& message : messages) {
    has_mark |= RestoreEntries(*message.mutable_nested_type());
    for (int i = message.options().uninterpreted_option_size() - 1; i >= 0; --i) {
      const pb::UninterpretedOption& option = message.options().uninterpreted_option(i);
      if (option.name(0).name_part() != kEntryMark) continue;
      const bool is_entry = option.identifier_value() == "true";
      message.mutable_options()->set_map_entry(is_entry);
      message.mutable_options()->mutable_uninterpreted_option()->DeleteSubrange(i, 1);
      has_mark |= is_entry;
    }
  }
  return has_mark;
}

std::string EntryNameFor(std::string_view field) {
  std::string name;
  for (const std::string& word : SplitList(field, '_')) name += Upper(word.substr(0, 1)) + word.substr(1);
  return name + "Entry";
}

// Confluent's names the entries of the map `tags` tagsEntry, where the library insists on TagsEntry.
void RenameEntries(pb::RepeatedPtrField<pb::DescriptorProto>& messages) {
  for (pb::DescriptorProto& message : messages) {
    auto& nested = *message.mutable_nested_type();
    RenameEntries(nested);
    for (pb::FieldDescriptorProto& field : *message.mutable_field()) {
      const std::string name = EntryNameFor(field.name());
      const std::string type = field.type_name().substr(field.type_name().rfind('.') + 1);
      if (type == name || !EqualsIgnoreCase(type, name)) continue;
      for (pb::DescriptorProto& entry : nested) {
        if (entry.name() != type || !entry.options().map_entry()) continue;
        entry.set_name(name);
        field.set_type_name(name);
      }
    }
  }
}

MapEntries ParseProtoText(const std::string& text, pb::FileDescriptorProto& file) {
  FirstSyntaxError error;
  const std::string marked = WithEntriesMarked(text, error);
  pb::io::ArrayInputStream input(marked.data(), static_cast<int>(marked.size()));
  pb::io::Tokenizer tokens(&input, &error);
  pb::compiler::Parser parser;
  parser.RecordErrorsTo(&error);
  file.Clear();
  parser.Parse(&tokens, &file);
  if (!error.text.empty())
    throw Error(kCorrupt, "the Protobuf schema cannot be read: {}", Excerpt(error.text, 200));
  return RestoreEntries(*file.mutable_message_type()) ? MapEntries::kSpeltOut : MapEntries::kImplied;
}

}  // namespace

MapEntries ReadProtoFile(const std::string& text, pb::FileDescriptorProto& file) {
  const auto bytes = FromBase64(text);
  const MapEntries entries =
      bytes && file.ParseFromString(*bytes) ? MapEntries::kSpeltOut : ParseProtoText(text, file);
  RenameEntries(*file.mutable_message_type());
  return entries;
}

bool IsProtoFile(const std::string& text) try {
  pb::FileDescriptorProto file;
  ReadProtoFile(text, file);
  return true;
} catch (const Error&) {
  return false;
}

}  // namespace lakepipe::formats
