#pragma once

#include "model/command.h"
#include "model/network.h"

namespace dsec {

// `include` and `exclude` are globs of absolute paths. An empty `include` means every path.
struct ChangesRequest {
  std::vector<std::string> include;
  std::vector<std::string> exclude;
  bool patch = false;
  std::string relative_to = "/";  // of the patch's paths

  static void fields(auto& self, auto&& visit) {
    visit("include", self.include);
    visit("exclude", self.exclude);
    visit("patch", self.patch);
    visit("relative_to", self.relative_to);
  }
};

enum class ChangeKind : uint8_t { added, changed, deleted };
constexpr auto names_of(ChangeKind /*tag*/) {
  return std::to_array<std::string_view>({"added", "changed", "deleted"});
}

struct Change {
  Bytes path;
  ChangeKind kind = ChangeKind::added;

  static void fields(auto& self, auto&& visit) {
    visit("path", self.path);
    visit("kind", self.kind);
  }
};

struct Changes {
  std::vector<Change> items;
  Bytes patch;

  static void fields(auto& self, auto&& visit) {
    visit("items", self.items);
    visit("patch", self.patch);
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

struct GradeRequest {
  CommandSpec command;
  std::vector<std::string> include;
  std::vector<std::string> exclude;
  std::vector<PlacedFile> files;
  std::vector<std::string> fetch;
  NetworkRules network;
  bool fork = false;                      // grade a copy of the whole disk
  std::optional<std::string> request_id;  // `cancel_create` ends it

  static void fields(auto& self, auto&& visit) {
    visit("command", self.command);
    visit("include", self.include);
    visit("exclude", self.exclude);
    visit("files", self.files);
    visit("fetch", self.fetch);
    visit("network", self.network);
    visit("fork", self.fork);
    visit("request_id", self.request_id);
  }
};

struct GradeResult {
  CommandResult result;
  std::vector<PlacedFile> files;
  std::vector<Change> left_out;

  static void fields(auto& self, auto&& visit) {
    visit("result", self.result);
    visit("files", self.files);
    visit("left_out", self.left_out);
  }
};

}  // namespace dsec
