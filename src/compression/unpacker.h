#pragma once

#include <list>
#include <optional>

#include "compression/level.h"

namespace dsec::compression {

// Undoes gzip, zstd, xz and bzip2, and a few of them within each other, in bounded memory.
// libarchive's filters would stack 25 deep, give xz all that it asks for, and skip gzip's CRC.
class Unpacker {
 public:
  explicit Unpacker(Source source);
  Unpacker(const Unpacker&) = delete;
  Unpacker& operator=(const Unpacker&) = delete;

  // As a Source. A stream that is cut short or corrupt gives an error, and never a clean end.
  Result<std::string_view> next();

  // Whether `next`, having been called, passes the source's bytes on. It then holds none back, so
  // the caller may move the source ahead.
  bool is_plain() const { return levels_.size() == 1; }

  // Why `next` failed, if it has.
  const std::optional<Error>& error() const { return error_; }

  // Whether that is a stream cut short or corrupt, and neither a limit nor the source's own error.
  bool is_damaged() const;

  // Whether it is the limit on zstd's window.
  bool has_refused_window() const;

 private:
  Result<> find_levels();
  Result<std::string_view> read();

  std::list<Level> levels_;  // each reads the one before it, and the last decodes nothing
  bool has_started_ = false;
  std::optional<Error> error_;
};

}  // namespace dsec::compression
