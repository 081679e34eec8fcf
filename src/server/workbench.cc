#include "server/workbench.h"

#include <algorithm>

namespace lakepipe::server {

std::optional<WebFile> FindWebFile(std::string_view path) {
  const std::span<const WebFile> files = WebFiles();
  const auto file = std::ranges::find(files, path == "/" ? "/index.html" : path, &WebFile::path);
  return file == files.end() ? std::nullopt : std::optional(*file);
}

const char* ContentTypeOf(const WebFile& file) {
  static constexpr std::pair<std::string_view, const char*> kTypes[] = {
      {".html", "text/html; charset=utf-8"},
      {".js", "text/javascript; charset=utf-8"},
      {".css", "text/css; charset=utf-8"},
      {".svg", "image/svg+xml"},
      {".woff2", "font/woff2"}};
  for (const auto& [ending, type] : kTypes) {
    if (file.path.ends_with(ending)) return type;
  }
  return "text/plain; charset=utf-8";
}

}  // namespace lakepipe::server
