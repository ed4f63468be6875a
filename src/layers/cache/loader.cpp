#include "layers/cache/loader.h"

#include <cstdio>

#include "base/file.h"
#include "base/log.h"
#include "base/syscall.h"
#include "base/text.h"
#include "json/json.h"
#include "layers/abandoned.h"
#include "layers/positioned_io.h"

namespace dsec::layers {
namespace {

constexpr size_t chunks_per_request = 32;

Deadline seconds_after(Clock::time_point start, double seconds) {
  return start +
         std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(seconds));
}

Failure too_late(const std::string& digest) {
  return overloaded(concat("layer ", digest, " had not been fetched at the timeout"));
}

}  // namespace

Result<std::vector<Copy>> Loader::load(std::span<const std::string> layers, Deadline deadline) {
  int64_t misses = 0;
  // A load that began for a caller who has left may be evicted before this caller sees it.
  for (int round = 0; round < 4; ++round) {
    std::vector<Copy> copies;
    std::vector<std::shared_ptr<Job>> jobs;
    for (const std::string& digest : layers) {
      std::optional<Copy> copy = inventory_.find(digest);
      if (copy && copy->is_usable()) {
        copies.push_back(std::move(*copy));
      } else if (copy || Clock::now() < deadline) {
        if (!copy && round == 0) ++misses;
        jobs.push_back(start(digest, copy ? Source::disk : Source::store));
      } else {
        return too_late(digest);
      }
    }
    if (jobs.empty()) {
      // Only now, since a caller may first have tried with no time for the store.
      inventory_.counters().layer_hits += std::ssize(layers) - misses;
      inventory_.counters().layer_misses += misses;
      return copies;
    }
    for (const auto& job : jobs) DSEC_TRY(await(*job, deadline));
  }
  return platform_fault("the cache does not keep the layers that it fetches");
}

void Loader::close() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  changed_.notify_all();
}

std::shared_ptr<Loader::Job> Loader::start(const std::string& digest, Source source) {
  const std::lock_guard lock(mutex_);
  std::shared_ptr<Job>& job = jobs_[{digest, source}];
  if (job) return job;
  job = std::make_shared<Job>(Job{.digest = digest, .source = source});
  (source == Source::disk ? reopeners_ : fetchers_).post([this, job] { run(*job); });
  return job;
}

Result<> Loader::await(Job& job, Deadline deadline) {
  std::unique_lock lock(mutex_);
  const Error silence = platform_fault("the store does not answer").error();
  while (!job.outcome) {
    if (closed_) return abandoned();
    const Deadline stuck_at = seconds_after(progress_of(job), link_.timeout());
    if (job.source == Source::disk) {
      changed_.wait(lock);
    } else if (Clock::now() >= stuck_at) {
      finish(job, unreadable(job.digest, job.setback.value_or(silence)));
    } else if (Clock::now() < deadline) {
      changed_.wait_until(lock, std::min(deadline, stuck_at));
    } else if (job.setback) {
      return unreadable(job.digest, *job.setback);
    } else {
      return too_late(job.digest);
    }
  }
  return *job.outcome;
}

// A queue that moves is no fault of the store's.
Clock::time_point Loader::progress_of(const Job& job) const {
  return job.has_begun ? job.progress_at : std::max(job.progress_at, progress_at_);
}

// The first outcome stands. The next caller starts afresh, even if this job's thread still hangs.
void Loader::finish(Job& job, Result<> outcome) {
  if (job.outcome) return;
  job.outcome = std::move(outcome);
  jobs_.erase({job.digest, job.source});
  changed_.notify_all();
}

void Loader::run(Job& job) {
  std::unique_lock lock(mutex_);
  if (job.outcome) return;
  job.progress_at = progress_of(job);
  job.has_begun = true;
  lock.unlock();
  Result<> outcome;
  if (job.source == Source::disk) {
    reopen(job.digest);
  } else {
    outcome = fetch(job);
  }
  lock.lock();
  finish(job, std::move(outcome));
}

// Leaves a usable copy or none.
void Loader::reopen(const std::string& digest) {
  const std::optional<Copy> copy = inventory_.find(digest);
  if (!copy || copy->is_usable()) return;
  if (extent_ == Extent::metadata) {
    const auto partial = PartialCopy::reopen(copy->folder, link_, digest);
    if (partial) {
      inventory_.add_partial(*partial);
      return;
    }
    log_warning(concat("dropping the cached copy of ", digest, ": ", partial.error().message));
  }
  inventory_.discard(*copy);
}

Result<> Loader::fetch(Job& job) {
  if (inventory_.find(job.digest)) return {};

  std::shared_ptr<StoredLayer> stored;
  DSEC_TRY(retry(job, [&]() -> Result<> {
    DSEC_ASSIGN(LayerManifest manifest, fetch_manifest(*link_.store(), job.digest));
    stored = std::make_shared<StoredLayer>(link_, job.digest, std::move(manifest));
    return {};
  }));
  const LayerManifest& manifest = stored->manifest();
  const bool whole = extent_ == Extent::everything || manifest.data.size == 0;
  // A layer in use may go over the limit.
  inventory_.make_room(manifest.metadata.size + (whole ? manifest.data.size : 0));
  DSEC_ASSIGN(const auto draft, FolderDraft::make(inventory_.dir(), FolderDraft::Owner::cache));
  DSEC_TRY(DSEC_SYS("truncate", ftruncate(draft->metadata(), manifest.metadata.size)));
  DSEC_TRY(DSEC_SYS("truncate", ftruncate(draft->data(), manifest.data.size)));
  DSEC_TRY(copy_out(job, *stored, Part::metadata, draft->metadata()));
  if (whole) {
    DSEC_TRY(copy_out(job, *stored, Part::data, draft->data()));
    return inventory_.add_whole(draft->folder(), job.digest);
  }

  DSEC_TRY(write_file(AT_FDCWD, draft->folder().manifest(job.digest), json::dump(manifest)));
  const Folder folder = Folder::fresh(inventory_.dir());
  DSEC_TRY(DSEC_SYS("rename", rename(draft->folder().path.c_str(), folder.path.c_str())));
  const auto partial = PartialCopy::open(folder, stored);
  if (!partial) {
    folder.remove();
    return Failure(partial.error());
  }
  inventory_.add_partial(*partial);
  return {};
}

Result<> Loader::copy_out(Job& job, StoredLayer& stored, Part part, int file) {
  const size_t total = blob_of(stored.manifest(), part).chunks.size();
  for (size_t first = 0; first < total; first += chunks_per_request) {
    std::vector<Result<std::string>> chunks;
    DSEC_TRY(retry(job, [&]() -> Result<> {
      chunks = stored.fetch(part, first, std::min(chunks_per_request, total - first));
      for (const Result<std::string>& chunk : chunks) {
        if (!chunk) return Failure(chunk.error());
      }
      return {};
    }));
    for (size_t index = 0; index < chunks.size(); ++index) {
      DSEC_TRY(write_sparsely_at(file, (first + index) * chunk_size, *chunks[index]));
    }
  }
  return {};
}

Result<> Loader::retry(Job& job, const std::function<Result<>()>& step) {
  const Clock::time_point start = Clock::now();
  int damages = 0;
  for (int failures = 1;; ++failures) {
    const Result<> done = step();
    if (!done && is_newer_format(done.error())) return unreadable(job.digest, done.error());
    if (!done && is_damage(done.error()) && ++damages >= tries_before_blame) {
      const std::shared_ptr<ObjectStore> store = link_.store();
      if (damages == tries_before_blame) report_damage(*store, job.digest, done.error());
      // Nothing is lost when a create fails, so it waits only for the store to settle.
      if (seconds_since(start) >= store->settle_seconds()) {
        return unreadable(job.digest, done.error());
      }
    }
    std::unique_lock lock(mutex_);
    auto unwanted = [&] { return closed_ || job.outcome.has_value(); };
    if (unwanted()) return abandoned();
    if (done) {
      progress_at_ = job.progress_at = Clock::now();
      job.setback.reset();
      return {};
    }
    job.setback = done.error();
    const Deadline give_up = seconds_after(job.progress_at, link_.timeout());
    const Deadline again = after_seconds(StoreLink::backoff(failures));
    if (changed_.wait_until(lock, std::min(again, give_up), unwanted)) return abandoned();
    if (again >= give_up) return unreadable(job.digest, done.error());
  }
}

}  // namespace dsec::layers
