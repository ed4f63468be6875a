#pragma once

#include "model/command.h"
#include "model/files.h"
#include "model/network.h"
#include "model/protection.h"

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

// The last three describe the file as it is now, or as it was if it is deleted.
struct Change {
  Bytes path;
  ChangeKind kind = ChangeKind::added;
  FileKind file_kind = FileKind::file;
  int64_t mode = 0;  // permission bits
  int64_t size = 0;  // of a regular file

  static void fields(auto& self, auto&& visit) {
    visit("path", self.path);
    visit("kind", self.kind);
    visit("file_kind", self.file_kind);
    visit("mode", self.mode);
    visit("size", self.size);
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

struct GradeRequest {
  CommandSpec command;
  std::vector<std::string> include;  // empty: the workdir, but never the system's directories
  std::vector<std::string> exclude;
  std::vector<std::string> trust;  // lets in what would be held back, such as tests
  std::vector<PlacedFile> files;
  std::vector<std::string> fetch;
  NetworkRules network;
  ProtectedPaths protected_paths;         // the grading sandbox has none of the agent's
  bool fork = false;                      // grade a copy of the whole disk
  std::optional<std::string> request_id;  // `cancel_create` ends it

  static void fields(auto& self, auto&& visit) {
    visit("command", self.command);
    visit("include", self.include);
    visit("exclude", self.exclude);
    visit("trust", self.trust);
    visit("files", self.files);
    visit("fetch", self.fetch);
    visit("network", self.network);
    visit("protected_paths", self.protected_paths);
    visit("fork", self.fork);
    visit("request_id", self.request_id);
  }
};

enum class FlagKind : uint8_t { test, test_config, startup_hook, interpreter, reward_file };
constexpr auto names_of(FlagKind /*tag*/) {
  return std::to_array<std::string_view>(
      {"test", "test_config", "startup_hook", "interpreter", "reward_file"});
}

// A change that could sway a verifier without solving the task.
struct GradeFlag {
  Bytes path;
  FlagKind kind = FlagKind::test;
  ChangeKind change = ChangeKind::added;
  bool let_in = false;

  static void fields(auto& self, auto&& visit) {
    visit("path", self.path);
    visit("kind", self.kind);
    visit("change", self.change);
    visit("let_in", self.let_in);
  }
};

struct GradeResult {
  CommandResult result;
  std::vector<PlacedFile> files;  // those of `fetch` that there were
  std::vector<Change> left_out;
  std::vector<GradeFlag> flags;

  static void fields(auto& self, auto&& visit) {
    visit("result", self.result);
    visit("files", self.files);
    visit("left_out", self.left_out);
    visit("flags", self.flags);
  }
};

}  // namespace dsec
