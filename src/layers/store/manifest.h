#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "base/units.h"

namespace dsec::layers {

inline constexpr int64_t layer_format = 1;
inline constexpr uint64_t chunk_size = 256 * KiB;

// `chunk_size` bytes of a blob, or what is left at its end, stored as one zstd frame.
struct Chunk {
  std::string digest;  // of the uncompressed bytes
  int64_t stored_size = 0;

  static void fields(auto& self, auto&& visit) {
    visit("digest", self.digest);
    visit("stored_size", self.stored_size);
  }
};

// A run of bytes that the store holds as one object: its chunks, end to end.
struct Blob {
  std::string object;  // the digest of the stored bytes; empty if there are none
  int64_t size = 0;
  std::vector<Chunk> chunks;

  int64_t stored_size() const;
  // Covers the uncompressed bytes only, so it does not depend on the compressor.
  std::string digest() const;

  static void fields(auto& self, auto&& visit) {
    visit("object", self.object);
    visit("size", self.size);
    visit("chunks", self.chunks);
  }
};

struct LayerManifest {
  int64_t format = layer_format;
  Blob metadata;  // the EROFS image
  Blob data;      // its extra device
  // The layer hides all below it. Overlayfs ignores that mark on a layer's root.
  bool opaque_root = false;

  // The layer's name.
  std::string digest() const;

  static void fields(auto& self, auto&& visit) {
    visit("format", self.format);
    visit("metadata", self.metadata);
    visit("data", self.data);
    visit("opaque_root", self.opaque_root);
  }
};

// Checks that `text` is the manifest of the layer `digest`.
Result<LayerManifest> parse_manifest(std::string_view text, std::string_view digest);

// The store answered, but not with what was written. Importing the layer again mends that.
Failure damaged(std::string_view what);
bool is_damage(const Error& error);

// The manifest is whole, but only a newer server can read it, so another try is of no use.
bool is_newer_format(const Error& error);

}  // namespace dsec::layers
