#pragma once

#include "base/error.h"
#include "model/fields.h"

namespace dsec {

enum class FileKind : uint8_t { file, directory, symlink, other };
constexpr auto names_of(FileKind /*tag*/) {
  return std::to_array<std::string_view>({"file", "directory", "symlink", "other"});
}

// Describes a symbolic link itself, not its target.
struct FileInfo {
  Bytes name;
  FileKind kind = FileKind::file;
  int64_t size = 0;
  int64_t mode = 0;  // permission bits
  int64_t uid = 0;
  int64_t gid = 0;
  double modified_at = 0;
  Bytes link_target;

  static void fields(auto& self, auto&& visit) {
    visit("name", self.name);
    visit("kind", self.kind);
    visit("size", self.size);
    visit("mode", self.mode);
    visit("uid", self.uid);
    visit("gid", self.gid);
    visit("modified_at", self.modified_at);
    visit("link_target", self.link_target);
  }
};

struct PlacedFile {
  std::string path;
  Bytes content;

  static void fields(auto& self, auto&& visit) {
    visit("path", self.path);
    visit("content", self.content);
  }
};

// A relative path starts at the sandbox's workdir.
struct FileRequest {
  std::string path;
  std::optional<std::string> user;  // unset: root's rights, and new files are the sandbox user's
  int64_t mode = 0644;              // for a write
  std::string destination;          // for a move; for a download, the name of the first entry
  bool recursive = false;           // for a removal

  static void fields(auto& self, auto&& visit) {
    visit("path", self.path);
    visit("user", self.user);
    visit("mode", self.mode);
    visit("destination", self.destination);
    visit("recursive", self.recursive);
  }
};

}  // namespace dsec
