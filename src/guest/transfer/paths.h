#pragma once

#include <fcntl.h>
#include <sys/stat.h>

#include <string>
#include <string_view>
#include <vector>

#include "base/fd.h"
#include "base/result.h"
#include "guest/transfer/serve.h"

// Lookups in a hostile tree. None follows a magic link, which could lead out of the sandbox, so any
// other system call must be given a directory from here and a single name that it does not follow.
// Errors are those of the system call; callers name the file with on_file().
namespace dsec::guest {

// A name in a directory. Nothing need exist there.
struct Place {
  Fd dir;
  std::string name;
};

Result<Fd> open_path(int dir, const std::string& path, int flags, mode_t mode = 0);

// For use as a `dir`; needs no right to read it.
Result<Fd> enter_dir(int dir, const std::string& path);

Result<struct stat> status_of(int fd);
Result<struct stat> status_at(int dir, const std::string& name);
Result<std::string> link_target(int dir, const std::string& name);

// Both ignore trailing slashes. The root is its own parent, and its name is ".".
std::string parent_of(std::string_view path);
std::string last_name_of(std::string_view path);

std::string child_of(std::string_view path, std::string_view name);

Result<Place> locate(int dir, const std::string& path);

// Where a write to `path` lands: symbolic links are followed, dangling ones too.
Result<Place> locate_through_links(const std::string& path);

// A hidden name for something that is not whole yet.
std::string draft_name();

// Makes directories as `mkdir -p` does, and removes them again unless they are kept.
class NewDirectories {
 public:
  explicit NewDirectories(Owner owner) : owner_(owner) {}
  NewDirectories(const NewDirectories&) = delete;
  NewDirectories& operator=(const NewDirectories&) = delete;
  ~NewDirectories();

  Result<Fd> make(const std::string& path);
  bool any() const { return !made_.empty(); }
  void keep() { made_.clear(); }

 private:
  Owner owner_;
  std::vector<std::string> made_;  // outermost first
};

}  // namespace dsec::guest
