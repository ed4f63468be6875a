#include "layers/erofs/directory.h"

#include <algorithm>
#include <array>
#include <span>

#include "layers/erofs/format.h"

namespace dsec::layers::erofs {
namespace {

struct Member {
  std::string_view name;
  const Inode* inode;
};

uint8_t file_type_of(const Inode& inode) {
  constexpr std::array<uint32_t, 8> types = {0,       S_IFREG, S_IFDIR,  S_IFCHR,
                                             S_IFBLK, S_IFIFO, S_IFSOCK, S_IFLNK};
  return static_cast<uint8_t>(std::ranges::find(types, inode.attributes.mode & S_IFMT) -
                              types.begin());
}

size_t count_fitting_a_block(std::span<const Member> members) {
  size_t count = 0;
  for (size_t used = 0; count < members.size(); ++count) {
    used += sizeof(DirectoryEntry) + members[count].name.size();
    if (used > block_size) break;
  }
  return count;
}

}  // namespace

std::string encode_directory(const Inode& directory,
                             const std::function<uint64_t(const Inode&)>& nid_of) {
  // The kernel finds a name by bisection, so "." and ".." take their places in the order too.
  std::vector<Member> members = {{.name = ".", .inode = &directory},
                                 {.name = "..", .inode = directory.parent}};
  for (const auto& [name, inode] : directory.children) {
    members.push_back({.name = name, .inode = inode});
  }
  std::ranges::sort(members, {}, &Member::name);

  std::string out;
  for (std::span<const Member> rest = members; !rest.empty();) {
    const std::span<const Member> block = rest.first(count_fitting_a_block(rest));
    rest = rest.subspan(block.size());
    out.resize(round_up(out.size(), block_size));
    size_t name_offset = block.size() * sizeof(DirectoryEntry);
    for (const Member& member : block) {
      const DirectoryEntry entry = {.nid = nid_of(*member.inode),
                                    .name_offset = static_cast<uint16_t>(name_offset),
                                    .file_type = file_type_of(*member.inode)};
      out += bytes_of(entry);
      name_offset += member.name.size();
    }
    for (const Member& member : block) out += member.name;
  }
  return out;
}

}  // namespace dsec::layers::erofs
