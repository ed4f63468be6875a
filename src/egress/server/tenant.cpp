#include "egress/server/tenant.h"

#include <netinet/in.h>
#include <sys/mman.h>

#include "base/text.h"
#include "egress/server/connection.h"

namespace dsec::egress {
namespace {

constexpr size_t most_names = 4096;

}  // namespace

Result<TenantPtr> Tenant::make(Trap trap) {
  void* page =
      mmap(nullptr, sizeof(TrapPage), PROT_READ | PROT_WRITE, MAP_SHARED, trap.page.get(), 0);
  if (page == MAP_FAILED) return system_failure("map a program's page", errno);
  trap.page.reset();
  return std::make_shared<Tenant>(std::move(trap), static_cast<TrapPage*>(page));
}

Tenant::~Tenant() { munmap(page_, sizeof(TrapPage)); }

PolicyPtr Tenant::policy() const {
  const std::lock_guard lock(mutex_);
  return policy_;
}

void Tenant::set_policy(PolicyPtr policy) {
  const std::lock_guard lock(mutex_);
  policy_ = std::move(policy);
  std::atomic_ref(page_->passes_addresses) = policy_->allows_some_address() ? 1 : 0;
  for (Connection* connection : connections_) {
    const Flow& flow = connection->flow();
    if (flow.way && policy_->objection_to(flow)) connection->cut();
  }
}

void Tenant::note(EventKind kind, std::string_view subject, std::string_view detail) {
  const std::lock_guard lock(mutex_);
  gather_refusals();
  events_.add(kind, subject, detail);
}

void Tenant::note_lookup(EventKind kind, const std::string& name, uint16_t type,
                         std::string_view detail) {
  std::unique_lock lock(mutex_);
  const bool is_twin = last_lookup_.first == name && last_lookup_.second != type;
  last_lookup_ = {is_twin ? "" : name, type};
  lock.unlock();
  if (!is_twin) note(kind, name, detail);
}

std::vector<protocol::Event> Tenant::take_events() {
  const std::lock_guard lock(mutex_);
  gather_refusals();
  return events_.take();
}

void Tenant::gather_refusals() {
  const uint64_t count = std::atomic_ref(page_->refusal_count);
  const size_t ring = page_->refusals.size();
  // Overwritten, or not yet written.
  uint64_t unknown = count - refusals_seen_ > ring ? count - refusals_seen_ - ring : 0;
  for (refusals_seen_ += unknown; refusals_seen_ < count; ++refusals_seen_) {
    const uint64_t entry = std::atomic_ref(page_->refusals[refusals_seen_ % ring]).exchange(0);
    if (entry == 0) {
      ++unknown;
      continue;
    }
    const Peer peer = {Ip::v4(entry >> 32), static_cast<uint16_t>(entry)};
    const auto name = names_.find(static_cast<uint16_t>(entry >> 32));
    const bool is_named = name != names_.end() && entry >> 48 == first_name_address >> 16;
    const bool is_tcp = static_cast<uint8_t>(entry >> 16) == IPPROTO_TCP;
    events_.add(EventKind::connection_denied,
                is_named ? concat(name->second, ":", peer.port) : peer.text(),
                is_tcp ? "no rule allows it" : "UDP is not carried");
  }
  if (unknown > 0) {
    events_.add(EventKind::connection_denied, "many addresses", "no rule allows them",
                static_cast<int64_t>(unknown));
  }
}

uint32_t Tenant::address_for(const std::string& name) {
  const std::lock_guard lock(mutex_);
  // By its hash, so that a name has one address in every sandbox, and from every gateway.
  auto slot = static_cast<uint16_t>(std::hash<std::string>()(name));
  while (names_.contains(slot) && names_.at(slot) != name) ++slot;
  if (!names_.emplace(slot, name).second) return first_name_address + slot;
  if (name_order_.size() < most_names) {
    name_order_.push_back(slot);
  } else {
    names_.erase(std::exchange(name_order_[oldest_name_++ % most_names], slot));
  }
  return first_name_address + slot;
}

std::optional<std::string> Tenant::name_at(uint32_t address) const {
  const std::lock_guard lock(mutex_);
  const auto found = names_.find(static_cast<uint16_t>(address));
  if (address >> 16 != first_name_address >> 16 || found == names_.end()) return std::nullopt;
  return found->second;
}

Deadline Tenant::take_turn(Work work) {
  const std::lock_guard lock(mutex_);
  const Deadline now = Clock::now();
  const auto connections = static_cast<int>(connections_.size());
  if (work == Work::dial) return dials_.take_turn(now, connections);
  // Its socket for queries waits too.
  const Deadline turn = requests_.take_turn(now, connections + 1);
  if (turn > now)
    events_.add(EventKind::connection_limit, "requests", "they come too fast, and wait");
  return turn;
}

size_t Tenant::connection_count() const {
  const std::lock_guard lock(mutex_);
  return connections_.size();
}

}  // namespace dsec::egress
