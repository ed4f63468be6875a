#include <algorithm>

#include "api/e2b/templates.h"
#include "base/random.h"
#include "base/text.h"

namespace dsec::api::e2b {
namespace {

struct SnapshotOptions {
  std::optional<std::string> name;
  bool memory = false;

  static void fields(auto& self, auto&& visit) {
    visit("name", self.name);
    visit("memory", self.memory);
  }
};

struct Snapshot {
  std::string id;
  std::vector<std::string> names;

  static void fields(auto& self, auto&& visit) {
    visit("snapshotID", self.id);
    visit("names", self.names);
  }
};

Snapshot snapshot_named(const TemplateName& name) { return {name.text(), {name.text()}}; }

Task<Result<>> take_snapshot(DoorCall& call) {
  DSEC_CO_ASSIGN(const SnapshotOptions options, co_await call.read_options<SnapshotOptions>());
  if (options.memory) co_return unsupported("a snapshot with memory: take one of the file system");
  std::vector<TemplateName> names(1);
  DSEC_CO_ASSIGN(names[0],
                 TemplateName::parse_own(options.name.value_or("snapshot-" + random_hex(20))));
  DSEC_CO_ASSIGN(const SandboxInfo info, co_await find_live(call.client, call.sandbox()));
  const std::string build_id = new_build_id();
  const PackRequest request = {.name = concat(staging_prefix, build_id)};
  DSEC_CO_ASSIGN(ImageInfo packed, co_await call.sandboxes().pack_diff(by_token, info.id, request));

  Traits traits = traits_of(packed);
  traits.build_id = build_id;
  traits.snapshot_of = info.id;
  traits.cpu_count = info.spec.cpu_cores_limit;
  traits.memory_mb = info.spec.memory_limit_mb;
  for (const auto& [name, value] : info.spec.env) packed.config.env[name] = value;
  DSEC_CO_TRY(co_await publish(call.images(), packed, traits, names));
  co_return co_await call.reply_text("application/json", json::dump(snapshot_named(names[0])), 201);
}

Task<Result<>> list_snapshots(DoorCall& call) {
  DSEC_CO_ASSIGN(const size_t limit, page_size(call.query));
  const std::string sandbox = call.parameter("sandboxID");
  const TemplateName wanted = TemplateName::parse(call.parameter("name"));
  const std::string last = call.parameter("nextToken");
  DSEC_CO_ASSIGN(const auto images, co_await call.images().list(by_token));
  std::vector<Snapshot> found;
  for (const ImageInfo& image : images) {
    const std::string origin = traits_of(image).snapshot_of;
    const TemplateName name = TemplateName::of(image);
    if (!origin.empty() && (sandbox.empty() || origin == sandbox) && name.text() > last &&
        !name.id.starts_with(staging_prefix) && (wanted.id.empty() || wanted.id == name.id) &&
        (!wanted.tag || wanted.tag == name.tag))
      found.push_back(snapshot_named(name));
  }
  std::ranges::sort(found, {}, &Snapshot::id);
  const std::string next = found.size() > limit ? found[limit - 1].id : "";
  found.resize(std::min(found.size(), limit));
  co_return co_await call.reply_page(json::dump(found), next);
}

}  // namespace

std::vector<DoorRoute> snapshot_routes() {
  return {{"POST", "/sandboxes/{id}/snapshots", take_snapshot},
          {"GET", "/snapshots", list_snapshots}};
}

}  // namespace dsec::api::e2b
