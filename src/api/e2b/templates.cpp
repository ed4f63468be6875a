#include "api/e2b/templates.h"

#include "base/random.h"
#include "base/text.h"

namespace dsec::api::e2b {

Traits traits_of(const ImageInfo& image) {
  const std::string text = label_of(image.config.labels, traits_label);
  return json::parse<Traits>(text, json::Unknown::ignore).value_or(Traits());
}

TemplateName TemplateName::parse(std::string_view text) {
  const size_t colon = text.rfind(':');
  // A registry's port is no tag.
  if (colon == text.npos || text.substr(colon).contains('/')) return {.id = std::string(text)};
  return {.id = std::string(text.substr(0, colon)), .tag = std::string(text.substr(colon + 1))};
}

TemplateName TemplateName::of(const ImageInfo& image) {
  TemplateName name = parse(image.name);
  if (name.tag == "latest") name.tag = default_tag;
  return name;
}

Result<TemplateName> TemplateName::parse_own(std::string_view text) {
  TemplateName name = parse(text);
  if (name.id.empty()) return invalid_request("a template needs a name");
  if (name.id == base_template)
    return invalid_request("the template 'base' is the operator's: choose another name");
  return name;
}

std::string TemplateName::text() const {
  return concat(id, ":", tag.value_or(std::string(default_tag)));
}

std::string TemplateName::image() const {
  return !tag || tag == default_tag ? id : concat(id, ":", *tag);
}

std::string image_of(const Settings& settings, std::string_view name) {
  std::string image = TemplateName::parse(name).image();
  return image == base_template ? settings.base_image : image;
}

Failure missing_base(const Settings& settings) {
  return not_found(
      concat("the template 'base' stands for the image ", quote(settings.base_image),
             ", which this project lacks. Make it with `dsec image build "
             "examples/integrations/e2b/base ",
             settings.base_image,
             " --allow apt`, or give any image with bash that name by `dsec image tag`"));
}

Task<Result<>> publish(Images& images, const ImageInfo& source, const Traits& traits,
                       const std::vector<TemplateName>& names) {
  TagRequest request = {.source = source.name, .config = source.config};
  request.config->labels[traits_label] = json::dump(traits);
  Result<ImageInfo> tagged;
  for (const TemplateName& name : names) {
    request.name = name.image();
    if (tagged) tagged = co_await images.tag(by_token, request);
  }
  best_effort(co_await images.remove(by_token, source.name));
  DSEC_CO_TRY(tagged);
  co_return Result<>();
}

// The SDKs parse it as a UUID.
std::string new_build_id() {
  return concat(random_hex(8), "-", random_hex(4), "-", random_hex(4), "-", random_hex(4), "-",
                random_hex(12));
}

}  // namespace dsec::api::e2b
