#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/fd.h"
#include "base/result.h"
#include "base/units.h"

// The sweeper's file calls. What is absent counts as empty, and no FIFO or device is read.
namespace dsec::leaks {

struct DirectoryEntry {
  std::string name;
  std::string path;
  bool is_directory = false;  // neither of these is true of a link
  bool is_regular = false;
};

// Unlike what is wrong with a repository, this says nothing of the image.
bool is_machines_fault(const Error& error);

// Sorted.
Result<std::vector<DirectoryEntry>> list_directory(const std::string& path);
// All at any depth that is not a directory.
Result<std::vector<std::string>> files_beneath(const std::string& path);

bool exists(const std::string& path);
bool is_link(const std::string& path);
// With no link in it. A relative `path` starts at `from`.
std::optional<std::string> real_path(std::string_view from, std::string_view path);

// At most the first `most` bytes.
Result<std::string> read_start(const std::string& path, size_t most);
Result<std::string> read_whole(const std::string& path, size_t limit = 256 * MiB);

// A whole file in memory, at the cost of only the pages that are read.
class Mapping {
 public:
  static Result<Mapping> of(const std::string& path);
  Mapping() = default;
  Mapping(Mapping&& other) noexcept : bytes_(std::exchange(other.bytes_, {})) {}
  Mapping& operator=(Mapping&& other) noexcept;
  ~Mapping();

  std::string_view bytes() const { return bytes_; }

 private:
  std::string_view bytes_;
};

// A new file in `directory`, which is removed unless it is published.
class Draft {
 public:
  explicit Draft(const std::string& directory);
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft();

  Result<> append(std::string_view bytes);
  // It gets the owner and mode of what it replaces, or else its directory's owner and mode 0444.
  Result<> publish(const std::string& path);

 private:
  Result<> flush();

  std::string directory_;
  std::string path_;
  Fd file_;
  std::string pending_;
};

Result<> replace_contents(const std::string& path, std::string_view bytes);

}  // namespace dsec::leaks
