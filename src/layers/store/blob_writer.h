#pragma once

#include <deque>
#include <future>
#include <memory>
#include <stop_token>
#include <string>

#include "layers/digest.h"
#include "layers/erofs/file_writer.h"
#include "layers/store/manifest.h"
#include "layers/store/object_store.h"

namespace dsec {
class WorkerPool;
}

namespace dsec::layers {

// Cuts a stream in chunks and writes it twice: as it is to a local file, unless that is -1, and
// compressed to a draft of the store. Hashing, compressing and the local write run on `pool`, a few
// chunks ahead.
class BlobWriter final : public erofs::DataSink {
 public:
  BlobWriter(int local_file, ObjectStore::Draft& draft, WorkerPool& pool, std::stop_token stop);
  BlobWriter(const BlobWriter&) = delete;
  BlobWriter& operator=(const BlobWriter&) = delete;
  ~BlobWriter() override;

  Result<> append(std::string_view bytes) override;
  uint64_t size() const override { return size_; }

  Result<Blob> finish();

 private:
  struct Job {
    uint64_t offset = 0;
    std::string plain;
    std::string compressed;
    std::string digest;
    std::future<Result<>> done;
  };

  static Result<> process(Job& job, int local_file);
  void submit();
  // Stores the oldest chunk, and gives its job for reuse.
  Result<std::unique_ptr<Job>> retire();

  int local_file_;
  ObjectStore::Draft* draft_;
  WorkerPool* pool_;
  std::stop_token stop_;
  uint64_t size_ = 0;
  std::unique_ptr<Job> filling_ = std::make_unique<Job>();
  std::deque<std::unique_ptr<Job>> running_;
  Hasher stored_bytes_;
  std::vector<Chunk> chunks_;
};

}  // namespace dsec::layers
