#include "avro/container.h"

#include <arrow/util/compression.h>
#include <zlib.h>

#include <array>
#include <bit>
#include <cstring>
#include <nlohmann/json.hpp>

#include "avro/schema.h"
#include "base/arrow/status.h"
#include "base/handle.h"
#include "base/ids.h"
#include "base/limits.h"
#include "base/text.h"

namespace lakepipe::avro {
namespace {

constexpr std::string_view kMagic = "Obj\x01";
constexpr size_t kSyncBytes = 16;
constexpr size_t kMaxBlockBytes = 256 * limits::kMiB;
constexpr size_t kWrittenBlockBytes = limits::kMiB;

const std::string& TypeName(const Json& schema) {
  return (schema.is_string() ? schema : schema.at("type")).get_ref<const std::string&>();
}

void WriteLong(std::string& out, int64_t value) {
  uint64_t zigzag = (static_cast<uint64_t>(value) << 1) ^ static_cast<uint64_t>(value >> 63);
  for (; zigzag >= 0x80; zigzag >>= 7) out += static_cast<char>(zigzag | 0x80);
  out += static_cast<char>(zigzag);
}

void WriteBytes(std::string& out, std::string_view bytes) {
  WriteLong(out, static_cast<int64_t>(bytes.size()));
  out += bytes;
}

template <typename Float>
void WriteFloat(std::string& out, Float value) {
  out.append(std::bit_cast<std::array<char, sizeof value>>(value).data(), sizeof value);
}

void Encode(std::string& out, const Json& schema, const Json& value) {
  if (schema.is_array()) {
    const size_t branch = (schema[0] == "null") == value.is_null() ? 0 : 1;
    WriteLong(out, static_cast<int64_t>(branch));
    if (!value.is_null()) Encode(out, schema[branch], value);
    return;
  }
  const std::string& type = TypeName(schema);
  if (type == "int" || type == "long") {
    WriteLong(out, value.get<int64_t>());
  } else if (type == "string" || type == "bytes") {
    WriteBytes(out, value.get_ref<const std::string&>());
  } else if (type == "fixed") {
    out += value.get_ref<const std::string&>();
  } else if (type == "boolean") {
    out += static_cast<char>(value.get<bool>());
  } else if (type == "float") {
    WriteFloat(out, value.get<float>());
  } else if (type == "double") {
    WriteFloat(out, value.get<double>());
  } else if (type == "record") {
    static const Json kNull;
    for (const Json& field : schema.at("fields")) {
      auto member = value.find(field.at("name").get_ref<const std::string&>());
      if (member == value.end() && field.value("field-id", 0) >= kFirstKeyedId)
        member = value.find(field["field-id"].dump());
      Encode(out, field.at("type"), member == value.end() ? kNull : *member);
    }
  } else if (type == "array") {
    if (!value.empty()) WriteLong(out, static_cast<int64_t>(value.size()));
    for (const Json& item : value) Encode(out, schema.at("items"), item);
    WriteLong(out, 0);
  } else if (type == "map") {
    if (!value.empty()) WriteLong(out, static_cast<int64_t>(value.size()));
    for (const auto& [key, item] : value.items()) {
      WriteBytes(out, key);
      Encode(out, schema.at("values"), item);
    }
    WriteLong(out, 0);
  } else if (type == "enum") {
    const Json& symbols = schema.at("symbols");
    WriteLong(out, std::find(symbols.begin(), symbols.end(), value) - symbols.begin());
  } else {
    throw Error(kInternal, "cannot write the Avro type {}", type);
  }
}

Json Decode(Input& in, const Node& type, const Strings& skipped, int depth) {
  RequireDepth(depth);
  switch (type.kind) {
    case Node::kNull: return nullptr;
    case Node::kBoolean: return in.Take(1)[0] != 0;
    case Node::kInt:
    case Node::kLong: return in.Long();
    case Node::kFloat: return in.Floating<float>();
    case Node::kDouble: return in.Floating<double>();
    case Node::kBytes:
    case Node::kString: return in.Bytes();
    case Node::kFixed: return in.Take(type.size);
    case Node::kEnum: return type.names[in.Index(type.names.size())];
    case Node::kUnion: return Decode(in, *type.children[in.Index(type.children.size())], skipped, depth + 1);
    default: break;
  }
  Json value = type.kind == Node::kArray ? Json::array() : Json::object();
  for (size_t i = 0; i < type.names.size(); ++i) {
    if (std::ranges::contains(skipped, type.names[i])) {
      in.Skip(*type.children[i], depth + 1);
    } else if (Json field = Decode(in, *type.children[i], skipped, depth + 1); !field.is_null()) {
      value[type.field_ids[i] >= kFirstKeyedId ? std::to_string(type.field_ids[i]) : type.names[i]] =
          std::move(field);
    }
  }
  if (type.kind == Node::kRecord) return value;
  in.Blocks([&] {
    Json& item = type.kind == Node::kArray ? value.emplace_back() : value[std::string(in.Bytes())];
    item = Decode(in, *type.children[0], skipped, depth + 1);
  });
  return value;
}

// Avro's "deflate" has no zlib header, which negative window bits select.
constexpr int kRawDeflate = -MAX_WBITS;

std::string Deflate(std::string_view bytes) {
  z_stream stream{};
  deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, kRawDeflate, 8, Z_DEFAULT_STRATEGY);
  const Handle<z_stream, deflateEnd> owner(&stream);
  std::string out(deflateBound(&stream, bytes.size()), '\0');
  stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(bytes.data()));
  stream.avail_in = bytes.size();
  stream.next_out = reinterpret_cast<Bytef*>(out.data());
  stream.avail_out = out.size();
  if (deflate(&stream, Z_FINISH) != Z_STREAM_END) throw Error(kInternal, "deflate failed");
  out.resize(stream.total_out);
  return out;
}

std::string Decompress(const std::string& codec_name, std::string_view block) {
  if (codec_name == "null") return std::string(block);
  std::unique_ptr<arrow::util::Codec> codec;
  if (codec_name == "deflate") {
    arrow::util::GZipCodecOptions options;
    options.gzip_format = arrow::util::GZipFormat::DEFLATE;
    codec = Unwrap(arrow::util::Codec::Create(arrow::Compression::GZIP, options));
  } else if (codec_name == "snappy") {
    codec = Unwrap(arrow::util::Codec::Create(arrow::Compression::SNAPPY));
    block = block.substr(0, block.size() - 4);  // A checksum follows the data.
  } else if (codec_name == "zstandard") {
    codec = Unwrap(arrow::util::Codec::Create(arrow::Compression::ZSTD));
  } else {
    throw Error(kUnsupported, "the Avro codec {} is not supported", Excerpt(codec_name));
  }
  const auto* input = reinterpret_cast<const uint8_t*>(block.data());
  const auto stream = codec->MakeDecompressor();  // Snappy has none, and is tried with more room each time.
  std::string out;
  size_t read = 0;
  size_t written = 0;
  for (size_t room = block.size() * 4 + 1024; room <= kMaxBlockBytes; room *= 2) {
    out.resize(room);
    auto* output = reinterpret_cast<uint8_t*>(out.data());
    if (!stream.ok()) {
      if (const auto size = codec->Decompress(block.size(), input, room, output); size.ok())
        return out.substr(0, *size);
      continue;
    }
    const auto step =
        (*stream)->Decompress(block.size() - read, input + read, room - written, output + written);
    if (!step.ok()) break;
    read += step->bytes_read;
    written += step->bytes_written;
    if ((*stream)->IsFinished()) return out.substr(0, written);
  }
  throw Error(kCorrupt, "an Avro block is damaged or larger than {} MiB", kMaxBlockBytes / limits::kMiB);
}

}  // namespace

std::string WriteContainer(const Json& schema, std::map<std::string, std::string> metadata, size_t count,
                           const std::function<Json(size_t index)>& record) {
  metadata["avro.schema"] = schema.dump();
  metadata["avro.codec"] = "deflate";
  std::string out(kMagic);
  WriteLong(out, static_cast<int64_t>(metadata.size()));
  for (const auto& [key, value] : metadata) {
    WriteBytes(out, key);
    WriteBytes(out, value);
  }
  WriteLong(out, 0);
  const std::string sync = NewUuid().substr(0, kSyncBytes);
  out += sync;
  for (size_t next = 0; next < count;) {
    std::string block;
    const size_t first = next;
    while (next < count && block.size() < kWrittenBlockBytes) Encode(block, schema, record(next++));
    WriteLong(out, static_cast<int64_t>(next - first));
    WriteBytes(out, Deflate(block));
    out += sync;
  }
  return out;
}

static std::map<std::string, std::string> TakeHeader(Input& in) {
  if (in.Take(kMagic.size()) != kMagic) throw Error(kCorrupt, "not an Avro file");
  std::map<std::string, std::string> metadata{{"avro.codec", "null"}};
  in.Blocks([&] {
    const std::string key(in.Bytes());
    metadata[key] = in.Bytes();
  });
  return metadata;
}

std::map<std::string, std::string> ReadHeader(std::string_view bytes) {
  Input in(bytes);
  return TakeHeader(in);
}

void ReadContainer(std::string_view bytes, const std::function<void(Json)>& take, const Strings& skipped) {
  Input in(bytes);
  std::map<std::string, std::string> metadata = TakeHeader(in);
  const std::string_view sync = in.Take(kSyncBytes);
  Schema schema;
  const Node& root = schema.Parse(metadata["avro.schema"]);

  while (!in.done()) {
    const auto count = static_cast<uint64_t>(in.Long());
    const std::string block = Decompress(metadata["avro.codec"], in.Bytes());
    if (in.Take(kSyncBytes) != sync) throw Error(kCorrupt, "an Avro block has the wrong end marker");
    Input block_input(block);
    block_input.RequireRoomFor(count);
    for (uint64_t i = 0; i < count; ++i) take(Decode(block_input, root, skipped, 0));
  }
}

}  // namespace lakepipe::avro
