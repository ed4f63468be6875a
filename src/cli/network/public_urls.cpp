#include "cli/network/public_urls.h"

#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <future>

#include "base/descriptors.h"
#include "base/file.h"
#include "base/syscall.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/network/host_tools.h"
#include "cli/network/settings.h"
#include "egress/policy/url.h"
#include "jail/subprocess.h"

namespace dsec::cli {
namespace {

// Each prints URLs, with the index first, and reads none of the host's settings.
constexpr auto questions = std::to_array<std::pair<const char*, const char*>>({
    {"pypi",
     "for python in python3 /usr/bin/python3; do $python -I -c '"
     "from pip._internal.models.index import PyPI\n"
     "print(PyPI.simple_url, \"https://\" + PyPI.file_storage_domain)' && break; done"},
    {"npm", "npm config get registry --userconfig /dev/null --globalconfig /nonexistent"},
    {"go", "export GOENV=off; go env GOPROXY && echo https://$(go env GOSUMDB)"},
    {"conda",
     "micromamba config list channel_alias --no-rc -a || conda config --show channel_alias"},
});

Result<std::string> ask(const char* question) {
  std::string path = "PATH=" + first_variable({"PATH"}) + ":/usr/bin:/bin";
  const std::array<char*, 2> environment = {path.data(), nullptr};
  const std::vector<std::string> argv = {
      "timeout", "--signal=KILL", "10", "sh", "-c", concat("cd /; exec 2>/dev/null; ", question)};
  DSEC_ASSIGN(const std::string timeout, jail::find_tool("timeout", "coreutils"));
  DSEC_ASSIGN(auto pipe, make_pipe());
  DSEC_ASSIGN(const pid_t pid,
              jail::start_program(timeout, argv, {}, pipe.second.get(), environment.data()));
  pipe.second.reset();
  Result<std::string> answer = read_all(pipe.first.get(), 64 * KiB);
  pipe.first.reset();
  DSEC_TRY(DSEC_SYS("wait", waitpid(pid, nullptr, 0)));
  return answer;
}

// With no logins, and one for each host.
egress::Texts urls_in(std::string text) {
  std::ranges::replace_if(text, [](char each) { return each == ',' || each == '\n'; }, ' ');
  egress::Texts urls;
  egress::Texts hosts;
  for (const std::string_view word : split(text, ' ')) {
    const Result<egress::Url> url = egress::Url::parse(std::string(word));
    if (!url || !egress::plain_name(url->host) || egress::Ip::parse(url->host)) continue;
    if (std::ranges::count(hosts, url->authority()) > 0) continue;
    hosts.push_back(url->authority());
    urls.push_back(url->text());
  }
  return urls;
}

}  // namespace

UrlsByService ask_for_public_urls(const std::string& root) {
  std::map<std::string, std::future<Result<std::string>>> answers;
  for (const auto& [service, question] : questions)
    answers[service] = std::async(std::launch::async, ask, question);
  UrlsByService found = {{"apt", urls_in(join(HostTools::read(root).apt_sources, " "))}};
  for (auto& [service, answer] : answers) found[service] = urls_in(answer.get().value_or(""));
  std::erase_if(found, [](const auto& service) { return service.second.empty(); });
  return found;
}

}  // namespace dsec::cli
