#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "async/task.h"
#include "base/fd.h"
#include "base/units.h"

// Byte streams. Each belongs to the event loop where it was made.
namespace dsec {

class ByteSource {
 public:
  virtual ~ByteSource() = default;

  // 0 means a complete end. A stream that was cut short gives an error.
  virtual Task<Result<size_t>> read(std::span<char> buffer) = 0;
};

// One read and one write may be under way at a time.
class Duplex : public ByteSource {
 public:
  virtual Task<Result<>> write(std::string_view bytes) = 0;

  // The peer reads an end; reading here goes on.
  virtual Task<Result<>> finish_writing() = 0;

  // Fails the read and the write under way, and all later ones.
  virtual void close() = 0;
};

// A stream socket as a Duplex.
class Socket : public Duplex {
 public:
  // `fd` is connected and non-blocking.
  static Result<std::unique_ptr<Socket>> adopt(const Executor& executor, Fd fd);

  // At `deadline` the socket closes, and its calls fail with ETIMEDOUT. `never` lifts that.
  virtual void close_at(Deadline deadline) = 0;

  // Writes both as one, to spare a copy.
  virtual Task<Result<>> write_pair(std::string_view first, std::string_view second) = 0;
};

}  // namespace dsec
