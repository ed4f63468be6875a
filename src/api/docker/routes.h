#pragma once

#include "api/docker/call.h"

namespace dsec::api::docker {

// Of the API's versions 1.N.
inline constexpr int oldest_minor_version = 24;
inline constexpr int newest_minor_version = 44;

struct Route {
  std::string_view method;
  std::string_view path;  // with no version; a "*" is the call's subject

  // Replies, or returns the error to reply with.
  Task<Result<>> (*serve)(Call& call);
};

std::vector<Route> system_routes();
std::vector<Route> create_routes();
std::vector<Route> lifecycle_routes();
std::vector<Route> inspect_routes();
std::vector<Route> output_routes();
std::vector<Route> exec_routes();
std::vector<Route> archive_routes();
std::vector<Route> stats_routes();
std::vector<Route> image_routes();
std::vector<Route> transfer_routes();
std::vector<Route> build_routes();

}  // namespace dsec::api::docker
