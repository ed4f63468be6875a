#pragma once

#include "model/fields.h"

namespace dsec {

struct ImageConfig {
  StringMap env;
  std::string workdir;
  std::string user;
  std::vector<std::string> entrypoint;
  std::vector<std::string> cmd;
  StringMap labels;

  static void fields(auto& self, auto&& visit) {
    visit("env", self.env);
    visit("workdir", self.workdir);
    visit("user", self.user);
    visit("entrypoint", self.entrypoint);
    visit("cmd", self.cmd);
    visit("labels", self.labels);
  }
};

struct LayerInfo {
  std::string digest;   // "sha256:HEX" of DSec's layer
  std::string diff_id;  // of the tar that it came from; empty for a directory
  int64_t size = 0;     // bytes, uncompressed
  int64_t stored_size = 0;

  static void fields(auto& self, auto&& visit) {
    visit("digest", self.digest);
    visit("diff_id", self.diff_id);
    visit("size", self.size);
    visit("stored_size", self.stored_size);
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
  std::string
      source;  // oci:DIR[:TAG], docker-archive:FILE[:TAG], a tar or a directory, on the server
  std::string name;

  static void fields(auto& self, auto&& visit) {
    visit("source", self.source);
    visit("name", self.name);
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

}  // namespace dsec
