#pragma once

#include <atomic>
#include <mutex>
#include <semaphore>

#include "base/units.h"
#include "egress/policy/policy.h"
#include "egress/server/event_buffer.h"
#include "egress/server/pace.h"
#include "egress/trap/layout.h"
#include "egress/trap/trap.h"

namespace dsec::egress {

class Connection;
using PolicyPtr = std::shared_ptr<const Policy>;

// What a sandbox may ask for only so fast.
enum class Work : uint8_t {
  dial,     // a connection upstream
  request,  // what the gateway answers itself: a DNS query, or a request to an index or a mirror
};

// One sandbox in the gateway. Safe from any thread.
class Tenant {
 public:
  // It may reach nothing until it has a policy.
  static Result<std::shared_ptr<Tenant>> make(Trap trap);
  Tenant(Trap trap, TrapPage* page) : trap_(std::move(trap)), page_(page) {}
  Tenant(const Tenant&) = delete;
  Tenant& operator=(const Tenant&) = delete;
  ~Tenant();

  const Trap& trap() const { return trap_; }
  PolicyPtr policy() const;
  // Cuts the connections that it does not allow.
  void set_policy(PolicyPtr policy);

  void note(EventKind kind, std::string_view subject, std::string_view detail);
  // The A and AAAA queries of one lookup count once.
  void note_lookup(EventKind kind, const std::string& name, uint16_t type, std::string_view detail);
  std::vector<protocol::Event> take_events();

  // The address that stands for a name here, and back.
  uint32_t address_for(const std::string& name);
  std::optional<std::string> name_at(uint32_t address) const;

  size_t connection_count() const;
  // When it may have the next of that work done.
  Deadline take_turn(Work work);

  std::atomic<int> lookups = 0;              // under way
  std::atomic<size_t> pipes = 0;             // taken from the pool
  std::counting_semaphore<> index_turns{6};  // for listings, which can be large

 private:
  friend class Connection;

  void gather_refusals();

  const Trap trap_;
  TrapPage* const page_;

  mutable std::mutex mutex_;
  PolicyPtr policy_;
  std::set<Connection*> connections_;
  EventBuffer events_;
  uint64_t refusals_seen_ = 0;
  std::pair<std::string, uint16_t> last_lookup_;
  std::map<uint16_t, std::string> names_;
  std::vector<uint16_t> name_order_;  // a ring, once it is full
  size_t oldest_name_ = 0;
  // A closed connection holds one of the host's ports for a minute, and all sandboxes share those.
  Pace dials_{2048, std::chrono::milliseconds(5)};
  // The gateway's CPU time counts against no sandbox. The burst covers a large `npm install`.
  Pace requests_{16384, std::chrono::milliseconds(1)};
};

using TenantPtr = std::shared_ptr<Tenant>;

}  // namespace dsec::egress
