#include "layers/rewrite/docker_name.h"

#include <cctype>
#include <vector>

#include "base/text.h"
#include "layers/digest.h"

namespace dsec::layers {
namespace {

constexpr size_t longest_tag = 128;
// Docker allows 255, with the "docker.io/library/" that it may add.
constexpr size_t longest_repository = 237;

bool is_host(std::string_view first_part) {
  return first_part == "localhost" || first_part.find_first_of(".:") != std::string_view::npos;
}

enum class Underscores : uint8_t { allowed, replaced };

// Lower-case letters and digits, with only those separators between them that Docker allows.
std::string tidy(std::string_view word, Underscores underscores) {
  std::string out;
  std::string separator;
  for (const unsigned char letter : word) {
    if (std::isalnum(letter) == 0) {
      separator += static_cast<char>(letter);
      continue;
    }
    const bool is_allowed =
        separator == "." || separator.find_first_not_of('-') == std::string::npos ||
        (underscores == Underscores::allowed && (separator == "_" || separator == "__"));
    if (!out.empty()) out += is_allowed ? separator : "-";
    separator.clear();
    out += static_cast<char>(std::tolower(letter));
  }
  return out.empty() ? "x" : out;
}

std::string tidy_repository(std::string_view repository) {
  const std::vector<std::string_view> parts = split(repository.substr(0, longest_repository), '/');
  std::vector<std::string> tidied;
  for (const std::string_view part : parts) {
    if (tidied.empty() && parts.size() > 1 && is_host(part)) {
      const std::string_view host = part.substr(0, part.find(':'));
      tidied.push_back(concat(tidy(host, Underscores::replaced), part.substr(host.size())));
    } else if (!part.empty()) {
      tidied.push_back(tidy(part, Underscores::allowed));
    }
  }
  // A cut may have left only the host.
  if (parts.size() > 1 && tidied.size() == 1) tidied.emplace_back("x");
  const std::string joined = join(tidied, "/");
  // With a tag, this one would read as a digest.
  return joined == "sha256" ? "image-sha256" : joined;
}

}  // namespace

std::string DockerName::text() const { return concat(repository, ":", tag); }

std::string DockerName::normalized() const {
  std::string name = text();
  if (!repository.contains('/') || !is_host(split(repository, '/').front())) {
    name.insert(0, "docker.io/");
  }
  constexpr std::string_view hub = "docker.io/";
  if (name.starts_with(hub) && name.find('/', hub.size()) == std::string::npos) {
    name.insert(hub.size(), "library/");
  }
  return name;
}

std::optional<DockerName> docker_name_for(std::string_view name) {
  if (name.empty() || is_digest(name)) return std::nullopt;
  std::string tag = "latest";
  // Docker loads no name with a digest, and the archive's own digest is another.
  if (const size_t at = name.find('@'); at != std::string_view::npos) {
    tag = tidy(name.substr(at + 1), Underscores::allowed);
    name = name.substr(0, at);
  }
  if (const size_t last = name.find_last_of(":/");
      last != std::string_view::npos && name[last] == ':') {
    tag = name.substr(last + 1);
    name = name.substr(0, last);
  }
  return DockerName{.repository = tidy_repository(name), .tag = tag.substr(0, longest_tag)};
}

}  // namespace dsec::layers
