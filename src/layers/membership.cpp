#include "layers/membership.h"

#include <filesystem>

#include "base/host.h"
#include "base/random.h"
#include "base/text.h"
#include "json/json.h"
#include "layers/names/names.h"

namespace dsec::layers {
namespace {

constexpr std::string_view local_claim_suffix = "-names";
constexpr std::string_view writer_key = "layers/writer";
constexpr std::string_view membership_key = "layers/store";

// What `dsec down`, which reads no settings, needs to find this node's claims.
struct Membership {
  std::string node;
  std::string location;

  static void fields(auto& self, auto&& visit) {
    visit("node", self.node);
    visit("location", self.location);
  }
};

// The name under which this node writes drafts, the same after every restart.
Result<std::string> writer_name(meta::Store& metadata) {
  DSEC_ASSIGN(const std::optional<std::string> stored, metadata.get(writer_key));
  if (stored) return *stored;
  std::string name = random_hex(16);
  DSEC_TRY(metadata.put(writer_key, name));
  return name;
}

Result<std::optional<Membership>> read_membership(meta::Store& metadata) {
  DSEC_ASSIGN(const std::optional<std::string> text, metadata.get(membership_key));
  if (!text) return std::nullopt;
  return json::parse<Membership>(*text, json::Unknown::ignore);
}

}  // namespace

Result<std::unique_ptr<ObjectStore>> join_store(const std::string& node, StoreOptions& options,
                                                meta::Store& metadata) {
  DSEC_ASSIGN(options.writer, writer_name(metadata));
  DSEC_ASSIGN(const std::optional<Membership> before, read_membership(metadata));
  // Beside the node's own files, it cannot be on a file system that is not mounted.
  const bool is_local =
      std::filesystem::path(options.location).parent_path() == options.scratch_dir;
  options.must_exist = before && before->location == options.location && !is_local;
  DSEC_ASSIGN(auto store, open_store(options));
  DSEC_TRY(metadata.put(membership_key, json::dump(Membership{node, options.location})));
  return store;
}

NodeNote note_of_this_node(const std::string& writer) {
  return {.host = host_name(), .writer = writer};
}

std::string new_local_claim_name(const std::string& node) {
  return concat(new_entry_name(node), local_claim_suffix);
}

Result<std::optional<std::string>> last_store_location(meta::Store& metadata) {
  DSEC_ASSIGN(const std::optional<Membership> membership, read_membership(metadata));
  return membership ? std::optional(membership->location) : std::nullopt;
}

Result<> give_up_claims(meta::Store& metadata) {
  DSEC_ASSIGN(const std::optional<Membership> membership, read_membership(metadata));
  if (!membership) return {};
  DSEC_ASSIGN(const bool has_local_names, Names::has_local_names(metadata));
  DSEC_ASSIGN(const auto store, open_store({.location = membership->location, .must_exist = true}));
  auto is_needed = [&](const std::string& name) {
    return has_local_names && name.ends_with(local_claim_suffix);
  };
  DSEC_TRY(remove_entries(*store, claims_folder, membership->node, is_needed));
  DSEC_TRY(remove_entries(*store, sweeps_folder, membership->node));
  if (has_local_names) return {};
  return store->remove(concat(nodes_folder, "/", membership->node));
}

}  // namespace dsec::layers
