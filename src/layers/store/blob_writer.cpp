#include "layers/store/blob_writer.h"

#include <zstd.h>

#include "async/worker_pool.h"
#include "base/syscall.h"
#include "base/text.h"
#include "layers/abandoned.h"
#include "layers/free_space.h"
#include "layers/positioned_io.h"

namespace dsec::layers {
namespace {

constexpr size_t most_chunks_ahead = 24;

// Imports are bound by compression. A higher level would change no digest.
constexpr int compression_level = 1;

Result<> compress(std::string_view plain, std::string& out) {
  thread_local const std::unique_ptr<ZSTD_CCtx, size_t (*)(ZSTD_CCtx*)> context(ZSTD_createCCtx(),
                                                                                ZSTD_freeCCtx);
  if (!context) return system_failure("zstd", ENOMEM);
  out.resize(ZSTD_compressBound(plain.size()));
  const size_t size = ZSTD_compressCCtx(context.get(), out.data(), out.size(), plain.data(),
                                        plain.size(), compression_level);
  if (ZSTD_isError(size) != 0) return platform_fault(concat("zstd: ", ZSTD_getErrorName(size)));
  out.resize(size);
  return {};
}

}  // namespace

BlobWriter::BlobWriter(int local_file, ObjectStore::Draft& draft, WorkerPool& pool,
                       std::stop_token stop)
    : local_file_(local_file), draft_(&draft), pool_(&pool), stop_(std::move(stop)) {}

BlobWriter::~BlobWriter() {
  for (const auto& job : running_) job->done.wait();
}

Result<> BlobWriter::append(std::string_view bytes) {
  while (!bytes.empty()) {
    const std::string_view part = bytes.substr(0, chunk_size - filling_->plain.size());
    filling_->plain += part;
    size_ += part.size();
    bytes.remove_prefix(part.size());
    if (filling_->plain.size() < chunk_size) break;
    if (stop_.stop_requested()) return abandoned();
    submit();
    if (running_.size() < most_chunks_ahead) continue;
    DSEC_ASSIGN(filling_, retire());
  }
  return {};
}

Result<Blob> BlobWriter::finish() {
  if (!filling_->plain.empty()) submit();
  while (!running_.empty()) DSEC_TRY(retire());
  const auto size = static_cast<int64_t>(size_);
  if (local_file_ >= 0) DSEC_TRY(DSEC_SYS("truncate", ftruncate(local_file_, size)));
  return Blob{.object = size == 0 ? "" : stored_bytes_.finish(),
              .size = size,
              .chunks = std::move(chunks_)};
}

Result<> BlobWriter::process(Job& job, int local_file) {
  job.digest = digest_of(job.plain);
  DSEC_TRY(compress(job.plain, job.compressed));
  if (local_file < 0) return {};
  DSEC_TRY(check_free_space(local_file, "the state directory"));
  return write_sparsely_at(local_file, job.offset, job.plain);
}

void BlobWriter::submit() {
  Job& job = *filling_;
  job.offset = size_ - job.plain.size();
  const auto task = std::make_shared<std::packaged_task<Result<>()>>(
      [&job, local_file = local_file_] { return process(job, local_file); });
  job.done = task->get_future();
  running_.push_back(std::exchange(filling_, std::make_unique<Job>()));
  pool_->post([task] { (*task)(); });
}

Result<std::unique_ptr<BlobWriter::Job>> BlobWriter::retire() {
  std::unique_ptr<Job> job = std::move(running_.front());
  running_.pop_front();
  DSEC_TRY(job->done.get());
  DSEC_TRY(draft_->append(job->compressed));
  stored_bytes_.add(job->compressed);
  chunks_.push_back(
      {.digest = job->digest, .stored_size = static_cast<int64_t>(job->compressed.size())});
  job->plain.clear();
  return job;
}

}  // namespace dsec::layers
