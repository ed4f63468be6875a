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

Result<> decode_block(std::string_view block, std::vector<ListedName>& names) {
  auto entry_at = [&](size_t index) {
    return structure_in<DirectoryEntry>(block.substr(index * sizeof(DirectoryEntry)));
  };
  const size_t count = entry_at(0).name_offset / sizeof(DirectoryEntry);
  if (count == 0 || count * sizeof(DirectoryEntry) >= block.size()) {
    return platform_fault("a directory is malformed");
  }
  for (size_t index = 0; index < count; ++index) {
    const DirectoryEntry entry = entry_at(index);
    const size_t start = entry.name_offset;
    const size_t end = index + 1 < count ? entry_at(index + 1).name_offset
                                         : std::min(block.find('\0', start), block.size());
    if (start >= end || end > block.size()) return platform_fault("a directory is malformed");
    const std::string_view name = block.substr(start, end - start);
    if (!names.empty() && name <= names.back().name) {
      return platform_fault("a directory is out of order");
    }
    names.push_back({.name = name, .nid = entry.nid});
  }
  return {};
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

Result<std::vector<ListedName>> decode_directory(std::string_view contents) {
  std::vector<ListedName> names;
  for (size_t offset = 0; offset < contents.size(); offset += block_size) {
    DSEC_TRY(decode_block(contents.substr(offset, block_size), names));
  }
  std::erase_if(names,
                [](const ListedName& listed) { return listed.name == "." || listed.name == ".."; });
  return names;
}

}  // namespace dsec::layers::erofs
