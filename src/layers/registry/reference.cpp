#include "layers/registry/reference.h"

#include <arpa/inet.h>

#include <algorithm>

#include "base/lower_case.h"
#include "base/text.h"
#include "layers/digest.h"

namespace dsec::layers::registry {
namespace {

constexpr size_t npos = std::string_view::npos;
constexpr std::string_view letters_and_digits = "abcdefghijklmnopqrstuvwxyz0123456789";

bool is_label(std::string_view label) {
  return !label.empty() && label.front() != '-' && label.back() != '-' &&
         label.find_first_not_of(concat(letters_and_digits, "-_")) == npos;
}

bool is_host(std::string_view host) {
  if (!host.starts_with('[')) return std::ranges::all_of(split(host, '.'), is_label);
  in6_addr address{};
  return host.ends_with(']') && !host.contains('\0') &&
         inet_pton(AF_INET6, std::string(host.substr(1, host.size() - 2)).c_str(), &address) == 1;
}

// Runs of letters and digits, joined by a dot, one or two underscores, or dashes.
bool is_path_part(std::string_view part) {
  for (;;) {
    const size_t word = part.find_first_not_of(letters_and_digits);
    if (part.empty() || word == 0) return false;
    if (word == npos) return true;
    part.remove_prefix(word);
    const std::string_view joint = part.substr(0, part.find_first_of(letters_and_digits));
    if (joint != "." && joint != "_" && joint != "__" && joint.find_first_not_of('-') != npos) {
      return false;
    }
    part.remove_prefix(joint.size());
  }
}

bool is_tag(std::string_view tag) {
  return !tag.empty() && tag.size() <= 128 && tag.front() != '.' && tag.front() != '-' &&
         lower_case(tag).find_first_not_of(concat(letters_and_digits, "._-")) == npos;
}

bool names_a_host(std::string_view first_part) {
  return first_part.find_first_of(".:") != npos || first_part == "localhost" ||
         first_part != lower_case(first_part);
}

// Empty if there is none. A password may hold any character, and a digest follows an '@' too.
std::string_view login_in(std::string_view text) {
  for (const std::string_view file : {"/", ".", "oci:/", "docker-archive:/"}) {
    if (text.starts_with(file)) return {};
  }
  const size_t colon = text.find(':');
  if (colon != npos && text.substr(colon).starts_with("://")) text.remove_prefix(colon + 3);
  for (size_t at = text.rfind('@'); at != npos && at > 0; at = text.rfind('@', at - 1)) {
    const std::string_view before = text.substr(0, at);
    const std::string_view after = text.substr(at + 1);
    const bool is_like_a_digest = after.starts_with("sha") && after.contains(':');
    if (after.contains('/') || (before.contains(':') && !is_like_a_digest)) return before;
  }
  return {};
}

}  // namespace

Result<> check_no_password(std::string_view text) {
  if (login_in(text).empty()) return {};
  return invalid_request("a reference cannot hold a user or a password; use `docker login`");
}

std::string without_password(std::string_view text) {
  const std::string_view login = login_in(text);
  std::string masked(text);
  if (login.empty()) return masked;
  return masked.replace(static_cast<size_t>(login.data() - text.data()), login.size(), "***");
}

Result<Reference> parse_reference(const std::string_view text) {
  DSEC_TRY(check_no_password(text));
  const size_t at = text.find('@');
  auto refuse = [&](std::string_view reason) {
    return invalid_request(concat("the reference ", quote(text), " is not valid: ", reason));
  };
  Reference reference = {.registry = std::string(docker_hub)};
  std::string_view name = text.substr(0, at);
  if (at != npos) {
    reference.digest = text.substr(at + 1);
    if (!is_digest(reference.digest)) return refuse("a digest is sha256: and 64 hex digits");
  }
  if (const size_t slash = name.find('/'); slash != npos && names_a_host(name.substr(0, slash))) {
    Result<std::string> registry = parse_registry(name.substr(0, slash));
    if (!registry) return refuse(registry.error().message);
    reference.registry = std::move(*registry);
    name.remove_prefix(slash + 1);
  }
  if (const size_t colon = name.find(':'); colon != npos) {
    reference.tag = name.substr(colon + 1);
    if (!is_tag(reference.tag))
      return refuse("a tag is 1 to 128 letters, digits, '.', '_' and '-'");
    name = name.substr(0, colon);
  }
  if (name.size() > 255 || !std::ranges::all_of(split(name, '/'), is_path_part)) {
    return refuse("a repository is 1 to 255 lower-case letters and digits, joined by '/._-'");
  }
  const bool official = reference.registry == docker_hub && !name.contains('/');
  reference.repository = concat(official ? "library/" : "", name);
  if (reference.version().empty()) reference.tag = "latest";
  return reference;
}

Result<std::string> parse_registry(std::string_view text) {
  std::string registry = lower_case(text);
  const std::string_view host = host_of(registry);
  const bool port_is_sound =
      host.size() == registry.size() ||
      parse_number<uint16_t>(std::string_view(registry).substr(host.size() + 1)).value_or(0) > 0;
  if (host.size() > 253 || !is_host(host) || !port_is_sound) {
    return invalid_request(concat(quote(text), " is not HOST[:PORT]"));
  }
  if (registry == "index.docker.io" || registry == "registry-1.docker.io") registry = docker_hub;
  return registry;
}

std::string_view host_of(std::string_view registry) {
  return registry.ends_with(']') ? registry : registry.substr(0, registry.rfind(':'));
}

}  // namespace dsec::layers::registry
