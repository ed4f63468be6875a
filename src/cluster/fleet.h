#pragma once

#include <set>

#include "auth/quotas.h"
#include "cluster/holders.h"
#include "cluster/peer.h"
#include "cluster/protocol.h"

namespace dsec::cluster {

// One API server's view of the nodes: who they are, from etcd, and how they are, from their
// reports. It holds nothing for a sandbox. Safe from any thread.
class Fleet {
 public:
  Fleet(const Settings& settings, Replica& replica, std::shared_ptr<const http::Tls> tls);

  // Of what the nodes have reported, and what this server has made since.
  Quotas& quotas() { return quotas_; }

  // A change in etcd.
  void apply(std::string_view key, const std::string* value);

  std::vector<NodeInfo> describe() const;
  // Those that are not lost, by id.
  std::vector<PeerPtr> peers() const;
  // Without those that do not answer and cannot have anything of the project.
  std::vector<PeerPtr> peers_for(const std::string& project) const;
  std::vector<PeerPtr> peers_of(const std::string& tenant) const;  // where it has sandboxes
  // Fails as not found, or as sandbox_gone if the node is lost.
  Result<PeerPtr> find(const std::string& node) const;

  // The pools that the project may use.
  Needs needs_of(const std::string& project) const;

  // Fails if nodes may have joined that it has not heard of, for a call that must know them all.
  Result<> check_knows_all() const;
  // Of the nodes that could ever take it. Nothing while one has yet to say.
  std::optional<int64_t> capacity_for(const Needs& needs,
                                      const std::vector<std::string>& excluded = {}) const;

  // Counts the work against the node that it gives. Fails as overloaded if none may take it now.
  struct Wish {
    Needs needs;
    int64_t image = 0;
    std::vector<std::string> excluded;
  };
  Result<PeerPtr> place(const Wish& wish);
  bool would_take(const std::string& node, const Needs& needs) const;
  bool has_several(const Needs& needs) const;
  double use(const Needs& needs) const;
  bool has_burst_nodes() const { return has_burst_nodes_; }

  // The same for an FnCall: by `affinity` if it has one. Each must be given to `end_call`.
  Result<PeerPtr> begin_call(const Needs& needs, std::optional<uint64_t> affinity);
  void end_call(const Peer& peer);

  // An eligible node, the same for as long as it stays so.
  PeerPtr favourite(const Needs& needs, uint64_t affinity) const;
  // For work on the store, which any node can do.
  Result<PeerPtr> steward(const std::string& project) const;

  // The nodes that may have a key's record.
  struct Homes {
    PeerPtr home;                  // null if there are no nodes
    PeerPtr stand_in;              // the next that answers, if the home does not
    std::vector<PeerPtr> earlier;  // its homes before others joined, the latest first
    bool may_be_anywhere = false;  // one of its homes is lost
  };
  Homes homes_of(uint64_t key) const;

  // The reservation for sandboxes that were made lasts until a report has them.
  void note_made(const Peer& peer, const std::string& project, const SandboxSpec& spec,
                 int64_t count);
  // It gets no work until it reports again.
  void note_silent(const Peer& peer);

  // For the watcher, which makes one probe of a node at a time.
  Probe begin_probe(const Peer& peer);
  void take_report(const Peer& peer, const Report& report);
  void note_unreachable(Peer& peer);

  // Before the event loops are destroyed.
  void shut_down();

 private:
  struct Entry : Standing {
    PeerPtr peer;  // null until it has a record
    uint64_t hash = 0;
    double joined_at = 0;
    bool was_lost = false;
    std::optional<double> lost_at;
    std::optional<double> keys_since = 0;
    std::string run;
    int64_t images_given = 0;
    int64_t recent_at_probe = 0;
    int64_t revision_at_probe = 0;
    Usages reported;
    Usages made_before_probe;
    Usages made_since_probe;

    bool has_tenant(const std::string& tenant) const;
  };

  void enrol(const std::string& id, const std::string& text);
  void set_lost(Entry& entry, const std::string* text);
  void list_again();
  std::vector<PeerPtr> peers_where(const std::function<bool(const Entry&)>& is_wanted) const;
  // Null if it is lost.
  Entry* entry_of(const Peer& peer);
  Failure no_node_for(const Needs& needs) const;
  template <class Filter>
  Entry* highest(uint64_t key, const Filter& is_wanted) const;

  Replica& replica_;
  std::shared_ptr<const http::Tls> tls_;
  size_t choices_;
  Quotas quotas_;

  mutable std::mutex mutex_;
  std::map<std::string, Entry, std::less<>> entries_;  // none is ever erased
  // Those with a record that are not lost, their hashes side by side, and those whose keys went.
  std::vector<Standing*> members_;
  std::vector<uint64_t> hashes_;
  std::vector<const Entry*> lost_;
  std::atomic<bool> has_burst_nodes_ = false;
  std::set<const Entry*> veterans_;  // with keys from before they joined
  std::atomic<int64_t> revision_of_nodes_ = 0;
  Holders holders_;
  Random random_{std::random_device()()};
};

}  // namespace dsec::cluster
