#include "egress/gateway.h"

#include <sys/stat.h>

#include <condition_variable>
#include <mutex>
#include <shared_mutex>
#include <thread>

#include "base/file.h"
#include "base/log.h"
#include "base/syscall.h"
#include "base/text.h"
#include "egress/endpoint_book.h"
#include "egress/policy/policy.h"
#include "egress/process.h"
#include "egress/trap/layout.h"
#include "egress/trap/peer_links.h"
#include "egress/trap/trap.h"
#include "events/journal.h"

namespace dsec::egress {
namespace {

using protocol::Reply;
using protocol::Request;
using protocol::Verb;

// How often events are fetched, which is also how a dead gateway is noticed.
constexpr std::chrono::milliseconds collect_interval(250);

// As opposed to trouble of our own, such as having no descriptor left.
bool means_gone(const Result<Reply>& reply) {
  for (const int number : {ECONNREFUSED, ECONNRESET, EPIPE, ENOENT, EAGAIN, EPROTO}) {
    if (failed_with(reply, number)) return true;
  }
  return false;
}

std::string this_build() {
  struct stat program{};
  stat("/proc/self/exe", &program);
  return concat(program.st_dev, "-", program.st_ino, "-", program.st_mtim.tv_sec);
}

class SupervisedGateway final : public Gateway {
 public:
  SupervisedGateway(Options options, SitePtr site, GatewayProcess process, EndpointBook book)
      : open_namespace_(std::move(options.open_namespace)),
        site_(std::move(site)),
        journal_(options.state_dir),
        process_(std::move(process)),
        book_(std::move(book)) {}

  Result<> connect() {
    if (!usable_) {
      log_warning("sandboxes have no network: " + usable_.error().message);
      return {};
    }
    Result<Reply> reply = process_.call(hello());
    if (reply) best_effort(take_events(Verb::collect, ""));
    // An older one stays while any sandbox would notice its end.
    const bool keeps = reply && reply->version == protocol::version &&
                       (reply->build == this_build() || reply->is_needed);
    if (!keeps) reply = process_.start(hello());
    if (!reply) return with_context(std::move(reply.error()), "start the gateway");
    inherited_ = std::move(reply->cells);
    collector_ = std::jthread([this](const std::stop_token& stop) { collect_until(stop); });
    return {};
  }

  Result<StringMap> check(const NetworkRules& rules) const override {
    DSEC_ASSIGN(const Policy policy, Policy::make(site_, rules, false));
    if (!usable_ && policy.allows_something())
      return platform_fault("this host cannot give sandboxes a network: " +
                            usable_.error().message);
    return policy.environment();
  }

  StringMap environment_of(const NetworkRules& rules) const override {
    const Result<Policy> policy = Policy::make(site_, rules, true);
    return policy ? policy->environment() : StringMap();
  }

  bool has_service(const std::string& name) const override {
    return site_->services.contains(name) || site_->endpoints.contains(name);
  }

  Result<> attach(const std::string& cell) override {
    if (!usable_) return {};
    // Where `revive` cannot come between the two, or it would attach the cell a second time.
    std::shared_lock running(restart_);
    const uint64_t generation = generation_;
    remember(cell, {}, true);
    const Result<Reply> attached = send_trap(cell, {});
    running.unlock();
    if (!means_gone(attached)) return attached ? Result<>() : Failure(attached.error());
    DSEC_TRY(revive(generation));
    return grant(cell, {});
  }

  Result<> grant(const std::string& cell, const Access& access) override {
    if (!usable_ || !remember(cell, access, false)) return {};
    auto push = [&]() -> Result<Reply> {
      DSEC_ASSIGN(Reply reply, process_.call({.verb = Verb::set, .cell = cell, .access = access}));
      return reply.is_unknown ? send_trap(cell, access) : reply;
    };
    DSEC_TRY(with_revival(push));
    return {};
  }

  Result<> update(const std::string& cell, const std::function<Access()>& current) override {
    const std::lock_guard turn(updating_);
    Access access = current();
    access.peers = access_of(cell).peers;
    return grant(cell, access);
  }

  Result<> link(const Member& newcomer, const std::vector<Member>& neighbours) override {
    if (!usable_) return with_context(usable_.error(), "this host cannot give sandboxes a network");
    DSEC_ASSIGN(const Fd own_network, open_namespace_(newcomer.cell));
    const LinkEnd own = {own_network, newcomer.number};
    DSEC_TRY(give_group_address(own));
    for (const Member& neighbour : neighbours) {
      const Result<Fd> network = open_namespace_(neighbour.cell);
      // Its create has failed, or the group is ending.
      if (!network && access_of(neighbour.cell).is_blank()) continue;
      if (!network) return Failure(network.error());
      DSEC_TRY(link_members(own, {*network, neighbour.number}));
    }
    return {};
  }

  Result<> name_peers(const std::string& cell, const StringMap& peers) override {
    const std::lock_guard turn(updating_);
    Access access = access_of(cell);
    access.peers = peers;
    return grant(cell, access);
  }

  Result<> point(const std::string& job, const std::string& endpoint,
                 const std::optional<std::string>& address) override {
    if (!site_->endpoints.contains(endpoint)) {
      Texts known;
      for (const auto& [name, each] : site_->endpoints) {
        if (!each.is_api) known.push_back(name);
      }
      return not_found(concat("no endpoint ", quote(endpoint), "; this server has ",
                              known.empty() ? "none" : join(known, ", ")));
    }
    if (address) DSEC_TRY(site_->approve(endpoint, *address));
    const std::lock_guard turn(updating_);
    std::set<std::string> busy;
    for (const auto& [cell, access] : all_cells()) busy.insert(access.job);
    std::unique_lock lock(book_mutex_);
    DSEC_TRY(book_.point(job, endpoint, address, busy));
    const Request request = {.verb = Verb::point, .pointed = book_.pointed()};
    lock.unlock();
    if (usable_) DSEC_TRY(with_revival([&] { return process_.call(request); }));
    return {};
  }

  void flush_events(const std::string& cell) override {
    if (usable_) best_effort(with_revival([&] { return take_events(Verb::collect, cell); }));
  }

  void detach(const std::string& cell) override {
    if (!usable_) return;
    {
      const std::lock_guard lock(mutex_);
      cells_.erase(cell);
    }
    best_effort(with_revival([&] { return take_events(Verb::detach, cell); }));
  }

  Result<> adopt(const std::map<std::string, Access>& cells) override {
    if (!usable_) return {};
    std::set<std::string> left(inherited_.begin(), inherited_.end());
    for (const auto& [cell, access] : cells) {
      remember(cell, access, true);
      if (left.erase(cell) == 0) note_outage(cell, access);
      if (const Result<> granted = grant(cell, access); !granted) note_lost(cell, granted.error());
    }
    for (const std::string& cell : left) detach(cell);
    inherited_.clear();
    return {};
  }

 private:
  Request hello() {
    const std::lock_guard lock(book_mutex_);
    return {.verb = Verb::hello,
            .settings = site_->settings,
            .pointed = book_.pointed(),
            .build = this_build()};
  }

  // False for a cell that has been detached.
  bool remember(const std::string& cell, const Access& access, bool is_new) {
    const std::lock_guard lock(mutex_);
    if (!is_new && !cells_.contains(cell)) return false;
    cells_[cell] = access;
    return true;
  }

  Access access_of(const std::string& cell) {
    const std::lock_guard lock(mutex_);
    const auto found = cells_.find(cell);
    return found != cells_.end() ? found->second : Access();
  }

  std::map<std::string, Access> all_cells() {
    const std::lock_guard lock(mutex_);
    return cells_;
  }

  Result<Reply> send_trap(const std::string& cell, const Access& access) {
    auto make = [&]() -> Result<Trap> {
      DSEC_ASSIGN(const Fd network, open_namespace_(cell));
      return set_trap(network);
    };
    const Result<Trap> trap = make();
    // With no errno, which could be taken for the gateway's.
    if (!trap) return platform_fault("connect a sandbox to the gateway: " + trap.error().message);
    const std::array descriptors = {trap->link.get(), trap->listener.get(), trap->queries.get(),
                                    trap->answers.get(), trap->page.get()};
    return process_.call({.verb = Verb::attach, .cell = cell, .access = access}, descriptors);
  }

  Result<Reply> take_events(Verb verb, const std::string& cell) {
    // Until they are written, or a flush could return while another thread still held some.
    std::unique_lock lock(journal_mutex_, std::defer_lock);
    if (verb == Verb::collect) lock.lock();
    DSEC_ASSIGN(Reply reply, process_.call({.verb = verb, .cell = cell}));
    for (const auto& [whose, events] : reply.events) {
      // The gateway reads hostile bytes, so it does not get to name a path.
      if (whose.find_first_not_of("0123456789abcdef") != std::string::npos) continue;
      for (const protocol::Event& event : events) record(whose, event);
    }
    return reply;
  }

  void record(const std::string& cell, const protocol::Event& event) const {
    const Result<> written =
        journal_.record(cell, {name_of(event.kind), event.subject, event.detail, event.count});
    if (!written) log_warning("an event was not recorded: " + written.error().message);
  }

  void note_outage(const std::string& cell, const Access& access) const {
    const Result<Policy> policy = Policy::make(site_, access.rules, true);
    if (!policy || !policy->allows_something()) return;
    record(cell, {protocol::EventKind::gateway_fault, "the gateway",
                  "it was replaced, which ended the sandbox's connections"});
  }

  void note_lost(const std::string& cell, const Error& error) {
    const std::lock_guard lock(mutex_);
    if (!cells_.contains(cell)) return;
    log_warning(concat("cell ", cell, " has no network: ", error.message));
    record(cell, {protocol::EventKind::gateway_fault, "the gateway", error.message});
  }

  Result<Reply> with_revival(const std::function<Result<Reply>()>& call) {
    for (bool may_retry = true;; may_retry = false) {
      std::shared_lock running(restart_);
      const uint64_t generation = generation_;
      Result<Reply> reply = call();
      running.unlock();
      if (!means_gone(reply)) return reply;
      if (!may_retry) return with_context(std::move(reply.error()), "call the gateway");
      DSEC_TRY(revive(generation));
    }
  }

  Result<> revive(uint64_t dead_generation) {
    const std::lock_guard alone(restart_);
    if (generation_ != dead_generation) return {};
    const Result<Reply> started = process_.start(hello());
    if (!started) return with_context(started.error(), "start the gateway again");
    ++generation_;
    for (const auto& [cell, access] : all_cells()) {
      note_outage(cell, access);
      if (const auto attached = send_trap(cell, access); !attached)
        note_lost(cell, attached.error());
    }
    log_warning("the gateway had died; a new gateway has started");
    return {};
  }

  void collect_until(const std::stop_token& stop) {
    std::mutex unshared;
    std::unique_lock lock(unshared);
    std::condition_variable_any timer;
    for (bool was_well = true;
         !timer.wait_for(lock, stop, collect_interval, [&] { return stop.stop_requested(); });) {
      const Result<Reply> taken = with_revival([&] { return take_events(Verb::collect, ""); });
      if (!taken && was_well) log_error(taken.error().message);
      was_well = taken.has_value();
    }
  }

  const std::function<Result<Fd>(const std::string&)> open_namespace_;
  const SitePtr site_;
  const events::Journal journal_;
  const Result<> usable_ = probe_trap();
  Texts inherited_;

  // Locks are taken in this order.
  std::mutex updating_;
  std::shared_mutex restart_;
  GatewayProcess process_;
  uint64_t generation_ = 0;
  std::mutex journal_mutex_;
  std::mutex book_mutex_;
  EndpointBook book_;
  std::mutex mutex_;
  std::map<std::string, Access> cells_;

  std::jthread collector_;
};

}  // namespace

Result<std::unique_ptr<Gateway>> Gateway::open(Options options, const jail::CgroupTree& cgroups) {
  DSEC_ASSIGN(SitePtr site, Site::make(options.settings));
  DSEC_ASSIGN(Fd state_dir, open_dir(AT_FDCWD, options.state_dir));
  DSEC_ASSIGN(EndpointBook book, EndpointBook::open(options.state_dir + "/endpoints.json"));
  auto gateway = std::make_unique<SupervisedGateway>(std::move(options), std::move(site),
                                                     GatewayProcess(std::move(state_dir), cgroups),
                                                     std::move(book));
  DSEC_TRY(gateway->connect());
  return gateway;
}

std::string group_address(uint8_t number) { return Ip::v4(group_network + number).text(); }

std::string resolver_configuration() {
  return concat("nameserver ", Ip::v4(resolver_address).text(), "\n");
}

}  // namespace dsec::egress
