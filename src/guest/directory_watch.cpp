#include "guest/directory_watch.h"

#include <poll.h>
#include <sys/inotify.h>

#include <array>
#include <cstring>

#include "base/file.h"
#include "base/syscall.h"
#include "base/text.h"
#include "guest/transfer/paths.h"

namespace dsec::guest {
namespace {

constexpr uint32_t watched_changes = IN_CREATE | IN_MODIFY | IN_DELETE | IN_MOVE | IN_ATTRIB;
constexpr size_t most_unpolled_bytes = MiB;

// The guest writes a file under such a name, and then renames it.
bool is_draft(std::string_view name) {
  static const std::string example = draft_name();
  return name.size() == example.size() &&
         name.starts_with(example.substr(0, example.find('-') + 1));
}

class DirectoryWatch {
 public:
  DirectoryWatch(WatchSpec spec, bool is_polled) : spec_(spec), is_polled_(is_polled) {}

  Result<> run() {
    DSEC_ASSIGN(inotify_, DSEC_SYS_FD("inotify_init", inotify_init1(IN_NONBLOCK)));
    DSEC_TRY(add_tree("", false));
    // One that is polled keeps its failure for the poll to find.
    Result<> health;
    for (bool is_asked = true;;) {
      if (is_asked) DSEC_TRY(health);
      if (is_asked) report("CURRENT", "");
      if (is_asked || !is_polled_)
        DSEC_TRY(write_all(STDOUT_FILENO, std::exchange(unprinted_, {})));
      std::array<pollfd, 2> sources = {{{.fd = health ? inotify_.get() : -1, .events = POLLIN},
                                        {.fd = is_polled_ ? STDIN_FILENO : -1, .events = POLLIN}}};
      DSEC_TRY(DSEC_SYS("poll", poll(sources.data(), sources.size(), -1)));
      is_asked = sources[1].revents != 0;
      std::array<char, 256> input;
      if (is_asked && read(STDIN_FILENO, input.data(), input.size()) <= 0) return {};
      if (health) health = read_changes();
      if (!is_polled_) DSEC_TRY(health);
    }
  }

 private:
  void report(std::string_view kind, std::string_view path) {
    unprinted_ += concat(kind, path.empty() ? "" : " ", path) + '\0';
  }

  // What a new directory holds already came before its watch, and is reported here.
  Result<> add_tree(const std::string& top, bool is_new) {
    for (std::vector<std::string> pending = {top}; !pending.empty();) {
      const std::string path = std::move(pending.back());
      pending.pop_back();
      const std::string relative = child_of(".", path);
      const Result<int> watch = DSEC_SYS(
          "inotify_add_watch", inotify_add_watch(inotify_.get(), relative.c_str(),
                                                 watched_changes | IN_ONLYDIR | IN_DONT_FOLLOW));
      // A file, or something that has gone again.
      if (!watch && !path.empty() && !failed_with(watch, ENOSPC) && !failed_with(watch, ENOMEM))
        continue;
      DSEC_TRY(watch);
      paths_[*watch] = path;
      if (!spec_.recursive) break;
      for (const std::string& name :
           list_names(AT_FDCWD, relative).value_or(std::vector<std::string>())) {
        if (is_draft(name)) continue;
        pending.push_back(child_of(path, name));
        if (is_new) report("CREATE", pending.back());
      }
      DSEC_TRY(check_room());
    }
    return {};
  }

  void drop_tree(const std::string& top) {
    std::erase_if(paths_, [&](const auto& watch) {
      const bool is_within = watch.second == top || watch.second.starts_with(top + "/");
      if (is_within) inotify_rm_watch(inotify_.get(), watch.first);
      return is_within;
    });
  }

  Result<> check_room() const {
    if (unprinted_.size() <= most_unpolled_bytes) return {};
    return quota_exceeded("too many changes have gone unread");
  }

  Result<> read_changes() {
    std::array<char, 16 * KiB> block;
    // A stream prints after each block, so that a busy directory cannot fill its room.
    do {
      const ssize_t size = read(inotify_.get(), block.data(), block.size());
      if (size <= 0) break;
      inotify_event event;
      for (ssize_t at = 0; at < size; at += sizeof event + event.len) {
        std::memcpy(&event, block.data() + at, sizeof event);
        DSEC_TRY(take(event, event.len > 0 ? block.data() + at + sizeof event : ""));
      }
      DSEC_TRY(check_room());
    } while (is_polled_);
    return {};
  }

  Result<> take(const inotify_event& event, std::string_view name) {
    auto is = [&](uint32_t kinds) { return (event.mask & kinds) != 0; };
    if (is(IN_Q_OVERFLOW)) return quota_exceeded("changes came faster than they were read");
    if (is(IN_IGNORED)) paths_.erase(event.wd);
    const auto directory = paths_.find(event.wd);
    if (directory == paths_.end() || name.empty()) return {};
    if (is_draft(name)) {
      if (is(IN_MOVED_FROM)) draft_cookie_ = event.cookie;
      return {};
    }
    const std::string path = child_of(directory->second, name);
    if (is(IN_CREATE | IN_MOVED_TO)) report("CREATE", path);
    if (is(IN_MODIFY) || (is(IN_MOVED_TO) && event.cookie == draft_cookie_)) report("WRITE", path);
    if (is(IN_ATTRIB)) report("CHMOD", path);
    if (is(IN_DELETE)) report("REMOVE", path);
    if (is(IN_MOVED_FROM)) report("RENAME", path);
    if (!spec_.recursive || !is(IN_ISDIR)) return {};
    if (is(IN_MOVED_FROM)) drop_tree(path);
    return is(IN_CREATE | IN_MOVED_TO) ? add_tree(path, is(IN_CREATE)) : Result<>();
  }

  WatchSpec spec_;
  bool is_polled_;
  Fd inotify_;
  std::map<int, std::string> paths_;  // by watch
  std::optional<uint32_t> draft_cookie_;
  std::string unprinted_;
};

}  // namespace

int watch_directory(WatchSpec spec, bool is_polled) {
  const Result<> watched = DirectoryWatch(spec, is_polled).run();
  if (watched) return 0;
  best_effort(write_all(STDOUT_FILENO, concat("FAILED ", watched.error().message) + '\0'));
  return 1;
}

}  // namespace dsec::guest
