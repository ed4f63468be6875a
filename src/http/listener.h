#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <string>

#include "async/task.h"
#include "base/fd.h"

namespace dsec::http {

// A listening socket.
class Listener {
 public:
  static Result<std::shared_ptr<Listener>> bind(const std::string& address);

  Listener(Fd socket, std::string url, std::string unix_path);
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener() { stop(); }

  const std::string& url() const { return url_; }

  // Hands over each connection, non-blocking and close-on-exec, until `stop`.
  static Task<> accept(std::shared_ptr<Listener> listener, std::function<void(Fd)> on_connection);

  // From any thread, with or without a running loop.
  void stop();

 private:
  Fd socket_;
  std::string url_;
  std::string unix_path_;
  std::atomic<bool> stopped_ = false;
};

}  // namespace dsec::http
