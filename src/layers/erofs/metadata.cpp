#include "layers/erofs/metadata.h"

#include <unordered_map>

#include "base/text.h"
#include "layers/digest.h"
#include "layers/erofs/directory.h"
#include "layers/erofs/format.h"
#include "layers/erofs/xattrs.h"

namespace dsec::layers::erofs {
namespace {

// The image is the superblock, the device table, the inodes, and then the whole blocks of
// directories and long symbolic links.
constexpr uint64_t first_inode_offset = DeviceSlot::offset + sizeof(DeviceSlot);

// An inode's record is the inode, its xattrs, and then its chunk indexes or its contents' tail.
struct Placement {
  const Inode* inode = nullptr;
  uint32_t link_count = 0;
  uint64_t offset = 0;
  uint64_t contents_size = 0;  // of a directory or a symbolic link
  uint64_t tail_size = 0;      // the part of that which lies in the record
  uint64_t first_block = 0;    // of the rest, counted from the end of the inodes
};

uint32_t device_number(const Attributes& attributes) {
  const uint64_t minor = attributes.device_minor;
  return static_cast<uint32_t>((minor & 0xFF) | attributes.device_major << 8 | (minor >> 8) << 20);
}

std::string encode_chunk_indexes(const Inode& file) {
  std::string out;
  for (const uint32_t block : file.chunk_blocks) {
    const ChunkIndex index = {.device = static_cast<uint16_t>(block == no_block ? 0 : 1),
                              .block = block};
    out += bytes_of(index);
  }
  return out;
}

class Encoder {
 public:
  explicit Encoder(const Inode& root) {
    list_inodes(root);
    place_inodes();
  }

  std::string encode(uint64_t data_size, std::string_view data_digest) && {
    image_.resize((inode_blocks_ + content_blocks_) * block_size);
    for (const Placement& placement : placements_) write_inode(placement);
    write_super_block(data_size, data_digest);
    return std::move(image_);
  }

 private:
  // Breadth first: the root gets a nid small enough for the superblock, and siblings lie together.
  void list_inodes(const Inode& root) {
    add_link(root);
    for (size_t index = 0; index < placements_.size(); ++index) {
      const Inode& inode = *placements_[index].inode;
      if (!inode.is_directory()) continue;
      for (const auto& [name, child] : inode.children) add_link(*child);
      add_link(inode);
      if (&inode != &root) add_link(*inode.parent);
    }
  }

  void add_link(const Inode& inode) {
    const auto [found, is_new] = index_of_.emplace(&inode, placements_.size());
    if (is_new) placements_.push_back({.inode = &inode});
    ++placements_[found->second].link_count;
  }

  void place_inodes() {
    uint64_t end = first_inode_offset;
    for (Placement& placement : placements_) {
      const Inode& inode = *placement.inode;
      uint64_t size = sizeof(ExtendedInode) + encode_xattrs(inode.attributes.xattrs).size();
      // Sizes do not depend on the nids, which are not all known yet.
      placement.contents_size = contents_of(inode).size();
      const uint64_t tail_size = placement.contents_size % block_size;
      if (size + tail_size <= block_size) placement.tail_size = tail_size;
      placement.first_block = content_blocks_;
      content_blocks_ += units_for(placement.contents_size - placement.tail_size, block_size);

      size += placement.tail_size;
      if (!inode.chunk_blocks.empty()) {
        size = round_up(size, sizeof(ChunkIndex)) + inode.chunk_blocks.size() * sizeof(ChunkIndex);
      }
      // The kernel wants a tail in the same block as its inode.
      if (end % block_size + size > block_size) end = round_up(end, block_size);
      placement.offset = end;
      end = round_up(end + size, inode_slot_size);
    }
    inode_blocks_ = units_for(end, block_size);
  }

  uint64_t nid_of(const Inode& inode) const {
    return placements_[index_of_.at(&inode)].offset / inode_slot_size;
  }

  std::string contents_of(const Inode& inode) const {
    if (S_ISLNK(inode.attributes.mode)) return inode.attributes.link_target;
    if (!inode.is_directory()) return {};
    return encode_directory(inode, [this](const Inode& member) { return nid_of(member); });
  }

  void write_inode(const Placement& placement) {
    const Inode& inode = *placement.inode;
    const Attributes& attributes = inode.attributes;
    std::string trailer = encode_xattrs(attributes.xattrs);
    const size_t xattr_words = trailer.empty() ? 0 : (trailer.size() - xattr_header_size) / 4 + 1;
    ExtendedInode header = {.format = ExtendedInode::format_of(DataLayout::blocks),
                            .xattr_words = static_cast<uint16_t>(xattr_words),
                            .mode = static_cast<uint16_t>(attributes.mode),
                            .size = placement.contents_size,
                            .serial = static_cast<uint32_t>(index_of_.at(&inode) + 1),
                            .uid = static_cast<uint32_t>(attributes.uid),
                            .gid = static_cast<uint32_t>(attributes.gid),
                            .mtime = static_cast<uint64_t>(attributes.mtime),
                            .mtime_nanoseconds = attributes.mtime_nanoseconds,
                            .link_count = placement.link_count};

    if (!inode.chunk_blocks.empty()) {
      header.format = ExtendedInode::format_of(DataLayout::chunks);
      header.size = attributes.size;
      header.location = ExtendedInode::chunks_have_indexes | (inode.chunk_bits - block_bits);
      trailer.resize(round_up(trailer.size(), sizeof(ChunkIndex)));
      trailer += encode_chunk_indexes(inode);
    } else if (S_ISCHR(attributes.mode) || S_ISBLK(attributes.mode)) {
      header.location = device_number(attributes);
    } else {
      const std::string contents = contents_of(inode);
      const size_t body_size = contents.size() - placement.tail_size;
      if (body_size > 0) {
        header.location = static_cast<uint32_t>(inode_blocks_ + placement.first_block);
        write(header.location * block_size, std::string_view(contents).substr(0, body_size));
      }
      if (placement.tail_size > 0) {
        header.format = ExtendedInode::format_of(DataLayout::blocks_and_inline_tail);
        trailer.append(contents, body_size);
      }
    }
    write(placement.offset, bytes_of(header));
    write(placement.offset + sizeof header, trailer);
  }

  void write_super_block(uint64_t data_size, std::string_view data_digest) {
    SuperBlock super = {.root_nid = static_cast<uint16_t>(nid_of(*placements_.front().inode)),
                        .inode_count = placements_.size(),
                        .block_count = static_cast<uint32_t>(image_.size() / block_size)};
    if (data_size > 0) {
      super.incompatible_features |= SuperBlock::incompatible_device_table;
      super.extra_device_count = 1;
      super.device_table_slot = DeviceSlot::offset / sizeof(DeviceSlot);
      const DeviceSlot device = {.block_count = static_cast<uint32_t>(data_size / block_size),
                                 .first_block_if_joined = super.block_count};
      write(DeviceSlot::offset, bytes_of(device));
    }
    const std::string hex = hex_of(digest_of(concat(digest_of(image_), data_digest)));
    for (size_t index = 0; index < super.uuid.size(); ++index) {
      const auto byte = parse_number<uint8_t>(std::string_view(hex).substr(index * 2, 2), 16);
      super.uuid.at(index) = static_cast<char>(byte.value_or(0));
    }
    write(SuperBlock::offset, bytes_of(super));
  }

  void write(uint64_t offset, std::string_view bytes) {
    image_.replace(offset, bytes.size(), bytes);
  }

  std::vector<Placement> placements_;
  std::unordered_map<const Inode*, size_t> index_of_;
  uint64_t inode_blocks_ = 0;
  uint64_t content_blocks_ = 0;
  std::string image_;
};

}  // namespace

std::string encode_metadata(const Inode& root, uint64_t data_size, std::string_view data_digest) {
  return Encoder(root).encode(data_size, data_digest);
}

}  // namespace dsec::layers::erofs
