#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "layers/erofs/format.h"
#include "layers/erofs/inode.h"

namespace dsec::layers::erofs {

// One inode as it lies in the metadata.
struct Record {
  Attributes attributes;
  unsigned chunk_bits = 0;
  std::vector<uint32_t> chunk_blocks;
  std::string listing;  // a directory's blocks
};

// Reads each inode once. No two share a byte of metadata or of data, so it refuses to read more of
// either than there is.
class RecordReader {
 public:
  RecordReader(std::string_view metadata, uint64_t data_size);

  Result<uint64_t> read_root_nid();
  Result<Record> read(uint64_t nid);

 private:
  Result<std::string_view> take(uint64_t offset, uint64_t size);
  Result<std::string> read_contents(const ExtendedInode& header, uint64_t tail_offset);
  Result<> read_chunks(const ExtendedInode& header, uint64_t offset, Record& record);

  std::string_view metadata_;
  uint64_t data_size_;
  uint64_t metadata_left_;
  uint64_t data_left_;
};

}  // namespace dsec::layers::erofs
