#include "egress/endpoint_book.h"

#include <algorithm>

#include "base/file.h"
#include "base/syscall.h"
#include "base/text.h"
#include "json/json.h"

namespace dsec::egress {
namespace {

constexpr size_t most_entries = 4096;

}  // namespace

Result<EndpointBook> EndpointBook::open(std::string path) {
  EndpointBook book;
  book.path_ = std::move(path);
  const Result<std::string> text = read_file(AT_FDCWD, book.path_);
  if (failed_with(text, ENOENT)) return book;
  DSEC_TRY(text);
  auto entries = json::parse<Listing<Entry>>(*text, json::Unknown::ignore);
  if (!entries) return platform_fault(concat(book.path_, " is damaged: ", entries.error().message));
  book.entries_ = std::move(*entries);
  return book;
}

Result<> EndpointBook::point(const std::string& job, const std::string& endpoint,
                             const std::optional<std::string>& address,
                             const std::set<std::string>& busy) {
  Listing<Entry> next = entries_;
  std::erase_if(next.items,
                [&](const Entry& entry) { return entry.job == job && entry.endpoint == endpoint; });
  if (address && next.items.size() >= most_entries) {
    const auto idle = std::ranges::find_if(
        next.items, [&](const Entry& entry) { return !busy.contains(entry.job); });
    if (idle == next.items.end())
      return quota_exceeded(
          concat("running jobs have already pointed ", most_entries, " endpoints"));
    next.items.erase(idle);
  }
  if (address) next.items.push_back({job, endpoint, *address});
  DSEC_TRY(replace_file(AT_FDCWD, path_, json::dump(next), 0600));
  entries_ = std::move(next);
  return {};
}

protocol::Pointed EndpointBook::pointed() const {
  protocol::Pointed all;
  for (const Entry& entry : entries_.items) all[entry.job][entry.endpoint] = entry.address;
  return all;
}

}  // namespace dsec::egress
