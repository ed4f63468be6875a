#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "base/fd.h"

namespace dsec::layers {

// An HTTP server on loopback, for what no real server does on demand.
class ScriptedServer {
 public:
  struct Heard {
    std::string line;  // such as "GET /path"
    std::string head;
    std::string body;
    int connection = 0;
  };
  struct Answer {
    std::string bytes;
    bool then_close = false;
  };

  // `script` runs for one request at a time.
  explicit ScriptedServer(std::function<Answer(const Heard&)> script);
  // Gives these in turn, and the last for ever.
  explicit ScriptedServer(std::vector<Answer> answers);
  ScriptedServer(const ScriptedServer&) = delete;
  ScriptedServer& operator=(const ScriptedServer&) = delete;
  ~ScriptedServer();

  int port() const { return port_; }
  std::string url() const;
  std::vector<Heard> heard();
  std::vector<std::string> lines();

 private:
  void accept_all();
  void serve(int socket, int number);

  std::function<Answer(const Heard&)> script_;
  Fd listener_;
  int port_ = 0;
  std::mutex mutex_;
  std::vector<Heard> heard_;
  std::jthread acceptor_;
};

ScriptedServer::Answer reply(int status, const std::string& body = "",
                             const std::string& headers = "");

// Sets variables of the environment, or unsets those with no value, while it lives.
class ScopedVariables {
 public:
  using Values = std::map<std::string, std::optional<std::string>>;

  explicit ScopedVariables(const Values& values) : before_(apply(values)) {}
  ScopedVariables(const ScopedVariables&) = delete;
  ScopedVariables& operator=(const ScopedVariables&) = delete;
  ~ScopedVariables() { apply(before_); }

 private:
  static Values apply(const Values& values);

  Values before_;
};

}  // namespace dsec::layers
