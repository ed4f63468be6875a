#pragma once

#include "egress/settings.h"

namespace dsec::cli {

using UrlsByService = std::map<std::string, egress::Texts>;

// Where each package manager of the host fetches from when nothing is configured, which is where
// the same program in a sandbox will look. For apt it is the sources beneath `root`. A service
// whose program the host lacks is left out. Blocking, but nothing is sent.
UrlsByService ask_for_public_urls(const std::string& root = "");

}  // namespace dsec::cli
