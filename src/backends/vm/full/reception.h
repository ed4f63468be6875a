#pragma once

#include <list>
#include <mutex>
#include <thread>

#include "base/fd.h"
#include "base/units.h"
#include "wire/frame.h"

namespace dsec::backends {

// Takes the node's calls on a full VM, which may have no guest. It answers those by which the node
// keeps house, and passes the rest on. Any thread may call it.
class Reception {
 public:
  // Called on the reception's thread.
  class Host {
   public:
    virtual ~Host() = default;

    // A `configure` or a `set_network_env`.
    virtual Result<> note_setting(const wire::Frame& request) = 0;
    // True if it has taken `socket`, whose request is unread. False means after a `nudge`.
    virtual Result<bool> pass_on(Fd& socket) = 0;
    virtual wire::Activity activity() const = 0;
  };

  Reception(Host& host, Fd wake);
  Reception(const Reception&) = delete;
  Reception& operator=(const Reception&) = delete;
  ~Reception();

  // Non-blocking. Fails with ECONNREFUSED once it is closed.
  Result<Fd> connect();
  void nudge() const;
  // With every connection that it has not passed on.
  void close();

 private:
  enum class Stage : uint8_t { arriving, reading, waiting, answered };
  struct Visit {
    Fd socket;
    Stage stage = Stage::arriving;
    wire::FrameHeader header;
    std::string request;
  };

  void serve();
  // Each gives false once the visit is over.
  bool attend(Visit& visit, short events);
  bool greet(Visit& visit);
  bool read_setting(Visit& visit);
  bool try_passing_on(Visit& visit);
  static bool answer(Visit& visit, const Result<std::string>& reply);

  Host& host_;
  Fd wake_;
  std::mutex mutex_;
  std::list<Visit> arrivals_;
  bool is_closed_ = false;
  std::thread thread_;
};

}  // namespace dsec::backends
