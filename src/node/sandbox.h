#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "async/event.h"
#include "layers/catalog.h"
#include "node/records.h"

namespace dsec::node {

// A sandbox that this node has processes or a disk for. Shared by all threads.
class Sandbox {
 public:
  using Images = std::vector<std::shared_ptr<const layers::PinnedImage>>;

  Sandbox(Record record, Images images, std::string request_id);

  const std::string& id() const { return id_; }
  const std::string& project() const { return project_; }
  const std::string& handle() const { return handle_; }
  const std::string& request_id() const { return request_id_; }
  Record record() const;

  // Fails as sandbox_gone once it has ended, or its lifetime is over.
  Result<> check_running() const;

  // An open call keeps it from being idle.
  Result<> begin_call();
  void end_call();

  // What the sweep should do about it now.
  enum class Due : uint8_t { nothing, ask_guest, end };
  Due due();
  // Follows `ask_guest`. True if it has now ended as idle.
  bool note_answer(double idle_seconds);

  // One task at a time may tear it down. That task gets nothing, and must call `end_teardown`;
  // others get an event to wait for. The first reason stands.
  std::optional<Event> begin_teardown(EndReason reason, std::optional<double> keep_for);
  void end_teardown(bool succeeded);
  bool is_removed() const;

 private:
  Result<> check_running_locked() const;
  bool lifetime_is_over() const;

  std::string id_;
  std::string project_;
  std::string handle_;
  std::string request_id_;
  Images images_;

  mutable std::mutex mutex_;
  Record record_;
  size_t open_calls_ = 0;
  // Adoption counts as activity: while no server ran, nobody could call.
  Clock::time_point last_active_ = Clock::now();
  Clock::time_point last_answer_ = Clock::now();
  bool being_asked_ = false;
  std::optional<Event> teardown_;
};

using SandboxPtr = std::shared_ptr<Sandbox>;

// The error for a call on a sandbox that has ended.
Failure gone(const std::string& id, EndReason reason);

}  // namespace dsec::node
