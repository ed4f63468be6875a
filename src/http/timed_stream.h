#pragma once

#include <memory>

#include "async/stream.h"

namespace dsec::http {

// Closes a stream whose peer keeps a read or a write waiting for too long. Its one timer is set
// only when a deadline moves nearer, so a busy connection pays no system call for it.
class TimedStream final : public Duplex {
 public:
  // A write has `write_seconds` for each piece of it.
  TimedStream(const Executor& executor, std::unique_ptr<Duplex> stream, double write_seconds);

  // For the reads that start from now on. Time in which none is waiting never closes the stream.
  void set_read_deadline(Deadline deadline) { read_deadline_ = deadline; }

  // Whatever is under way by then.
  void close_by(Deadline deadline);

  // A write that waits for as long as the peer lives.
  Task<Result<>> write_patiently(std::string_view bytes);

  Task<Result<size_t>> read(std::span<char> buffer) override;
  Task<Result<>> write(std::string_view bytes) override;
  Task<Result<>> finish_writing() override;
  void close() override;

 private:
  struct Watch;

  std::shared_ptr<Watch> watch_;
  double write_seconds_;
  Deadline read_deadline_ = never;
};

}  // namespace dsec::http
