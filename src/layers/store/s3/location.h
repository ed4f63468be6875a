#pragma once

#include <string>

#include "base/result.h"
#include "layers/store/s3/profile.h"

namespace dsec::layers::s3 {

struct Location {
  std::string bucket;
  std::string prefix;  // empty, or ends with a slash
  std::string region;
  std::string scheme;
  std::string authority;
  std::string bucket_path;  // percent-encoded, with no last slash; empty if the host names it
};

// Reads s3://BUCKET[/PREFIX][?endpoint=URL&region=R]. What that leaves out comes from the
// environment, and then from the profile. Looks up no host.
Result<Location> parse_location(std::string_view text, const Settings& environment,
                                const Settings& profile);

}  // namespace dsec::layers::s3
