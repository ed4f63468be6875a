#pragma once

#include <deque>
#include <map>
#include <string>

#include "guest/command.h"
#include "guest/shell.h"
#include "wire/messages.h"

namespace dsec::guest {

// The commands that can be named: those running, and a bounded number of ended ones that were
// spawned or have a key.
class CommandTable {
 public:
  explicit CommandTable(const Context& context) : context_(context) {}

  // Starts the command, or finds the one that its key has already started.
  Result<CommandPtr> start(CommandSpec spec, bool spawned);

  // Does nothing to one that is running, or was spawned.
  void forget(const std::string& id);

  Result<CommandPtr> find(const std::string& id) const;
  Result<> follow(const CallPtr& call, const wire::ProcessRequest& request);
  void kill(const CallPtr& call, const std::string& id);
  // True while any is still dying.
  bool kill_all();
  Listing<ProcessInfo> list_spawned() const;

  // The entrypoint, terminals and watches do not count: they run for as long as they are let.
  bool is_busy() const { return busy_ > 0; }
  Clock::time_point last_finish() const { return last_finish_; }

 private:
  struct Entry {
    CommandPtr command;
    bool spawned;
    size_t fingerprint;
    uint64_t order;
    bool counts_as_busy = false;
  };

  // Ended commands, oldest first.
  struct Kept {
    std::deque<std::string> ids;
    size_t without_output = 0;
    size_t bytes = 0;
  };

  Kept& kept_with(const Entry& entry);
  Result<Shell*> shell_for(const std::string& session);
  void launch(const std::string& id, Shell* shell);
  void hold(const std::string& id);
  void on_finished(const std::string& id);
  void drop(const std::string& id);

  Context context_;
  std::map<std::string, Entry> entries_;
  std::map<std::string, std::string> ids_by_key_;
  std::map<std::string, Shell> shells_;
  Kept wanted_;
  Kept just_in_case_;  // runs that the SDK keyed unasked, which must not push those out
  std::deque<std::string> killed_early_;
  std::multimap<std::string, CallPtr> early_followers_;
  std::deque<std::string> held_;
  size_t busy_ = 0;
  uint64_t started_ = 0;
  Clock::time_point last_finish_;
};

}  // namespace dsec::guest
