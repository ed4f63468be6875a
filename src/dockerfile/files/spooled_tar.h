#pragma once

#include "compression/unpacker.h"
#include "dockerfile/files/spool.h"

struct archive;

namespace dsec::dockerfile {

// A libarchive reader of the tar, plain or compressed, at `extent` of `spool`. All calls block.
class SpooledTar {
 public:
  SpooledTar(const Spool& spool, Extent extent);
  SpooledTar(const SpooledTar&) = delete;
  SpooledTar& operator=(const SpooledTar&) = delete;

  // Gives libarchive's status.
  int open();

  archive* get() const { return archive_.get(); }

  // What libarchive reads from. If that has failed, it knows better why.
  const compression::Unpacker& input() const { return input_; }

 private:
  Extent unread_;
  std::string buffer_;
  compression::Unpacker input_;
  std::unique_ptr<archive, int (*)(archive*)> archive_;
};

}  // namespace dsec::dockerfile
