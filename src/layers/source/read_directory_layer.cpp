#include <linux/limits.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "base/file.h"
#include "base/syscall.h"
#include "base/text.h"
#include "base/units.h"
#include "layers/erofs/content_order.h"
#include "layers/positioned_io.h"
#include "layers/source/read_layer.h"

namespace dsec::layers {
namespace {

using Status = struct statx;

Failure changed() { return invalid_request("it changed while it was read"); }

// Walks in name order, so that the same tree gives the same layer.
class DirectoryReader {
 public:
  DirectoryReader(erofs::Tree& tree, erofs::ContentOrder& order, OnRead on_read)
      : tree_(&tree), order_(&order), on_read_(std::move(on_read)) {}

  // `path` is the place in the layer of the file `name` in `parent`.
  Result<> add_tree(int parent, const std::string& name, const std::string& path) {
    Result<Fd> directory = add_entry(parent, name, path);
    if (!directory) return with_context(std::move(directory.error()), "entry " + quote(path));
    if (!directory->is_open()) return {};
    DSEC_ASSIGN(std::vector<std::string> children, list_names(directory->get(), "."));
    std::ranges::sort(children);
    for (const std::string& child : children) {
      DSEC_TRY(add_tree(directory->get(), child, concat(path, "/", child)));
    }
    return {};
  }

 private:
  // Gives a descriptor if the entry is a directory to descend into.
  Result<Fd> add_entry(int parent, const std::string& name, const std::string& path) {
    DSEC_TRY(on_read_(bytes_done_));
    // All else goes through this handle, so a file that is swapped meanwhile is never followed.
    auto opened = open_at(parent, name, O_PATH | O_NOFOLLOW);
    if (failed_with(opened, ENOENT)) return changed();
    DSEC_ASSIGN(Fd handle, std::move(opened));
    Status status{};
    DSEC_TRY(DSEC_SYS("stat", statx(handle.get(), "", AT_EMPTY_PATH, STATX_BASIC_STATS, &status)));
    if (S_ISSOCK(status.stx_mode)) return Fd();
    if (!S_ISDIR(status.stx_mode) && status.stx_nlink > 1) {
      const Identity identity(status.stx_dev_major, status.stx_dev_minor, status.stx_ino);
      const auto [first, is_first] = first_paths_.emplace(identity, path);
      if (!is_first) {
        DSEC_TRY(tree_->add_hard_link(path, first->second));
        return Fd();
      }
    }
    DSEC_ASSIGN(erofs::Attributes attributes, attributes_of(handle.get(), status));
    DSEC_ASSIGN(erofs::Inode* const inode, tree_->add(path, std::move(attributes)));
    if (inode == nullptr) return Fd();
    const auto copy = [&](erofs::FileWriter& writer) {
      return copy_contents(handle.get(), inode->attributes, writer);
    };
    if (inode->attributes.size > 0) DSEC_TRY(order_->add(path, *inode, copy));
    const bool is_mount = (status.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0 && name != ".";
    if (!inode->is_directory() || is_mount) return Fd();
    return handle;
  }

  Result<erofs::Attributes> attributes_of(int handle, const Status& status) {
    erofs::Attributes attributes = {.mode = status.stx_mode,
                                    .uid = status.stx_uid,
                                    .gid = status.stx_gid,
                                    .mtime = status.stx_mtime.tv_sec,
                                    .mtime_nanoseconds = status.stx_mtime.tv_nsec,
                                    .size = status.stx_size,
                                    .sparse = status.stx_blocks * 512 < status.stx_size,
                                    .device_major = status.stx_rdev_major,
                                    .device_minor = status.stx_rdev_minor};
    if (S_ISLNK(status.stx_mode)) {
      DSEC_ASSIGN(const ssize_t size,
                  DSEC_SYS("readlink", readlinkat(handle, "", buffer_.data(), buffer_.size())));
      attributes.link_target = buffer_.substr(0, size);
    }
    DSEC_ASSIGN(attributes.xattrs, xattrs_of(path_of(handle)));
    return attributes;
  }

  Result<StringMap> xattrs_of(const std::string& path) {
    StringMap xattrs;
    auto listed = DSEC_SYS("list xattrs", listxattr(path.c_str(), buffer_.data(), XATTR_LIST_MAX));
    if (failed_with(listed, EOPNOTSUPP)) return xattrs;
    DSEC_ASSIGN(const ssize_t list_size, std::move(listed));
    const std::string list = buffer_.substr(0, list_size);
    for (const std::string_view name : split(list, '\0')) {
      if (name.empty()) continue;
      const std::string key(name);
      DSEC_ASSIGN(const ssize_t size,
                  DSEC_SYS("read xattr " + quote(key),
                           getxattr(path.c_str(), key.c_str(), buffer_.data(), XATTR_SIZE_MAX)));
      xattrs[key] = buffer_.substr(0, size);
    }
    return xattrs;
  }

  Result<> copy_contents(int handle, const erofs::Attributes& attributes,
                         erofs::FileWriter& writer) {
    DSEC_ASSIGN(const Fd file, open_at(AT_FDCWD, path_of(handle), O_RDONLY));
    const auto size = static_cast<off_t>(attributes.size);
    for (off_t start = 0, end = size; start < size; start = end) {
      if (attributes.sparse) {
        const auto found = DSEC_SYS("seek", lseek(file.get(), start, SEEK_DATA));
        if (failed_with(found, ENXIO)) break;
        DSEC_ASSIGN(start, found);
        DSEC_ASSIGN(end, DSEC_SYS("seek", lseek(file.get(), start, SEEK_HOLE)));
      }
      DSEC_TRY(copy_range(file.get(), start, std::min(end, size), writer));
    }
    return {};
  }

  Result<> copy_range(int file, uint64_t offset, uint64_t end, erofs::FileWriter& writer) {
    while (offset < end) {
      const std::span part = std::span(buffer_).first(std::min(end - offset, buffer_.size()));
      DSEC_ASSIGN(const size_t filled, read_at(file, offset, part));
      if (filled < part.size()) return changed();
      DSEC_TRY(writer.write(offset, {part.data(), filled}));
      offset += filled;
      bytes_done_ += filled;
      DSEC_TRY(on_read_(bytes_done_));
    }
    return {};
  }

  using Identity = std::tuple<uint32_t, uint32_t, uint64_t>;

  erofs::Tree* tree_;
  erofs::ContentOrder* order_;
  OnRead on_read_;
  uint64_t bytes_done_ = 0;
  std::map<Identity, std::string> first_paths_;  // of files with several links
  std::string buffer_ = std::string(128 * KiB, '\0');
};

}  // namespace

Result<> read_directory_layer(const std::string& path, erofs::Tree& tree, erofs::DataSink& data,
                              const OnRead& on_read) {
  DSEC_ASSIGN(const Fd root, open_dir(AT_FDCWD, path));
  erofs::ContentOrder order(data);
  DSEC_TRY(DirectoryReader(tree, order, on_read).add_tree(root.get(), ".", "."));
  return order.finish();
}

}  // namespace dsec::layers
