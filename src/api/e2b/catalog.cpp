// Finding, listing, tagging and removing templates.

#include <algorithm>
#include <cmath>

#include "api/e2b/templates.h"
#include "base/text.h"

namespace dsec::api::e2b {
namespace {

struct TagOptions {
  std::string name;
  std::vector<std::string> tags;

  static void fields(auto& self, auto&& visit) {
    visit("target", self.name);
    visit("name", self.name);
    visit("tags", self.tags);
  }
};

// An image that no build of E2B's made has one from its digest.
std::string build_id_of(const ImageInfo& image) {
  std::string id = traits_of(image).build_id;
  if (!id.empty()) return id;
  id = image.digest.substr(image.digest.find(':') + 1, 32);
  for (const size_t place : {20, 16, 12, 8}) id.insert(std::min(place, id.size()), "-");
  return id;
}

// Each template's tags, newest first.
using Catalog = std::map<std::string, std::vector<ImageInfo>>;

Task<Result<Catalog>> read_catalog(DoorCall& call) {
  DSEC_CO_ASSIGN(auto images, co_await call.images().list(by_token));
  std::ranges::sort(images, std::greater(), &ImageInfo::created_at);
  const std::string base = TemplateName::parse(call.door.settings.base_image).text();
  Catalog catalog;
  for (const ImageInfo& image : images) {
    const TemplateName name = TemplateName::of(image);
    if (name.text() == base || image.name == base) catalog[std::string(base_template)] = {image};
    if (name.id != base_template && !name.id.starts_with(staging_prefix))
      catalog[name.id].push_back(image);
  }
  co_return catalog;
}

Task<Result<std::vector<ImageInfo>>> images_named(DoorCall& call, const TemplateName& name) {
  DSEC_CO_ASSIGN(Catalog catalog, co_await read_catalog(call));
  std::vector<ImageInfo> images = std::move(catalog[name.id]);
  std::erase_if(images, [&](const ImageInfo& image) {
    return name.tag && TemplateName::of(image).tag != name.tag &&
           TemplateName::parse(image.name).tag != name.tag;
  });
  if (images.empty()) co_return not_found(concat("no template ", quote(name.image())));
  co_return images;
}

// It has the fields of both forms that the SDKs read: of a list, and of one template.
std::string summary_of(const DoorCall& call, const std::string& id,
                       const std::vector<ImageInfo>& images) {
  const DoorDefaults& defaults = call.door.settings.defaults;
  const Traits traits = traits_of(images.front());
  const std::string name = json::dump(id);
  return concat(
      R"({"templateID":)", name, R"(,"names":[)", name, R"(],"aliases":[)", name, R"(],"buildID":)",
      json::dump(build_id_of(images.front())), R"(,"cpuCount":)",
      std::llround(std::ceil(traits.cpu_count.value_or(defaults.cpu_cores_limit))),
      R"(,"memoryMB":)", traits.memory_mb.value_or(defaults.memory_limit_mb), R"(,"diskSizeMB":)",
      std::max(traits.disk_mb.value_or(0), defaults.disk_limit_mb), R"(,"createdAt":")",
      rfc3339(images.back().created_at), R"(","updatedAt":")", rfc3339(images.front().created_at),
      R"(","envdVersion":")", envd_version, R"(","isDefault":)",
      id == base_template ? "true" : "false",
      R"(,"public":false,"createdBy":null,"lastSpawnedAt":null,"spawnCount":0,"buildCount":1,)",
      R"("buildStatus":"ready"})");
}

Task<Result<>> list_templates(DoorCall& call) {
  DSEC_CO_ASSIGN(const size_t limit, page_size(call.query));
  DSEC_CO_ASSIGN(const Catalog catalog, co_await read_catalog(call));
  std::vector<std::string> page;
  auto entry = catalog.upper_bound(call.parameter("nextToken"));
  for (; entry != catalog.end() && page.size() < limit; ++entry)
    page.push_back(summary_of(call, entry->first, entry->second));
  const std::string next = entry == catalog.end() ? "" : std::prev(entry)->first;
  co_return co_await call.reply_page(concat("[", join(page, ","), "]"), next);
}

Task<Result<>> describe_template(DoorCall& call) {
  const TemplateName name = TemplateName::parse(call.arguments[0]);
  DSEC_CO_ASSIGN(const auto images, co_await images_named(call, name));
  co_return co_await call.reply_text("application/json", summary_of(call, name.id, images));
}

Task<Result<>> remove_template(DoorCall& call) {
  DSEC_CO_ASSIGN(const TemplateName name, TemplateName::parse_own(call.arguments[0]));
  DSEC_CO_ASSIGN(const auto images, co_await images_named(call, name));
  for (const ImageInfo& image : images)
    DSEC_CO_TRY(co_await call.images().remove(by_token, image.name));
  co_return co_await call.reply_done(Result<>());
}

Task<Result<>> list_tags(DoorCall& call) {
  const TemplateName name = TemplateName::parse(call.arguments[0]);
  DSEC_CO_ASSIGN(const auto images, co_await images_named(call, name));
  std::vector<StringMap> tags;
  for (const ImageInfo& image : images) {
    tags.push_back({{"tag", TemplateName::of(image).tag.value_or("")},
                    {"buildID", build_id_of(image)},
                    {"createdAt", rfc3339(image.created_at)}});
  }
  co_return co_await call.reply_text("application/json", json::dump(tags));
}

Task<Result<>> assign_tags(DoorCall& call) {
  DSEC_CO_ASSIGN(const TagOptions options, co_await call.read_options<TagOptions>());
  DSEC_CO_ASSIGN(TemplateName name, TemplateName::parse_own(options.name));
  TagRequest request = {.source = name.image()};
  DSEC_CO_ASSIGN(const ImageInfo source, co_await call.images().inspect(by_token, *request.source));
  for (const std::string& tag : options.tags) {
    name.tag = tag;
    request.name = name.image();
    DSEC_CO_TRY(co_await call.images().tag(by_token, request));
  }
  const std::string assigned = concat(R"({"buildID":)", json::dump(build_id_of(source)),
                                      R"(,"tags":)", json::dump(options.tags), "}");
  co_return co_await call.reply_text("application/json", assigned, 201);
}

Task<Result<>> remove_tags(DoorCall& call) {
  DSEC_CO_ASSIGN(const TagOptions options, co_await call.read_options<TagOptions>());
  DSEC_CO_ASSIGN(TemplateName name, TemplateName::parse_own(options.name));
  for (const std::string& tag : options.tags) {
    name.tag = tag;
    const std::string image = name.image();
    DSEC_CO_TRY(co_await call.images().remove(by_token, image));
  }
  co_return co_await call.reply_done(Result<>());
}

}  // namespace

std::vector<DoorRoute> template_routes() {
  return {{"GET", "/v2/templates", list_templates},
          {"GET", "/v2/templates/{id}", describe_template},
          {"GET", "/templates/aliases/{id}", describe_template},
          {"GET", "/templates/{id}/tags", list_tags},
          {"POST", "/templates/tags", assign_tags},
          {"DELETE", "/templates/tags", remove_tags},
          {"DELETE", "/templates/{id}", remove_template}};
}

}  // namespace dsec::api::e2b
