#pragma once

#include <optional>

#include "layers/erofs/file_writer.h"
#include "layers/erofs/tree.h"
#include "layers/source/source.h"

// A machine's disk as an image: a qcow2 file in /disk, and in /disk-changes one for each snapshot.
// Every call blocks.
namespace dsec::layers {

// Nothing if the file is no disk. Refuses one that cannot be used.
Result<std::optional<ImageSource>> open_disk(const Extent& file, const OnRead& on_read);

// A qcow2 file is kept as it is, and a raw one becomes one.
Result<> read_disk_layer(const Extent& disk, erofs::Tree& tree, erofs::DataSink& data,
                         const OnRead& on_read);

// `changes` is a qcow2 file, which lies over `depth` others. Nothing here looks into it.
Result<> read_disk_changes(const Extent& changes, size_t depth, erofs::Tree& tree,
                           erofs::DataSink& data, const OnRead& on_read);

struct DiskFile {
  uint64_t offset = 0;  // in the layer's data
  uint64_t size = 0;
  bool is_base = false;
};

// Those that a layer has, lowest first.
Result<std::vector<DiskFile>> find_disk_files(std::string_view metadata, uint64_t data_size);

}  // namespace dsec::layers
