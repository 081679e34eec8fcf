#include "iceberg/upkeep/relocation.h"

#include <ranges>
#include <span>

#include "base/error.h"
#include "base/ids.h"
#include "base/text.h"
#include "iceberg/io/deletion_vectors.h"
#include "iceberg/io/table_files.h"
#include "iceberg/read/deletes.h"
#include "iceberg/spec/metadata_columns.h"
#include "iceberg/write/position_deletes.h"

namespace lakepipe::iceberg {
namespace {

// With these, the copy would write into the original's folders, and clean them up.
constexpr const char* kFolderProperties[] = {"write.data.path", "write.metadata.path",
                                             "write.object-storage.path", "write.folder-storage.path"};

std::string JsonEscaped(const std::string& text) {
  const std::string quoted = Json(text).dump();
  return quoted.substr(1, quoted.size() - 2);
}

class Relocator {
 public:
  Relocator(const Relocation& relocation, FileIo& from, FileIo& to)
      : relocation_(relocation),
        from_(from),
        to_(to),
        metadata_(ParseMetadataFile(relocation.metadata_file, from.Read(relocation.metadata_file))),
        old_folder_(PlainPath(LocationOf(metadata_)) + "/"),
        folders_(relocation.other_folders) {
    folders_[LocationOf(metadata_)] = relocation.folder;
    for (const auto& [before, after] : folders_) folders_in_json_[JsonEscaped(before)] = JsonEscaped(after);
  }

  std::string Run() {
    metadata_["location"] = relocation_.folder;
    // Older metadata files are not copied, and a commit would delete the ones that the log names.
    metadata_.erase("metadata-log");
    MoveProperties(metadata_["properties"]);
    for (Json& snapshot : ListAt("snapshots")) {
      snapshot["manifest-list"] = MoveManifestList(snapshot["manifest-list"]);
      if (snapshot.contains("summary")) MoveTexts(snapshot["summary"]);
    }
    for (const char* list : kStatisticsLists) {
      for (Json& file : ListAt(list))
        file["statistics-path"] = MoveAsItIs(file.at("statistics-path"), file.at("file-size-in-bytes"));
    }
    std::string file = fmt::format("{}/metadata/{}", relocation_.folder, FileName(relocation_.metadata_file));
    to_.Write(file, metadata_.dump());
    return file;
  }

 private:
  std::span<Json> ListAt(const char* key) {
    const auto list = metadata_.find(key);
    if (list == metadata_.end() || !list->is_array()) return {};
    return list->get_ref<Json::array_t&>();
  }

  std::string NewPath(const std::string& uri, std::string_view subfolder = "data") const {
    const std::string path = PlainPath(uri);
    if (path.starts_with(old_folder_)) return relocation_.folder + "/" + path.substr(old_folder_.size());
    // Files in different folders may have one name.
    return fmt::format("{}/{}/{}/{}", relocation_.folder, subfolder,
                       Digest(path.substr(0, path.rfind('/'))).substr(0, 16), FileName(uri));
  }

  std::string NewText(const std::string& text) const {
    const bool is_json = text.starts_with('{') || text.starts_with('[');
    return ReplaceFolders(text, is_json ? folders_in_json_ : folders_);
  }

  void MoveTexts(Json& object) const {
    for (Json& value : object) {
      if (value.is_string()) value = NewText(value);
    }
  }

  void MoveProperties(Json& properties) const {
    if (properties.is_null()) properties = Json::object();
    for (const char* key : kFolderProperties) properties.erase(key);
    MoveTexts(properties);
    for (const auto& [key, value] : relocation_.added_properties) properties[key] = value;
  }

  int64_t Write(const std::string& uri, AvroFile file) const {
    for (auto& [key, value] : file.header) value = NewText(value);
    const std::string bytes = file.Serialize();
    to_.Write(uri, bytes);
    return std::ssize(bytes);
  }

  std::string MoveAsItIs(const std::string& uri, int64_t bytes) {
    std::string path = NewPath(uri);
    if (copied_.insert(path).second) RequireWhole(uri, CopyFile(from_, uri, to_, path), bytes);
    return path;
  }

  std::string MoveManifestList(const std::string& uri) {
    AvroFile list = AvroFile::Parse(from_.Read(uri));
    for (Json& entry : list.records) {
      const std::string manifest = entry.at("manifest_path");
      if (!manifest_bytes_.contains(manifest)) manifest_bytes_[manifest] = MoveManifest(manifest);
      entry["manifest_path"] = NewPath(manifest, "metadata");
      entry["manifest_length"] = manifest_bytes_[manifest];
    }
    std::string path = NewPath(uri, "metadata");
    Write(path, std::move(list));
    return path;
  }

  int64_t MoveManifest(const std::string& uri) {
    AvroFile manifest = AvroFile::Parse(from_.Read(uri));
    for (Json& entry : manifest.records) {
      Json& file = entry.at("data_file");
      const std::string path = file.at("file_path");
      if (IsLive(entry) && file.contains("content_offset")) {
        file["file_size_in_bytes"] = MoveVectors(path);
        for (const char* key : {"lower_bounds", "upper_bounds"}) file.erase(key);
      } else if (IsLive(entry) && HoldsPaths(entry)) {
        Describe(MoveDeletes(file), file);
      } else if (IsLive(entry)) {
        MoveAsItIs(path, file.at("file_size_in_bytes"));
      }
      // Also of a file that the snapshot removed, which another engine's expiry would delete.
      file["file_path"] = NewPath(path);
      if (file.contains("referenced_data_file"))
        file["referenced_data_file"] = NewPath(file["referenced_data_file"]);
    }
    return Write(NewPath(uri, "metadata"), std::move(manifest));
  }

  // Returns the file's new size.
  int64_t MoveVectors(const std::string& uri) {
    if (!delete_files_.contains(uri)) {
      const std::string moved =
          WithNewDataPaths(from_.Read(uri), [&](const std::string& path) { return NewPath(path); });
      to_.Write(NewPath(uri), moved);
      delete_files_[uri].bytes = std::ssize(moved);
    }
    return delete_files_[uri].bytes;
  }

  const DataFile& MoveDeletes(const Json& file) {
    const std::string uri = file.at("file_path");
    if (delete_files_.contains(uri)) return delete_files_[uri];
    const DataFile stored{.path = uri,
                          .bytes = file.at("file_size_in_bytes"),
                          .format = Upper(file.at("file_format").get<std::string>())};
    std::map<std::string, Positions> positions;
    for (const auto& [path, rows] : ReadPositionDeletes(from_, stored)) positions[NewPath(path)] |= rows;
    return delete_files_[uri] = WritePositionDeletes(to_, NewPath(uri), positions);
  }

  // Readers skip a delete file by its bounds, so stale ones would bring deleted rows back.
  static void Describe(DataFile moved, Json& file) {
    for (const char* key :
         {"column_sizes", "value_counts", "null_value_counts", "nan_value_counts", "split_offsets"})
      file.erase(key);
    file["file_size_in_bytes"] = moved.bytes;
    const ColumnMetrics& paths = moved.columns[kDeletedPathField.id];
    file["lower_bounds"] =
        Json::array({{{"key", kDeletedPathField.id}, {"value", paths.lower_bound.value_or("")}}});
    file["upper_bounds"] =
        Json::array({{{"key", kDeletedPathField.id}, {"value", paths.upper_bound.value_or("")}}});
  }

  const Relocation& relocation_;
  FileIo& from_;
  FileIo& to_;
  Json metadata_;
  std::string old_folder_;
  Folders folders_;
  Folders folders_in_json_;
  std::set<std::string> copied_;
  std::map<std::string, int64_t> manifest_bytes_;
  std::map<std::string, DataFile> delete_files_;
};

}  // namespace

std::string ReplaceFolders(std::string_view text, const Folders& folders) {
  // In one pass, since a new location may lie inside an old one.
  const auto innermost_first = std::views::reverse(folders);
  std::string out;
  while (!text.empty()) {
    const auto found = std::ranges::find_if(innermost_first, [&](const auto& entry) {
      return text.starts_with(entry.first) && text.substr(entry.first.size()).starts_with('/');
    });
    const bool is_folder = found != innermost_first.end();
    out += is_folder ? std::string_view(found->second) : text.substr(0, 1);
    text.remove_prefix(is_folder ? found->first.size() : 1);
  }
  return out;
}

std::string Relocate(const Relocation& relocation, FileIo& from, FileIo& to) try {
  return Relocator(relocation, from, to).Run();
} catch (const Json::exception& error) {
  throw Error(kCorrupt, "a file below {} does not follow Iceberg's format: {}", relocation.metadata_file,
              Excerpt(error.what(), 200));
}

}  // namespace lakepipe::iceberg
