#include "cluster/listing.h"

#include "base/text.h"
#include "cluster/fan_out.h"

namespace dsec::cluster {
namespace {

Task<Result<>> add_nodes(SandboxPage& page, std::vector<PeerPtr> peers, const Question& question,
                         WorkerPool& parsers) {
  const Answers answers = co_await Answers::gather(std::move(peers), question);
  auto add = [&]() -> Result<> {
    DSEC_ASSIGN(std::vector<SandboxPage> parts, answers.parsed<SandboxPage>());
    for (SandboxPage& part : parts) std::ranges::move(part.items, std::back_inserter(page.items));
    std::ranges::copy(answers.unanswered(), std::back_inserter(page.unanswered));
    return {};
  };
  co_return co_await parsers.run(add);
}

}  // namespace

std::optional<std::string> node_of(std::string_view sandbox) {
  if (sandbox.size() != sandbox_random_digits + node_id_digits ||
      sandbox.find_first_not_of("0123456789abcdef") != std::string_view::npos)
    return std::nullopt;
  return std::string(sandbox.substr(sandbox_random_digits));
}

Task<Result<SandboxPage>> list_sandboxes(Fleet& fleet, const Origin& origin, http::Target target,
                                         const SandboxFilter& filter, WorkerPool& parsers) {
  SandboxPage page;
  std::vector<PeerPtr> peers = fleet.peers_for(origin.caller.project);
  Question question = {"GET", http::format_target(target), origin.authorization};
  if (!filter.limit) {
    DSEC_CO_TRY(co_await add_nodes(page, std::move(peers), question, parsers));
    std::ranges::sort(page.items, {}, &SandboxInfo::created_at);
    co_return page;
  }

  const auto limit = static_cast<size_t>(*filter.limit);
  const std::string last_node = node_of(filter.after).value_or("");
  auto next = std::ranges::lower_bound(peers, last_node, {}, &Peer::id);
  // More at a time as they turn out to have few.
  for (ptrdiff_t width = 1; next != peers.end() && page.items.size() < limit; width *= 2) {
    std::erase_if(target.query, [&](const http::Parameter& each) {
      return each.name == "after" && (*next)->id() != last_node;
    });
    question.target = http::format_target(target);
    const auto end = next + std::min(width, peers.end() - next);
    std::vector<PeerPtr> some(next, end);
    DSEC_CO_TRY(co_await add_nodes(page, std::move(some), question, parsers));
    next = end;
  }
  if (page.items.size() < limit) co_return page;
  page.items.resize(limit);
  page.next = page.items.back().id;
  std::erase_if(page.unanswered,
                [&](const std::string& node) { return node > page.items.back().node; });
  co_return page;
}

}  // namespace dsec::cluster
