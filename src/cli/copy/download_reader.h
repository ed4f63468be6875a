#pragma once

#include <ctime>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "base/result.h"

struct archive;

namespace dsec::cli {

// The next bytes of a stream, valid until the next call. Empty at a complete end.
using ReadBlock = std::function<Result<std::string_view>()>;

// Nothing in it can be trusted.
struct DownloadEntry {
  enum class Kind : uint8_t { file, directory, symlink, hard_link, other };

  std::string name;
  Kind kind = Kind::other;
  mode_t mode = 0;  // never setuid, setgid or sticky
  timespec modified = {};
  std::string link;
};

// Reads a tar as it arrives.
class DownloadReader {
 public:
  explicit DownloadReader(ReadBlock read_block);
  DownloadReader(const DownloadReader&) = delete;
  DownloadReader& operator=(const DownloadReader&) = delete;
  ~DownloadReader();

  // Gives nothing only once the stream has come to a complete end.
  Result<std::optional<DownloadEntry>> next();

  // Writes the current entry's content to `fd`.
  Result<> copy_content(int fd);

 private:
  static ssize_t supply(archive* archive, void* self, const void** bytes);
  Failure failure() const;

  ReadBlock read_block_;
  archive* archive_;
  bool is_open_ = false;
  bool has_ended_ = false;
  std::optional<Error> stream_error_;
};

}  // namespace dsec::cli
