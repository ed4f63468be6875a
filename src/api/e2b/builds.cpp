#include "api/e2b/builds.h"

#include <algorithm>

#include "base/text.h"

namespace dsec::api::e2b {
namespace {

constexpr size_t most_log_bytes = 256 * KiB;
constexpr size_t log_page_entries = 500;
constexpr double remembered_seconds = 3600;
constexpr size_t most_builds_of_a_tenant = 1024;

}  // namespace

bool Build::start() {
  const std::lock_guard lock(mutex_);
  if (status_ != "waiting") return false;
  status_ = "building";
  return true;
}

void Build::log(std::string_view text) {
  const std::lock_guard lock(mutex_);
  const std::string now = rfc3339(unix_seconds());
  for (const std::string_view line : split(text, '\n')) {
    if (line.empty() || log_bytes_ > most_log_bytes) continue;
    log_bytes_ += sizeof(LogEntry) + line.size();
    if (log_bytes_ > most_log_bytes) {
      log_.push_back({now, "warn", "the rest of the log is dropped"});
    } else {
      log_.push_back({now, "info", std::string(line)});
    }
  }
}

void Build::finish(const Result<>& outcome, size_t step) {
  const std::lock_guard lock(mutex_);
  changed_at_ = Clock::now();
  status_ = outcome ? "ready" : "error";
  if (outcome) return;
  const Error& error = outcome.error();
  std::string_view message = error.message;
  // The client wrote no Dockerfile.
  if (message.starts_with("Dockerfile line "))
    message = trim(message.substr(message.find(':') + 1));
  reason_ = {{"message", concat(error.cause == Cause::platform ? "platform fault: " : "", message)},
             {"step", step == 0 ? "base" : concat(step)}};
}

std::string Build::status(size_t log_offset) const {
  const std::lock_guard lock(mutex_);
  std::span<const LogEntry> page = std::span(log_).subspan(std::min(log_offset, log_.size()));
  page = page.first(std::min(page.size(), log_page_entries));
  return concat(R"({"templateID":)", json::dump(names.front().id), R"(,"buildID":")",
                traits.build_id, R"(","status":")", status_, R"(","logs":[],"logEntries":)",
                json::dump(std::vector(page.begin(), page.end())),
                reason_.empty() ? "" : R"(,"reason":)" + json::dump(reason_), "}");
}

bool Build::is_stale() const {
  const std::lock_guard lock(mutex_);
  return status_ != "building" && seconds_since(changed_at_) > remembered_seconds;
}

Result<> Builds::add(std::shared_ptr<Build> build) {
  const std::lock_guard lock(mutex_);
  std::erase_if(by_id_, [](const auto& entry) { return entry.second->is_stale(); });
  const std::string tenant = tenant_of(build->project);
  const size_t count = std::ranges::count_if(
      by_id_, [&](const auto& entry) { return is_within(entry.second->project, tenant); });
  if (count >= most_builds_of_a_tenant) {
    return quota_exceeded(
        concat("a project can ask for ", most_builds_of_a_tenant, " builds of templates an hour"));
  }
  const std::string id = build->traits.build_id;
  by_id_.emplace(id, std::move(build));
  return {};
}

Result<std::shared_ptr<Build>> Builds::find(const Caller& caller, const std::string& id) {
  const std::lock_guard lock(mutex_);
  const auto found = by_id_.find(id);
  if (found != by_id_.end() && found->second->project == caller.project) return found->second;
  return not_found(
      concat("no build ", quote(id),
             " here: only the API server that was asked for one knows it, until it restarts"));
}

}  // namespace dsec::api::e2b
