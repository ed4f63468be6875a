#pragma once

#include <deque>
#include <map>
#include <string>

#include "guest/command.h"
#include "guest/shell.h"

namespace dsec::guest {

// The commands that can be named: those running, and a bounded number of ended ones that were
// spawned or have a key.
class CommandTable {
 public:
  explicit CommandTable(const Context& context) : context_(context) {}

  // Starts the command, or finds the one that its key has already started.
  Result<CommandPtr> start(CommandSpec spec, bool spawned);

  Result<CommandPtr> find(const std::string& id) const;
  void kill(const CallPtr& call, const std::string& id);
  Listing<ProcessInfo> list_spawned() const;

  // The entrypoint and terminals do not count: they run for as long as they are let.
  bool is_busy() const { return busy_ > 0; }
  Clock::time_point last_finish() const { return last_finish_; }

 private:
  struct Entry {
    CommandPtr command;
    bool spawned;
    bool counts_as_busy;
    size_t fingerprint;
    uint64_t order;
  };

  Result<Shell*> shell_for(const std::string& session);
  void on_finished(const std::string& id);
  void drop(const std::string& id);

  Context context_;
  std::map<std::string, Entry> entries_;
  std::map<std::string, std::string> ids_by_key_;
  std::map<std::string, Shell> shells_;
  std::deque<std::string> kept_;  // ended, oldest first
  size_t kept_without_output_ = 0;
  size_t kept_bytes_ = 0;
  std::deque<std::string> killed_early_;
  size_t busy_ = 0;
  uint64_t started_ = 0;
  Clock::time_point last_finish_;
};

}  // namespace dsec::guest
