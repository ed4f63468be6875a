#include "node/history/recording.h"

#include "base/log.h"
#include "base/text.h"

namespace dsec::node {
namespace {

// A reader gets a step's content in one piece.
constexpr int64_t most_content_bytes = 64 * MiB;

}  // namespace

Task<Result<Recording>> Recording::begin(HistoryPtr history, StepRequest& request) {
  if (!history) co_return Recording();
  request.started_at = unix_seconds();
  DSEC_CO_ASSIGN(const int64_t step, co_await history->begin(request));
  co_return Recording(std::move(history), step);
}

Task<> Recording::add_content(std::string_view bytes) {
  outcome_.content_size += std::ssize(bytes);
  if (outcome_.content_size > most_content_bytes) outcome_.abridged = true;
  if (!history_ || bytes.empty() || outcome_.abridged) co_return;
  const Result<bool> added = co_await history_->add_content(step_, bytes);
  outcome_.abridged = !added.value_or(false);
}

Task<bool> Recording::finish(std::optional<Error> error) {
  if (!history_) co_return false;
  outcome_.ended_at = unix_seconds();
  outcome_.error = std::move(error);
  const Result<> written = co_await history_->finish(step_, outcome_);
  if (!written) {
    log_warning(concat("step ", step_, " of sandbox ", history_->log().heading().sandbox.id,
                       " ended unrecorded: ", written.error().message));
  }
  co_return written.has_value();
}

Task<Result<size_t>> RecordedSource::read(std::span<char> buffer) {
  DSEC_CO_ASSIGN(const size_t count, co_await source_.read(buffer));
  co_await recording_.add_content(std::string_view(buffer.data(), count));
  co_return count;
}

}  // namespace dsec::node
