#include "machine/disk_export.h"

#include <linux/openat2.h>
#include <sys/stat.h>

#include <climits>
#include <cstring>

#include "base/file.h"
#include "base/syscall.h"
#include "base/text.h"
#include "jail/xattrs.h"
#include "wire/machine.h"

namespace dsec::machine {
namespace {

constexpr off_t piece_size = 256 * KiB;

class DiskExport {
 public:
  DiskExport(const Fd& root, wire::BlockingLink& link) : root_(root), link_(link) {}

  Result<> run() {
    while (!unread_.empty()) {
      const std::string directory = std::move(unread_.back());
      unread_.pop_back();
      DSEC_TRY(send_directory(directory));
    }
    return link_.send(wire::FrameType::end);
  }

 private:
  Result<> send_directory(const std::string& directory) {
    DSEC_ASSIGN(const Fd dir,
                open_resolved(root_.get(), directory.empty() ? "." : directory.substr(1),
                              O_RDONLY | O_DIRECTORY, RESOLVE_NO_SYMLINKS));
    DSEC_ASSIGN(const auto names, list_names(dir.get(), "."));
    for (const std::string& name : names) {
      const Result<> sent = send_entry(dir, {.directory = directory, .name = name});
      if (!sent) return with_context(sent.error(), quote(concat(directory, "/", name)));
    }
    return send_entry(dir, {.directory = directory});
  }

  Result<> send_entry(const Fd& dir, wire::DiskEntry entry) {
    const std::string path = concat(entry.directory, "/", entry.name);
    if (path.size() >= PATH_MAX && !entry.name.empty())
      return invalid_request(
          concat("the tree is too deep: a path passes ", PATH_MAX - 1, " bytes"));
    const std::string name = entry.name.empty() ? "." : entry.name;
    DSEC_TRY(describe(dir, name, path, entry));
    DSEC_TRY(link_.send(wire::FrameType::disk_entry, wire::encode(entry)));
    if (S_ISDIR(entry.mode) && !entry.name.empty()) unread_.push_back(path);
    if (!S_ISREG(entry.mode) || entry.size == 0 || !entry.same_as.empty()) return {};
    DSEC_ASSIGN(const Fd file, open_at(dir.get(), name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK));
    return send_contents(file);
  }

  Result<> describe(const Fd& dir, const std::string& name, const std::string& path,
                    wire::DiskEntry& entry) {
    struct stat status{};
    DSEC_TRY(DSEC_SYS("stat", fstatat(dir.get(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW)));
    entry.mode = status.st_mode;
    entry.uid = status.st_uid;
    entry.gid = status.st_gid;
    entry.mtime = status.st_mtim.tv_sec;
    entry.mtime_nanoseconds = status.st_mtim.tv_nsec;
    entry.size = status.st_size;
    entry.device = static_cast<int64_t>(status.st_rdev);
    if (!S_ISDIR(status.st_mode) && status.st_nlink > 1) {
      const auto [first, is_new] = linked_.emplace(status.st_ino, path);
      if (!is_new) entry.same_as = first->second;
    }
    if (S_ISLNK(status.st_mode)) {
      entry.link_target.resize(PATH_MAX);
      DSEC_ASSIGN(const size_t size,
                  DSEC_SYS("readlink", readlinkat(dir.get(), name.c_str(), entry.link_target.data(),
                                                  PATH_MAX)));
      entry.link_target.resize(size);
    }
    DSEC_ASSIGN(entry.xattrs, jail::read_xattrs(concat(path_of(dir.get()), "/", name)));
    return {};
  }

  Result<> send_contents(const Fd& file) {
    for (off_t offset = 0;;) {
      const Result<off_t> data = DSEC_SYS("seek", lseek(file.get(), offset, SEEK_DATA));
      if (failed_with(data, ENXIO)) return {};
      DSEC_ASSIGN(offset, data);
      DSEC_ASSIGN(const off_t end, DSEC_SYS("seek", lseek(file.get(), offset, SEEK_HOLE)));
      while (offset < end) {
        std::memcpy(buffer_.data(), &offset, sizeof offset);
        DSEC_ASSIGN(const off_t count,
                    DSEC_SYS("read", pread(file.get(), &buffer_[sizeof offset],
                                           std::min(end - offset, piece_size), offset)));
        if (count == 0) return platform_fault("it shrank while it was read");
        DSEC_TRY(link_.send(wire::FrameType::data,
                            std::string_view(buffer_).substr(0, sizeof offset + count)));
        offset += count;
      }
    }
  }

  const Fd& root_;
  wire::BlockingLink& link_;
  std::vector<std::string> unread_ = {""};
  std::map<ino_t, std::string> linked_;
  std::string buffer_ = std::string(sizeof(off_t) + piece_size, '\0');
};

}  // namespace

Result<> export_disk(const Fd& root, wire::BlockingLink& link) {
  return DiskExport(root, link).run();
}

}  // namespace dsec::machine
