#pragma once

#include <mutex>

#include "api/e2b/templates.h"

namespace dsec::api::e2b {

struct LogEntry {
  std::string timestamp;
  std::string level;
  std::string message;

  static void fields(auto& self, auto&& visit) {
    visit("timestamp", self.timestamp);
    visit("level", self.level);
    visit("message", self.message);
  }
};

// One build of a template, from its request to an hour after its end. For any thread.
class Build {
 public:
  Build(std::string its_project, std::vector<TemplateName> its_names, Traits its_traits)
      : project(std::move(its_project)),
        names(std::move(its_names)),
        traits(std::move(its_traits)) {}

  const std::string project;
  const std::vector<TemplateName> names;
  const Traits traits;

  // False if it has started before.
  bool start();
  void log(std::string_view text);
  // `step` is the one that was under way, as the SDKs count them.
  void finish(const Result<>& outcome, size_t step);

  // As JSON, with a page of the log.
  std::string status(size_t log_offset) const;
  bool is_stale() const;

 private:
  mutable std::mutex mutex_;
  std::string_view status_ = "waiting";
  StringMap reason_;
  std::vector<LogEntry> log_;
  size_t log_bytes_ = 0;
  Clock::time_point changed_at_ = Clock::now();
};

// The SDKs start a build with one call and poll it with others, so this server must remember it.
class Builds {
 public:
  Result<> add(std::shared_ptr<Build> build);
  Result<std::shared_ptr<Build>> find(const Caller& caller, const std::string& id);

 private:
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Build>> by_id_;
};

}  // namespace dsec::api::e2b
