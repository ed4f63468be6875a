#include "layers/erofs/decode.h"

#include <queue>
#include <unordered_map>

#include "layers/erofs/directory.h"
#include "layers/erofs/record_reader.h"

namespace dsec::layers::erofs {
namespace {

bool is_opaque(const Attributes& attributes) {
  const auto found = attributes.xattrs.find(std::string(opaque_xattr));
  return S_ISDIR(attributes.mode) && found != attributes.xattrs.end() && found->second == "y";
}

class Decoder {
 public:
  Decoder(std::string_view metadata, uint64_t data_size, Tree& tree)
      : records_(metadata, data_size), tree_(&tree) {}

  Result<> decode() {
    DSEC_ASSIGN(const uint64_t root_nid, records_.read_root_nid());
    DSEC_ASSIGN(Record root, records_.read(root_nid));
    DSEC_TRY(tree_->set_root_attributes(root.attributes));
    adopt(root_nid, std::move(root), tree_->root());
    for (; !unlisted_.empty(); unlisted_.pop()) {
      const auto& [directory, listing] = unlisted_.front();
      DSEC_ASSIGN(const std::vector<ListedName> names, decode_directory(listing));
      for (const ListedName& listed : names) DSEC_TRY(add(*directory, listed));
    }
    return {};
  }

 private:
  Result<> add(Inode& parent, const ListedName& listed) {
    if (const auto known = inodes_.find(listed.nid); known != inodes_.end()) {
      if (known->second == nullptr) return tree_->hide_child(parent, listed.name);
      return tree_->link_child(parent, listed.name, *known->second);
    }
    DSEC_ASSIGN(Record record, records_.read(listed.nid));
    if (is_whiteout(record.attributes)) {
      inodes_.emplace(listed.nid, nullptr);
      return tree_->hide_child(parent, listed.name);
    }
    DSEC_ASSIGN(Inode* const inode, tree_->add_child(parent, listed.name, record.attributes));
    adopt(listed.nid, std::move(record), *inode);
    return {};
  }

  void adopt(uint64_t nid, Record record, Inode& inode) {
    inodes_.emplace(nid, &inode);
    inode.chunk_bits = record.chunk_bits;
    inode.chunk_blocks = std::move(record.chunk_blocks);
    inode.opaque = is_opaque(record.attributes);
    if (inode.is_directory()) unlisted_.emplace(&inode, std::move(record.listing));
  }

  RecordReader records_;
  Tree* tree_;
  std::unordered_map<uint64_t, Inode*> inodes_;  // by nid; null for a whiteout
  std::queue<std::pair<Inode*, std::string>> unlisted_;
};

}  // namespace

Result<> decode_metadata(std::string_view metadata, uint64_t data_size, Tree& tree) {
  const Result<> decoded = Decoder(metadata, data_size, tree).decode();
  if (decoded) return {};
  return platform_fault("a layer's metadata is corrupt: " + decoded.error().message);
}

}  // namespace dsec::layers::erofs
