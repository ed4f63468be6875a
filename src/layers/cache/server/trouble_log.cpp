#include "layers/cache/server/trouble_log.h"

#include <algorithm>
#include <cerrno>

namespace dsec::layers {
namespace {

// Notes of one layer that are closer than this become one.
constexpr double same_trouble_seconds = 0.01;

// So that one layer that keeps failing does not push out the notes of all others.
constexpr size_t most_notes_of_a_layer = 8;

void write_note(TroubleFile::Note& note, uint64_t layer, double from, double to,
                std::string_view text) {
  note.span.layer = 0;
  note.text = {};
  text.copy(note.text.data(), note.text.size());
  note.span.from = from;
  note.span.to = to;
  note.span.layer = layer;
}

void add_note(TroubleFile::Notes& notes, uint64_t layer, double from, std::string_view text) {
  const double now = unix_seconds();
  notes.latest = now;
  std::vector<TroubleFile::Note*> own;
  for (TroubleFile::Note& note : std::span(notes.entries).first(notes.used().size())) {
    if (note.span.layer == layer) own.push_back(&note);
  }
  std::ranges::sort(own, {}, [](const TroubleFile::Note* note) { return note->span.to.load(); });
  auto reach_back = [](TroubleFile::Span& span, double to_time) {
    span.from = std::min(span.from.load(), to_time);
  };
  if (!own.empty() && own.back()->span.to + same_trouble_seconds >= from) {
    reach_back(own.back()->span, from);
    own.back()->span.to = now;
  } else if (own.size() >= most_notes_of_a_layer) {
    reach_back(own[1]->span, own[0]->span.from);
    write_note(*own[0], layer, from, now, text);
  } else {
    TroubleFile::Note& oldest = notes.entries[notes.added % notes.entries.size()];
    notes.forgotten = std::max(notes.forgotten.load(), oldest.span.to.load());
    write_note(oldest, layer, from, now, text);
    ++notes.added;
  }
}

Result<> hold_for_life(pthread_mutex_t& mutex) {
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
  int error = pthread_mutex_init(&mutex, &attributes);
  pthread_mutexattr_destroy(&attributes);
  if (error == 0) error = pthread_mutex_lock(&mutex);
  if (error != 0) return system_failure("lock the trouble file", error);
  return {};
}

}  // namespace

Result<> TroubleLog::take_over() {
  const std::lock_guard lock(mutex_);
  const double now = unix_seconds();
  for (size_t index = 0; index < file_->mounts.used().size(); ++index) {
    TroubleFile::Mount& mount = file_->mounts.entries[index];
    if (mount.layer == 0 || mount.lost) continue;
    file_->last_loss = now;
    mount.until = std::min(mount.until.load(), now);
    mount.lost = true;
  }
  file_->stalls.end_all(now);
  return hold_for_life(file_->life);
}

Result<size_t> TroubleLog::mount_opened(const std::string& layer) {
  const std::lock_guard lock(mutex_);
  auto& mounts = file_->mounts;
  // A free entry, or else the oldest loss.
  auto worth = [](const TroubleFile::Mount& mount) {
    if (mount.layer == 0) return 0.0;
    return mount.lost ? mount.until.load() : TroubleFile::ongoing;
  };
  auto entry = std::ranges::find(mounts.entries, 0.0, worth);
  if (entry == mounts.entries.end()) entry = std::ranges::min_element(mounts.entries, {}, worth);
  if (worth(*entry) == TroubleFile::ongoing) return system_failure("open a layer", ENFILE);
  const auto index = static_cast<size_t>(entry - mounts.entries.begin());
  entry->lost = false;
  entry->until = TroubleFile::ongoing;
  entry->layer = TroubleFile::key_of(layer);
  mounts.added = std::max(mounts.added.load(), index + 1);
  return index;
}

void TroubleLog::mount_superseded(size_t mount, double time) {
  file_->mounts.entries.at(mount).until = time;
}

void TroubleLog::mount_closed(size_t mount) {
  const std::lock_guard lock(mutex_);
  file_->mounts.entries.at(mount).layer = 0;
}

void TroubleLog::stall_began(const std::string& layer) {
  const uint64_t key = TroubleFile::key_of(layer);
  const std::lock_guard lock(mutex_);
  Stall& stall = stalls_[key];
  if (stall.reads++ > 0) return;
  if (file_->stalls.is_full()) condense_stalls();
  stall.entry = &file_->stalls.begin(key, unix_seconds());
}

void TroubleLog::condense_stalls() {
  std::set<uint64_t> mounted;
  for (const TroubleFile::Mount& mount : file_->mounts.used()) {
    if (!mount.lost) mounted.insert(mount.layer);
  }
  for (StallHistory::Entry* moved : file_->stalls.condense(mounted, unix_seconds())) {
    stalls_.at(moved->layer).entry = moved;
  }
}

void TroubleLog::stall_ended(const std::string& layer) {
  const uint64_t key = TroubleFile::key_of(layer);
  const std::lock_guard lock(mutex_);
  Stall& stall = stalls_.at(key);
  if (--stall.reads > 0) return;
  file_->stalls.end(*stall.entry, unix_seconds());
  stalls_.erase(key);
}

void TroubleLog::note_outage(const std::string& layer, double since, std::string_view why) {
  const std::lock_guard lock(mutex_);
  add_note(file_->outages, TroubleFile::key_of(layer), since, why);
}

void TroubleLog::note_failure(const std::string& layer, std::string_view why) {
  const std::lock_guard lock(mutex_);
  add_note(file_->failures, TroubleFile::key_of(layer), unix_seconds(), why);
}

}  // namespace dsec::layers
