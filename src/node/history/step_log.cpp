#include "node/history/step_log.h"

#include <sys/stat.h>

#include <algorithm>

#include "base/file.h"
#include "base/syscall.h"
#include "base/text.h"
#include "wire/codec.h"

namespace dsec::node {
namespace {

using record_file::Header;
using record_file::Part;

constexpr size_t abridged_output_bytes = 2 * KiB;
constexpr uint64_t page_bytes = 16 * MiB;
constexpr size_t page_steps = 4096;

// FNV-1a. It is stored, so it must never change.
uint64_t hash_of(std::string_view key) {
  if (key.empty()) return 0;
  uint64_t hash = 0xcbf29ce484222325;
  for (const char letter : key) hash = (hash ^ static_cast<unsigned char>(letter)) * 0x100000001b3;
  return hash | 1;
}

template <class T>
Result<T> read_record(const Fd& file, uint64_t offset) {
  DSEC_ASSIGN(const std::string payload, record_file::read_payload(file, offset));
  Result<T> record = wire::decode<T>(payload);
  if (!record) return platform_fault("a newer DSec wrote part of this trajectory");
  return record;
}

void abridge(CommandResult& result) {
  for (std::string* output : {&result.stdout_data.data, &result.stderr_data.data}) {
    if (output->size() <= abridged_output_bytes) continue;
    output->erase(abridged_output_bytes / 2, output->size() - abridged_output_bytes);
    result.truncated = true;
  }
}

StepOutcome abridged(StepOutcome outcome) {
  if (outcome.result) abridge(*outcome.result);
  if (outcome.graded) {
    abridge(outcome.graded->result);
    outcome.graded->files.clear();
  }
  outcome.patch = {};
  outcome.abridged = true;
  return outcome;
}

}  // namespace

std::string key_of(const StepRequest& request) {
  if (request.kind == StepKind::wait) return "wait " + request.process.value_or("");
  return request.command && request.command->key ? "key " + *request.command->key : "";
}

Result<std::optional<LogHeading>> StepLog::read_heading(const LogShelf& shelf,
                                                        const std::string& id) {
  // It becomes a path.
  if (id.empty() || id.size() > 64 || id.find_first_not_of("0123456789abcdef") != std::string::npos)
    return std::nullopt;
  const Result<Fd> file = open_at(AT_FDCWD, concat(shelf.dir, "/", id), O_RDONLY);
  Result<LogHeading> heading = file ? read_record<LogHeading>(*file, 0) : Failure(file.error());
  if (failed_with(heading, ENOENT) || failed_with(heading, EBADMSG)) return std::nullopt;
  if (!heading) return Failure(heading.error());
  if (heading->format > LogHeading().format)
    return platform_fault("a newer DSec wrote this trajectory");
  return std::move(*heading);
}

StepLog::StepLog(LogShelf& shelf, LogHeading heading, bool is_new)
    : shelf_(shelf),
      heading_(std::move(heading)),
      path_(concat(shelf.dir, "/", heading_.sandbox.id)),
      is_loaded_(is_new) {}

bool StepLog::may_have(const std::string& key) const {
  if (!is_loaded_) return true;
  const std::lock_guard lock(keys_mutex_);
  return steps_by_key_.contains(hash_of(key));
}

void StepLog::note(const Header& header, uint64_t offset) {
  if (header.part == Part::request && header.step == places_.size() + 1) {
    places_.push_back({.request = offset});
    const std::lock_guard lock(keys_mutex_);
    if (header.key_hash != 0) steps_by_key_.emplace(header.key_hash, header.step);
  } else if (header.part == Part::outcome && header.step >= 1 && header.step <= places_.size()) {
    places_[header.step - 1].outcome = offset;
  }
}

Result<> StepLog::load() {
  if (is_loaded_) return {};
  const Result<Fd> file = open_at(AT_FDCWD, path_, O_RDWR);
  if (!file && !failed_with(file, ENOENT)) return Failure(file.error());
  if (file) {
    DSEC_TRY(read_heading(shelf_, heading_.sandbox.id));
    DSEC_ASSIGN(end_,
                record_file::scan(*file, 0, UINT64_MAX, [&](const Header& header, uint64_t at) {
                  note(header, at);
                  return Result<>();
                }));
    if (std::cmp_greater(lseek(file->get(), 0, SEEK_END), end_))
      DSEC_TRY(DSEC_SYS("cut a trajectory", ftruncate(file->get(), static_cast<off_t>(end_))));
  }
  inherited_ = places_.size();
  is_loaded_ = true;
  return {};
}

Result<uint64_t> StepLog::append(Header header, std::string_view payload) {
  DSEC_ASSIGN(const Fd file, open_at(AT_FDCWD, path_, O_WRONLY | (end_ == 0 ? O_CREAT : 0), 0600));
  const uint64_t before = end_;
  if (end_ == 0) {
    DSEC_ASSIGN(end_, record_file::append(file, 0, {}, wire::encode(heading_)));
  }
  const uint64_t offset = end_;
  if (header.part != Part::heading) {
    DSEC_ASSIGN(end_, record_file::append(file, offset, header, payload));
    note(header, offset);
  }
  shelf_.bytes_written += end_ - before;
  shelf_.syncer.note_written(path_);
  return offset;
}

Result<> StepLog::touch() {
  const std::lock_guard lock(mutex_);
  DSEC_TRY(load());
  if (end_ == 0) DSEC_TRY(append({}, ""));
  DSEC_TRY(DSEC_SYS("touch a trajectory", utimensat(AT_FDCWD, path_.c_str(), nullptr, 0)));
  return {};
}

Result<int64_t> StepLog::begin(const StepRequest& request) {
  const std::string payload = wire::encode(request);
  const std::lock_guard lock(mutex_);
  DSEC_TRY(load());
  const auto step = static_cast<uint32_t>(places_.size() + 1);
  DSEC_TRY(
      append({.step = step, .part = Part::request, .key_hash = hash_of(key_of(request))}, payload));
  return step;
}

Result<bool> StepLog::add_content(int64_t step, std::string_view bytes) {
  const std::lock_guard lock(mutex_);
  if (end_ + bytes.size() > shelf_.limit_bytes) return false;
  DSEC_TRY(append({.step = static_cast<uint32_t>(step), .part = Part::content}, bytes));
  return true;
}

Result<> StepLog::finish(int64_t step, const StepOutcome& outcome) {
  std::string payload = wire::encode(outcome);
  const std::lock_guard lock(mutex_);
  if (payload.size() > 2 * abridged_output_bytes && end_ + payload.size() > shelf_.limit_bytes)
    payload = wire::encode(abridged(outcome));
  DSEC_TRY(append({.step = static_cast<uint32_t>(step), .part = Part::outcome}, payload));
  return {};
}

Result<std::optional<StepLog::Place>> StepLog::place_of(int64_t number) {
  const std::lock_guard lock(mutex_);
  DSEC_TRY(load());
  if (number < 1 || number > std::ssize(places_)) return std::nullopt;
  return places_[number - 1];
}

Result<Step> StepLog::read(int64_t number, Place place, bool with_content) const {
  DSEC_ASSIGN(const Fd file, open_at(AT_FDCWD, path_, O_RDONLY));
  Step step = {.number = number};
  DSEC_ASSIGN(step.request, read_record<StepRequest>(file, place.request));
  if (place.outcome == 0) return step;
  DSEC_ASSIGN(step.outcome, read_record<StepOutcome>(file, place.outcome));
  if (!with_content || step.outcome.content_size == 0 || step.outcome.abridged) return step;
  auto gather = [&](const Header& header, uint64_t offset) -> Result<> {
    if (header.part != Part::content || header.step != number) return {};
    DSEC_ASSIGN(const std::string piece, record_file::read_payload(file, offset));
    step.content.data += piece;
    return {};
  };
  DSEC_TRY(record_file::scan(file, place.request, place.outcome, gather));
  return step;
}

Result<Step> StepLog::read_step(int64_t number) {
  DSEC_ASSIGN(const std::optional<Place> place, place_of(number));
  if (!place) return not_found(concat("the trajectory has no step ", number));
  return read(number, *place, false);
}

Result<std::optional<Step>> StepLog::find(const std::string& key) {
  DSEC_TRY(place_of(0));
  std::vector<uint32_t> numbers;
  {
    const std::lock_guard lock(keys_mutex_);
    const auto [first, last] = steps_by_key_.equal_range(hash_of(key));
    for (auto entry = first; entry != last; ++entry) numbers.push_back(entry->second);
  }
  std::ranges::sort(numbers, std::greater());
  for (const uint32_t number : numbers) {
    DSEC_ASSIGN(Step step, read_step(number));
    if (key_of(step.request) == key) return step;
  }
  return std::nullopt;
}

Result<std::vector<Step>> StepLog::left_unfinished() {
  const std::lock_guard lock(mutex_);
  DSEC_TRY(load());
  std::vector<Step> steps;
  for (size_t index = 0; index < inherited_; ++index) {
    if (places_[index].outcome != 0) continue;
    DSEC_ASSIGN(steps.emplace_back(), read(static_cast<int64_t>(index) + 1, places_[index], false));
  }
  return steps;
}

Result<TrajectoryPage> StepLog::read_page(TrajectoryRequest request) {
  TrajectoryPage page;
  uint64_t bytes = 0;
  for (int64_t number = std::min<int64_t>(request.after, UINT32_MAX) + 1;; ++number) {
    DSEC_ASSIGN(const std::optional<Place> place, place_of(number));
    page.more = place.has_value();
    if (!place || bytes >= page_bytes || page.items.size() >= page_steps) return page;
    Result<Step> step = read(number, *place, request.with_content);
    if (failed_with(step, EBADMSG)) {
      // As by a power cut. The other steps are still worth having.
      step = Step{.number = number};
      step->outcome.error = platform_fault("the record of this step is damaged").error();
      step->outcome.abridged = true;
    }
    DSEC_ASSIGN(page.items.emplace_back(), std::move(step));
    bytes += wire::encode(page.items.back()).size();
  }
}

}  // namespace dsec::node
