#include "guest/transfer/download.h"

#include <map>

#include "base/text.h"
#include "guest/transfer/directory.h"
#include "guest/transfer/file_error.h"
#include "guest/transfer/paths.h"
#include "guest/transfer/tar_writer.h"

namespace dsec::guest {
namespace {

// Past this much memory for names, further hard links go out as copies. It counts against
// the sandbox's limit, and holds some 300,000 files.
constexpr size_t max_link_memory = 64 * MiB;
constexpr size_t link_overhead = 96;

// A generated file is read whole, since its size goes first.
constexpr size_t max_generated_size = MiB;

TarEntry entry_for(const struct stat& status, const std::string& name, TarType type) {
  return {.name = name,
          .type = type,
          .mode = status.st_mode & 07777,
          .modified = status.st_mtim,
          .uid = status.st_uid,
          .gid = status.st_gid};
}

class TreeSender {
 public:
  TreeSender(DataSender& output, const FileRequest& request)
      : output_(output),
        root_(request.path),
        top_(request.destination.empty() ? "." : request.destination) {}

  Result<> send_root(bool keeps_link) {
    if (keeps_link && !root_.ends_with('/')) {
      DSEC_ASSIGN(const Fd parent,
                  on_file("read", root_, open_path(AT_FDCWD, parent_of(root_), O_PATH)));
      const std::string name = last_name_of(root_);
      const auto own = status_at(parent.get(), name);
      if (own && S_ISLNK(own->st_mode)) return send_member(parent.get(), name, top_, 0);
    }
    DSEC_ASSIGN(const Fd root, on_file("read", root_, open_path(AT_FDCWD, root_, O_PATH)));
    DSEC_ASSIGN(const struct stat status, on_file("read", root_, status_of(root.get())));
    if (S_ISDIR(status.st_mode)) return send_directory(root.get(), ".", top_, status, 0);
    DSEC_ASSIGN(RegularFile file, RegularFile::open(AT_FDCWD, root_, 0, root_));
    return file.is_generated() ? send_generated(file) : send_regular(file, top_);
  }

 private:
  std::string shown(std::string_view member) const {
    return child_of(root_, member.substr(std::min<size_t>(member.size(), top_.size() + 1)));
  }

  Result<> send_member(int dir, const std::string& name, const std::string& member, int depth) {
    const std::string path = shown(member);
    DSEC_ASSIGN(const struct stat status, on_file("read", path, status_at(dir, name)));
    if (S_ISDIR(status.st_mode)) return send_directory(dir, name, member, status, depth);
    if (S_ISREG(status.st_mode)) {
      DSEC_ASSIGN(RegularFile file, RegularFile::open(dir, name, O_NOFOLLOW, path));
      return file.is_generated() ? Result<>() : send_regular(file, member);
    }
    if (!S_ISLNK(status.st_mode)) return {};
    TarEntry entry = entry_for(status, member, TarType::symlink);
    DSEC_ASSIGN(entry.link, on_file("read", path, link_target(dir, name)));
    return output_.write(tar_header_for(entry));
  }

  Result<> send_directory(int dir, const std::string& name, const std::string& member,
                          const struct stat& status, int depth) {
    if (depth > max_tree_depth) {
      return invalid_request(concat("cannot read ", quote(root_), ": it is over ", max_tree_depth,
                                    " directories deep"));
    }
    DSEC_ASSIGN(Directory directory, on_file("read", shown(member), Directory::open(dir, name)));
    DSEC_TRY(output_.write(tar_header_for(entry_for(status, member, TarType::directory))));
    if (is_on_kernel_filesystem(directory.fd())) return {};
    return directory.for_each([&](const std::string& child) {
      auto sent = send_member(directory.fd(), child, child_of(member, child), depth + 1);
      // Only a lookup fails so, before anything of the entry has been sent.
      return failed_with(sent, ENOENT) ? Result<>() : sent;
    });
  }

  Result<> send_regular(RegularFile& file, const std::string& member) {
    const struct stat& status = file.status();
    TarEntry entry = entry_for(status, member, TarType::file);
    if (const std::string* first = earlier_name(status, member)) {
      entry.type = TarType::hard_link;
      entry.link = *first;
      return output_.write(tar_header_for(entry));
    }
    entry.size = status.st_size;
    DSEC_TRY(output_.write(tar_header_for(entry)));
    DSEC_ASSIGN(const size_t sent, output_.write_file(file));
    return output_.write_zeros(entry.size - sent + padding_after(entry.size));
  }

  Result<> send_generated(RegularFile& file) {
    std::string content(max_generated_size, '\0');
    TarEntry entry = entry_for(file.status(), top_, TarType::file);
    for (size_t count = 1; count > 0; entry.size += count) {
      if (entry.size == content.size()) return file_failure("read", root_, EOVERFLOW);
      DSEC_ASSIGN(count, file.read(std::span(content).subspan(entry.size)));
    }
    content.resize(entry.size + padding_after(entry.size));
    DSEC_TRY(output_.write(tar_header_for(entry)));
    return output_.write(content);
  }

  // The name under which this file has already been sent, if any.
  const std::string* earlier_name(const struct stat& status, const std::string& member) {
    if (status.st_nlink < 2) return nullptr;
    const std::pair identity(status.st_dev, status.st_ino);
    if (const auto found = linked_.find(identity); found != linked_.end()) return &found->second;
    link_memory_ += link_overhead + member.size();
    if (link_memory_ <= max_link_memory) linked_.emplace(identity, member);
    return nullptr;
  }

  DataSender& output_;
  const std::string& root_;
  std::string top_;
  std::map<std::pair<dev_t, ino_t>, std::string> linked_;
  size_t link_memory_ = 0;
};

}  // namespace

Result<> send_file(DataSender& output, const std::string& path) {
  DSEC_ASSIGN(RegularFile file, RegularFile::open(AT_FDCWD, path, 0, path));
  DSEC_TRY(output.write_file(file));
  return output.finish();
}

Result<> send_tar(DataSender& output, const FileRequest& request) {
  DSEC_TRY(TreeSender(output, request).send_root(!request.destination.empty()));
  DSEC_TRY(output.write_zeros(tar_end_size));
  return output.finish();
}

}  // namespace dsec::guest
