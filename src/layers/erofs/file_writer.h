#pragma once

#include <cstdint>
#include <string_view>

#include "base/result.h"
#include "layers/erofs/inode.h"

namespace dsec::layers::erofs {

// Takes a layer's data: the contents of its files, one after another.
class DataSink {
 public:
  virtual ~DataSink() = default;

  virtual Result<> append(std::string_view bytes) = 0;
  virtual uint64_t size() const = 0;
};

// Refuses data of a size whose blocks EROFS cannot number.
Result<> check_addressable(uint64_t data_size);

// How many chunks a file with these attributes is cut in.
uint64_t chunk_count(const Attributes& attributes);

// Appends one regular file's contents to the data, in whole blocks, and notes in its inode where
// they lie. A chunk that is never written to stays a hole.
class FileWriter {
 public:
  FileWriter(Inode& inode, DataSink& data);

  // Offsets must not go back.
  Result<> write(uint64_t offset, std::string_view bytes);
  Result<> finish();

 private:
  Result<> pad_to(uint64_t offset);

  Inode* inode_;
  DataSink* data_;
  uint64_t position_ = 0;   // in the file
  uint64_t chunk_end_ = 0;  // of the chunk being written, in whole blocks
};

}  // namespace dsec::layers::erofs
