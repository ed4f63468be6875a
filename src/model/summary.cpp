#include "model/summary.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"

namespace dsec {
namespace {

constexpr size_t longest_summarised_label = 160;
constexpr size_t summarised_label_bytes = 1024;
constexpr size_t most_listed_jobs = 1000;
constexpr size_t digits_of_milliseconds = 15;

}  // namespace

SandboxSummary SandboxSummary::of(const SandboxInfo& info) {
  SandboxSummary summary = {.id = info.id,
                            .node = info.node,
                            .backend = info.backend,
                            .state = info.state,
                            .end_reason = info.end_reason,
                            .created_at = std::round(info.created_at * 1000) / 1000,
                            .ended_at = info.ended_at,
                            .image = info.spec.container_image,
                            .workspace = info.spec.workspace,
                            .job = info.spec.job};
  size_t room = summarised_label_bytes;
  for (const auto& [name, value] : info.spec.labels) {
    const size_t size = name.size() + value.size();
    if (size > std::min(room, longest_summarised_label)) continue;
    summary.labels[name] = value;
    room -= size;
  }
  return summary;
}

std::string SandboxSummary::cursor() const {
  std::string time = std::to_string(std::llround(created_at * 1000));
  time.insert(0, digits_of_milliseconds - std::min(time.size(), digits_of_milliseconds), '0');
  return time + id;
}

bool SummaryFilter::matches_but_for_flags(const SandboxSummary& summary) const {
  if ((job && job != summary.job) || (state && state != summary.state)) return false;
  if (search.empty() || summary.id.starts_with(search) || summary.image.contains(search) ||
      summary.workspace.value_or("").contains(search) || summary.job.value_or("").contains(search))
    return true;
  return std::ranges::any_of(summary.labels, [&](const auto& label) {
    return concat(label.first, "=", label.second).contains(search);
  });
}

bool SummaryFilter::matches_flags(const SandboxSummary& summary) const {
  if (!flag) return true;
  return flag == "any" ? !summary.flags.empty() : summary.flags.contains(*flag);
}

void SummaryPage::cut(const SummaryFilter& filter) {
  std::vector<std::pair<std::string, SandboxSummary*>> later;
  for (SandboxSummary& item : items) {
    std::string cursor = item.cursor();
    if (filter.after.empty() || cursor < filter.after) later.emplace_back(std::move(cursor), &item);
  }
  const size_t count = std::min(later.size(), filter.limit);
  std::ranges::partial_sort(later, later.begin() + static_cast<ptrdiff_t>(count), std::greater());
  // One that was put together from pages has a `next` if any of them had.
  if (count > 0 && (next || count < later.size())) next = later[count - 1].first;
  std::vector<SandboxSummary> kept;
  kept.reserve(count);
  for (size_t index = 0; index < count; ++index) kept.push_back(std::move(*later[index].second));
  items = std::move(kept);
}

void JobSummary::add(const JobSummary& more) {
  name = more.name;
  add_counts(sandboxes, more.sandboxes);
  flagged += more.flagged;
  lease = std::max(lease, more.lease);
  last_created_at = std::max(last_created_at, more.last_created_at);
}

JobList JobList::latest_of(std::map<std::string, JobSummary> jobs) {
  JobList list;
  for (auto& [name, job] : jobs) list.items.push_back(std::move(job));
  std::ranges::sort(list.items, std::greater(), &JobSummary::last_created_at);
  list.items.resize(std::min(list.items.size(), most_listed_jobs));
  return list;
}

}  // namespace dsec
