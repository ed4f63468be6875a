#include "cluster/fleet.h"

#include "base/log.h"
#include "base/text.h"
#include "cluster/hashing.h"
#include "http/errors.h"

namespace dsec::cluster {
namespace {

constexpr double lost_listed_seconds = 24 * 3600;

void add_usage(ProjectUsage& sum, const ProjectUsage& usage, int64_t times = 1) {
  sum.sandboxes += times * usage.sandboxes;
  sum.cpu_cores += static_cast<double>(times) * usage.cpu_cores;
  sum.memory_mb += times * usage.memory_mb;
}

void move_usages(Usages& from, Usages& to) {
  for (const auto& [project, usage] : from) add_usage(to[project], usage);
  from.clear();
}

}  // namespace

bool Fleet::Entry::has_tenant(const std::string& tenant) const {
  return std::ranges::any_of(
      std::array{&reported, &made_before_probe, &made_since_probe}, [&](const Usages* usages) {
        return std::ranges::any_of(*usages,
                                   [&](const auto& each) { return is_within(each.first, tenant); });
      });
}

Fleet::Fleet(const Settings& settings, Replica& replica, std::shared_ptr<const http::Tls> tls)
    : replica_(replica),
      tls_(std::move(tls)),
      choices_(static_cast<size_t>(settings.choices)),
      quotas_(replica.directory()) {}

void Fleet::apply(std::string_view key, const std::string* value) {
  const std::string id(key.substr(key.rfind('/') + 1));
  const std::lock_guard lock(mutex_);
  if (key.starts_with(cordoned_prefix)) {
    entries_[id].info.cordoned = value != nullptr;
  } else if (key.starts_with(lost_prefix)) {
    set_lost(entries_[id], value);
    list_again();
  } else if (key.starts_with(nodes_prefix) && value != nullptr) {
    enrol(id, *value);
    list_again();
  }
}

void Fleet::enrol(const std::string& id, const std::string& text) {
  const Result<NodeRecord> record = json::parse<NodeRecord>(text, json::Unknown::ignore);
  const Result<http::Address> address =
      record ? http::parse_url(record->url) : Failure(record.error());
  if (!address)
    return log_error(concat("the record of node ", quote(id), ": ", address.error().message));
  Entry& entry = entries_[id];
  NodeInfo& info = entry.info;
  if (!entry.peer && !entry.lost_at) info.state = NodeState::unreachable;
  if (!entry.peer || info.url != record->url || info.burst != record->burst) {
    if (entry.peer) {
      entry.peer->set_cut_off(true);
      entry.peer->close();
    }
    entry.peer = std::make_shared<Peer>(id, *record, *address, tls_, replica_);
  }
  info.id = id;
  info.name = record->name;
  info.url = record->url;
  info.pool = record->pool;
  info.burst = record->burst;
  info.labels = record->labels;
  entry.hash = hash_of({id});
  entry.joined_at = record->joined_at;
  entry.was_lost = record->was_lost;
}

void Fleet::set_lost(Entry& entry, const std::string* text) {
  entry.answers = false;
  entry.info.state = text != nullptr ? NodeState::lost : NodeState::unreachable;
  entry.lost_at.reset();
  if (text == nullptr) return;
  entry.lost_at = static_cast<double>(parse_number<int64_t>(*text).value_or(0));
  entry.info.sandboxes = entry.info.queued = 0;
  if (entry.peer) entry.peer->set_cut_off(true);
  move_usages(entry.made_before_probe, entry.reported);
  move_usages(entry.made_since_probe, entry.reported);
  quotas_.exchange(std::exchange(entry.reported, {}), {});
  holders_.forget(&entry);
}

void Fleet::list_again() {
  members_.clear();
  hashes_.clear();
  lost_.clear();
  bool has_burst_nodes = false;
  for (auto& [id, entry] : entries_) {
    if (!entry.peer) continue;
    if ((entry.lost_at || entry.was_lost) &&
        entry.lost_at.value_or(entry.joined_at) > unix_seconds() - key_seconds)
      lost_.push_back(&entry);
    if (entry.lost_at) continue;
    members_.push_back(&entry);
    hashes_.push_back(entry.hash);
    has_burst_nodes = has_burst_nodes || entry.info.burst;
  }
  has_burst_nodes_ = has_burst_nodes;
}

std::vector<NodeInfo> Fleet::describe() const {
  const std::lock_guard lock(mutex_);
  std::vector<NodeInfo> nodes;
  for (const auto& [id, entry] : entries_) {
    if (entry.peer && (!entry.lost_at || *entry.lost_at > unix_seconds() - lost_listed_seconds))
      nodes.push_back(entry.info);
  }
  return nodes;
}

std::vector<PeerPtr> Fleet::peers_where(const std::function<bool(const Entry&)>& is_wanted) const {
  const std::lock_guard lock(mutex_);
  std::vector<PeerPtr> found;
  for (const auto& [id, entry] : entries_) {
    if (entry.peer && !entry.lost_at && is_wanted(entry)) found.push_back(entry.peer);
  }
  return found;
}

std::vector<PeerPtr> Fleet::peers() const {
  return peers_where([](const Entry& /*any*/) { return true; });
}

std::vector<PeerPtr> Fleet::peers_of(const std::string& tenant) const {
  return peers_where([&](const Entry& entry) { return entry.has_tenant(tenant); });
}

std::vector<PeerPtr> Fleet::peers_for(const std::string& project) const {
  const std::vector<std::string> pools = needs_of(project).pools;
  return peers_where([&](const Entry& entry) {
    return entry.answers || std::ranges::count(pools, entry.info.pool) > 0 ||
           entry.has_tenant(tenant_of(project));
  });
}

Result<> Fleet::check_knows_all() const {
  if (replica_.is_in_touch() || revision_of_nodes_ <= replica_.store().revision()) return {};
  return http::outage("this API server is cut off from etcd, where the cluster has changed since",
                      /*was_sent=*/false);
}

Result<PeerPtr> Fleet::find(const std::string& node) const {
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(node);
  if (found == entries_.end() || !found->second.peer) {
    DSEC_TRY(check_knows_all());
    return not_found("there is no node " + quote(node));
  }
  if (found->second.lost_at)
    return sandbox_gone(concat("its node, ", node, ", is lost"), EndReason::node_lost);
  return found->second.peer;
}

Fleet::Entry* Fleet::entry_of(const Peer& peer) {
  Entry& entry = entries_.at(peer.id());
  return entry.lost_at ? nullptr : &entry;
}

void Fleet::note_made(const Peer& peer, const std::string& project, const SandboxSpec& spec,
                      int64_t count) {
  const std::lock_guard lock(mutex_);
  Entry* const entry = entry_of(peer);
  entry != nullptr ? count_in(entry->made_since_probe[project], spec, count)
                   : quotas_.release(project, spec, count);
}

void Fleet::note_silent(const Peer& peer) {
  const std::lock_guard lock(mutex_);
  if (Entry* const entry = entry_of(peer)) entry->answers = false;
}

void Fleet::note_unreachable(Peer& peer) {
  const std::lock_guard lock(mutex_);
  peer.set_cut_off(true);
  Entry* const entry = entry_of(peer);
  if (entry == nullptr || entry->peer.get() != &peer) return;
  entry->answers = false;
  entry->info.state = NodeState::unreachable;
}

Probe Fleet::begin_probe(const Peer& peer) {
  const std::lock_guard lock(mutex_);
  Entry& entry = entries_.at(peer.id());
  entry.recent_at_probe = entry.recent;
  entry.revision_at_probe = replica_.store().revision();
  move_usages(entry.made_since_probe, entry.made_before_probe);
  Probe probe = {.node = peer.id(), .run = entry.run, .images_given = entry.images_given};
  for (const Usages* own : {&entry.reported, &entry.made_before_probe}) {
    for (const auto& [project, usage] : *own) {
      for (std::string_view name = project; !name.empty(); name = parent_project(name)) {
        const auto [total, is_new] = probe.other_nodes.try_emplace(std::string(name));
        if (is_new) total->second = quotas_.usage(total->first);
        add_usage(total->second, usage, -1);
      }
    }
  }
  return probe;
}

void Fleet::take_report(const Peer& peer, const Report& report) {
  const std::lock_guard lock(mutex_);
  Entry* const entry = entry_of(peer);
  if (entry == nullptr || entry->peer.get() != &peer) return;
  entry->peer->set_cut_off(false);
  take_load(entry->info, report.load);
  // One that is cut off from etcd would refuse new tokens and projects.
  entry->answers = report.revision >= entry->revision_at_probe;
  if (!entry->answers) entry->info.short_of = "news from etcd";
  revision_of_nodes_ = std::max<int64_t>(revision_of_nodes_, report.revision);
  if (report.keys_since == 0) veterans_.insert(entry);
  entry->cores = std::max<int64_t>(report.load.cores, 1);
  entry->placers = std::max<int64_t>(report.watchers, 1);
  entry->recent -= std::exchange(entry->recent_at_probe, 0);
  entry->keys_since = report.keys_since;
  entry->run = report.run;
  entry->images_given = report.images_given;
  for (const int64_t image : report.images) holders_.add(entry, image);

  move_usages(entry->made_before_probe, entry->reported);
  quotas_.exchange(entry->reported, report.load.usages);
  entry->reported = report.load.usages;
}

void Fleet::shut_down() {
  const std::lock_guard lock(mutex_);
  for (auto& [id, entry] : entries_) {
    if (entry.peer) entry.peer->close();
  }
}

}  // namespace dsec::cluster
