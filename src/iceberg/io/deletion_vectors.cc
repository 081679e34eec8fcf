#include "iceberg/io/deletion_vectors.h"

#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>
#include <zlib.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/arrow/status.h"
#include "iceberg/spec/metadata_columns.h"

namespace lakepipe::iceberg {
namespace {

constexpr std::string_view kPuffinMagic = "PFA1";
constexpr std::string_view kVectorMagic = "\xD1\xD3\x39\x64";
constexpr size_t kWord = 4;
constexpr const char* kDataFileKey = "referenced-data-file";

std::string LittleEndianWord(size_t number) {
  return EncodeDatum(TypeId::kInt, static_cast<int64_t>(number));
}

std::string BigEndianWord(size_t number) {
  std::string bytes = LittleEndianWord(number);
  std::ranges::reverse(bytes);
  return bytes;
}

// Between its length and its checksum.
std::string Framed(const std::string& body) {
  const auto checksum = crc32_z(0, reinterpret_cast<const Bytef*>(body.data()), body.size());
  return BigEndianWord(body.size()) + body + BigEndianWord(checksum);
}

std::string PuffinFooter(const Json& payload) {
  const std::string text = payload.dump();
  const std::string flags(kWord, '\0');
  return fmt::format("{0}{1}{2}{3}{0}", kPuffinMagic, text, LittleEndianWord(text.size()), flags);
}

}  // namespace

DataFile VectorFile::Add(const std::string& data_file, const Positions& deleted) {
  const std::string blob = Framed(std::string(kVectorMagic) + deleted.Serialize());
  entries_.push_back({.records = deleted.size(),
                      .content = DataFile::kPositionDeletes,
                      .format = "PUFFIN",
                      .referenced_data_file = data_file,
                      .content_offset = std::ssize(kPuffinMagic) + std::ssize(blobs_),
                      .content_bytes = std::ssize(blob)});
  blobs_ += blob;
  return entries_.back();
}

std::string VectorFile::Serialize() const {
  Json blobs = Json::array();
  for (const DataFile& entry : entries_) {
    blobs.push_back(
        {{"type", "deletion-vector-v1"},
         {"fields", Json::array({kPositionField.id})},
         {"snapshot-id", -1},
         {"sequence-number", -1},
         {"offset", *entry.content_offset},
         {"length", *entry.content_bytes},
         {"properties",
          {{kDataFileKey, *entry.referenced_data_file}, {"cardinality", std::to_string(entry.records)}}}});
  }
  const Json payload = {{"blobs", blobs}, {"properties", {{"created-by", "lakepipe " LAKEPIPE_VERSION}}}};
  return std::string(kPuffinMagic) + blobs_ + PuffinFooter(payload);
}

Positions ReadVector(FileIo& io, const DataFile& vector) try {
  const int64_t offset = vector.content_offset.value_or(-1);
  const int64_t bytes = vector.content_bytes.value_or(0);
  if (offset < 0 || bytes < int64_t{3 * kWord} || bytes > vector.bytes)
    throw Error(kCorrupt, "its entry gives no place in the file");
  const std::string blob = Unwrap(io.Open(vector.path)->ReadAt(offset, bytes))->ToString();
  if (std::ssize(blob) != bytes) throw Error(kCorrupt, "the file ends early");
  const std::string body = blob.substr(kWord, blob.size() - 2 * kWord);
  if (!body.starts_with(kVectorMagic) || Framed(body) != blob) throw Error(kCorrupt, "its checksum is wrong");
  return Positions::Parse(std::string_view(body).substr(kVectorMagic.size()));
} catch (const Error& error) {
  if (error.code() != kCorrupt) throw;
  throw Error(kCorrupt, "cannot read the deletion vector {}: {}", vector.id(), error.message());
}

std::string WithNewDataPaths(std::string_view puffin,
                             const std::function<std::string(const std::string&)>& new_path) {
  constexpr size_t kTail = 3 * kWord;  // The payload's length, the flags and the magic.
  const size_t tail = puffin.size() - kTail;
  const int64_t length = puffin.size() < 2 * kTail
                             ? -1
                             : std::get<int64_t>(DecodeDatum(TypeId::kInt, puffin.substr(tail, kWord)));
  if (length < 0 || std::cmp_greater(length + 2 * kWord, tail))
    throw Error(kCorrupt, "a Puffin file has no footer");
  Json payload = Json::parse(puffin.substr(tail - length, length));
  for (Json& blob : payload.at("blobs")) {
    Json& path = blob["properties"][kDataFileKey];
    path = new_path(path);
  }
  return std::string(puffin.substr(0, tail - length - kWord)) + PuffinFooter(payload);
}

}  // namespace lakepipe::iceberg
