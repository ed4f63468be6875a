#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "layers/erofs/inode.h"
#include "layers/source/archive_handle.h"
#include "layers/source/input.h"

namespace dsec::layers {

struct TarEntry {
  std::string path;  // the archive's own bytes, in no encoding
  std::optional<std::string> hard_link_target;
  erofs::Attributes attributes;
  uint64_t contents_offset = 0;  // in the tar
};

// Reads an uncompressed tar in any dialect: v7, ustar, GNU or pax.
class TarReader {
 public:
  // Only the end-of-archive marker shows that a tar was not cut between two entries. Some builders
  // leave it out, and the last padding too, so it is optional where a digest shows the same.
  enum class EndMarker : uint8_t { required, optional };

  struct Piece {
    uint64_t offset = 0;
    std::string_view bytes;  // valid until the next call
  };

  TarReader(Input& input, EndMarker end_marker);

  // Nothing at the end, by which time all of the input has been read.
  Result<std::optional<TarEntry>> next_entry();

  // The next piece of the entry's contents. Empty at their end.
  Result<Piece> next_piece();

 private:
  // Notes where the tar's last non-zero byte is, and supplies the missing padding.
  class Watcher final : public Input {
   public:
    Watcher(Input& source, bool pads) : source_(&source), pads_(pads) {}

    Result<std::string_view> next() override;
    uint64_t skip(uint64_t count) override;

    uint64_t size() const { return size_; }
    uint64_t nonzero_end() const { return nonzero_end_; }

   private:
    Input* source_;
    bool pads_;
    uint64_t size_ = 0;
    uint64_t nonzero_end_ = 0;
  };

  Result<> start();
  Result<> check_end();

  EndMarker end_marker_;
  Watcher input_;
  ArchiveHandle handle_;
  bool started_ = false;
  uint64_t contents_end_ = 0;
};

}  // namespace dsec::layers
