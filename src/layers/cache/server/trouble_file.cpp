#include "layers/cache/server/trouble_file.h"

#include <linux/futex.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstring>

#include "base/file.h"
#include "base/syscall.h"
#include "base/text.h"
#include "layers/digest.h"

namespace dsec::layers {
namespace {

static_assert(std::atomic<double>::is_always_lock_free);

using Keys = std::vector<uint64_t>;

// Only a layer that has to be located can be one that is read through FUSE.
Keys keys_of(std::span<const LocalCopy> layers) {
  Keys keys;
  for (const LocalCopy& layer : layers) {
    if (layer->locate) keys.push_back(TroubleFile::key_of(layer->digest));
  }
  return keys;
}

bool concerns(const TroubleFile::Span& span, const Keys& keys, double from, double to) {
  return span.to >= from && span.from <= to && std::ranges::count(keys, span.layer.load()) > 0;
}

std::optional<std::string> find_note(const TroubleFile::Notes& notes, const Keys& keys, double from,
                                     double to) {
  if (notes.latest < from) return std::nullopt;
  for (const TroubleFile::Note& note : notes.used()) {
    if (!concerns(note.span, keys, from, to)) continue;
    return std::string(note.text.data(), strnlen(note.text.data(), note.text.size()));
  }
  return std::nullopt;
}

bool has_mount(const TroubleFile& file, const Keys& keys, const auto& matches) {
  return std::ranges::any_of(file.mounts.used(), [&](const TroubleFile::Mount& mount) {
    return matches(mount) && std::ranges::count(keys, mount.layer.load()) > 0;
  });
}

}  // namespace

Result<std::shared_ptr<TroubleFile>> TroubleFile::map(const std::string& path) {
  DSEC_ASSIGN(const Fd file, open_at(AT_FDCWD, path, O_RDWR | O_CREAT, 0600));
  // Or a full disk would turn a store to the mapping into SIGBUS.
  if (const int error = posix_fallocate(file.get(), 0, sizeof(TroubleFile)); error != 0) {
    return system_failure("allocate " + quote(path), error);
  }
  void* start =
      mmap(nullptr, sizeof(TroubleFile), PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  if (start == MAP_FAILED) return system_failure("map " + quote(path), errno);
  // Reading ahead would make large pages, each written back whole for one changed number.
  madvise(start, sizeof(TroubleFile), MADV_RANDOM);
  return std::shared_ptr<TroubleFile>(static_cast<TroubleFile*>(start),
                                      [](TroubleFile* mapped) { munmap(mapped, sizeof *mapped); });
}

uint64_t TroubleFile::key_of(std::string_view digest) {
  const std::string_view hex = digest.substr(std::min(digest_prefix.size(), digest.size()), 16);
  return parse_number<uint64_t>(hex, 16).value_or(0) | 1U;
}

// The kernel clears the owner's id in the lock word. Trying the lock would make us its owner.
bool TroubleFile::is_served() const {
  return (__atomic_load_n(&life.__data.__lock, __ATOMIC_SEQ_CST) & FUTEX_TID_MASK) != 0;
}

ReadTrouble TroubleFile::trouble(std::span<const LocalCopy> layers, double from, double to) const {
  const Keys keys = keys_of(layers);
  auto is_open = [](const Mount& mount) { return !mount.lost; };
  ReadTrouble found = {.failure = find_note(failures, keys, from, to),
                       .outage = find_note(outages, keys, from, to),
                       .stalled_seconds = stalls.seconds(keys, from, std::min(to, unix_seconds())),
                       .span_seconds = to - from};
  if (!found.failure && failures.forgotten >= from && failures.forgotten > 0 &&
      has_mount(*this, keys, is_open)) {
    found.failure = "more reads of layers failed on this node than it can keep apart";
  }
  return found;
}

bool TroubleFile::is_lost(std::span<const LocalCopy> layers, double mounted_at) const {
  // Asked first: the next layer server notes what the last has lost before it counts as alive.
  const bool died = !is_served();
  if (!died && mounted_at > last_loss) return false;
  return has_mount(*this, keys_of(layers), [&](const Mount& mount) {
    return (died || mount.lost) && mounted_at <= mount.until;
  });
}

}  // namespace dsec::layers
