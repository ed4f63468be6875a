#include "guest/command_table.h"

#include <algorithm>

#include "base/random.h"
#include "base/text.h"
#include "guest/program.h"
#include "model/validate.h"

namespace dsec::guest {
namespace {

// The guest is outside the sandbox's memory limit, so what it keeps has bounds of its own.
constexpr size_t most_kept_commands = 4096;
constexpr size_t most_kept_bytes = 32 * MiB;
constexpr size_t most_kept_argv_bytes = 4 * KiB;
constexpr size_t most_early_kills = 4096;
constexpr size_t most_shells = 1024;
constexpr size_t most_held = 256;

void shorten(std::vector<std::string>& argv) {
  size_t room = most_kept_argv_bytes;
  size_t count = 0;
  for (; count < argv.size() && room > 0; ++count) {
    std::string& argument = argv[count];
    if (argument.size() > room) std::string(argument, 0, room).swap(argument);
    room -= std::min(room, argument.size() + sizeof(std::string));
  }
  argv.resize(count);
  argv.shrink_to_fit();
}

size_t fingerprint_of(CommandSpec spec, bool spawned) {
  spec.id.reset();
  return std::hash<std::string>()(wire::encode(spec)) + static_cast<size_t>(spawned);
}

}  // namespace

Result<CommandPtr> CommandTable::start(CommandSpec spec, bool spawned) {
  DSEC_TRY(validate(spec));
  const size_t fingerprint = spec.key ? fingerprint_of(spec, spawned) : 0;
  if (spec.key && ids_by_key_.contains(*spec.key)) {
    const Entry& earlier = entries_.at(ids_by_key_.at(*spec.key));
    if (earlier.fingerprint == fingerprint) return earlier.command;
    return invalid_request(concat("the key ", quote(*spec.key), " was used with other arguments"));
  }

  const std::string id = spec.id ? *spec.id : random_hex(16);
  spec.id = id;
  if (entries_.contains(id)) return invalid_request(concat("the id ", quote(id), " is in use"));
  if (std::erase(killed_early_, id) > 0) {
    return invalid_request("the command was killed before it started");
  }
  DSEC_ASSIGN(Shell* const shell, spec.script ? shell_for(spec.session) : nullptr);

  if (spec.key) ids_by_key_.emplace(*spec.key, id);
  auto command =
      std::make_shared<Command>(context_, std::move(spec), [this, id] { on_finished(id); });
  entries_.emplace(id, Entry{command, spawned, fingerprint, started_++});
  while (auto early = early_followers_.extract(id)) command->follow(early.mapped(), {});
  command->spec().held ? hold(id) : launch(id, shell);
  return command;
}

void CommandTable::launch(const std::string& id, Shell* shell) {
  Entry& entry = entries_.at(id);
  const CommandPtr command = entry.command;
  const CommandSpec& spec = command->spec();
  // By its key, a later run of the main command differs from a caller's process of such a name.
  const bool is_main = id == main_process_id || (is_main_process(id) && spec.key == "start " + id);
  entry.counts_as_busy = !is_main && !spec.terminal && !spec.watch;
  busy_ += static_cast<size_t>(entry.counts_as_busy);
  shell != nullptr ? shell->submit(command) : run_program(context_, command);
}

void CommandTable::hold(const std::string& id) {
  entries_.at(id).command->hold([this, id] { launch(id, nullptr); });
  std::erase_if(held_, [&](const std::string& other) {
    const auto found = entries_.find(other);
    return found == entries_.end() || !found->second.command->is_held();
  });
  held_.push_back(id);
  if (held_.size() <= most_held) return;
  entries_.at(held_.front())
      .command->fail(quota_exceeded(concat("the process was never started, and ", most_held,
                                           " later ones are held"))
                         .error());
}

Result<Shell*> CommandTable::shell_for(const std::string& session) {
  if (!shells_.contains(session)) {
    std::erase_if(shells_, [](const auto& named) { return named.second.is_vacant(); });
    if (shells_.size() >= most_shells) {
      return quota_exceeded(concat("a sandbox has at most ", most_shells, " shells"));
    }
  }
  return &shells_.try_emplace(session, context_).first->second;
}

void CommandTable::on_finished(const std::string& id) {
  const Entry& entry = entries_.at(id);
  if (entry.counts_as_busy) {
    --busy_;
    last_finish_ = Clock::now();
  }
  // One that never started leaves its key free for another try, unless its spawn has succeeded.
  const bool started = entry.command->info().has_value() || entry.command->spec().held;
  if (!started || (!entry.spawned && !entry.command->spec().key)) return drop(id);

  shorten(entry.command->spec().argv);
  Kept& kept = kept_with(entry);
  kept.ids.push_back(id);
  kept.bytes += entry.command->bytes_held();
  while (kept.bytes > most_kept_bytes && kept.without_output + 1 < kept.ids.size()) {
    Command& oldest = *entries_.at(kept.ids[kept.without_output++]).command;
    kept.bytes -= oldest.bytes_held();
    if (oldest.bytes_held() > 0) oldest.forget_output();
  }
  if (kept.ids.size() > most_kept_commands) {
    kept.bytes -= entries_.at(kept.ids.front()).command->bytes_held();
    kept.without_output -= std::min<size_t>(kept.without_output, 1);
    drop(kept.ids.front());
    kept.ids.pop_front();
  }
}

CommandTable::Kept& CommandTable::kept_with(const Entry& entry) {
  const bool is_automatic = entry.command->spec().key.value_or("").starts_with("auto-");
  return is_automatic && !entry.spawned ? just_in_case_ : wanted_;
}

void CommandTable::forget(const std::string& id) {
  const auto found = entries_.find(id);
  if (found == entries_.end() || found->second.spawned) return;
  Kept& kept = kept_with(found->second);
  const auto last = std::find(kept.ids.rbegin(), kept.ids.rend(), id);
  if (last == kept.ids.rend()) return;
  const auto place = std::prev(last.base());
  if (std::cmp_less(place - kept.ids.begin(), kept.without_output)) --kept.without_output;
  kept.bytes -= found->second.command->bytes_held();
  kept.ids.erase(place);
  drop(id);
}

void CommandTable::drop(const std::string& id) {
  const auto entry = entries_.extract(id);
  if (const auto& key = entry.mapped().command->spec().key) ids_by_key_.erase(*key);
}

Result<CommandPtr> CommandTable::find(const std::string& id) const {
  const auto found = entries_.find(id);
  if (found == entries_.end())
    return not_found(concat("no process ", quote(id), " in the sandbox"));
  return found->second.command;
}

Result<> CommandTable::follow(const CallPtr& call, const wire::ProcessRequest& request) {
  if (request.awaits_start && !entries_.contains(request.id)) {
    std::erase_if(early_followers_, [](const auto& early) { return !early.second->is_open(); });
    early_followers_.emplace(request.id, call);
    call->send(wire::FrameType::ok);
    return {};
  }
  DSEC_ASSIGN(const CommandPtr command, find(request.id));
  DSEC_TRY(command->check_has_output());
  call->send(wire::FrameType::ok);
  command->follow(call, request.cursor);
  return {};
}

bool CommandTable::kill_all() {
  std::vector<CommandPtr> running;
  for (const auto& [id, entry] : entries_) {
    if (!entry.command->is_finished()) running.push_back(entry.command);
  }
  for (const CommandPtr& command : running) {
    if (!command->is_finished()) command->interrupt();
  }
  return context_.workload.kill_leftovers() || !running.empty();
}

void CommandTable::kill(const CallPtr& call, const std::string& id) {
  if (const Result<CommandPtr> command = find(id)) return (*command)->kill(call);
  // The start travels on another connection, and may be overtaken.
  killed_early_.push_back(id);
  if (killed_early_.size() > most_early_kills) killed_early_.pop_front();
  call->answer(Result<>());
}

Listing<ProcessInfo> CommandTable::list_spawned() const {
  std::map<uint64_t, const Command*> in_order;
  for (const auto& [id, entry] : entries_) {
    if (entry.spawned) in_order.emplace(entry.order, entry.command.get());
  }
  Listing<ProcessInfo> listing;
  for (const auto& [order, command] : in_order) {
    if (Result<ProcessInfo> info = command->info()) listing.items.push_back(std::move(*info));
  }
  return listing;
}

}  // namespace dsec::guest
