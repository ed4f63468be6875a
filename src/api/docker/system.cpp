#include <sys/utsname.h>
#include <unistd.h>

#include <set>

#include "api/docker/container.h"
#include "api/docker/image_names.h"
#include "api/docker/routes.h"
#include "base/host.h"
#include "base/text.h"

namespace dsec::api::docker {
namespace {

// The release of Docker whose API this is. Clients compare it with the least that they need.
constexpr std::string_view engine_version = "25.0.0-dsec";

std::string api_version(int minor) { return concat("1.", minor); }

utsname this_system() {
  utsname system = {};
  uname(&system);
  return system;
}

http::Response pong() {
  return {.headers = {{"Api-Version", api_version(newest_minor_version)},
                      {"Builder-Version", "1"},
                      {"Docker-Experimental", "false"},
                      {"Ostype", "linux"},
                      {"Swarm", "inactive"},
                      {"Cache-Control", "no-cache, no-store, must-revalidate"},
                      {"Pragma", "no-cache"},
                      {"Content-Type", "text/plain; charset=utf-8"}},
          .body = "OK"};
}

Task<Result<>> ping(Call& call) {
  const http::Response response = pong();
  co_await call.exchange().reply(response);
  co_return Result<>();
}

Task<Result<>> send_version(Call& call) {
  return call.reply(Object{{"Platform", Object{{"Name", "DSec"}}},
                           {"Version", engine_version},
                           {"ApiVersion", api_version(newest_minor_version)},
                           {"MinAPIVersion", api_version(oldest_minor_version)},
                           {"Os", "linux"},
                           {"Arch", architecture},
                           {"KernelVersion", std::string(this_system().release)}});
}

Object system_details(const std::vector<Container>& containers, size_t images) {
  auto count = [&](std::string_view state) {
    return std::ranges::count(containers, state, &Container::state);
  };
  const utsname system = this_system();
  return {{"ID", "dsec"},
          {"Name", host_name()},
          {"ServerVersion", engine_version},
          {"Containers", containers.size()},
          {"ContainersRunning", count("running")},
          {"ContainersPaused", count("paused")},
          {"ContainersStopped", std::ssize(containers) - count("running") - count("paused")},
          {"Images", images},
          {"Driver", "dsec"},
          {"LoggingDriver", "json-file"},
          {"MemoryLimit", true},
          {"SwapLimit", true},
          {"CpuCfsPeriod", true},
          {"CpuCfsQuota", true},
          {"PidsLimit", true},
          {"KernelVersion", std::string(system.release)},
          {"OperatingSystem", "DSec"},
          {"OSType", "linux"},
          {"Architecture", std::string(system.machine)},
          {"NCPU", sysconf(_SC_NPROCESSORS_ONLN)},
          {"MemTotal", host_memory_bytes()},
          {"SecurityOptions", array_of({"name=seccomp,profile=builtin"})},
          {"Swarm", Object{{"LocalNodeState", "inactive"}}}};
}

Task<Result<>> send_info(Call& call) {
  const SandboxFilter every;
  DSEC_CO_ASSIGN(const std::vector<Container> containers, co_await list_containers(call, every));
  DSEC_CO_ASSIGN(const std::vector<ImageInfo> images, co_await call.images().list(by_token));
  std::set<std::string_view> digests;
  for (const ImageInfo& each : images) digests.insert(each.digest);
  co_return co_await call.reply(system_details(containers, digests.size()));
}

// `docker inspect` tries every kind of object, and goes on only after a 404.
Task<Result<>> find_nothing(Call& call) {
  co_return not_found("No such object: " + call.subject());
}

}  // namespace

std::vector<Route> system_routes() {
  return {
      {"HEAD", "/_ping", ping},
      {"GET", "/_ping", ping},
      {"GET", "/version", send_version},
      {"GET", "/info", send_info},
      {"GET", "/networks/*", find_nothing},
      {"GET", "/volumes/*", find_nothing},
      {"GET", "/plugins/*", find_nothing},
  };
}

}  // namespace dsec::api::docker
