// The file that lists an index's layers on disk, and what they were made from: a checksum, and then CBOR.

#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/ids.h"
#include "base/log.h"
#include "keys/index/key_index.h"

namespace lakepipe::keys {
namespace {

constexpr int kIndexVersion = 1;
constexpr const char* kIndexFile = "index";

// Null unless it is there, and whole.
Json ReadIndexFile(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  const std::string bytes(std::istreambuf_iterator<char>(file), {});
  if (bytes.size() <= sizeof(Hash)) return {};
  const std::string_view body = std::string_view(bytes).substr(sizeof(Hash));
  return Hash::At(bytes.data()) == Hash::Of(body) ? Json::from_cbor(body) : Json();
}

}  // namespace

void KeyIndex::Load() {
  by_path_.clear();
  layers_.clear();
  next_number_ = 0;
  const Json stored = ReadIndexFile(folder_ + "/" + kIndexFile);
  if (stored.is_null() || stored["version"] != kIndexVersion || stored["signature"] != signature_) return;
  std::set<uint32_t> numbers;
  for (const Json& layer : stored["layers"]) {
    try {
      const Run::Label label{layer["name"], layer["entries"], layer["checksum"]};
      layers_.push_back({Run::Open(folder_, label, width()), layer["files"]});
      numbers.insert(layers_.back().files.begin(), layers_.back().files.end());
    } catch (const Error& error) {
      LogWarning("a part of a key index will be made again: " + error.message());
    }
  }
  for (const auto& [path, file] : stored["files"].items()) {
    if (!numbers.contains(file["number"])) continue;
    const auto& deleted = file["deleted"].get_binary();
    by_path_[path] = {
        file["number"], file["deletes"],
        iceberg::Positions::Parse({reinterpret_cast<const char*>(deleted.data()), deleted.size()})};
  }
  next_number_ = stored["next_number"];
}

// Nothing depends on it, so it never fails.
void KeyIndex::Save() const {
  Json stored = {{"version", kIndexVersion},
                 {"signature", signature_},
                 {"next_number", next_number_},
                 {"layers", Json::array()},
                 {"files", Json::object()}};
  std::set<std::string> names = {kIndexFile};
  for (const auto& [run, files] : layers_) {
    const Run::Label& label = run->label();
    if (label.name.empty()) continue;
    names.insert(label.name);
    stored["layers"].push_back(
        {{"name", label.name}, {"entries", label.entries}, {"checksum", label.checksum}, {"files", files}});
  }
  for (const auto& [path, file] : by_path_) {
    const std::string deleted = file.deleted.Serialize();
    stored["files"][path] = {{"number", file.number},
                             {"deletes", file.deletes},
                             {"deleted", Json::binary({deleted.begin(), deleted.end()})}};
  }
  std::string body;
  Json::to_cbor(stored, body);
  const Hash checksum = Hash::Of(body);
  const std::string draft = folder_ + "/" + NewUuid();
  std::ofstream(draft, std::ios::binary).write(reinterpret_cast<const char*>(&checksum), sizeof checksum)
      << body;

  std::error_code failure;
  std::filesystem::rename(draft, folder_ + "/" + kIndexFile, failure);
  for (std::filesystem::directory_iterator entry(folder_, failure), end; entry != end;
       entry.increment(failure)) {
    if (!names.contains(entry->path().filename())) std::filesystem::remove(entry->path(), failure);
  }
}

}  // namespace lakepipe::keys
