#include "base/text.h"
#include "cli/cluster/certs.h"
#include "cli/cluster/migrate.h"
#include "cli/cluster/nodes.h"
#include "cli/syntax/syntax.h"

namespace dsec::cli {
namespace {

constexpr const char* node_help = "Its id or its name";

void add_node_action(const Syntax& group, const char* name, const char* summary,
                     Result<int> (*run)(const NodeOptions&)) {
  const auto [action, options] = group.command(name, summary, run);
  action.positional("NODE", &options.node, node_help);
}

void add_node(const Syntax& dsec) {
  const Syntax node = dsec.group("node", "Manage a cluster's nodes");
  const auto [listing, list_options] =
      node.command("ls", "List nodes, with their load", run_node_ls);
  listing.json_flag(&list_options.json);
  add_node_action(node, "cordon", "Give a node no new work", run_node_cordon);
  add_node_action(node, "uncordon", "Give it work again", run_node_uncordon);
  const auto [drain, options] =
      node.command("drain", "Cordon a node, and wait until it is empty", run_node_drain);
  drain.positional("NODE", &options.node, node_help);
  drain.option("--evict-after", "SECONDS", &options.evict_after,
               "Then end what is left, as evicted (never)");
  add_node_action(node, "rm", "Declare a stopped node lost, with its sandboxes", run_node_rm);
}

void add_certs(const Syntax& dsec) {
  const auto [certs, options] =
      dsec.command("certs", "Make or renew the certificates for TLS", run_certs);
  certs.positional("DIR", &options.dir, "Where they go; an authority that is there is kept");
  certs.option("--api-host", "HOST", &options.api_hosts,
               "A name or address by which clients call; repeatable");
  certs.option("--etcd-host", "HOST", &options.etcd_hosts, "One of an etcd member; repeatable");
  certs.option("--days", "N", &options.days, concat("How long they last (", options.days, ")"));
}

void add_migrate(const Syntax& dsec) {
  const auto [migrate, options] = dsec.command(
      "migrate", "Found a cluster with this machine's projects, tokens and images", run_migrate);
  state_dir_option(migrate, &options.state_dir);
  migrate.option("--etcd", "URL[,URL...]", &options.etcd, "The members of its etcd");
  migrate.option("--store", "DIR|s3://BUCKET[/PREFIX]", &options.store,
                 "The store that its nodes will share (the one in use)");
  migrate.option("--tls-dir", "DIR", &options.tls_dir, "A role's folder from `dsec certs`");
  migrate.flag("--insecure", &options.insecure, "Allow an etcd beyond loopback with no TLS");
  migrate.option("--config", "FILE", &options.config, "Settings, in TOML");
}

}  // namespace

void add_cluster_commands(const Syntax& dsec) {
  for (const auto add : {add_node, add_certs, add_migrate}) add(dsec);
}

}  // namespace dsec::cli
