#include "egress/index/shelf.h"

#include "base/defer.h"
#include "base/text.h"

namespace dsec::egress {
namespace {

constexpr size_t longest_listing = 128 * MiB;
constexpr size_t most_arriving = 2 * GiB;
constexpr size_t most_kept = 256 * MiB;
constexpr double kept_seconds = 60;

}  // namespace

Result<Shelf::PackagePtr> Shelf::get(Fetcher& fetcher, const Site& site, const Service& service,
                                     const std::string& name) {
  std::string path = name;
  if (service.registry == Registry::pypi) {
    path += '/';
  } else if (path.contains('/')) {
    path.replace(path.find('/'), 1, "%2f");
  }
  Url url = service.index.beneath(path);
  const std::string key = url.text();
  std::unique_lock lock(mutex_);
  // Only for the fetch that is under way now, and not for long, since it may fail or be stuck.
  if (fetching_.contains(key)) {
    const uint64_t ticket = fetching_.at(key);
    fetched_.wait_for(lock, std::chrono::seconds(10),
                      [&] { return !fetching_.contains(key) || fetching_.at(key) != ticket; });
  }
  const auto found = entries_.find(key);
  if (found != entries_.end() && found->second.expires > Clock::now()) return found->second.package;
  fetching_.emplace(key, ++fetches_);
  lock.unlock();
  const Defer finish([&] {
    const std::lock_guard again(mutex_);
    fetching_.erase(key);
    fetched_.notify_all();
  });
  DSEC_ASSIGN(Package fetched, fetch(fetcher, site, service, std::move(url), name));
  PackagePtr package = std::make_shared<const Package>(std::move(fetched));
  keep(key, package);
  return package;
}

Result<Package> Shelf::fetch(Fetcher& fetcher, const Site& site, const Service& service, Url url,
                             const std::string& name) {
  std::string body;
  const Defer release([&] { arriving_bytes_ -= body.size(); });
  auto take = [&](const Fetcher::Answer& /*answer*/, std::string_view bytes) -> Result<> {
    body += bytes;
    if ((arriving_bytes_ += bytes.size()) > most_arriving)
      return overloaded("the node has no room for a listing");
    if (body.size() <= longest_listing) return {};
    return platform_fault(concat("its listing is over ", longest_listing / MiB, " MiB"));
  };
  const bool is_pypi = service.registry == Registry::pypi;
  // Only these forms have dates.
  const char* accept =
      is_pypi ? "application/vnd.pypi.simple.v1+json, text/html;q=0.1" : "application/json";
  DSEC_ASSIGN(Fetcher::Answer answer,
              fetcher.get({site, service, service.index, std::move(url), accept, true, take}));
  if (answer.status == 404 || answer.status == 410) return not_found("no such package");
  if (answer.status != 200)
    return platform_fault(concat(answer.url.host, " answered ", answer.status));

  // Not `acquire`, which in libstdc++ 12 can miss a release.
  while (!parsers_.try_acquire_for(std::chrono::milliseconds(100))) continue;
  const Defer leave([&] { parsers_.release(); });
  DSEC_ASSIGN(Package package, is_pypi ? read_pypi(name, body, answer.content_type.contains("json"))
                                       : read_npm(name, body));
  package.source = std::move(answer.url);
  return package;
}

void Shelf::keep(const std::string& key, const PackagePtr& package) {
  Entry entry = {package, KiB, after_seconds(kept_seconds)};
  for (const Release& release : package->releases)
    entry.bytes += sizeof release + release.file.size() + release.url.size() + release.text.size();
  const std::lock_guard lock(mutex_);
  const Deadline now = Clock::now();
  std::erase_if(entries_, [&](const auto& other) {
    const bool goes =
        other.first == key || other.second.expires < now || bytes_ + entry.bytes > most_kept;
    if (goes) bytes_ -= other.second.bytes;
    return goes;
  });
  bytes_ += entry.bytes;
  entries_[key] = std::move(entry);
}

void Shelf::forget() {
  const std::lock_guard lock(mutex_);
  entries_.clear();
  bytes_ = 0;
}

}  // namespace dsec::egress
