#pragma once

#include "api/e2b/call.h"

// A template is an image of the caller's project, and what E2B adds to one is in its labels.
namespace dsec::api::e2b {

inline constexpr std::string_view base_template = "base";
inline constexpr std::string_view default_tag = "default";
// A build's image has such a name until it is whole.
inline constexpr std::string_view staging_prefix = "e2b-staging/";

inline constexpr const char* traits_label = "dsec.e2b.traits";

struct Traits {
  std::string build_id;
  std::optional<double> cpu_count;
  std::optional<int64_t> memory_mb;
  std::optional<int64_t> disk_mb;
  std::string start_command;
  std::string ready_command;
  std::string snapshot_of;  // a sandbox's id

  static void fields(auto& self, auto&& visit) {
    visit("build_id", self.build_id);
    visit("cpu_count", self.cpu_count);
    visit("memory_mb", self.memory_mb);
    visit("disk_mb", self.disk_mb);
    visit("start_command", self.start_command);
    visit("ready_command", self.ready_command);
    visit("snapshot_of", self.snapshot_of);
  }
};

Traits traits_of(const ImageInfo& image);

// NAME[:TAG]. E2B's tag "default" is our "latest".
struct TemplateName {
  std::string id;
  std::optional<std::string> tag;

  static TemplateName parse(std::string_view text);
  static TemplateName of(const ImageInfo& image);
  // For one that is to be made, changed or removed.
  static Result<TemplateName> parse_own(std::string_view text);

  std::string text() const;
  std::string image() const;
};

// The same as `TemplateName::image`, but that it knows the base template.
std::string image_of(const Settings& settings, std::string_view name);
Failure missing_base(const Settings& settings);

// Gives `source` the traits, and the names in the place of its own.
Task<Result<>> publish(Images& images, const ImageInfo& source, const Traits& traits,
                       const std::vector<TemplateName>& names);

std::string new_build_id();

}  // namespace dsec::api::e2b
