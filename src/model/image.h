#pragma once

#include "model/fields.h"

namespace dsec {

// Names that begin with this are the steps of builds. `list` leaves them out, and gc drops them.
inline constexpr std::string_view build_cache_prefix = ".build/";

// An image that was loaded, built or committed with no name is given one that begins with this.
inline constexpr std::string_view untagged_prefix = "untagged/";

struct ImageConfig {
  StringMap env;
  std::string workdir;
  std::string user;
  std::vector<std::string> entrypoint;
  std::vector<std::string> cmd;
  StringMap labels;
  // Kept for builds and exports. They do nothing in a sandbox. An import's digest omits them.
  std::vector<std::string> exposed_ports;  // as "80/tcp"
  std::vector<std::string> volumes;
  std::vector<std::string> shell;
  std::string stop_signal;

  static void fields(auto& self, auto&& visit) {
    visit("env", self.env);
    visit("workdir", self.workdir);
    visit("user", self.user);
    visit("entrypoint", self.entrypoint);
    visit("cmd", self.cmd);
    visit("labels", self.labels);
    visit("exposed_ports", self.exposed_ports);
    visit("volumes", self.volumes);
    visit("shell", self.shell);
    visit("stop_signal", self.stop_signal);
  }
};

struct LayerInfo {
  std::string digest;   // "sha256:HEX" of DSec's layer
  std::string diff_id;  // of the tar that it came from; empty for a directory
  int64_t size = 0;     // bytes, uncompressed
  int64_t stored_size = 0;
  std::string merged_into;  // the layer that is mounted for it and its small neighbours, if any
  // Only `inspect` gives these: how many other images have the layer, and the first few names.
  int64_t shared_count = 0;
  std::vector<std::string> shared_with;

  static void fields(auto& self, auto&& visit) {
    visit("digest", self.digest);
    visit("diff_id", self.diff_id);
    visit("size", self.size);
    visit("stored_size", self.stored_size);
    visit("merged_into", self.merged_into);
    visit("shared_count", self.shared_count);
    visit("shared_with", self.shared_with);
  }
};

struct ImageInfo {
  std::string name;
  std::string digest;  // covers the layers and the config
  double created_at = 0;
  int64_t size = 0;
  ImageConfig config;
  std::vector<LayerInfo> layers;  // lowest first

  static void fields(auto& self, auto&& visit) {
    visit("name", self.name);
    visit("digest", self.digest);
    visit("created_at", self.created_at);
    visit("size", self.size);
    visit("config", self.config);
    visit("layers", self.layers);
  }
};

struct ImportRequest {
  // docker://REF, or on the server oci:DIR[:TAG], docker-archive:FILE[:TAG], a tar or a directory.
  std::string source;
  std::string name;  // empty: REF
  std::string path;  // where a tar's or a directory's files go; empty: the root

  static void fields(auto& self, auto&& visit) {
    visit("source", self.source);
    visit("name", self.name);
    visit("path", self.path);
  }
};

struct ImportProgress {
  int64_t layer = 0;  // from 1
  int64_t layer_count = 0;
  int64_t bytes_done = 0;   // of this layer's source
  int64_t bytes_total = 0;  // 0 when unknown
  bool shared = false;      // the store already has this layer

  static void fields(auto& self, auto&& visit) {
    visit("layer", self.layer);
    visit("layer_count", self.layer_count);
    visit("bytes_done", self.bytes_done);
    visit("bytes_total", self.bytes_total);
    visit("shared", self.shared);
  }
};

struct TagRequest {
  std::optional<std::string> source;  // a name or a digest; unset: an image with no files
  std::string name;
  // Replaces the configuration. The result is one whole, like an import, even if it was packed.
  std::optional<ImageConfig> config;
  std::optional<std::string> source_project;  // unset: the caller's

  static void fields(auto& self, auto&& visit) {
    visit("source", self.source);
    visit("source_project", self.source_project);
    visit("name", self.name);
    visit("config", self.config);
  }
};

struct GcRequest {
  bool dry_run = false;
  double build_cache_age = 86400;         // seconds; steps not used for that long are dropped
  std::vector<std::string> forget_nodes;  // that are gone for good, and so use nothing

  static void fields(auto& self, auto&& visit) {
    visit("dry_run", self.dry_run);
    visit("build_cache_age", self.build_cache_age);
    visit("forget_nodes", self.forget_nodes);
  }
};

struct GcReport {
  bool dry_run = false;
  int64_t layers_removed = 0;
  int64_t bytes_freed = 0;
  int64_t layers_kept = 0;
  int64_t bytes_kept = 0;
  std::vector<std::string>
      holding_nodes;  // those whose sandboxes or imports keep layers that have no name

  static void fields(auto& self, auto&& visit) {
    visit("dry_run", self.dry_run);
    visit("layers_removed", self.layers_removed);
    visit("bytes_freed", self.bytes_freed);
    visit("layers_kept", self.layers_kept);
    visit("bytes_kept", self.bytes_kept);
    visit("holding_nodes", self.holding_nodes);
  }
};

}  // namespace dsec
